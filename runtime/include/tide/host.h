/* What a host may keep control of: memory, threads and what scripts can reach; and how it shares memory and ops with
 * Tide. Part of tide.h. */
#ifndef TIDE_HOST_H
#define TIDE_HOST_H

/* ---- Opening a context on the host's terms ---- */

/* One part of a parallel job. It never waits for another part, and needs about 48 KB of stack. */
typedef void tide_task(void *data, int index);

/*
 * Start from TIDE_CONTEXT_DEFAULTS. The callbacks are called by one thread at a time, from inside a call to Tide. After
 * tide_close(), the deleter of a DLPack export is such a call. In a job, the first two run on a 256 KB stack of Tide's.
 */
typedef struct tide_context_options {
    size_t struct_size;
    /* Gives a block, or NULL. The alignment is a power of two, at most 64, and the size a multiple of it. */
    void *(*allocate)(void *user, size_t size, size_t alignment);
    /* Takes a block back, with the size that it was asked for with. */
    void (*deallocate)(void *user, void *block, size_t size);
    /* Calls task(data, i) for each i from 0 to count - 1, on any threads, and returns once all have. */
    void (*parallel_for)(void *user, tide_task *task, void *data, int count);
    void *user;         /* for those three */
    int64_t memory_cap; /* the most bytes that the context may hold from the allocator, for any purpose; 0 for no cap */
    int max_threads;    /* the most that ops may use, and the count that they start with; 0 leaves it to Tide */
    bool sandbox;       /* scripts can reach neither files nor raw pointers; C still can */
} tide_context_options;

#define TIDE_CONTEXT_DEFAULTS                                             \
    {                                                                     \
        sizeof(tide_context_options), NULL, NULL, NULL, NULL, 0, 0, false \
    }

/* As tide_open(), with options; NULL gives the defaults. With `parallel_for`, Tide starts no thread. */
tide_status tide_open_with(const tide_context_options *options, tide_context **out);
/* Makes a GPU work in the host's CUcontext and on its CUstream, which must outlive the context and its exports. NULL
 * gives the primary context, or a stream of Tide's own that waits for no other; CU_STREAM_LEGACY is the default stream.
 * Call it before that GPU's first use. */
tide_status tide_adopt_cuda(tide_context *ctx, tide_device device, void *cuda_context, void *cuda_stream);
/* The CUstream on which a GPU's work is queued, or NULL unless the device is a GPU that is open. */
void *tide_cuda_stream(const tide_context *ctx, tide_device device);

/* ---- The host's memory as tensors ---- */

/* Start from TIDE_WRAP_DEFAULTS. */
typedef struct tide_wrap_options {
    size_t struct_size;
    const tide_list *byte_strides; /* one for each dim, each a multiple of the element's size; NULL is row-major */
    tide_device device;
    bool readonly;
    /* Called once, when the last view goes or the memory is revoked, unless tide_wrap() failed. It must not call Tide.
     */
    void (*release)(void *user);
    void *user;
} tide_wrap_options;

#define TIDE_WRAP_DEFAULTS                                           \
    {                                                                \
        sizeof(tide_wrap_options), NULL, TIDE_CPU, false, NULL, NULL \
    }

/* Views the host's memory as a tensor, with no copy. Tide touches only the elements, never the bytes between them.
 * A bool must be 0 or 1. On a GPU, the host orders its own work on the memory with tide_cuda_stream(). */
tide_status tide_wrap(tide_context *ctx, void *data, tide_dtype dtype, const tide_list *shape,
                      const tide_wrap_options *options, tide_tensor **out);
/* Takes wrapped memory back. From then on, any use of the elements through any view of them is an error, and
 * tide_data() gives NULL. It cannot reach a pointer that has left Tide, as through DLPack. */
tide_status tide_revoke(tide_context *ctx, const tide_tensor *x);
/* Whether the tensor views memory that was wrapped as read-only. */
bool tide_is_readonly(const tide_tensor *x);

/* ---- DLPack, whose header defines these. The unversioned struct is the one from before DLPack 1.0. ---- */

struct DLManagedTensor;
struct DLManagedTensorVersioned;

/* Shares a tensor's elements until the deleter is called, which may be on any thread, and after tide_close(). */
tide_status tide_to_dlpack(tide_context *ctx, const tide_tensor *x, struct DLManagedTensorVersioned **out);
/* Views another library's tensor, and calls its deleter when done. After a failure it is still the caller's. */
tide_status tide_from_dlpack(tide_context *ctx, struct DLManagedTensorVersioned *source, tide_tensor **out);
/* As tide_to_dlpack(), but it refuses a read-only tensor, which this struct cannot mark. */
tide_status tide_to_dlpack_unversioned(tide_context *ctx, const tide_tensor *x, struct DLManagedTensor **out);
/* As tide_from_dlpack(). */
tide_status tide_from_dlpack_unversioned(tide_context *ctx, struct DLManagedTensor *source, tide_tensor **out);

/* ---- The host's own ops. They last as long as the context, have no gradient, and must not call Tide's ops. ---- */

/* Sets out[i] from in[0][i], in[1][i] and so on. Several threads call it at once, and `out` may be one of the inputs.
 * It runs in the default floating-point mode, and in a job on a 256 KB stack of Tide's. */
typedef void tide_loop(void *user, void *out, const void *const *in, size_t count);

/* Start from TIDE_SCALAR_OP_DEFAULTS. It needs a loop for each dtype that it is to serve; 16-bit floats use float32's.
 */
typedef struct tide_scalar_op_options {
    size_t struct_size;
    const char *name;
    int arity; /* from 1 to TIDE_MAX_ARITY */
    tide_loop *float32, *float64;
    void *user;
    const char *cuda; /* the same as a CUDA expression of a, b, c and d, whose type is T; NULL for the CPU only */
} tide_scalar_op_options;

#define TIDE_SCALAR_OP_DEFAULTS                                         \
    {                                                                   \
        sizeof(tide_scalar_op_options), NULL, 1, NULL, NULL, NULL, NULL \
    }

/* Makes an elementwise op for tide_map(). It broadcasts, runs in parallel and fuses, as Tide's own do. */
tide_status tide_register_scalar_op(tide_context *ctx, const tide_scalar_op_options *options, const tide_op **out);

typedef struct tide_tensor_op tide_tensor_op;

/* Start from TIDE_TENSOR_OP_DEFAULTS. */
typedef struct tide_tensor_op_options {
    size_t struct_size;
    const char *name;
    /* One to four inputs and one to three results, as in "float32[n, 3], float32[] -> int64[n]". A size is a number, or
     * a name that an input gives. */
    const char *signature;
    /* Fills the results, on the calling thread. All are row-major. Gives NULL, or why it failed, which is copied. */
    const char *(*run)(void *user, const tide_tensor *const *inputs, const tide_tensor *const *results);
    void *user;
    bool takes_cuda; /* `run` also serves a GPU: it makes the context current, and queues work on tide_cuda_stream() */
} tide_tensor_op_options;

#define TIDE_TENSOR_OP_DEFAULTS                                       \
    {                                                                 \
        sizeof(tide_tensor_op_options), NULL, NULL, NULL, NULL, false \
    }

/* Makes an op on whole tensors. Its signature is its shape rule, so one trace of it serves every size. */
tide_status tide_register_tensor_op(tide_context *ctx, const tide_tensor_op_options *options,
                                    const tide_tensor_op **out);
/* Applies a tensor op, converting each input to the signature's dtype. `out` has room for all its results. */
tide_status tide_call_tensor_op(tide_context *ctx, const tide_tensor_op *op, const tide_tensor *const *inputs,
                                tide_tensor **out);

#endif
