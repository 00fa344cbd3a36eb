/* A tensor is a strided view of a storage. Its shape and strides never change; its elements may. */
#ifndef TD_TENSOR_H
#define TD_TENSOR_H

#include "core/dtype.h"
#include "core/history.h"

/* Heads a block that also holds the storage's first tensor, and then any inline elements. */
typedef struct td_storage {
    int64_t views;
    size_t block_size, bytes, inline_bytes;
    void *elements; /* their own block, or NULL when they are inline or there are none */
    tide_device device;
    int mark; /* for whoever is walking some tensors, to number their storages by. It starts at -1 */
    const struct td_trace *trace;   /* of a traced tensor, which has no elements, and whose mark is its variable */
    uint64_t version;               /* counts the writes, which shows when a value that a gradient needs is gone */
    struct td_loan *loan;           /* if the elements are someone else's */
    int jobs_reading, jobs_writing; /* unfinished jobs that have it as an input */
    bool is_readonly, is_revoked;   /* only loans are either */
    td_family family;               /* of its first tensor */
} td_storage;

/* Where the elements of a tensor are said to start while kernels are being captured. Nothing follows it. */
#define TD_NOWHERE ((char *)(UINTPTR_MAX / 4 + 1)) /* NOLINT(performance-no-int-to-ptr) */

struct tide_tensor {
    char *data;
    td_storage *storage;
    tide_tensor *previous, *next; /* in the context's list */
    int64_t count;
    int64_t owners;
    tide_dtype dtype;
    tide_device device;
    int rank;
    uint32_t writes; /* its family's, when `edge` was last right */
    td_family *family;
    td_edge edge;
    int64_t *strides; /* in elements, never negative; they follow the sizes */
    td_dim sizes[];
};

/* What is known of a result before it has memory. */
typedef struct td_spec {
    tide_dtype dtype;
    tide_device device;
    td_shape shape;
} td_spec;

/* Where a view's elements lie, in elements from the first of the tensor that it is made from. */
typedef struct td_placement {
    int64_t offset;
    int64_t strides[TIDE_MAX_DIMS];
} td_placement;

static inline td_dims td_tensor_dims(const tide_tensor *x)
{
    return (td_dims){x->rank, x->sizes};
}

static inline td_text td_shape_text(const tide_tensor *x)
{
    return td_dims_text(td_tensor_dims(x));
}

static inline int64_t td_size(const tide_tensor *x, int axis)
{
    return td_dim_value(x->sizes[axis]);
}

/* The header of a storage's first tensor lasts as long as the storage. */
static inline const char *td_first_element(const td_storage *storage)
{
    return ((const tide_tensor *)(storage + 1))->data;
}

static inline bool td_has_elements(const td_storage *storage)
{
    return storage->loan || storage->elements || storage->inline_bytes > 0;
}

static inline bool td_is_traced(const tide_tensor *x)
{
    return x->storage->trace != NULL;
}

/* Whether the tensor may be an operand on any device. */
static inline bool td_goes_anywhere(const tide_tensor *x)
{
    return x->device == TIDE_CPU && x->rank == 0;
}

static inline tide_value td_tensor_value(const tide_tensor *x)
{
    return (tide_value){.tensor = x};
}

static inline td_spec td_spec_like(const tide_tensor *x, tide_dtype dtype, tide_device device)
{
    td_spec spec = {.dtype = dtype, .device = device};
    td_shape_set(&spec.shape, td_tensor_dims(x));
    return spec;
}

/* Makes a tensor with no gaps, on a device that is open. `order` lists its axes from the outermost in memory; NULL is
 * row-major. */
tide_status td_tensor_new(tide_context *ctx, const td_spec *spec, const int *order, tide_tensor **out);
/* Takes one from a storage's count of views, and frees it with the last. */
void td_release_storage(tide_context *ctx, td_storage *storage);
/* Makes a tensor that has only what its spec says: no elements and no strides. In a trace, its count is that of the
 * call being traced. */
tide_status td_bare_tensor(tide_context *ctx, const td_spec *spec, tide_tensor **out);
/* Fails in a trace, where no element has a value yet. */
tide_status td_require_values(tide_context *ctx);
/* Fails in a trace, for a call that cannot be recorded. */
tide_status td_require_no_trace(tide_context *ctx);
/* Makes another view of the storage of `x`. */
tide_status td_tensor_view(tide_context *ctx, const tide_tensor *x, td_dims dims, const td_placement *placement,
                           tide_tensor **out);
/* As tide_set(), unseen by the tape. */
tide_status td_set_element(tide_context *ctx, const tide_tensor *x, const tide_list *index, tide_scalar value);
/* Releases tensors, and leaves NULL in their places. */
void td_release_each(tide_context *ctx, tide_tensor **tensors, int count);
/* Frees every tensor of the context, whoever owns it. */
void td_release_all(tide_context *ctx);

/* Gives `made` to the caller after success, and releases it after a failure. */
tide_status td_deliver(tide_context *ctx, tide_status status, tide_tensor *made, tide_tensor **out);

#endif
