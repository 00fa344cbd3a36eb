/* The inner loops of gathers and scatters. */
#ifndef TD_ROW_LOOPS_H
#define TD_ROW_LOOPS_H

#include "kernel/moves.h"

/* Rows of the table, at `offsets`, beside evenly spaced rows of the other operand. */
typedef struct td_rows {
    char *table, *other;
    const int64_t *offsets;
    int64_t count, width;
    int64_t table_column, other_column, other_row;
} td_rows;

typedef void (*td_row_loop)(const td_rows *r);

/* NULL for TD_CHECK. */
td_row_loop td_row_loop_for(td_move how, tide_dtype dtype);

/* Gives the offsets in the table of `count` points along axis 1, whose first index is number `at`. False if an index is
 * bad; then the first such is in `culprit`. */
bool td_find_offsets(const td_moves *m, int64_t at, int64_t count, int64_t *restrict offsets, int64_t *culprit);

#endif
