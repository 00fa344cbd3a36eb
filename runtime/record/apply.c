#include "record/apply.h"

#include "core/context.h"
#include "core/layout.h"
#include "record/tape.h"
#include "record/trace.h"
#include "record/transfer.h"

int td_attribute_dims(const td_primitive *primitive, void *attributes, td_dim **dims)
{
    const td_attributes *layout = &primitive->attributes;
    td_shape *shape = attributes && layout->shape_end ? (td_shape *)((char *)attributes + layout->shape_end) - 1 : NULL;
    int count = 0;
    for (int axis = 0; shape && axis < shape->rank; axis++)
        dims[count++] = &shape->at[axis];
    for (size_t i = 0; attributes && i < layout->dim_count; i++)
        dims[count++] = (td_dim *)((char *)attributes + layout->dims) + i;
    return count;
}

tide_status td_run_kernel(tide_context *ctx, const td_kernel *kernel)
{
    td_backend *backend = ctx->devices[kernel->device];
    return ctx->capture ? ctx->capture->kernel(ctx->capture, ctx, kernel) : backend->run(backend, ctx, kernel);
}

tide_status td_new_temporary(tide_context *ctx, td_lowering *lowering, const td_spec *spec, const tide_tensor **out)
{
    TD_TRY(td_tensor_new(ctx, spec, NULL, &lowering->temporaries[lowering->temporary_count]));
    *out = lowering->temporaries[lowering->temporary_count++];
    return TIDE_OK;
}

void td_store_result(td_lowering *lowering, int number, td_axes missing, td_value value)
{
    td_kernel *kernel = &lowering->kernel;
    value = td_emit_cast(kernel, value, lowering->specs[number].dtype);
    td_emit_store(kernel, td_add_reduced_operand(kernel, lowering->results[number], missing), value);
}

static tide_status compute(tide_context *ctx, const td_node *node, const td_spec *specs,
                           const tide_tensor *const *results)
{
    if (node->primitive->run && ctx->capture && !node->primitive->is_composed)
        return ctx->capture->call(ctx->capture, ctx, node, results);
    if (node->primitive->run)
        return node->primitive->run(ctx, node, results);
    if (node->primitive->shortcut && !ctx->capture && node->primitive->shortcut(ctx, node, results[0]))
        return TIDE_OK;
    td_lowering lowering;
    lowering.specs = specs;
    lowering.results = results;
    lowering.temporary_count = 0;
    tide_status status = node->primitive->lower(ctx, node, &lowering);
    if (status == TIDE_OK)
        status = td_run_kernel(ctx, &lowering.kernel);
    for (int i = 0; i < lowering.temporary_count; i++)
        tide_release(ctx, lowering.temporaries[i]);
    return status;
}

static tide_status make_view(tide_context *ctx, const td_node *node, td_dims dims, tide_tensor **out)
{
    const tide_tensor *x = node->inputs[0].tensor;
    td_placement placement;
    if (x->storage->is_revoked)
        return td_refuse_reading(ctx, x->storage);
    if (node->primitive->place(node, x, dims, &placement))
        return td_tensor_view(ctx, x, dims, &placement, out);
    tide_tensor *copy;
    TD_TRY(td_require_readable(ctx, x));
    TD_TRY(td_snapshot(ctx, x, x->device, &copy));
    node->primitive->place(node, copy, dims, &placement);
    tide_status status = td_tensor_view(ctx, copy, dims, &placement, out);
    tide_release(ctx, copy);
    return status;
}

/* The order in memory that the inputs agree on, the first having most say. NULL when that is row-major. */
static const int *order_of_inputs(const td_node *node, int rank, int *order)
{
    int64_t strides[TD_MAX_INPUTS][TIDE_MAX_DIMS];
    const int64_t *rows[TD_MAX_INPUTS];
    bool row_major = true;
    for (int i = 0; node->primitive->elementwise && rank > 1 && row_major && i < node->input_count; i++)
        row_major = !node->inputs[i].tensor || tide_is_contiguous(node->inputs[i].tensor);
    if (row_major)
        return NULL;
    int count = 0;
    for (int i = 0; i < node->input_count; i++) {
        const tide_tensor *x = node->inputs[i].tensor;
        if (!x)
            continue;
        for (int axis = 0; axis < rank; axis++)
            strides[count][axis] = td_broadcast_stride(x, rank, axis);
        rows[count] = strides[count];
        count++;
    }
    for (int axis = 0; axis < rank; axis++)
        order[axis] = axis;
    td_sort_axes(order, rank, rows, count);
    return order;
}

static tide_status make_results(tide_context *ctx, const td_node *node, const td_spec *specs, tide_tensor **out)
{
    tide_tensor *made[TD_MAX_RESULTS] = {NULL};
    tide_status status = TIDE_OK;
    int order[TIDE_MAX_DIMS];
    for (int i = 0; status == TIDE_OK && i < node->result_count; i++)
        status = td_tensor_new(ctx, &specs[i], order_of_inputs(node, specs[i].shape.rank, order), &made[i]);
    if (status == TIDE_OK)
        status = compute(ctx, node, specs, (const tide_tensor *const *)made);
    for (int i = 0; i < node->result_count; i++)
        td_deliver(ctx, status, made[i], &out[i]);
    return status;
}

static tide_status check_destination(tide_context *ctx, const td_spec *spec, const tide_tensor *destination)
{
    if (!td_shapes_equal(ctx, td_shape_dims(&spec->shape), td_tensor_dims(destination)))
        return td_fail(ctx, TIDE_BAD_SHAPE, "the result has shape %s, but the destination has %s",
                       td_dims_text(td_shape_dims(&spec->shape)).chars, td_shape_text(destination).chars);
    if (td_kind(spec->dtype) > td_kind(destination->dtype))
        return td_fail(ctx, TIDE_BAD_DTYPE, "the result is %s, which cannot be written into %s",
                       tide_dtype_name(spec->dtype), tide_dtype_name(destination->dtype));
    return td_require_writable(ctx, destination);
}

/* Whether writing the destinations could change an element of `x` before it is read. */
static bool is_clobbered(const td_node *node, const tide_tensor *x, const tide_tensor *const *destinations)
{
    for (int i = 0; x && i < node->result_count; i++)
        if (td_may_overlap(x, destinations[i]) && !(node->primitive->elementwise && td_coincides(x, destinations[i])))
            return true;
    return false;
}

static tide_status check_destinations(tide_context *ctx, const td_node *node, const td_spec *specs,
                                      const tide_tensor *const *destinations)
{
    for (int i = 0; i < node->result_count; i++) {
        TD_TRY(check_destination(ctx, &specs[i], destinations[i]));
        if (i > 0 && td_may_overlap(destinations[0], destinations[i]))
            return td_fail(ctx, TIDE_BAD_ARGUMENT, "the destinations overlap each other");
    }
    return TIDE_OK;
}

tide_status td_require_same_device(tide_context *ctx, const tide_tensor *x, tide_device *device)
{
    if (*device == TIDE_EVERY_DEVICE)
        *device = x->device;
    if (x->device != *device)
        return td_fail(ctx, TIDE_BAD_DEVICE,
                       "the tensors are on %s and %s, but must be on one device; move one with to(device)",
                       td_device_text(*device).chars, td_device_text(x->device).chars);
    return TIDE_OK;
}

static tide_status choose_device(tide_context *ctx, const td_node *node, td_spec *specs,
                                 const tide_tensor *const *destinations)
{
    tide_device device = specs->device == TIDE_CPU && !node->primitive->moves ? TIDE_EVERY_DEVICE : specs->device;
    if (specs->device != TIDE_CPU)
        TD_TRY(tide_open_device(ctx, specs->device));
    for (int i = 0; destinations && i < node->result_count; i++)
        TD_TRY(td_require_same_device(ctx, destinations[i], &device));
    for (int i = 0; !node->primitive->moves && i < node->input_count; i++) {
        const tide_tensor *x = node->inputs[i].tensor;
        if (x && !td_goes_anywhere(x) && !(node->inputs[i].weak && x->device == TIDE_CPU))
            TD_TRY(td_require_same_device(ctx, x, &device));
    }
    for (int i = 0; i == 0 || i < node->result_count; i++)
        specs[i].device = device == TIDE_EVERY_DEVICE ? TIDE_CPU : device;
    return TIDE_OK;
}

/* Runs a node on copies of the inputs that it would overwrite, and of the lists that are on the wrong device. */
static tide_status run_on_safe_inputs(tide_context *ctx, const td_node *node, const td_spec *specs,
                                      const tide_tensor *const *destinations, tide_tensor **out)
{
    tide_value inputs[TD_MAX_INPUTS] = {{0}};
    tide_tensor *copies[TD_MAX_INPUTS] = {NULL};
    td_node safe = *node;
    safe.inputs = inputs;
    tide_status status = TIDE_OK;
    for (int i = 0; status == TIDE_OK && i < node->input_count; i++) {
        const tide_tensor *x = node->inputs[i].tensor;
        inputs[i] = node->inputs[i];
        bool elsewhere = x && x->device != specs->device && !td_goes_anywhere(x) && !node->primitive->moves;
        if (elsewhere || (destinations && is_clobbered(node, x, destinations))) {
            status = td_snapshot(ctx, x, specs->device, &copies[i]);
            inputs[i].tensor = copies[i];
        }
    }
    if (status == TIDE_OK)
        status = destinations ? compute(ctx, &safe, specs, destinations) : make_results(ctx, &safe, specs, out);
    for (int i = 0; i < node->input_count; i++)
        tide_release(ctx, copies[i]);
    return status;
}

tide_status td_apply_plainly(tide_context *ctx, const td_node *node, const tide_tensor *const *destinations,
                             tide_tensor **out)
{
    td_spec specs[TD_MAX_RESULTS];
    specs->device = TIDE_CPU;
    TD_TRY(node->primitive->infer(ctx, node, specs));
    if (node->primitive->place && !ctx->trace)
        return make_view(ctx, node, td_shape_dims(&specs->shape), out);
    for (int i = 0; i < node->input_count && !ctx->trace; i++)
        if (node->inputs[i].tensor)
            TD_TRY(td_require_readable(ctx, node->inputs[i].tensor));
    TD_TRY(choose_device(ctx, node, specs, destinations));
    if (destinations)
        TD_TRY(check_destinations(ctx, node, specs, destinations));
    if (ctx->trace)
        return td_record(ctx, node, specs, destinations, out);
    if (!destinations && specs->device == TIDE_CPU)
        return make_results(ctx, node, specs, out);
    tide_status status = run_on_safe_inputs(ctx, node, specs, destinations, out);
    for (int i = 0; destinations && (status == TIDE_OK || status == TIDE_INTERRUPTED) && i < node->result_count; i++)
        destinations[i]->storage->version++;
    return status;
}

tide_status td_apply(tide_context *ctx, const td_node *node, const tide_tensor *const *destinations, tide_tensor **out)
{
    if (((ctx->tape.nodes && !ctx->tape.is_off) || node->primitive->kinship != TD_KIN) && !ctx->trace)
        return td_apply_on_tape(ctx, node, destinations, out);
    return td_apply_plainly(ctx, node, destinations, out);
}
