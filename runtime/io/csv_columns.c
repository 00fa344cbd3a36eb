/* The names in a header, and which columns the caller wants. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "io/csv.h"
#include "io/message.h"

#define refuse(ctx, ...) td_fail(ctx, TIDE_BAD_ARGUMENT, __VA_ARGS__)

enum { MOST_COLUMNS = 1 << 22 };

typedef struct table {
    tide_context *ctx;
    int64_t count; /* of columns, without the index */
    bool has_names;
    td_buffer strings, starts; /* the names, and the offset of each as a size_t */
} table;

static const char *name_of(const table *t, int64_t column)
{
    return t->strings.bytes + ((const size_t *)t->starts.bytes)[column];
}

static tide_status add_name(table *t, td_csv_cell cell)
{
    TD_TRY(td_buffer_append(t->ctx, &t->starts, &t->strings.length, sizeof(size_t)));
    TD_TRY(td_buffer_reserve(t->ctx, &t->strings, t->strings.length + cell.length + 1));
    for (size_t i = 0; i < cell.length; i += cell.quoted && cell.text[i] == '"' ? 2 : 1)
        t->strings.bytes[t->strings.length++] = cell.text[i];
    t->strings.bytes[t->strings.length++] = '\0';
    return TIDE_OK;
}

static tide_status read_names(table *t, const td_csv_layout *layout, td_csv_record header)
{
    if (strncmp(header.at, "# ", 2) == 0 && header.end - header.at > 2) /* as numpy.savetxt starts it */
        header.at += 2;
    td_csv_cell cell;
    for (int64_t i = layout->bare_index; i < layout->index; i++)
        td_csv_next_cell(&header, &cell);
    TD_TRY(td_buffer_reserve(t->ctx, &t->starts, (size_t)t->count * sizeof(size_t)));
    for (int64_t i = 0; i < t->count; i++)
        TD_TRY(add_name(t, td_csv_next_cell(&header, &cell) ? cell : (td_csv_cell){"", 0, false}));
    return TIDE_OK;
}

static td_text list_names(const table *t)
{
    enum { ENOUGH = 200 };
    td_text list = {""};
    int length = 0;
    for (int64_t i = 0; i < t->count; i++) {
        bool full = length > ENOUGH;
        length += snprintf(list.chars + length, sizeof list.chars - (size_t)length, "%s%.100s", i > 0 ? ", " : "",
                           full ? "..." : td_quote_name(name_of(t, i)).chars);
        if (full)
            break;
    }
    return list;
}

static tide_status find_name(const table *t, const char *name, int64_t *column)
{
    if (!t->has_names)
        return refuse(t->ctx, "columns names %s, but the file has no header; give positions, or header = true",
                      td_quote_name(name).chars);
    *column = -1;
    for (int64_t i = 0; i < t->count; i++) {
        if (strcmp(name, name_of(t, i)) != 0)
            continue;
        if (*column >= 0)
            return refuse(t->ctx, "columns %" PRId64 " and %" PRId64 " are both named %s; give a position", *column + 1,
                          i + 1, td_quote_name(name).chars);
        *column = i;
    }
    if (*column < 0)
        return refuse(t->ctx, "there is no column %s; the columns are %s", td_quote_name(name).chars,
                      list_names(t).chars);
    return TIDE_OK;
}

static tide_status find_column(const table *t, tide_column wanted, int64_t *column)
{
    if (wanted.name)
        return find_name(t, wanted.name, column);
    if (wanted.position == 0)
        return td_fail(t->ctx, TIDE_BAD_INDEX, "there is no column 0: columns count from 1");
    if (wanted.position > t->count || wanted.position < -t->count)
        return td_fail(t->ctx, TIDE_BAD_INDEX, "there is no column %" PRId64 ": the file has %" PRId64, wanted.position,
                       t->count);
    *column = wanted.position > 0 ? wanted.position - 1 : t->count + wanted.position;
    return TIDE_OK;
}

static int by_cell(const void *first, const void *second)
{
    const td_csv_pick *a = first, *b = second;
    return (a->cell > b->cell) - (a->cell < b->cell);
}

static tide_status pick(const table *t, int64_t index, const tide_load_options *options, td_buffer *picks,
                        tide_contents *contents)
{
    int64_t count = options->columns ? (int64_t)options->column_count : t->count;
    TD_TRY(td_buffer_reserve(t->ctx, picks, 0));
    for (int64_t i = 0; i < count; i++) {
        int64_t column = i;
        if (options->columns)
            TD_TRY(find_column(t, options->columns[i], &column));
        if (t->has_names)
            TD_TRY(tide_contents_add_column(t->ctx, contents, name_of(t, column)));
        TD_TRY(td_buffer_append(t->ctx, picks, &(td_csv_pick){index + column, i}, sizeof(td_csv_pick)));
    }
    qsort(picks->bytes, (size_t)count, sizeof(td_csv_pick), by_cell);
    return TIDE_OK;
}

tide_status td_csv_pick_columns(tide_context *ctx, const td_csv_layout *layout, td_csv_record header,
                                const tide_load_options *options, td_buffer *picks, tide_contents *contents)
{
    table t = {.ctx = ctx, .count = layout->width - layout->index, .has_names = layout->has_header};
    if (t.count > MOST_COLUMNS)
        return td_refuse(ctx, "it has %" PRId64 " columns, but the limit is %d", t.count, MOST_COLUMNS);
    tide_status status = t.has_names ? read_names(&t, layout, header) : TIDE_OK;
    if (status == TIDE_OK)
        status = pick(&t, layout->index, options, picks, contents);
    td_buffer_free(ctx, &t.strings);
    td_buffer_free(ctx, &t.starts);
    return status;
}
