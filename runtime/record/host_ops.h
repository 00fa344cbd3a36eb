/* The ops that a host registers. */
#ifndef TD_HOST_OPS_H
#define TD_HOST_OPS_H

#include "record/apply.h"

enum { TD_OP_NAME_SIZE = 31, TD_MOST_SIZE_NAMES = 16 };

/* One tensor in a signature. A size is itself, or -1 - n for the nth name. */
typedef struct td_pattern {
    tide_dtype dtype;
    tide_list sizes;
} td_pattern;

struct tide_tensor_op {
    char name[TD_OP_NAME_SIZE];
    tide_tensor_op_options options;
    int input_count, result_count;
    td_pattern patterns[TD_MAX_INPUTS + TD_MAX_RESULTS];
    tide_tensor_op *older;
    char signature[];
};

void td_forget_host_ops(tide_context *ctx);

#endif
