/* Finding a table's delimiter, title, header and width from its first records. */
#include <inttypes.h>

#include "core/util.h"
#include "io/csv.h"
#include "io/formats.h"
#include "io/message.h"

enum { MOST_ROWS = 64, LEAST_ROWS = 4, SAMPLE_BYTES = 1 << 20, MASK_BITS = 64 };

/* What is in one record. */
typedef struct row {
    int64_t line, cells;
    int64_t first, last;         /* the cells from `first` up to `last` span all that are not empty */
    int64_t filled, numbers;     /* how many are not empty, and how many are numbers */
    uint64_t text_at, number_at; /* a bit for each of the first cells */
    bool has_text, is_comment, starts_quoted;
    bool is_phrase, is_prose; /* its first cell has a space; one of its commas has a space after it */
    bool counts;              /* its filled cells are 0, 1, 2 and so on */
    bool is_fraction;         /* the whole of it could be one number with a decimal comma */
    char start[32];           /* for errors */
} row;

typedef struct sample {
    char delimiter;
    int count;
    int64_t numbers;
    bool splits;
    row rows[MOST_ROWS];
} sample;

static row survey(td_csv_record record, td_csv_dialect dialect)
{
    td_csv_cell cell = {record.at, (size_t)(record.end - record.at), false};
    td_csv_value whole = td_csv_read_cell(cell, (td_csv_dialect){.decimal = ','});
    row r = {.line = record.line, .counts = true, .is_fraction = whole.kind == TD_CSV_NUMBER};
    for (size_t i = 1; i < cell.length && !r.is_prose; i++)
        r.is_prose = cell.text[i - 1] == ',' && cell.text[i] == ' ';
    memcpy(r.start, cell.text, (size_t)td_min((int64_t)cell.length, sizeof r.start - 1));
    for (; td_csv_next_cell(&record, &cell); r.cells++) {
        if (cell.length == 0)
            continue;
        td_csv_value value = td_csv_read_cell(cell, dialect);
        if (td_csv_is_spoiled(cell)) /* it must not turn its row into a header */
            value.kind = TD_CSV_MISSING;
        uint64_t bit = r.cells < MASK_BITS ? (uint64_t)1 << r.cells : 0;
        if (r.filled == 0) {
            r.first = r.cells;
            r.starts_quoted = cell.quoted;
            r.is_comment = cell.text[0] == '#' && value.kind == TD_CSV_TEXT;
            r.is_phrase = memchr(cell.text, ' ', cell.length) != NULL;
        }
        r.counts &= value.is_integer && value.integer == r.filled && !value.mark;
        r.has_text |= value.kind == TD_CSV_TEXT;
        r.text_at |= value.kind == TD_CSV_TEXT ? bit : 0;
        r.number_at |= value.kind != TD_CSV_TEXT ? bit : 0;
        r.numbers += value.kind == TD_CSV_NUMBER;
        r.filled++;
        r.last = r.cells + 1;
    }
    return r;
}

/* A fault ends the sample: it may be of this delimiter's making, and if it is not, reading will meet it again. */
static tide_status take_sample(td_csv_file *file, char delimiter, td_csv_dialect dialect, int64_t skipped, sample *s)
{
    td_csv_rewind(file, delimiter);
    *s = (sample){.delimiter = delimiter};
    for (int64_t bytes = 0; s->count < MOST_ROWS && (s->count < LEAST_ROWS || bytes < SAMPLE_BYTES);) {
        td_csv_record record;
        tide_status status = td_csv_next_record(file, &record);
        if (status != TIDE_OK || !record.at)
            return status == TIDE_BAD_FILE ? TIDE_OK : status;
        if (skipped-- > 0)
            continue;
        bytes += record.end - record.at;
        row r = s->rows[s->count++] = survey(record, dialect);
        s->numbers += r.numbers;
        s->splits |= r.cells > 1;
    }
    return TIDE_OK;
}

/* Excel's way to name the delimiter is a first line such as sep=; */
static tide_status read_sep_line(td_csv_file *file, char *delimiter)
{
    td_csv_record record;
    td_csv_rewind(file, ',');
    tide_status status = td_csv_next_record(file, &record);
    if (status == TIDE_OK && record.at && record.end - record.at == 5 && td_ends_with(record.at, 4, "sep=") &&
        td_check_delimiter(file->stream.source->ctx, record.at[4]) == TIDE_OK)
        *delimiter = record.at[4];
    return status == TIDE_BAD_FILE ? TIDE_OK : status;
}

/* The delimiter is the one that gives the most numbers. The comma is last among equals, as it may be a decimal one. */
static tide_status choose_sample(td_csv_file *file, td_csv_dialect dialect, char usual, sample *best)
{
    best->splits = false;
    for (const char *delimiter = "\t;,"; *delimiter; delimiter++) {
        sample s;
        TD_TRY(take_sample(file, *delimiter, dialect, 0, &s));
        if (best->splits ? s.splits && s.numbers > best->numbers : s.splits || *delimiter == usual)
            *best = s;
    }
    return TIDE_OK;
}

/* The commonest number of cells, among the rows that have numbers if there are any. Of equals, a row of nothing but
 * numbers decides, so that a ragged row is blamed rather than the one before it. */
static int64_t usual_width(const sample *s)
{
    int64_t width = 0, most = -1;
    for (const row *r = s->rows; r < s->rows + s->count; r++) {
        int64_t votes = 0;
        for (const row *other = s->rows; other < s->rows + s->count; other++)
            if (other->cells == r->cells)
                votes += !other->has_text ? 3 * MOST_ROWS : other->numbers > 0 ? 2 * MOST_ROWS : 1;
        width = votes > most ? r->cells : width;
        most = td_max(votes, most);
    }
    return width;
}

/* Whether a row's width is the table's, but for empty cells at the end of either. */
static bool fits(const row *r, const row *next, int64_t width)
{
    return r->cells == width || (next->cells == width && r->last <= width && next->last <= r->cells);
}

/* R leaves the cell above its row names out, and quotes those. */
static bool lacks_index(const row *r, const row *next, int64_t width)
{
    return r->numbers == 0 && r->cells + 1 == width && next->cells == width && next->first == 0 && next->numbers > 0 &&
           ((next->text_at & 1) || (next->starts_quoted && r->starts_quoted));
}

/* Whether a row has text above values. */
static bool heads(const row *r, const row *next, int64_t width)
{
    if (lacks_index(r, next, width))
        return (r->text_at << 1 & next->number_at) != 0;
    return fits(r, next, width) && (r->text_at & next->number_at) != 0;
}

/* Whether a blank line follows a row that is not the sample's last. */
static bool stands_apart(const row *r)
{
    return r[1].line > r->line + 1;
}

/* Whether a row above a header is a title, rather than the real header above a row of text. */
static bool is_title(const row *r, const row *header)
{
    if (!r->has_text)
        return r->filled == 0;
    return r->cells != header->cells || r->filled < header->filled - (header->numbers > 0) || r->is_comment ||
           stands_apart(r) || (r->is_prose && !header->is_prose) || (r->filled == 1 && (r->cells > 1 || r->is_phrase));
}

/* A spreadsheet pads a title to the table's width, which makes it look like a header with one name. */
static bool is_padded_title(const row *r, tide_header header)
{
    return header != TIDE_HEADER_PRESENT && r->last == 1 && r->cells > 1 && r[1].last > 1 &&
           (r->is_phrase || stands_apart(r));
}

/* Whether a row above the values is a title, rather than their header or a ragged row. */
static bool is_bare_title(const row *r, int64_t width, tide_header header)
{
    return r->has_text && (fits(r, r + 1, width) ? is_padded_title(r, header) : r->filled == 1 || r->is_comment);
}

/* How many rows stand above the header, or above the values if there is none. */
static int count_titles(const sample *s, int64_t width, tide_header header)
{
    const row *rows = s->rows;
    for (int h = 0; header != TIDE_HEADER_ABSENT && h + 1 < s->count; h++) {
        int titles = 0;
        while (titles < h && is_title(&rows[titles], &rows[h]))
            titles++;
        if (titles == h && heads(&rows[h], &rows[h + 1], width) && !is_padded_title(&rows[h], header))
            return h;
    }
    int titles = 0;
    while (titles + 1 < s->count && is_bare_title(&rows[titles], width, header))
        titles++;
    return titles;
}

/* pandas heads unnamed columns ,0,1,2 and starts its index at 0. */
static bool is_numbered_header(const row *r, const row *next)
{
    return r->counts && r->first == 1 && r->filled + 1 == r->cells && next && next->first == 0;
}

/* Lines like 1,5 are two columns, unless the header or the file's ending says that there is only one. */
static tide_status check_lone_column(tide_context *ctx, const sample *s, int titles, char usual)
{
    bool headed = titles > 0 && s->rows[titles - 1].cells == 1 && !s->rows[titles - 1].is_comment;
    if (s->delimiter != ',' || !s->splits || (!headed && usual == ',') || titles == s->count)
        return TIDE_OK;
    for (int i = titles; i < s->count; i++)
        if (!s->rows[i].is_fraction)
            return TIDE_OK;
    return td_refuse(ctx,
                     "line %" PRId64 ": %s is ambiguous, since its comma could part two columns or mark decimals; say "
                     "which with "
                     "delimiter = \",\" or delimiter = \";\"",
                     s->rows[titles].line, td_quote_name(s->rows[titles].start).chars);
}

static void place_header(const sample *s, int titles, int64_t width, tide_header header, td_csv_layout *layout)
{
    const row *top = &s->rows[titles], *next = titles + 1 < s->count ? top + 1 : NULL;
    layout->width = top->cells;
    layout->has_header =
        header == TIDE_HEADER_AUTO ? top->has_text || is_numbered_header(top, next) : header == TIDE_HEADER_PRESENT;
    if (!layout->has_header)
        return;
    layout->bare_index = next && lacks_index(top, next, width);
    layout->index = layout->bare_index ? 1 : top->first;
    /* A delimiter at the end of the header starts a column only if there is something below it. */
    layout->width = top->last;
    for (const row *r = top; r < s->rows + s->count; r++)
        layout->width = td_max(layout->width, td_min(r->last, top->cells));
    layout->width += layout->bare_index;
}

tide_status td_csv_find_layout(td_csv_file *file, const tide_load_options *options, char usual, td_csv_layout *layout)
{
    td_csv_dialect dialect = {options->decimal, true, options->dtype == TIDE_BOOL};
    char named = 0;
    TD_TRY(read_sep_line(file, &named));
    char delimiter = options->delimiter ? options->delimiter : named;
    sample s = {0};
    TD_TRY(delimiter ? take_sample(file, delimiter, dialect, named != 0, &s) : choose_sample(file, dialect, usual, &s));
    int64_t width = usual_width(&s);
    int titles = count_titles(&s, width, options->header);
    if (!delimiter && options->decimal != '.')
        TD_TRY(check_lone_column(file->stream.source->ctx, &s, titles, usual));
    dialect.spaces = width > 1; /* or they could be parting columns */
    *layout = (td_csv_layout){s.delimiter, dialect, .titles = titles + (named != 0)};
    if (s.count > 0)
        place_header(&s, titles, width, options->header, layout);
    return TIDE_OK;
}
