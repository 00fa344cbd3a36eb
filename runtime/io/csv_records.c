/* Cutting text into records and cells, through a window that moves over the file. */
#include <inttypes.h>

#include "core/util.h"
#include "io/csv.h"
#include "io/message.h"

enum { CHUNK = 64 << 10, LONGEST_RECORD = 64 << 20 };

tide_status td_check_delimiter(tide_context *ctx, char delimiter)
{
    if (!delimiter || strchr(",;\t |:!#$%&*/=?@\\^_~\x1f", delimiter))
        return TIDE_OK;
    return td_fail(ctx, TIDE_BAD_ARGUMENT, "the delimiter cannot be %s", td_quote(&delimiter, 1).chars);
}

tide_status td_csv_open(const td_source *source, td_csv_file *file)
{
    *file = (td_csv_file){.stream = td_plain_stream(source, 0, source->size)};
    char start[4] = {0};
    TD_TRY(td_source_read(source, 0, start, td_min(sizeof start, source->size)));
    TD_TRY(td_buffer_reserve(source->ctx, &file->text, 4 * (size_t)CHUNK));
    if (memcmp(start, "PK\3\4", 4) == 0 || memcmp(start, "\x1f\x8b", 2) == 0)
        return td_refuse(source->ctx, "it is a workbook or is compressed, and not text; export or unpack it first");
    bool little = memcmp(start, "\xff\xfe", 2) == 0, big = memcmp(start, "\xfe\xff", 2) == 0;
    file->text_start = little || big ? 2 : memcmp(start, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    file->is_utf16 = little || big;
    file->is_big_endian = big;
    return file->is_utf16 ? td_buffer_reserve(source->ctx, &file->raw, CHUNK) : TIDE_OK;
}

void td_csv_close(td_csv_file *file)
{
    td_buffer_free(file->stream.source->ctx, &file->text);
    td_buffer_free(file->stream.source->ctx, &file->raw);
}

void td_csv_rewind(td_csv_file *file, char delimiter)
{
    file->stream.position = file->text_start;
    file->next = file->text.length = 0;
    file->text.bytes[0] = '\0';
    file->line = 1;
    file->delimiter = delimiter;
}

static uint32_t unit_at(const td_csv_file *file, int64_t offset)
{
    const unsigned char *bytes = (const unsigned char *)file->raw.bytes + offset;
    return (uint32_t)bytes[!file->is_big_endian] << 8 | bytes[file->is_big_endian];
}

static void append_character(td_buffer *text, uint32_t code)
{
    static const uint8_t marks[] = {0, 0xc0, 0xe0, 0xf0};
    int following = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    text->bytes[text->length++] = (char)(marks[following] | code >> 6 * following);
    while (following-- > 0)
        text->bytes[text->length++] = (char)(0x80 | (code >> 6 * following & 0x3f));
}

/* Converts the raw bytes as far as they are whole characters of UTF-16, and gives how far that is. */
static int64_t append_utf16(td_csv_file *file, int64_t bytes)
{
    enum { HIGH_HALF = 0xd800, LOW_HALF = 0xdc00, HALF_KIND = 0xfc00 };
    int64_t at = 0;
    for (; at + 2 <= bytes; at += 2) {
        uint32_t code = unit_at(file, at), next = at + 4 <= bytes ? unit_at(file, at + 2) : 0;
        if ((code & HALF_KIND) == HIGH_HALF && (next & HALF_KIND) == LOW_HALF) {
            code = 0x10000 + ((code - HIGH_HALF) << 10) + (next - LOW_HALF);
            at += 2;
        } else if (code >= HIGH_HALF && code <= 0xdfff) {
            break;
        }
        append_character(&file->text, code);
    }
    return at;
}

static tide_status append_chunk(td_csv_file *file)
{
    td_buffer *text = &file->text;
    int64_t got;
    TD_TRY(td_read_some(&file->stream, file->is_utf16 ? file->raw.bytes : text->bytes + text->length, CHUNK, &got));
    if (!file->is_utf16) {
        text->length += (size_t)got;
        return TIDE_OK;
    }
    /* Half of a pair at the end of a chunk is read again with the next. */
    int64_t left = got - append_utf16(file, got);
    file->stream.position -= left;
    if (left > 0 && (got < CHUNK || left > 2))
        return td_refuse(file->stream.source->ctx, "the file is damaged or cut short: byte %" PRId64 " is not UTF-16",
                         file->stream.position);
    return TIDE_OK;
}

/* Moves the window on. What is in it at least doubles, so that a long record is not scanned over and over. */
static tide_status refill(td_csv_file *file)
{
    td_buffer *text = &file->text;
    text->length -= file->next;
    memmove(text->bytes, text->bytes + file->next, text->length);
    file->next = 0;
    size_t wanted = (size_t)td_min(2 * (int64_t)text->length, LONGEST_RECORD);
    do {
        TD_TRY(td_buffer_reserve(file->stream.source->ctx, text, text->length + 2 * (size_t)CHUNK + 1));
        TD_TRY(append_chunk(file));
    } while (text->length < wanted && file->stream.position < file->stream.end);
    text->bytes[text->length] = '\0';
    return TIDE_OK;
}

static bool is_padding(char c, char delimiter)
{
    return c == ' ' || (c == '\t' && delimiter != '\t');
}

/* The quote that closes the one at `at`, or else the zero byte that comes first. */
static const char *closing_quote(const char *at)
{
    for (at++;; at += 2) {
        at += strcspn(at, "\"");
        if (at[0] != '"' || at[1] != '"')
            return at;
    }
}

/* A quote counts only at the start of a cell; elsewhere it may mean inches. */
static bool starts_cell(const char *start, const char *at, char delimiter)
{
    while (at > start && at[-1] != delimiter && is_padding(at[-1], delimiter))
        at--;
    return at == start || at[-1] == delimiter || (delimiter == ' ' && *at == '\t');
}

typedef struct extent {
    const char *end; /* a line break or a zero byte */
    int64_t breaks;  /* within quotes */
    bool unclosed;
} extent;

static extent measure(const char *start, char delimiter)
{
    extent e = {start, 0, false};
    while (*(e.end += strcspn(e.end, "\n\r\"")) == '"') {
        const char *close = starts_cell(start, e.end, delimiter) ? closing_quote(e.end) : e.end;
        for (; e.end < close; e.end++)
            e.breaks += e.end[0] == '\n' || (e.end[0] == '\r' && e.end[1] != '\n');
        e.unclosed = *close != '"';
        e.end += !e.unclosed;
    }
    return e;
}

static tide_status next_line(td_csv_file *file, td_csv_record *record)
{
    tide_context *ctx = file->stream.source->ctx;
    for (;;) {
        const char *start = file->text.bytes + file->next, *last = file->text.bytes + file->text.length;
        extent e = measure(start, file->delimiter);
        if (e.end < last && !*e.end)
            return td_refuse(ctx,
                             "line %" PRId64 " has a zero byte, so this is not text in UTF-8, or in UTF-16 with a "
                             "byte order mark",
                             file->line + e.breaks);
        bool needs_more = last - e.end < 2 && file->stream.position < file->stream.end; /* a CR may have an LF */
        if (e.unclosed && (!needs_more || e.end - start >= LONGEST_RECORD))
            return td_refuse(ctx, "line %" PRId64 " has a quote that is never closed: %s", file->line,
                             td_quote(start, strcspn(start, "\n\r")).chars);
        if (e.end - start >= LONGEST_RECORD)
            return td_refuse(ctx, "line %" PRId64 " is too long: the limit is 64 MiB", file->line);
        if (!needs_more) {
            *record = (td_csv_record){start < last ? start : NULL, e.end, file->line, file->delimiter};
            file->next += (size_t)(e.end - start) + (e.end < last) + (e.end[0] == '\r' && e.end[1] == '\n');
            file->line += 1 + e.breaks;
            return TIDE_OK;
        }
        TD_TRY(refill(file));
    }
}

/* A spreadsheet's empty row is all delimiters. A lone "" is how pandas writes a missing value in a single column. */
static bool is_blank(td_csv_record record)
{
    if (record.at < record.end && *record.at >= '-' && *record.at <= '9' && *record.at != record.delimiter)
        return false;
    td_csv_cell cell;
    int64_t cells = 0;
    for (; td_csv_next_cell(&record, &cell); cells++)
        if (cell.length > 0 && !(cell.length == 1 && cell.text[0] == '\x1a')) /* which ended a file in DOS */
            return false;
    return !(cells == 1 && cell.quoted);
}

tide_status td_csv_next_record(td_csv_file *file, td_csv_record *record)
{
    do
        TD_TRY(next_line(file, record));
    while (record->at && is_blank(*record));
    return TIDE_OK;
}

static const char *skip_padding(const char *at, const char *end, char delimiter)
{
    while (at < end && is_padding(*at, delimiter))
        at++;
    return at;
}

static const char *find_delimiter(const char *at, const char *end, char delimiter)
{
    if (delimiter == ' ')
        return at + td_min((int64_t)strcspn(at, " \t\n\r"), end - at);
    const char *found = memchr(at, delimiter, (size_t)(end - at));
    return found ? found : end;
}

/* Text from web pages is padded with no-break spaces too. */
static td_csv_cell trimmed(const char *at, const char *end, bool quoted)
{
    for (int size; at < end && (size = is_padding(*at, 0) ? 1 : at[0] == '\xc2' && at[1] == '\xa0' ? 2 : 0);)
        at += size;
    for (int size; at < end && (size = is_padding(end[-1], 0)                                   ? 1
                                       : end[-1] == '\xa0' && end - at > 1 && end[-2] == '\xc2' ? 2
                                                                                                : 0);)
        end -= size;
    return (td_csv_cell){at, (size_t)(end - at), quoted};
}

bool td_csv_next_cell(td_csv_record *record, td_csv_cell *cell)
{
    if (!record->at)
        return false;
    char delimiter = record->delimiter;
    const char *end = record->end, *at = skip_padding(record->at, end, delimiter);
    const char *after = at < end && *at == '"' ? closing_quote(at) + 1 : at;
    if (after > end) /* only if the caller has moved `at` within a cell */
        after = at;
    const char *stop = find_delimiter(after, end, delimiter);
    if (after > at && skip_padding(after, stop, delimiter) == stop)
        *cell = trimmed(at + 1, after - 1, true);
    else
        *cell = trimmed(at, stop, false);
    bool is_last = stop == end || (delimiter == ' ' && skip_padding(stop, end, delimiter) == end);
    record->at = is_last ? NULL : stop + 1;
    return true;
}
