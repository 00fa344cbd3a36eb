/* The operands of elementwise ops: what dtype they meet in, and how each enters a kernel. */
#ifndef TD_OPERANDS_H
#define TD_OPERANDS_H

#include "record/apply.h"

/* An op with its dtypes settled. */
typedef struct td_typed_op {
    const tide_op *op;
    tide_dtype operands; /* what all but a condition are converted to */
    tide_dtype result;
    int int64_operand;                 /* which side of an exact comparison with floats is int64, or -1 */
    tide_value values[TIDE_MAX_ARITY]; /* a compared number may be swapped for one that gives the same answers */
} td_typed_op;

/* In slopes.c. */
extern const td_gradient td_map_gradient;

/* Applies the op's dtype rule. */
tide_status td_type_op(tide_context *ctx, const tide_op *op, const tide_value *operands, td_typed_op *typed);
/* Fails when the value is a number, or a list of them, that an integer dtype cannot hold. */
tide_status td_require_value_fits(tide_context *ctx, tide_value value, tide_dtype dtype);

/* The elements, contiguous and on the CPU. */
tide_status td_on_host(tide_context *ctx, const tide_tensor *x, tide_tensor **out);

static inline td_dims td_value_dims(tide_value value)
{
    return value.tensor ? td_tensor_dims(value.tensor) : (td_dims){0, NULL};
}

/* The shape that a node's inputs broadcast to. */
tide_status td_broadcast_inputs(tide_context *ctx, const td_node *node, td_shape *shape);
/* Loads a tensor or makes a constant, in `dtype`. */
td_value td_emit_value(td_kernel *kernel, tide_value value, tide_dtype dtype);
/* Ends a stage's body by folding a value along some axes, and gives the fold's result. */
td_value td_emit_reduced(td_kernel *kernel, td_fold fold, td_value value, td_axes axes);
/* Makes the first `count` operands of a typed op ready for its loop. */
void td_emit_operands(td_kernel *kernel, const td_typed_op *typed, const tide_value *values, int count,
                      td_value *arguments);

#endif
