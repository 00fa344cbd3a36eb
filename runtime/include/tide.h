/*
 * Tide's C interface.
 *
 * Dims and indices count as they do in Lua, so that index tensors mean the same on both sides: 1 is the first,
 * -1 the last, and 0 is an error.
 *
 * A function that can fail returns a status, leaves its cause in tide_error(), and changes nothing else.
 * A tensor given back through an `out` parameter belongs to the caller, who passes it to tide_release().
 * A context and its tensors serve one thread at a time; different contexts share nothing.
 */
#ifndef TIDE_H
#define TIDE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Windows needs no mark, since the interface is all functions, which an import library reaches as they are. */
#if defined(__GNUC__) && !defined(_WIN32)
#pragma GCC visibility push(default)
#endif

#define TIDE_VERSION "0.1.0"

enum { TIDE_MAX_DIMS = 16, TIDE_MAX_THREADS = 1024, TIDE_MAX_ARITY = 4 };

typedef struct tide_context tide_context;
typedef struct tide_tensor tide_tensor;
typedef struct tide_op tide_op;
typedef struct tide_generator tide_generator;

typedef enum tide_status {
    TIDE_OK,
    TIDE_BAD_ARGUMENT,
    TIDE_BAD_SHAPE,
    TIDE_BAD_DTYPE,
    TIDE_BAD_INDEX,
    TIDE_BAD_FILE,
    TIDE_OUT_OF_MEMORY,
    TIDE_UNAVAILABLE,
    TIDE_BAD_DEVICE,
    TIDE_DEVICE_FAILED,
    TIDE_INTERRUPTED
} tide_status;

typedef enum tide_dtype {
    TIDE_AUTO, /* as an argument: the dtype that the function would choose */
    TIDE_BOOL,
    TIDE_UINT8,
    TIDE_INT8,
    TIDE_INT16,
    TIDE_INT32,
    TIDE_INT64,
    TIDE_FLOAT16,
    TIDE_BFLOAT16,
    TIDE_FLOAT32,
    TIDE_FLOAT64
} tide_dtype;

/* TIDE_CPU, or TIDE_CUDA(n) with CUDA's own ordinal. Functions on memory also take TIDE_EVERY_DEVICE. */
typedef int tide_device;
enum { TIDE_EVERY_DEVICE = -1, TIDE_CPU = 0 };
#define TIDE_CUDA(ordinal) (1 + (ordinal))

typedef enum tide_kind { TIDE_KIND_BOOL, TIDE_KIND_INTEGER, TIDE_KIND_FLOAT } tide_kind;

/* One number. A boolean is held in `integer`, as 0 or 1. */
typedef struct tide_scalar {
    tide_kind kind;
    union {
        int64_t integer;
        double real;
    };
} tide_scalar;

/*
 * An operand: a tensor, or `number` when `tensor` is NULL. A number takes the dtype of the tensors beside it unless
 * its kind is higher. A `weak` tensor stands for a list of numbers, and is typed as they would be.
 */
typedef struct tide_value {
    const tide_tensor *tensor;
    bool weak;
    tide_scalar number;
} tide_value;

/* A shape or a list of dims. */
typedef struct tide_list {
    int count;
    int64_t items[TIDE_MAX_DIMS];
} tide_list;

/* ---- Contexts ---- */

/* Makes a context. After a failure `*out` is NULL, or holds the cause for tide_error() and must be closed. */
tide_status tide_open(tide_context **out);
/* Joins the context's threads and frees it, with every tensor that is still alive. Accepts NULL. */
void tide_close(tide_context *ctx);
/* The cause of the last failure; valid until the next call on the context. */
const char *tide_error(const tide_context *ctx);
/* Sets how many threads ops may use, the caller's included. */
tide_status tide_set_num_threads(tide_context *ctx, int64_t count);
/* How many threads ops may use. It starts at the cores that affinity and the cgroup allow. */
int tide_get_num_threads(const tide_context *ctx);
/* Sets the float dtype that plain numbers and integer division give. */
tide_status tide_set_default_dtype(tide_context *ctx, tide_dtype dtype);
/* The float dtype that plain numbers and integer division give. */
tide_dtype tide_get_default_dtype(const tide_context *ctx);
/* The name of the instruction set whose loops this context runs. */
const char *tide_isa(const tide_context *ctx);
/* The name of the `position`th instruction set that this machine can run, best first, or NULL past the last. */
const char *tide_available_isa(int position);
/* Monotonic seconds. */
double tide_clock(void);
/* Makes the running call, or else the next that computes on the CPU, fail with TIDE_INTERRUPTED. Any thread or signal
 * handler may call it. */
void tide_interrupt(tide_context *ctx);
/* Withdraws an interrupt that no call has met yet. Any thread may call it. */
void tide_clear_interrupt(tide_context *ctx);

/* ---- Devices. An op runs where its tensors are; only a 0-d or weak tensor on the CPU mixes with others. ---- */

/* How many CUDA devices there are. It fails, with the reason, when there is no driver, compiler or device. */
tide_status tide_cuda_device_count(tide_context *ctx, int *count);
/* Makes a device ready, as its first use would. */
tide_status tide_open_device(tide_context *ctx, tide_device device);
/* The name of the card, or NULL unless the device is a GPU that is open. */
const char *tide_device_model(const tide_context *ctx, tide_device device);
/* Waits for the work that a device has been given, and reports any failure in it. */
tide_status tide_synchronize(tide_context *ctx, tide_device device);

/* ---- Memory ---- */

typedef enum tide_memory_figure {
    TIDE_MEMORY_LIVE,               /* bytes of elements that tensors hold */
    TIDE_MEMORY_PEAK,               /* the most that was live since tide_reset_peak() */
    TIDE_MEMORY_CACHED,             /* bytes kept for reuse */
    TIDE_MEMORY_LIMIT,              /* the most that may be live */
    TIDE_MEMORY_SYSTEM_ALLOCATIONS, /* how often the system was asked for memory */
    TIDE_MEMORY_TENSORS             /* how many tensors are alive, views included */
} tide_memory_figure;

/* One of the allocator's figures. */
int64_t tide_memory(tide_context *ctx, tide_device device, tide_memory_figure figure);
/* Starts the peak again from what is live now. */
void tide_reset_peak(tide_context *ctx, tide_device device);
/* Gives cached memory back to the system. */
void tide_empty_cache(tide_context *ctx, tide_device device);
/* Sets the most bytes that may be live. It starts at the memory of the card, the machine or the cgroup. */
tide_status tide_set_memory_limit(tide_context *ctx, tide_device device, int64_t bytes);

/* ---- Dtypes ---- */

/* The dtype's name, such as "float32", or NULL for a value that is no dtype. */
const char *tide_dtype_name(tide_dtype dtype);
/* The bytes in one element. */
size_t tide_dtype_size(tide_dtype dtype);
/* Whether the dtype holds booleans, integers or floats. */
tide_kind tide_dtype_kind(tide_dtype dtype);
/* The largest finite value of the dtype. */
tide_scalar tide_dtype_largest(tide_dtype dtype);
/* Writes a number as one element. A value that an integer dtype cannot hold is an error. */
tide_status tide_encode_scalar(tide_context *ctx, tide_scalar value, tide_dtype dtype, void *element);
/* Reads one element as a number. */
tide_scalar tide_decode_scalar(tide_dtype dtype, const void *element);

/* ---- Tensors ---- */

/* Adds an owner to the tensor, and returns it. */
tide_tensor *tide_retain(const tide_tensor *x);
/* Removes an owner; the elements go with their last view. Accepts NULL. */
void tide_release(tide_context *ctx, tide_tensor *x);
/* The tensor's dtype. */
tide_dtype tide_dtype_of(const tide_tensor *x);
/* The device that holds the elements. */
tide_device tide_device_of(const tide_tensor *x);
/* The number of dims. */
int tide_ndim(const tide_tensor *x);
/* The number of elements. */
int64_t tide_numel(const tide_tensor *x);
/* The size of every dim. */
tide_list tide_shape(const tide_tensor *x);
/* The step of every dim, in elements. */
tide_list tide_strides(const tide_tensor *x);
/* The size of one dim. */
tide_status tide_size(tide_context *ctx, const tide_tensor *x, int64_t dim, int64_t *size);
/* The step of one dim, in elements. */
tide_status tide_stride(tide_context *ctx, const tide_tensor *x, int64_t dim, int64_t *stride);
/* Whether the elements lie in row-major order with no gaps. */
bool tide_is_contiguous(const tide_tensor *x);
/* The address of the first element, on the tensor's device. */
void *tide_data(const tide_tensor *x);
/* Reads the element at one index per dim. */
tide_status tide_get(tide_context *ctx, const tide_tensor *x, const tide_list *index, tide_scalar *value);
/* Writes the element at one index per dim. */
tide_status tide_set(tide_context *ctx, const tide_tensor *x, const tide_list *index, tide_scalar value);
/* Reads the element of a tensor that has exactly one. */
tide_status tide_item(tide_context *ctx, const tide_tensor *x, tide_scalar *value);

/* ---- Making tensors. TIDE_AUTO gives the default float dtype, unless said otherwise. ---- */

/* Makes a tensor whose elements are not set. */
tide_status tide_empty(tide_context *ctx, const tide_list *shape, tide_dtype dtype, tide_device device,
                       tide_tensor **out);
/* As tide_empty(), with the shape of `x` and its order in memory; TIDE_AUTO gives its dtype. */
tide_status tide_empty_like(tide_context *ctx, const tide_tensor *x, tide_dtype dtype, tide_device device,
                            tide_tensor **out);
/* Makes a tensor of one value; TIDE_AUTO gives bool for a boolean. */
tide_status tide_full(tide_context *ctx, const tide_list *shape, tide_scalar value, tide_dtype dtype,
                      tide_device device, tide_tensor **out);
/* Makes a matrix with ones on its diagonal. */
tide_status tide_eye(tide_context *ctx, int64_t rows, int64_t columns, tide_dtype dtype, tide_device device,
                     tide_tensor **out);
/* Counts from `first` up to and including `last`; TIDE_AUTO gives int64 when all three are integers. */
tide_status tide_range(tide_context *ctx, tide_scalar first, tide_scalar last, tide_scalar step, tide_dtype dtype,
                       tide_device device, tide_tensor **out);
/* Makes `count` evenly spaced values, both ends included. */
tide_status tide_linspace(tide_context *ctx, double first, double last, int64_t count, tide_dtype dtype,
                          tide_device device, tide_tensor **out);
/* Copies row-major elements in the machine's byte order to the CPU. A NULL shape gives one dim; a shape may hold one
 * -1. */
tide_status tide_from_bytes(tide_context *ctx, const void *bytes, size_t length, tide_dtype dtype,
                            const tide_list *shape, tide_tensor **out);

/* ---- Random numbers. A NULL generator is the context's own. ---- */

/* Makes a stream of random numbers, to be passed to tide_generator_free() before its context is closed. */
tide_status tide_generator_new(tide_context *ctx, int64_t seed, tide_generator **out);
/* Frees a generator. Accepts NULL. */
void tide_generator_free(tide_context *ctx, tide_generator *generator);
/* Starts the generator's stream again from a seed. */
void tide_seed(tide_context *ctx, tide_generator *generator, int64_t seed);
/* All that a generator is: its seed, and a counter that each draw moves on. */
typedef struct tide_generator_state {
    int64_t seed, counter;
} tide_generator_state;
/* Gives the place that a generator has reached in its stream. */
tide_generator_state tide_get_generator_state(tide_context *ctx, tide_generator *generator);
/* Makes a generator go on from a place that any generator once gave. */
void tide_set_generator_state(tide_context *ctx, tide_generator *generator, tide_generator_state state);
/* Fills a float tensor from the uniform distribution on [low, high). */
tide_status tide_fill_uniform(tide_context *ctx, tide_generator *generator, const tide_tensor *x, double low,
                              double high);
/* Fills a float tensor from a normal distribution. */
tide_status tide_fill_normal(tide_context *ctx, tide_generator *generator, const tide_tensor *x, double mean,
                             double std);
/* Fills a tensor with integers from `low` to `high`, both included. */
tide_status tide_fill_integers(tide_context *ctx, tide_generator *generator, const tide_tensor *x, int64_t low,
                               int64_t high);
/* Draws 1 with each probability in `p`, and 0 otherwise; TIDE_AUTO gives the dtype of `p`. */
tide_status tide_bernoulli(tide_context *ctx, tide_generator *generator, const tide_tensor *p, tide_dtype dtype,
                           tide_tensor **out);
/* Shuffles the integers 1 to `count`; TIDE_AUTO gives int64. */
tide_status tide_randperm(tide_context *ctx, tide_generator *generator, int64_t count, tide_dtype dtype,
                          tide_device device, tide_tensor **out);
/* Draws `count` indices into the last dim of `weights`, for each of its rows. */
tide_status tide_multinomial(tide_context *ctx, tide_generator *generator, const tide_tensor *weights, int64_t count,
                             bool replacement, tide_tensor **out);

/* ---- Copies ---- */

/* Converts to a dtype and moves to a device; with nothing to change, it gives the same elements. */
tide_status tide_to(tide_context *ctx, const tide_tensor *x, tide_dtype dtype, tide_device device, tide_tensor **out);
/* Copies the elements, keeping their order in memory. */
tide_status tide_clone(tide_context *ctx, const tide_tensor *x, tide_tensor **out);
/* Gives the elements in row-major order, copying only when it must. */
tide_status tide_contiguous(tide_context *ctx, const tide_tensor *x, tide_tensor **out);
/* Writes `source`, broadcast and converted, over `destination`. The two may be on different devices. */
tide_status tide_copy(tide_context *ctx, const tide_tensor *destination, tide_value source);
/* Joins tensors along an existing dim. */
tide_status tide_cat(tide_context *ctx, const tide_tensor *const *parts, size_t count, int64_t dim, tide_tensor **out);
/* Joins tensors of one shape along a new dim. */
tide_status tide_stack(tide_context *ctx, const tide_tensor *const *parts, size_t count, int64_t dim,
                       tide_tensor **out);

/* ---- Views ---- */

/* Gives the elements another shape, which may hold one -1; copies only when it must. */
tide_status tide_reshape(tide_context *ctx, const tide_tensor *x, const tide_list *shape, tide_tensor **out);
/* Merges the dims from `first` to `last`. */
tide_status tide_flatten(tide_context *ctx, const tide_tensor *x, int64_t first, int64_t last, tide_tensor **out);
/* Drops those of `dims` (NULL: of all dims) whose size is 1. */
tide_status tide_squeeze(tide_context *ctx, const tide_tensor *x, const tide_list *dims, tide_tensor **out);
/* Inserts a dim of size 1, to be dim `dim` of the result. */
tide_status tide_unsqueeze(tide_context *ctx, const tide_tensor *x, int64_t dim, tide_tensor **out);
/* Swaps two dims. */
tide_status tide_transpose(tide_context *ctx, const tide_tensor *x, int64_t a, int64_t b, tide_tensor **out);
/* Puts the dims in the given order. */
tide_status tide_permute(tide_context *ctx, const tide_tensor *x, const tide_list *dims, tide_tensor **out);
/* Keeps `length` positions of a dim, from `first` on. */
tide_status tide_narrow(tide_context *ctx, const tide_tensor *x, int64_t dim, int64_t first, int64_t length,
                        tide_tensor **out);
/* Keeps every `step`th position of a dim from `first` to `last`; none when `last` comes before `first`. */
tide_status tide_slice(tide_context *ctx, const tide_tensor *x, int64_t dim, int64_t first, int64_t last, int64_t step,
                       tide_tensor **out);
/* Keeps one position of a dim, and drops the dim. */
tide_status tide_select(tide_context *ctx, const tide_tensor *x, int64_t dim, int64_t index, tide_tensor **out);
/* Replaces two dims by a last one that runs along their diagonal, `offset` places above the main one. */
tide_status tide_diagonal(tide_context *ctx, const tide_tensor *x, int64_t offset, int64_t a, int64_t b,
                          tide_tensor **out);
/* Cuts a dim into windows of `size`, `step` apart, which run along a new last dim. */
tide_status tide_unfold(tide_context *ctx, const tide_tensor *x, int64_t dim, int64_t size, int64_t step,
                        tide_tensor **out);
/* Repeats the elements to fill a shape, without copying; -1 keeps a size. */
tide_status tide_broadcast_to(tide_context *ctx, const tide_tensor *x, const tide_list *shape, tide_tensor **out);
/* The shape that two shapes broadcast to; `out` may be either of them. */
tide_status tide_broadcast_shapes(tide_context *ctx, const tide_list *a, const tide_list *b, tide_list *out);

/* ---- Elementwise ops ---- */

/* The elementwise op with this name, such as "add" or "where", or NULL. */
const tide_op *tide_find_op(const char *name);
/* The `position`th elementwise op, or NULL past the last. */
const tide_op *tide_op_at(int position);
/* The op's name. */
const char *tide_op_name(const tide_op *op);
/* How many operands the op takes. */
int tide_op_arity(const tide_op *op);
/* Applies an op to its operands, all of which broadcast. */
tide_status tide_map(tide_context *ctx, const tide_op *op, const tide_value *operands, tide_tensor **out);
/* As tide_map(), over a tensor that has the result's shape and at least its kind. It may be an operand. */
tide_status tide_map_into(tide_context *ctx, const tide_op *op, const tide_value *operands,
                          const tide_tensor *destination);
/* Whether two operands have one shape and equal elements. */
tide_status tide_equal(tide_context *ctx, tide_value a, tide_value b, bool *equal);
/* Whether |a - b| <= atol + rtol * |b| everywhere, once the two are broadcast. */
tide_status tide_allclose(tide_context *ctx, tide_value a, tide_value b, double rtol, double atol, bool equal_nan,
                          bool *close);

/* ---- Reductions ---- */

typedef enum tide_reduction {
    TIDE_SUM,
    TIDE_PROD,
    TIDE_MEAN,
    TIDE_VAR,
    TIDE_STD,
    TIDE_VAR_MEAN,
    TIDE_MAX,
    TIDE_MIN,
    TIDE_ARGMAX,
    TIDE_ARGMIN,
    TIDE_ANY,
    TIDE_ALL,
    TIDE_COUNT_NONZERO,
    TIDE_LOGSUMEXP,
    TIDE_NORM,
    TIDE_NANSUM,
    TIDE_NANMEAN,
    TIDE_NANVAR,
    TIDE_NANSTD
} tide_reduction;

/* Start from TIDE_REDUCE_DEFAULTS. `struct_size` lets a later library tell which fields the caller knows. */
typedef struct tide_reduce_options {
    size_t struct_size;
    const tide_list *dims; /* NULL reduces all dims */
    bool keepdim;
    tide_dtype dtype;  /* sums, products and means: convert the elements to this first */
    double correction; /* variances: what is taken from the count */
    double p;          /* norm: its order */
} tide_reduce_options;

#define TIDE_REDUCE_DEFAULTS                                      \
    {                                                             \
        sizeof(tide_reduce_options), NULL, false, TIDE_AUTO, 1, 2 \
    }

/* Reduces a tensor. `out` has room for one result, or two for TIDE_VAR_MEAN. NULL options are the defaults. */
tide_status tide_reduce(tide_context *ctx, tide_reduction reduction, const tide_tensor *x,
                        const tide_reduce_options *options, tide_tensor **out);
/* As tide_reduce(), over one tensor per result, each with that result's shape and at least its kind. */
tide_status tide_reduce_into(tide_context *ctx, tide_reduction reduction, const tide_tensor *x,
                             const tide_reduce_options *options, const tide_tensor *const *destinations);

#include "tide/algebra.h"
#include "tide/compile.h"
#include "tide/convolution.h"
#include "tide/files.h"
#include "tide/gradients.h"
#include "tide/host.h"
#include "tide/library.h"

#if defined(__GNUC__) && !defined(_WIN32)
#pragma GCC visibility pop
#endif

#ifdef __cplusplus
}
#endif

#endif
