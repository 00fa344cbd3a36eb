/* The ops that go by an element's neighbours or its distance from the diagonal: diff, diag, tril and triu. */
#include "ops/chain.h"
#include "ops/create.h"
#include "ops/gradient.h"
#include "ops/operands.h"

tide_status tide_diff(tide_context *ctx, const tide_tensor *x, int64_t dim, tide_tensor **out)
{
    td_chain c = TD_CHAIN(ctx);
    const tide_tensor *later = TD_STEP(&c, tide_slice, x, dim, 2, -1, 1),
                      *earlier = TD_STEP(&c, tide_slice, x, dim, 1, -2, 1);
    const tide_value both[] = {TD_TENSOR(later), TD_TENSOR(earlier)};
    return td_end_chain(&c, TD_STEP(&c, tide_map, &td_ops[x->dtype == TIDE_BOOL ? TD_OP_ne : TD_OP_sub], both), out);
}

tide_status tide_diag(tide_context *ctx, const tide_tensor *x, int64_t offset, tide_tensor **out)
{
    if (x->rank != 1 && x->rank != 2)
        return td_fail(ctx, TIDE_BAD_SHAPE, "the input is %s, but must be a vector or a matrix",
                       td_shape_text(x).chars);
    td_chain c = TD_CHAIN(ctx);
    if (x->rank == 2) {
        const tide_tensor *line = TD_STEP(&c, tide_diagonal, x, offset, 1, 2);
        return td_end_chain(&c, TD_STEP(&c, tide_clone, line), out);
    }
    td_dim side;
    TD_TRY(td_size_to_dim(ctx, "offset", td_max(offset, -td_max(offset, -INT64_MAX)), &side));
    if (!td_dim_add(side, x->sizes[0], &side))
        return td_fail(ctx, TIDE_BAD_SHAPE, "the result is too large: its side overflows");
    const tide_tensor *matrix =
        TD_STEP(&c, td_filled, (&(td_spec){x->dtype, x->device, {2, {side, side}}}), td_integer(0));
    const tide_tensor *line = TD_STEP(&c, tide_diagonal, matrix, offset, 1, 2);
    TD_DO(&c, tide_copy, line, td_tensor_value(x));
    return td_end_chain(&c, matrix, out);
}

typedef struct triangle {
    td_spec spec;
    int64_t offset;
    td_op keeps; /* compares an element's column less its row with the offset */
} triangle;

static tide_status lower_triangle(tide_context *ctx, const td_node *node, td_lowering *lowering)
{
    (void)ctx;
    const triangle *t = node->attributes;
    td_kernel *k = td_start_lowering(lowering, td_shape_dims(&t->spec.shape));
    int64_t strides[TIDE_MAX_DIMS] = {0};
    strides[k->rank - 2] = -1;
    strides[k->rank - 1] = 1;
    td_value x = td_emit_value(k, node->inputs[0], t->spec.dtype), above = td_emit_index(k, strides);
    td_value kept = td_emit_apply(k, t->keeps, (const td_value[]){above, td_emit_integer(k, t->offset)});
    td_store_result(lowering, 0, 0, TD_EMIT(k, where, kept, x, td_emit_like(k, x, 0)));
    return TIDE_OK;
}

static const td_primitive TRIANGLE = {"triangle",
                                      td_infer_given,
                                      .lower = lower_triangle,
                                      .elementwise = true,
                                      .gradient = &td_own_gradient,
                                      TD_SHAPED(triangle, spec.shape)};

static tide_status keep_triangle(tide_context *ctx, const tide_tensor *x, int64_t offset, td_op keeps,
                                 tide_tensor **out)
{
    if (x->rank < 2)
        return td_fail(ctx, TIDE_BAD_SHAPE, "the input is %s, but needs at least 2 dims", td_shape_text(x).chars);
    triangle t = {td_spec_like(x, x->dtype, x->device), offset, keeps};
    return td_apply(ctx, &(td_node){&TRIANGLE, &(tide_value)TD_TENSOR(x), 1, 1, &t}, NULL, out);
}

tide_status tide_tril(tide_context *ctx, const tide_tensor *x, int64_t offset, tide_tensor **out)
{
    return keep_triangle(ctx, x, offset, TD_OP_le, out);
}

tide_status tide_triu(tide_context *ctx, const tide_tensor *x, int64_t offset, tide_tensor **out)
{
    return keep_triangle(ctx, x, offset, TD_OP_ge, out);
}
