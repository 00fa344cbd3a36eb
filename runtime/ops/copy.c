/* The convert primitive: a value, broadcast to a shape and cast to a dtype. Every copy and fill is one, but for a
 * transfer between devices. */
#include "core/context.h"
#include "core/layout.h"
#include "ops/chain.h"
#include "ops/create.h"
#include "ops/gradient.h"
#include "ops/operands.h"
#include "ops/view.h"
#include "record/transfer.h"

static tide_status infer_convert(tide_context *ctx, const td_node *node, td_spec *result)
{
    TD_TRY(td_infer_given(ctx, node, result));
    return td_require_broadcasts_to(ctx, td_value_dims(node->inputs[0]), td_shape_dims(&result->shape));
}

static tide_status lower_convert(tide_context *ctx, const td_node *node, td_lowering *lowering)
{
    (void)ctx;
    td_start_lowering(lowering, td_shape_dims(&lowering->specs[0].shape));
    td_store_result(lowering, 0, 0, td_emit_value(&lowering->kernel, node->inputs[0], lowering->specs[0].dtype));
    return TIDE_OK;
}

static const td_primitive CONVERT = {"convert",
                                     infer_convert,
                                     .lower = lower_convert,
                                     .gradient = &td_same_gradient,
                                     .elementwise = true,
                                     TD_SHAPED(td_spec, shape)};
/* The same, but its result is row-major whatever the order of its input. */
static const td_primitive CONTIGUOUS = {"contiguous", infer_convert, .lower = lower_convert,
                                        .gradient = &td_same_gradient, TD_SHAPED(td_spec, shape)};

static tide_status run_transfer(tide_context *ctx, const td_node *node, const tide_tensor *const *results)
{
    return td_transfer(ctx, node->inputs[0].tensor, results[0]);
}

static const td_primitive TRANSFER = {"transfer",
                                      td_infer_given,
                                      .run = run_transfer,
                                      .moves = true,
                                      .is_composed = true,
                                      .gradient = &td_same_gradient,
                                      TD_SHAPED(td_spec, shape)};

static bool place_row_major(const td_node *node, const tide_tensor *x, td_dims result, td_placement *placement)
{
    (void)node, (void)result;
    td_keep_strides(x, 0, placement);
    return tide_is_contiguous(x);
}

/* For a traced tensor, which each call may or may not have to copy. */
static const td_primitive ROW_MAJOR = {"contiguous", td_infer_same, .place = place_row_major,
                                       .gradient = &td_same_gradient};

/* Makes a tensor of the shape of `x` from it, unless `x` will do as it is. */
static tide_status remake(tide_context *ctx, const td_primitive *primitive, bool will_do, const tide_tensor *x,
                          tide_dtype dtype, tide_device device, tide_tensor **out)
{
    if (will_do) {
        TD_TRY(ctx->trace ? TIDE_OK : td_require_readable(ctx, x));
        *out = tide_retain(x);
        return TIDE_OK;
    }
    td_spec wanted = td_spec_like(x, dtype, device);
    return td_apply(ctx, &(td_node){primitive, &(tide_value){.tensor = x}, 1, 1, &wanted}, NULL, out);
}

tide_status tide_clone(tide_context *ctx, const tide_tensor *x, tide_tensor **out)
{
    return remake(ctx, &CONVERT, false, x, x->dtype, x->device, out);
}

tide_status tide_contiguous(tide_context *ctx, const tide_tensor *x, tide_tensor **out)
{
    if (td_is_traced(x))
        return td_apply_view(ctx, &ROW_MAJOR, x, NULL, out);
    return remake(ctx, &CONTIGUOUS, tide_is_contiguous(x), x, x->dtype, x->device, out);
}

tide_status td_convert(tide_context *ctx, const tide_tensor *x, tide_dtype dtype, tide_device device, tide_tensor **out)
{
    return remake(ctx, &CONVERT, x->dtype == dtype && x->device == device, x, dtype, device, out);
}

tide_status td_dense(tide_context *ctx, const tide_tensor *x, tide_dtype dtype, tide_device device, tide_tensor **out)
{
    return remake(ctx, &CONTIGUOUS, x->dtype == dtype && x->device == device && tide_is_contiguous(x), x, dtype, device,
                  out);
}

tide_status td_on_host(tide_context *ctx, const tide_tensor *x, tide_tensor **out)
{
    TD_TRY(td_require_readable(ctx, x));
    bool is_there = x->device == TIDE_CPU && tide_is_contiguous(x);
    if (!is_there)
        TD_TRY(td_require_values(ctx));
    return remake(ctx, &TRANSFER, is_there, x, x->dtype, TIDE_CPU, out);
}

tide_status tide_to(tide_context *ctx, const tide_tensor *x, tide_dtype dtype, tide_device device, tide_tensor **out)
{
    TD_TRY(td_choose_dtype(ctx, &dtype, x->dtype));
    /* The narrower form is the one that crosses the bus. */
    bool converts_first = td_dtype_bytes(dtype) < td_dtype_bytes(x->dtype);
    tide_dtype moved = converts_first ? dtype : x->dtype;
    tide_tensor *before, *after = NULL;
    TD_TRY(remake(ctx, &CONVERT, moved == x->dtype, x, moved, x->device, &before));
    tide_status status = remake(ctx, &TRANSFER, device == x->device, before, moved, device, &after);
    tide_release(ctx, before);
    if (status == TIDE_OK)
        status = remake(ctx, &CONVERT, moved == dtype, after, dtype, device, out);
    tide_release(ctx, after);
    return status;
}

tide_status tide_copy(tide_context *ctx, const tide_tensor *destination, tide_value source)
{
    TD_TRY(td_require_value_fits(ctx, source, destination->dtype));
    tide_tensor *moved = NULL;
    if (source.tensor && source.tensor->device != destination->device && !td_goes_anywhere(source.tensor)) {
        TD_TRY(tide_to(ctx, source.tensor, TIDE_AUTO, destination->device, &moved));
        source.tensor = moved;
    }
    td_spec wanted = td_spec_like(destination, destination->dtype, destination->device);
    tide_status status = td_apply(ctx, &(td_node){&CONVERT, &source, 1, 1, &wanted}, &destination, NULL);
    tide_release(ctx, moved);
    return status;
}

tide_status tide_set(tide_context *ctx, const tide_tensor *x, const tide_list *index, tide_scalar value)
{
    if (ctx->tape.is_off || !x->family->whole.node || index->count != x->rank)
        return td_set_element(ctx, x, index, value);
    return td_copy_to_element(ctx, x, index, (tide_value){.number = value});
}

tide_status td_copy_to_element(tide_context *ctx, const tide_tensor *x, const tide_list *index, tide_value value)
{
    td_chain c = TD_CHAIN(ctx);
    for (int dim = index->count; dim >= 1; dim--)
        x = TD_STEP(&c, tide_select, x, dim, index->items[dim - 1]);
    TD_DO(&c, tide_copy, x, value);
    return td_end_chain(&c, NULL, NULL);
}

tide_status tide_full(tide_context *ctx, const tide_list *shape, tide_scalar value, tide_dtype dtype,
                      tide_device device, tide_tensor **out)
{
    td_spec spec;
    TD_TRY(
        td_make_spec(ctx, shape, dtype, value.kind == TIDE_KIND_BOOL ? TIDE_BOOL : ctx->default_dtype, device, &spec));
    TD_TRY(td_require_holds(ctx, spec.dtype, value));
    return td_apply(ctx, &(td_node){&CONVERT, &(tide_value){.number = value}, 1, 1, &spec}, NULL, out);
}
