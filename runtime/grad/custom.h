/* Ops with gradients of their own. They may be traced. */
#ifndef TD_CUSTOM_H
#define TD_CUSTOM_H

#include "record/tape.h"

/* An op that has been computed with the tape off. */
typedef struct td_custom_op {
    td_custom *gradient;
    const tide_tensor *const *inputs, *const *results;
    int input_count, result_count;
} td_custom_op;

/* A count that each write to the elements moves on, also in a trace. */
uint64_t td_version_of(tide_context *ctx, const tide_tensor *x);
/* Gives views of its results whose gradients go through `gradient`, which gains an owner. */
tide_status td_attach(tide_context *ctx, const td_custom_op *op, tide_tensor **out);

#endif
