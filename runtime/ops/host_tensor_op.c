/* The primitive behind a host's tensor op. */
#include "core/layout.h"
#include "ops/chain.h"
#include "record/host_ops.h"

typedef struct use {
    const tide_tensor_op *op;
} use;

static tide_status refuse_shape(tide_context *ctx, const td_node *node, int input)
{
    const tide_tensor_op *op = ((const use *)node->attributes)->op;
    return td_fail(ctx, TIDE_BAD_SHAPE, "input %d is %s, which does not fit \"%.300s\"%s%s", input + 1,
                   td_dims_text(td_tensor_dims(node->inputs[input].tensor)).chars, op->signature,
                   input > 0 ? " when the first is " : "",
                   input > 0 ? td_dims_text(td_tensor_dims(node->inputs[0].tensor)).chars : "");
}

static tide_status infer(tide_context *ctx, const td_node *node, td_spec *results)
{
    const tide_tensor_op *op = ((const use *)node->attributes)->op;
    td_dim named[TD_MOST_SIZE_NAMES];
    int known = 0; /* names are numbered in the order in which they first come */
    for (int i = 0; i < op->input_count; i++) {
        const tide_tensor *x = node->inputs[i].tensor;
        const tide_list *sizes = &op->patterns[i].sizes;
        if (x->device != TIDE_CPU && !op->options.takes_cuda)
            return td_fail(ctx, TIDE_BAD_DEVICE, "the host runs %s on the CPU only; move its inputs with to(\"cpu\")",
                           op->name);
        if (x->rank != sizes->count)
            return refuse_shape(ctx, node, i);
        for (int axis = 0; axis < x->rank; axis++) {
            int64_t size = sizes->items[axis];
            if (-1 - size == known)
                named[known++] = x->sizes[axis];
            else if (!td_dims_equal(ctx, x->sizes[axis], size >= 0 ? td_dim_of(size) : named[-1 - size]))
                return refuse_shape(ctx, node, i);
        }
    }
    for (int i = 0; i < op->result_count; i++) {
        const td_pattern *pattern = &op->patterns[op->input_count + i];
        results[i].dtype = pattern->dtype;
        results[i].shape.rank = pattern->sizes.count;
        for (int axis = 0; axis < pattern->sizes.count; axis++) {
            int64_t size = pattern->sizes.items[axis];
            results[i].shape.at[axis] = size >= 0 ? td_dim_of(size) : named[-1 - size];
        }
    }
    return TIDE_OK;
}

static tide_status run(tide_context *ctx, const td_node *node, const tide_tensor *const *results)
{
    const tide_tensor_op *op = ((const use *)node->attributes)->op;
    td_chain c = TD_CHAIN(ctx);
    const tide_tensor *inputs[TD_MAX_INPUTS];
    for (int i = 0; i < op->input_count; i++)
        inputs[i] = TD_STEP(&c, td_dense, node->inputs[i].tensor, op->patterns[i].dtype, results[0]->device);
    const char *cause = c.status == TIDE_OK ? op->options.run(op->options.user, inputs, results) : NULL;
    if (cause)
        c.status = cause == tide_error(ctx) ? TIDE_BAD_ARGUMENT : td_fail(ctx, TIDE_BAD_ARGUMENT, "%s", cause);
    return td_end_chain(&c, NULL, NULL);
}

static const td_primitive HOST_OP = {"the host's op", infer, .run = run, .is_foreign = true, TD_PLAIN(use)};

tide_status tide_call_tensor_op(tide_context *ctx, const tide_tensor_op *op, const tide_tensor *const *inputs,
                                tide_tensor **out)
{
    tide_value values[TD_MAX_INPUTS];
    for (int i = 0; i < op->input_count; i++) {
        if (td_kind(inputs[i]->dtype) > td_kind(op->patterns[i].dtype))
            return td_fail(ctx, TIDE_BAD_DTYPE, "input %d is %s, but must be %s; convert it with to()", i + 1,
                           tide_dtype_name(inputs[i]->dtype), tide_dtype_name(op->patterns[i].dtype));
        values[i] = td_tensor_value(inputs[i]);
    }
    return td_apply(ctx, &(td_node){&HOST_OP, values, op->input_count, op->result_count, &(use){op}}, NULL, out);
}
