#include "cpu/row_loops.h"

#include "kernel/lines.h"

/* In `statement`, *t is the table's element and *o the other operand's. The two never overlap. */
#define ROW_LOOP(name, T, statement)                                                                                \
    static inline void name##_row(void *restrict table, void *restrict other, int64_t width, int64_t table_column,  \
                                  int64_t other_column)                                                             \
    {                                                                                                               \
        typedef T element;                                                                                          \
        for (int64_t j = 0; j < width; j++) {                                                                       \
            element *t = (element *)table + j * table_column, *o = (element *)other + j * other_column;             \
            statement;                                                                                              \
        }                                                                                                           \
    }                                                                                                               \
    static void name(const td_rows *given)                                                                          \
    {                                                                                                               \
        typedef T element;                                                                                          \
        const td_rows r = *given;                                                                                   \
        element *table = (element *)r.table, *other = (element *)r.other;                                           \
        if (r.width == 1)                                                                                           \
            for (int64_t i = 0; i < r.count; i++)                                                                   \
                name##_row(table + r.offsets[i], other + i * r.other_row, 1, 0, 0);                                 \
        else if (r.table_column == 1 && r.other_column == 1)                                                        \
            for (int64_t i = 0; i < r.count; i++)                                                                   \
                name##_row(table + r.offsets[i], other + i * r.other_row, r.width, 1, 1);                           \
        else                                                                                                        \
            for (int64_t i = 0; i < r.count; i++)                                                                   \
                name##_row(table + r.offsets[i], other + i * r.other_row, r.width, r.table_column, r.other_column); \
    }

#define COPIES(bits) ROW_LOOP(gather_##bits, uint##bits##_t, *o = *t) ROW_LOOP(put_##bits, uint##bits##_t, *t = *o)
COPIES(8)
COPIES(16)
COPIES(32)
COPIES(64)

#define UPDATES(dtype, T, U)                                         \
    ROW_LOOP(add_##T, U, *t += *o)                                   \
    ROW_LOOP(multiply_##T, U, *t *= *o)                              \
    ROW_LOOP(larger_##T, T, *t = ((*o > *t) | (*o != *o)) ? *o : *t) \
    ROW_LOOP(smaller_##T, T, *t = ((*o < *t) | (*o != *o)) ? *o : *t)
TD_WORKING_DTYPES(UPDATES) /* NOLINT(misc-redundant-expression): a test for NaN */

td_row_loop td_row_loop_for(td_move how, tide_dtype dtype)
{
    static const td_row_loop copies[2][4] = {{gather_8, gather_16, gather_32, gather_64},
                                             {put_8, put_16, put_32, put_64}};
#define ROW(dtype, T, U) [dtype] = {add_##T, multiply_##T, larger_##T, smaller_##T},
    static const td_row_loop updates[TD_DTYPES][4] = {TD_WORKING_DTYPES(ROW)};
    if (how == TD_CHECK)
        return NULL;
    return how >= TD_ADD ? updates[dtype][how - TD_ADD] : copies[how == TD_PUT][td_bits_for(td_dtype_bytes(dtype))];
}

/* ---- From indices to offsets ---- */

static int64_t index_at(const td_moves *m, int64_t at)
{
    return m->index_dtype == TIDE_INT32 ? ((const int32_t *)m->index)[at] : ((const int64_t *)m->index)[at];
}

/* The position from 0, which is `limit` or more if the index is bad. It has no comparison, so that it vectorises. */
static inline uint64_t position_of(int64_t index, uint64_t wrap)
{
    return (uint64_t)index - 1 + (-((uint64_t)index >> 63) & wrap);
}

/* The top bit of what it gives is set if a position is out of range. */
#define POSITION_LOOP(name, T)                                                                       \
    static uint64_t name(const T *index, int64_t step, int64_t count, uint64_t limit, uint64_t wrap, \
                         int64_t *restrict positions)                                                \
    {                                                                                                \
        uint64_t outside = 0;                                                                        \
        for (int64_t i = 0; i < count; i++) {                                                        \
            uint64_t position = position_of(index[i * step], wrap);                                  \
            outside |= position | (limit - 1 - position);                                            \
            positions[i] = (int64_t)position;                                                        \
        }                                                                                            \
        return outside;                                                                              \
    }

POSITION_LOOP(positions_32, int32_t)
POSITION_LOOP(positions_64, int64_t)

bool td_find_offsets(const td_moves *m, int64_t at, int64_t count, int64_t *restrict offsets, int64_t *culprit)
{
    const td_move_axis line = m->axes[1];
    const uint64_t limit = (uint64_t)m->limit, wrap = m->wraps ? limit + 1 : 0;
    uint64_t outside = m->index_dtype == TIDE_INT32
                           ? positions_32((const int32_t *)m->index + at, line.index, count, limit, wrap, offsets)
                           : positions_64((const int64_t *)m->index + at, line.index, count, limit, wrap, offsets);
    if (outside >> 63) {
        while (position_of(index_at(m, at), wrap) < limit)
            at += line.index;
        *culprit = index_at(m, at);
        return false;
    }
    const int last = m->part_count - 1;
    const int64_t stride = m->parts[last].stride;
    if (m->how == TD_CHECK || (last == 0 && stride == 1 && line.table == 0))
        return true;
    for (int64_t i = 0; i < count; i++) {
        int64_t position = offsets[i], offset = i * line.table;
        for (int part = 0; part < last; position /= m->parts[part++].size)
            offset += position % m->parts[part].size * m->parts[part].stride;
        offsets[i] = offset + position * stride;
    }
    return true;
}
