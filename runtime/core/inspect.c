/* Asking a tensor about itself, and reaching single elements. */
#include <inttypes.h>

#include "core/device.h"
#include "core/layout.h"

tide_dtype tide_dtype_of(const tide_tensor *x)
{
    return x->dtype;
}

tide_device tide_device_of(const tide_tensor *x)
{
    return x->device;
}

int tide_ndim(const tide_tensor *x)
{
    return x->rank;
}

int64_t tide_numel(const tide_tensor *x)
{
    return x->count;
}

void *tide_data(const tide_tensor *x)
{
    return x->data;
}

tide_list tide_shape(const tide_tensor *x)
{
    tide_list shape = {.count = x->rank};
    for (int axis = 0; axis < x->rank; axis++)
        shape.items[axis] = td_encode_dim(x->sizes[axis]);
    return shape;
}

tide_list tide_strides(const tide_tensor *x)
{
    tide_list strides = {.count = x->rank};
    for (int axis = 0; axis < x->rank; axis++)
        strides.items[axis] = x->strides[axis];
    return strides;
}

tide_status tide_size(tide_context *ctx, const tide_tensor *x, int64_t dim, int64_t *size)
{
    int axis;
    TD_TRY(td_resolve_place(ctx, td_tensor_dims(x), x->rank, dim, &axis));
    tide_scalar value;
    TD_TRY(td_reveal(ctx, x->rank > 0 ? x->sizes[axis] : td_dim_of(1), &value));
    *size = value.integer;
    return TIDE_OK;
}

tide_status tide_stride(tide_context *ctx, const tide_tensor *x, int64_t dim, int64_t *stride)
{
    int axis;
    TD_TRY(td_resolve_place(ctx, td_tensor_dims(x), x->rank, dim, &axis));
    *stride = x->rank > 0 ? x->strides[axis] : 1;
    return TIDE_OK;
}

static tide_status locate(tide_context *ctx, const tide_tensor *x, const tide_list *index, char **element)
{
    if (index->count != x->rank)
        return td_fail(ctx, TIDE_BAD_INDEX, "%s needs one index for each of its %d dims, but got %d",
                       td_shape_text(x).chars, x->rank, index->count);
    TD_TRY(td_require_values(ctx));
    int64_t offset = 0;
    for (int axis = 0; axis < x->rank; axis++) {
        td_dim position;
        TD_TRY(td_resolve_index(ctx, td_tensor_dims(x), axis, index->items[axis], &position));
        offset += td_dim_value(position) * x->strides[axis];
    }
    *element = x->data + offset * td_dtype_bytes(x->dtype);
    return TIDE_OK;
}

static tide_status read_element(tide_context *ctx, const tide_tensor *x, const char *element, tide_scalar *value)
{
    uint64_t bytes;
    TD_TRY(td_require_readable(ctx, x));
    TD_TRY(td_download(ctx, x->device, &bytes, element, tide_dtype_size(x->dtype)));
    *value = tide_decode_scalar(x->dtype, &bytes);
    return TIDE_OK;
}

tide_status tide_get(tide_context *ctx, const tide_tensor *x, const tide_list *index, tide_scalar *value)
{
    char *element;
    TD_TRY(locate(ctx, x, index, &element));
    return read_element(ctx, x, element, value);
}

tide_status td_set_element(tide_context *ctx, const tide_tensor *x, const tide_list *index, tide_scalar value)
{
    char *element;
    TD_TRY(locate(ctx, x, index, &element));
    TD_TRY(td_require_writable(ctx, x));
    uint64_t bytes;
    TD_TRY(tide_encode_scalar(ctx, value, x->dtype, &bytes));
    x->storage->version++;
    return td_upload(ctx, x->device, element, &bytes, tide_dtype_size(x->dtype));
}

tide_status tide_item(tide_context *ctx, const tide_tensor *x, tide_scalar *value)
{
    TD_TRY(td_require_values(ctx));
    if (x->count != 1)
        return td_fail(ctx, TIDE_BAD_SHAPE, "%s has %" PRId64 " elements, not one", td_shape_text(x).chars, x->count);
    return read_element(ctx, x, x->data, value);
}
