/* The matmul primitive. It brings its operands to a dtype that the back end multiplies, and describes them to it. */
#include "core/layout.h"
#include "kernel/product.h"
#include "ops/algebra_gradient.h"
#include "ops/chain.h"
#include "ops/matrices.h"
#include "record/transfer.h"

static int depth_axis_of_right(const tide_tensor *b)
{
    return b->rank > 1 ? b->rank - 2 : 0;
}

static tide_status infer_matmul(tide_context *ctx, const td_node *node, td_spec *result)
{
    const tide_tensor *a = node->inputs[0].tensor, *b = node->inputs[1].tensor;
    if (a->rank == 0 || b->rank == 0)
        return td_fail(ctx, TIDE_BAD_SHAPE, "cannot multiply %s by %s: each needs a dim; to scale a tensor, use *",
                       td_shape_text(a).chars, td_shape_text(b).chars);
    td_dim left = a->sizes[a->rank - 1], right = b->sizes[depth_axis_of_right(b)];
    if (!td_dims_equal(ctx, left, right))
        return td_fail(ctx, TIDE_BAD_SHAPE, "cannot multiply %s by %s: the inner sizes are %s and %s",
                       td_shape_text(a).chars, td_shape_text(b).chars, td_size_text(left).chars,
                       td_size_text(right).chars);
    td_shape *shape = &result->shape;
    TD_TRY(td_broadcast_batches(ctx, a, b, shape));
    if (a->rank > 1)
        shape->at[shape->rank++] = a->sizes[a->rank - 2];
    if (b->rank > 1)
        shape->at[shape->rank++] = b->sizes[b->rank - 1];
    result->dtype = td_promote(a->dtype, b->dtype);
    return TIDE_OK;
}

/* Narrow integers wrap the same in 32 bits. Booleans are counted in floats, where a count never comes back to 0. */
static tide_dtype working_dtype(const tide_tensor *a, const tide_tensor *b)
{
    tide_dtype dtype = td_promote(a->dtype, b->dtype);
    if (dtype == TIDE_BOOL)
        return TIDE_FLOAT32;
    if (td_is_float(dtype))
        return a->device != TIDE_CPU && a->dtype == b->dtype ? dtype : td_arithmetic_dtype(dtype);
    return td_promote(dtype, TIDE_INT32);
}

/* `from` in a dtype. A copy keeps the order in memory, and has size 1 wherever `from` only repeats. */
static const tide_tensor *convert(td_chain *c, const tide_tensor *from, tide_dtype dtype)
{
    if (from->dtype == dtype)
        return from;
    td_spec spec = td_spec_like(from, dtype, from->device);
    td_placement placement = {0};
    int order[TIDE_MAX_DIMS];
    for (int axis = 0; axis < from->rank; axis++) {
        order[axis] = axis;
        placement.strides[axis] = td_broadcast_stride(from, from->rank, axis);
        if (placement.strides[axis] == 0)
            spec.shape.at[axis] = td_dim_of(1);
    }
    td_sort_axes(order, from->rank, (const int64_t *const[]){placement.strides}, 1);
    const tide_tensor *distinct = TD_STEP(c, td_tensor_view, from, td_shape_dims(&spec.shape), &placement);
    const tide_tensor *copy = TD_STEP(c, td_tensor_new, &spec, order);
    TD_DO(c, td_transfer, distinct, copy);
    return copy;
}

/* `x` has rows, columns, both or neither after its batch dims. */
static void describe(td_matrices *matrices, const tide_tensor *x, bool has_rows, bool has_columns, int batch_rank)
{
    int rank = batch_rank + has_rows + has_columns;
    matrices->data = x->data;
    for (int axis = 0; axis < batch_rank; axis++)
        matrices->strides[axis] = td_broadcast_stride(x, rank, axis);
    matrices->row = has_rows ? td_broadcast_stride(x, rank, batch_rank) : 0;
    matrices->column = has_columns ? td_broadcast_stride(x, rank, rank - 1) : 0;
}

static tide_status multiply(tide_context *ctx, const tide_tensor *a, const tide_tensor *b, int64_t depth,
                            const tide_tensor *c)
{
    bool has_rows = a->rank > 1, has_columns = b->rank > 1;
    td_product product;
    product.dtype = c->dtype;
    product.device = c->device;
    product.rank = c->rank - has_rows - has_columns;
    product.rows = has_rows ? td_size(c, product.rank) : 1;
    product.columns = has_columns ? td_size(c, c->rank - 1) : 1;
    product.depth = depth;
    for (int axis = 0; axis < product.rank; axis++)
        product.sizes[axis] = td_size(c, axis);
    describe(&product.a, a, has_rows, true, product.rank);
    describe(&product.b, b, true, has_columns, product.rank);
    describe(&product.c, c, has_rows, has_columns, product.rank);
    td_simplify_product(&product);
    return ctx->devices[c->device]->multiply(ctx->devices[c->device], ctx, &product);
}

static tide_status fill_with_zeros(tide_context *ctx, const tide_tensor *x)
{
    td_kernel kernel;
    td_kernel_start(&kernel, td_tensor_dims(x), x->device);
    td_emit_store(&kernel, td_add_operand(&kernel, x), td_emit_constant(&kernel, td_integer(0), x->dtype));
    return td_run_kernel(ctx, &kernel);
}

/* Rounds or wraps to the result's own dtype first, so that a wider destination gets the same values. */
static tide_status store(tide_context *ctx, const tide_tensor *from, tide_dtype dtype, const tide_tensor *to)
{
    td_kernel kernel;
    td_kernel_start(&kernel, td_tensor_dims(to), to->device);
    td_value value = td_emit_cast(&kernel, td_emit_load(&kernel, td_add_operand(&kernel, from)), dtype);
    td_emit_store(&kernel, td_add_operand(&kernel, to), value);
    return td_run_kernel(ctx, &kernel);
}

static tide_status run_matmul(tide_context *ctx, const td_node *node, const tide_tensor *const *results)
{
    const tide_tensor *a = node->inputs[0].tensor, *b = node->inputs[1].tensor, *result = results[0];
    int64_t depth = td_size(a, a->rank - 1);
    tide_dtype dtype = td_promote(a->dtype, b->dtype), working = working_dtype(a, b);
    if (result->count == 0)
        return TIDE_OK;
    if (depth == 0)
        return fill_with_zeros(ctx, result);
    bool is_direct = dtype == working && result->dtype == working && tide_is_contiguous(result);
    if (is_direct && a->dtype == b->dtype) /* a tiny product would feel the cost of a chain */
        return multiply(ctx, a, b, depth, result);
    td_chain c = TD_CHAIN(ctx);
    td_spec spec = td_spec_like(result, working, result->device);
    a = convert(&c, a, working);
    b = convert(&c, b, working);
    const tide_tensor *room = is_direct ? result : TD_STEP(&c, td_tensor_new, &spec, NULL);
    TD_DO(&c, multiply, a, b, depth, room);
    if (!is_direct)
        TD_DO(&c, store, room, dtype, result);
    return td_end_chain(&c, NULL, NULL);
}

static const td_primitive MATMUL = {"matmul", infer_matmul, .run = run_matmul, .gradient = &td_matmul_gradient};

tide_status tide_matmul(tide_context *ctx, const tide_tensor *a, const tide_tensor *b, tide_tensor **out)
{
    return td_apply(ctx, &(td_node){&MATMUL, (tide_value[]){{.tensor = a}, {.tensor = b}}, 2, 1, NULL}, NULL, out);
}

tide_status tide_matmul_into(tide_context *ctx, const tide_tensor *a, const tide_tensor *b,
                             const tide_tensor *destination)
{
    td_node node = {&MATMUL, (tide_value[]){{.tensor = a}, {.tensor = b}}, 2, 1, NULL};
    return td_apply(ctx, &node, &destination, NULL);
}
