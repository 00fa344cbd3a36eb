/*
 * Gathers and scatters, as a back end sees them. At each point of a space, an index picks an element of the table,
 * which is read into the other operand, or written or updated from it.
 */
#ifndef TD_MOVES_H
#define TD_MOVES_H

#include "core/shape.h"

/* From TD_ADD on, the dtype is a working one. TD_CHECK only checks the indices. */
typedef enum td_move { TD_CHECK, TD_GATHER, TD_PUT, TD_ADD, TD_MULTIPLY, TD_KEEP_LARGER, TD_KEEP_SMALLER } td_move;

typedef struct td_move_axis {
    int64_t size;
    int64_t table, index, other; /* strides in elements */
} td_move_axis;

typedef struct td_moves {
    td_move how;
    tide_dtype dtype, index_dtype; /* the indices are int32 or int64 */
    char *table, *other;
    const char *index;
    int rank;
    td_move_axis axes[TIDE_MAX_DIMS + 1]; /* the innermost first; row-major order decides which write is last */
    /* An index counts from 1 to `limit`, through these axes of the table, the innermost first. */
    int64_t limit;
    int part_count;
    struct td_part {
        int64_t size, stride;
    } parts[TIDE_MAX_DIMS];
    bool wraps;    /* negative indices count from the end */
    bool distinct; /* no index is repeated */
} td_moves;

/* Whether two points along the axis may pick the same element of the table. */
static inline bool td_may_collide(const td_move_axis *axis)
{
    return axis->table == 0;
}

/* Drops axes and parts of size 1, and merges those that follow on from each other. At least one of each is left. */
void td_simplify_moves(td_moves *moves);
/* The check of the same indices, which visits each once. */
td_moves td_check_of(const td_moves *moves);
int64_t td_count_moves(const td_moves *moves);
/* `when` starts the message. */
tide_status td_fail_index(tide_context *ctx, const char *when, int64_t index, int64_t limit, bool wraps);

#endif
