/*
 * Gradients in a trace. The trace holds only directives. They are carried out on the real tape when its kernels are
 * captured, since sizes, layouts and overlap are then known. Meanwhile it follows just enough to answer a script:
 * which tensors require a gradient, and which leaves a backward pass reaches.
 */
#ifndef TD_TRACED_H
#define TD_TRACED_H

#include "grad/custom.h"
#include "grad/derive.h"
#include "record/trace.h"

typedef struct td_directive {
    enum { TD_SET_LEAF, TD_DERIVE, TD_ATTACH } kind;
    unsigned flags;        /* of a backward pass; or whether a leaf requires a gradient */
    int start[2];          /* the root and the seed. All of these are variables */
    int *inputs, *results; /* the leaf; the targets and their gradients; or a custom op's */
    int input_count, result_count;
    /* A custom op. Its gradient is traced when a backward pass first reaches it, into entries of its own. */
    int *computed; /* its results, before they were attached */
    td_custom *gradient;
    int *values, *gradients; /* as td_custom has them, with -1 for NULL; or NULL until then */
    bool is_being_traced;
    bool is_taped;  /* if not, a pass that is recorded traces it again */
    int first, end; /* its entries lie among these */
} td_directive;

/* The traced halves of the public functions, which have made their checks. */
unsigned td_traced_standing(tide_context *ctx, const tide_tensor *x);
tide_status td_trace_leaf(tide_context *ctx, const tide_tensor *x, bool requires_grad);
tide_status td_traced_grad(tide_context *ctx, const tide_tensor *x, tide_tensor **out);
tide_status td_set_traced_grad(tide_context *ctx, const tide_tensor *x, const tide_tensor *gradient);
tide_status td_trace_backward(tide_context *ctx, const tide_tensor *root, const tide_tensor *seed, unsigned flags);
tide_status td_trace_derivation(tide_context *ctx, const tide_tensor *root, const tide_tensor *seed,
                                const tide_tensor *const *targets, int count, unsigned flags, tide_tensor **out);
tide_status td_trace_custom(tide_context *ctx, const td_custom_op *op, tide_tensor **out);

/* In leaves.c. `old` may be NULL, and is updated in place unless the tape is on. */
tide_status td_add_to_grad(tide_context *ctx, const tide_tensor *old, const tide_tensor *more, tide_tensor **out);
void td_replace_grad(tide_context *ctx, td_taped *leaf, const tide_tensor *gradient);

#endif
