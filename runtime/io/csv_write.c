/* Writing CSV and TSV so that loading gives back exactly the same numbers. */
#include <inttypes.h>

#include "io/array.h"
#include "io/csv.h"
#include "io/decimal.h"
#include "io/formats.h"
#include "io/message.h"

static tide_status write_name(td_sink *sink, const char *name, char delimiter)
{
    if (!name[strcspn(name, ",;\t\"\r\n")] && !strchr(name, delimiter) && name[0] != '#')
        return td_write(sink, name, (int64_t)strlen(name));
    TD_TRY(td_write(sink, "\"", 1));
    for (; *name; name++)
        TD_TRY(*name == '"' ? td_write(sink, "\"\"", 2) : td_write(sink, name, 1));
    return td_write(sink, "\"", 1);
}

static tide_status write_header(td_sink *sink, const tide_contents *contents, int64_t width, char delimiter)
{
    int64_t count = tide_contents_count(contents, TIDE_SECTION_COLUMNS);
    if (count > 0 && count != width)
        return td_fail(sink->ctx, TIDE_BAD_SHAPE, "there are %" PRId64 " names for %" PRId64 " columns", count, width);
    for (int64_t i = 1; i <= count; i++) {
        const char *name = tide_contents_name(contents, TIDE_SECTION_COLUMNS, i);
        /* Such a column could load as an index, and be left out. */
        if (!name[strspn(name, " \t")])
            return td_fail(sink->ctx, TIDE_BAD_ARGUMENT, "the name of column %" PRId64 " is empty", i);
        TD_TRY(write_name(sink, name, delimiter));
        TD_TRY(td_write(sink, i < count ? &delimiter : "\n", 1));
    }
    return TIDE_OK;
}

static tide_status write_piece(td_sink *sink, const tide_tensor *piece, int64_t first, int64_t width, char delimiter)
{
    for (int64_t i = 0, column = first % width; i < piece->count; i++) {
        char text[TD_LONGEST_NUMBER];
        char *end =
            td_format_number(tide_decode_scalar(piece->dtype, piece->data + i * td_dtype_bytes(piece->dtype)), text);
        /* Between semicolons 1.125 could be a thousand and more, but 1.1250 could not. */
        if (delimiter == ';' &&
            td_csv_read_cell((td_csv_cell){text, (size_t)(end - text), false}, (td_csv_dialect){0}).doubtful)
            *end++ = '0';
        column = column + 1 < width ? column + 1 : 0;
        *end++ = column > 0 ? delimiter : '\n';
        TD_TRY(td_write(sink, text, end - text));
    }
    return TIDE_OK;
}

tide_status td_write_csv(td_sink *sink, const tide_contents *contents, const tide_save_options *options)
{
    const tide_tensor *x = tide_contents_tensor(contents, 1);
    if (x->rank > 2)
        return td_fail(sink->ctx, TIDE_BAD_SHAPE, "a table has at most 2 dims, but the shape is %s; reshape it first",
                       td_shape_text(x).chars);
    int64_t width = x->rank == 2 ? td_size(x, 1) : 1, least = 0;
    TD_TRY(td_saved_bytes(sink->ctx, x, TIDE_INT16, &least)); /* a digit and a delimiter each */
    TD_TRY(td_expect(sink, least));
    TD_TRY(write_header(sink, contents, width, options->delimiter));
    for (int64_t first = 0; first < x->count;) {
        tide_tensor *piece;
        TD_TRY(td_take_piece(sink->ctx, x, x->dtype, first, &piece));
        tide_status status = write_piece(sink, piece, first, width, options->delimiter);
        first += piece->count;
        tide_release(sink->ctx, piece);
        TD_TRY(status);
    }
    return TIDE_OK;
}
