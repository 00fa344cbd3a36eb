/* Reading CSV and TSV in two passes, one to count the rows and one to fill them, so that no text is kept. */
#include <inttypes.h>
#include <stdio.h>

#include "core/tensor.h"
#include "core/util.h"
#include "io/contents.h"
#include "io/csv_plain.h"
#include "io/formats.h"
#include "io/message.h"

/* What the file has shown of one decimal mark. */
typedef struct evidence {
    bool sure, doubted;
    bool grouped; /* whether the other mark has grouped thousands */
    td_text first_doubt;
} evidence;

typedef struct reader {
    tide_context *ctx;
    td_csv_file file;
    td_csv_layout layout;
    td_buffer picks;
    tide_contents *contents;
    tide_dtype dtype;
    int64_t rows, first_line;
    evidence point, comma;
} reader;

/* Reads like "line 3, column 2 ('age'): 'abc'". */
static td_text locate(const reader *r, int64_t line, const td_csv_pick *pick, td_csv_cell cell)
{
    const char *name = tide_contents_name(r->contents, TIDE_SECTION_COLUMNS, pick->column + 1);
    td_text place;
    (void)snprintf(place.chars, sizeof place.chars, "line %" PRId64 ", column %" PRId64 "%s%.100s%s: %.100s", line,
                   pick->cell - r->layout.index + 1, name ? " (" : "", name ? td_quote_name(name).chars : "",
                   name ? ")" : "", td_quote(cell.text, cell.length).chars);
    return place;
}

static tide_status refuse_doubt(const reader *r, const char *place)
{
    return td_refuse(r->ctx,
                     "%s is ambiguous, since its mark could be decimal or group thousands; say which mark is decimal "
                     "with decimal = \".\" or decimal = \",\", or leave the column out with columns",
                     place);
}

static tide_status refuse_value(const reader *r, td_csv_value value, const char *place)
{
    const char *dtype = tide_dtype_name(r->dtype);
    if (value.kind == TD_CSV_TEXT)
        return td_refuse(r->ctx, "%s is not a number; choose the columns that are with columns = { ... }%s%s", place,
                         r->layout.width == 1 ? ", or name what parts the cells with delimiter" : "",
                         r->layout.dialect.decimal ? ", or check decimal" : "");
    if (value.doubtful)
        return refuse_doubt(r, place);
    return td_fail(r->ctx, TIDE_BAD_DTYPE, "%s is %s that %s cannot hold; choose another dtype, or other columns",
                   place, value.kind == TD_CSV_MISSING ? "a missing value" : "a number", dtype);
}

/* False if the dtype cannot hold the value. */
static bool store(td_csv_value value, tide_dtype dtype, char *element)
{
    if (dtype == TIDE_FLOAT64) {
        memcpy(element, &value.real, sizeof value.real);
        return true;
    }
    tide_scalar number = td_is_float(dtype) ? td_real(value.real) : td_integer(value.integer);
    if (!td_is_float(dtype) &&
        !(value.is_integer && (dtype == TIDE_BOOL ? (uint64_t)value.integer <= 1 : td_holds(dtype, number))))
        return false;
    td_encode(number, dtype, element);
    return true;
}

static tide_status read_value(reader *r, const td_csv_pick *pick, td_csv_record *rest, char *element)
{
    td_csv_cell cell;
    td_csv_value value;
    if (!td_csv_take_plain(rest, r->layout.dialect.decimal, !td_is_float(r->dtype), &cell, &value)) {
        td_csv_next_cell(rest, &cell);
        value = td_csv_read_cell(cell, r->layout.dialect);
    }
    if (value.kind == TD_CSV_TEXT || !store(value, r->dtype, element))
        return refuse_value(r, value, locate(r, rest->line, pick, cell).chars);
    evidence *shown = value.mark == ',' ? &r->comma : &r->point;
    if (value.doubtful && !shown->doubted)
        shown->first_doubt = locate(r, rest->line, pick, cell);
    shown->doubted |= value.doubtful;
    shown->grouped |= value.grouped;
    shown->sure |= value.mark && !value.doubtful;
    return TIDE_OK;
}

/* A mark in doubt is decimal if the file never uses the other, and its delimiter or its other numbers speak for it. */
static tide_status settle_doubts(const reader *r)
{
    const evidence *point = &r->point, *comma = &r->comma;
    bool semicolons = r->layout.delimiter == ';';
    if (point->doubted && (comma->sure || (!point->sure && semicolons)))
        return refuse_doubt(r, point->first_doubt.chars);
    if (comma->doubted && (point->sure || point->doubted || !(comma->sure || semicolons)))
        return refuse_doubt(r, comma->first_doubt.chars);
    return TIDE_OK;
}

/* A row may have more cells than the table if they are empty. */
static tide_status check_width(const reader *r, td_csv_record record)
{
    td_csv_record rest = record;
    td_csv_cell cell;
    int64_t cells = 0;
    bool spills = false;
    for (; td_csv_next_cell(&rest, &cell); cells++)
        spills |= cells >= r->layout.width && cell.length > 0;
    if (cells >= r->layout.width && !spills)
        return TIDE_OK;
    return td_refuse(r->ctx,
                     "line %" PRId64 " has %" PRId64 " cell%s, but line %" PRId64 " has %" PRId64
                     ": %s; mend the row, or if cells are not parted by %s, set delimiter",
                     record.line, cells, cells == 1 ? "" : "s", r->first_line, r->layout.width - r->layout.bare_index,
                     td_quote(record.at, (size_t)(record.end - record.at)).chars,
                     record.delimiter == '\t' ? "tabs" : td_quote(&record.delimiter, 1).chars);
}

static tide_status read_row(reader *r, td_csv_record record, char *row)
{
    const td_csv_pick *pick = (const td_csv_pick *)r->picks.bytes, *end = pick + TD_ITEMS(&r->picks, td_csv_pick);
    td_csv_record rest = record;
    td_csv_cell cell;
    int64_t cells = 0;
    tide_status status = TIDE_OK;
    for (; status == TIDE_OK && rest.at; cells++) {
        const char *start = rest.at;
        if (pick == end || pick->cell != cells)
            td_csv_next_cell(&rest, &cell);
        for (; status == TIDE_OK && pick < end && pick->cell == cells; pick++) {
            rest.at = start; /* a column may be picked twice */
            status = read_value(r, pick, &rest, row + pick->column * td_dtype_bytes(r->dtype));
        }
    }
    /* In a ragged row, that is the cause of whatever else is wrong. */
    if (status != TIDE_OK || cells != r->layout.width)
        TD_TRY(check_width(r, record));
    return status;
}

/* Goes to the first row of values, and gives the record before it. */
static tide_status start_pass(reader *r, td_csv_record *before)
{
    td_csv_rewind(&r->file, r->layout.delimiter);
    for (int64_t i = 0; i < r->layout.titles + r->layout.has_header; i++)
        TD_TRY(td_csv_next_record(&r->file, before));
    return TIDE_OK;
}

/* The number of cells, without those at the end that are empty and have no quotes. */
static int64_t filled_width(td_csv_record record)
{
    td_csv_cell cell;
    int64_t width = 0;
    for (int64_t cells = 1; td_csv_next_cell(&record, &cell); cells++)
        width = cell.length > 0 || cell.quoted ? cells : width;
    return width;
}

/* It also refuses a row too short to have every cell, so that a small file cannot ask for a large tensor. */
static tide_status count_rows(reader *r)
{
    td_csv_record record = {0};
    TD_TRY(start_pass(r, &record));
    r->first_line = record.line;
    for (int64_t full_width = r->layout.width, widest = 0;; r->rows++) {
        TD_TRY(td_csv_next_record(&r->file, &record));
        if (!record.at)
            return TIDE_OK;
        /* With no header, a delimiter at the end of every line does not start a column. */
        if (!r->layout.has_header && widest < full_width) {
            r->first_line = r->rows == 0 ? record.line : r->first_line;
            r->layout.width = widest = td_max(widest, td_min(filled_width(record), full_width));
        }
        if (record.end - record.at < r->layout.width)
            TD_TRY(check_width(r, record));
    }
}

static tide_status refuse_change(const reader *r)
{
    return td_refuse(r->ctx, "the file changed while it was being read");
}

static tide_status fill_rows(reader *r, const tide_tensor *x)
{
    td_csv_record record;
    int64_t row_bytes = td_size(x, 1) * td_dtype_bytes(x->dtype);
    r->point = r->comma = (evidence){0};
    TD_TRY(start_pass(r, &record));
    for (int64_t row = 0; row < r->rows; row++) {
        TD_TRY(td_csv_next_record(&r->file, &record));
        TD_TRY(record.at ? read_row(r, record, x->data + row * row_bytes) : refuse_change(r));
    }
    return TIDE_OK;
}

/* A doubtful mark is first read as decimal. If the file shows it only ever grouping, the rows are read again. */
static tide_status read_values(reader *r, const tide_tensor *x)
{
    TD_TRY(fill_rows(r, x));
    if (r->comma.doubted && !r->comma.sure && r->point.grouped)
        r->layout.dialect.decimal = '.';
    else if (r->point.doubted && !r->point.sure && r->comma.grouped)
        r->layout.dialect.decimal = ',';
    else
        return settle_doubts(r);
    return fill_rows(r, x);
}

static tide_status read_file(reader *r, const tide_load_options *options, char usual)
{
    td_csv_record header = {0};
    TD_TRY(td_csv_find_layout(&r->file, options, usual, &r->layout));
    TD_TRY(count_rows(r));
    TD_TRY(start_pass(r, &header));
    if (r->layout.has_header && !header.at)
        return refuse_change(r);
    TD_TRY(td_csv_pick_columns(r->ctx, &r->layout, header, options, &r->picks, r->contents));
    tide_tensor *x;
    TD_TRY(tide_empty(r->ctx, &(tide_list){2, {r->rows, TD_ITEMS(&r->picks, td_csv_pick)}}, r->dtype, TIDE_CPU, &x));
    return td_hand_over(r->ctx, read_values(r, x), x, "", options, r->contents);
}

static tide_status read_source(const td_source *source, const tide_load_options *options, char usual,
                               tide_contents *contents)
{
    reader r = {.ctx = source->ctx, .contents = contents};
    r.dtype = options->dtype == TIDE_AUTO ? TIDE_FLOAT64 : options->dtype;
    tide_status status = td_csv_open(source, &r.file);
    if (status == TIDE_OK)
        status = read_file(&r, options, usual);
    td_csv_close(&r.file);
    td_buffer_free(r.ctx, &r.picks);
    return status;
}

tide_status td_read_csv(const td_source *source, const tide_load_options *options, tide_contents *contents)
{
    return read_source(source, options, ',', contents);
}

tide_status td_read_tsv(const td_source *source, const tide_load_options *options, tide_contents *contents)
{
    return read_source(source, options, '\t', contents);
}
