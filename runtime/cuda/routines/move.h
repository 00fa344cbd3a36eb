/* The parameters of a gather or a scatter. kernel/moves.h says what they mean. */
#ifndef TD_CUDA_MOVE_H
#define TD_CUDA_MOVE_H

#include <stdint.h>

#include "cuda/parameters.h"

/*
 * What a thread does at its point. A write whose targets may repeat takes three passes: one clears a claim beside each
 * target, one raises it to the latest point that has that target, and in the third only that point writes.
 */
enum td_move_pass {
    TD_PASS_CHECK,
    TD_PASS_CLEAR,
    TD_PASS_CLAIM,
    TD_PASS_GATHER,
    TD_PASS_PUT,
    TD_PASS_ADD,
    TD_PASS_MULTIPLY,
    TD_PASS_LARGER,
    TD_PASS_SMALLER
};

enum { TD_MOVE_AXES = 16, TD_MOVE_UNROLL = 4 };

/* Where a bad index is reported. `launch` is 0 until one is, and keeps later launches from mixing in theirs. */
typedef struct td_bad_index {
    uint64_t launch;
    int64_t index, limit, wraps;
} td_bad_index;

typedef struct td_move_parameters {
    uint64_t table, index, other, claims, report;
    uint64_t count, limit, wraps, narrow_index, launch, pass, part_count;
    struct {
        td_axis divider;
        int64_t table, index, other, claim, turn; /* strides; `turn` orders the points that collide */
    } axes[TD_MOVE_AXES];
    struct {
        uint64_t size, stride;
    } parts[TD_MOVE_AXES];
} td_move_parameters;

#endif
