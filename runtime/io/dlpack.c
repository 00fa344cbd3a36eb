/* DLPack, in and out. Its layout is fixed by its specification, so the runtime builds without its header. */
#include <inttypes.h>

#include "core/context.h"
#include "core/export.h"
#include "core/layout.h"

enum { DL_CPU = 1, DL_CUDA = 2, DL_CUDA_HOST = 3, DL_CUDA_MANAGED = 13 };
enum { DL_INT = 0, DL_UINT = 1, DL_FLOAT = 2, DL_BFLOAT = 4, DL_BOOL = 6 };
enum { DL_MAJOR = 1, DL_READ_ONLY = 1 };

typedef struct dl_tensor {
    void *data;
    int32_t device_type, device_id, rank;
    uint8_t code, bits;
    uint16_t lanes;
    int64_t *shape, *strides; /* in elements; with no strides, it is row-major */
    uint64_t byte_offset;
} dl_tensor;

struct DLManagedTensor {
    dl_tensor tensor;
    void *manager;
    void (*deleter)(struct DLManagedTensor *self);
};

struct DLManagedTensorVersioned {
    uint32_t major, minor;
    void *manager;
    void (*deleter)(struct DLManagedTensorVersioned *self);
    uint64_t flags;
    dl_tensor tensor;
};

static uint8_t code_of(tide_dtype dtype)
{
    return dtype == TIDE_BOOL       ? DL_BOOL
           : dtype == TIDE_UINT8    ? DL_UINT
           : dtype == TIDE_BFLOAT16 ? DL_BFLOAT
           : td_is_float(dtype)     ? DL_FLOAT
                                    : DL_INT;
}

/* ---- Out ---- */

typedef struct parcel {
    union {
        struct DLManagedTensor unversioned;
        struct DLManagedTensorVersioned versioned;
    };
    td_export shared;
    int64_t numbers[]; /* the shape, then the strides */
} parcel;

static void delete_unversioned(struct DLManagedTensor *self)
{
    td_return_export(self->manager);
}

static void delete_versioned(struct DLManagedTensorVersioned *self)
{
    td_return_export(self->manager);
}

static tide_status pack(tide_context *ctx, const tide_tensor *x, parcel **out, dl_tensor *tensor)
{
    TD_TRY(td_require_values(ctx));
    TD_TRY(td_require_readable(ctx, x));
    TD_TRY(tide_synchronize(ctx, x->device)); /* DLPack names no stream */
    parcel *p = *out = td_malloc(ctx->heap, sizeof *p + 2 * (size_t)x->rank * sizeof(int64_t));
    if (!p)
        return td_fail_memory(ctx);
    bool on_cpu = x->device == TIDE_CPU;
    *tensor = (dl_tensor){.data = x->count > 0 ? x->data : NULL,
                          .device_type = on_cpu ? DL_CPU : DL_CUDA,
                          .device_id = on_cpu ? 0 : x->device - TIDE_CUDA(0),
                          .rank = x->rank,
                          .code = code_of(x->dtype),
                          .bits = (uint8_t)(8 * td_dtype_bytes(x->dtype)),
                          .lanes = 1,
                          .shape = p->numbers,
                          .strides = p->numbers + x->rank};
    for (int axis = 0; axis < x->rank; axis++) {
        tensor->shape[axis] = td_size(x, axis);
        tensor->strides[axis] = x->strides[axis];
    }
    td_start_export(ctx, &p->shared, x, p);
    return TIDE_OK;
}

tide_status tide_to_dlpack(tide_context *ctx, const tide_tensor *x, struct DLManagedTensorVersioned **out)
{
    parcel *p;
    dl_tensor tensor;
    TD_TRY(pack(ctx, x, &p, &tensor));
    uint64_t flags = tide_is_readonly(x) ? DL_READ_ONLY : 0;
    p->versioned = (struct DLManagedTensorVersioned){DL_MAJOR, 0, &p->shared, delete_versioned, flags, tensor};
    *out = &p->versioned;
    return TIDE_OK;
}

tide_status tide_to_dlpack_unversioned(tide_context *ctx, const tide_tensor *x, struct DLManagedTensor **out)
{
    if (tide_is_readonly(x))
        return td_fail(ctx, TIDE_BAD_ARGUMENT, "the tensor is read-only, which needs tide_to_dlpack(), or a clone");
    parcel *p;
    dl_tensor tensor;
    TD_TRY(pack(ctx, x, &p, &tensor));
    p->unversioned = (struct DLManagedTensor){tensor, &p->shared, delete_unversioned};
    *out = &p->unversioned;
    return TIDE_OK;
}

/* ---- In ---- */

static tide_status read_dtype(tide_context *ctx, const dl_tensor *t, tide_dtype *dtype)
{
    for (*dtype = TIDE_BOOL; t->lanes == 1 && *dtype <= TIDE_FLOAT64; (*dtype)++)
        if (code_of(*dtype) == t->code && 8 * td_dtype_bytes(*dtype) == t->bits)
            return TIDE_OK;
    return td_fail(ctx, TIDE_BAD_DTYPE, "Tide has no dtype for DLPack's type code %d with %d bits and %d lanes",
                   t->code, t->bits, t->lanes);
}

static tide_status read_device(tide_context *ctx, const dl_tensor *t, tide_device *device)
{
    bool on_gpu = t->device_type == DL_CUDA || t->device_type == DL_CUDA_MANAGED;
    if (on_gpu ? t->device_id < 0 || t->device_id == INT32_MAX
               : t->device_type != DL_CPU && t->device_type != DL_CUDA_HOST)
        return td_fail(ctx, TIDE_BAD_DEVICE, "Tide cannot reach DLPack's device %d of type %d", t->device_id,
                       t->device_type);
    *device = on_gpu ? TIDE_CUDA(t->device_id) : TIDE_CPU;
    return TIDE_OK;
}

static tide_status unpack(tide_context *ctx, const dl_tensor *t, tide_wrap_options options, tide_tensor **out)
{
    tide_dtype dtype;
    tide_list shape = {t->rank, {0}}, strides = shape;
    TD_TRY(td_check_list(ctx, &shape));
    TD_TRY(read_dtype(ctx, t, &dtype));
    TD_TRY(read_device(ctx, t, &options.device));
    for (int axis = 0; axis < t->rank; axis++) {
        shape.items[axis] = t->shape[axis];
        if (t->strides && __builtin_mul_overflow(t->strides[axis], td_dtype_bytes(dtype), &strides.items[axis]))
            return td_fail(ctx, TIDE_BAD_SHAPE, "a stride of %" PRId64 " is too long", t->strides[axis]);
    }
    options.byte_strides = t->strides ? &strides : NULL;
    return tide_wrap(ctx, t->data ? (char *)t->data + t->byte_offset : NULL, dtype, &shape, &options, out);
}

static void release_unversioned(void *user)
{
    struct DLManagedTensor *source = user;
    if (source->deleter)
        source->deleter(source);
}

static void release_versioned(void *user)
{
    struct DLManagedTensorVersioned *source = user;
    if (source->deleter)
        source->deleter(source);
}

tide_status tide_from_dlpack(tide_context *ctx, struct DLManagedTensorVersioned *source, tide_tensor **out)
{
    if (source->major != DL_MAJOR)
        return td_fail(ctx, TIDE_BAD_ARGUMENT, "the tensor is of DLPack %" PRIu32 ", but Tide knows only %d",
                       source->major, DL_MAJOR);
    tide_wrap_options options = TIDE_WRAP_DEFAULTS;
    options.readonly = source->flags & DL_READ_ONLY;
    options.release = release_versioned;
    options.user = source;
    return unpack(ctx, &source->tensor, options, out);
}

tide_status tide_from_dlpack_unversioned(tide_context *ctx, struct DLManagedTensor *source, tide_tensor **out)
{
    tide_wrap_options options = TIDE_WRAP_DEFAULTS;
    options.release = release_unversioned;
    options.user = source;
    return unpack(ctx, &source->tensor, options, out);
}
