/*
 * Rearranging, indexing, ordering and counting. A part of tide.h, which is the header to include.
 *
 * Index tensors are of any integer dtype, and count from 1. A bad entry fails the call on the CPU. On a GPU it is never
 * used, other writes may have happened, and the next read or tide_synchronize() fails.
 */
#ifndef TIDE_LIBRARY_H
#define TIDE_LIBRARY_H

/* ---- Rearranged copies ---- */

typedef enum tide_pad_mode { TIDE_PAD_CONSTANT, TIDE_PAD_REFLECT, TIDE_PAD_REPLICATE, TIDE_PAD_CIRCULAR } tide_pad_mode;

/* Repeats the whole tensor along each dim. The counts line up with the last dims, and may add dims in front. */
tide_status tide_tile(tide_context *ctx, const tide_tensor *x, const tide_list *counts, tide_tensor **out);
/* Reverses the order along `dims` (NULL: along all). */
tide_status tide_flip(tide_context *ctx, const tide_tensor *x, const tide_list *dims, tide_tensor **out);
/* Moves the elements `shift` places on along a dim; those that leave at one end come in at the other. */
tide_status tide_roll(tide_context *ctx, const tide_tensor *x, int64_t shift, int64_t dim, tide_tensor **out);
/* Adds positions at both ends of a dim, or cuts them off for a negative count. Only TIDE_PAD_CONSTANT uses `value`. */
tide_status tide_pad(tide_context *ctx, const tide_tensor *x, int64_t before, int64_t after, int64_t dim,
                     tide_pad_mode mode, tide_scalar value, tide_tensor **out);
/* Takes each element from the next along a dim; for bool, says whether they differ. */
tide_status tide_diff(tide_context *ctx, const tide_tensor *x, int64_t dim, tide_tensor **out);
/* Makes a matrix with a vector `offset` places above its diagonal, or copies that vector out of a matrix. */
tide_status tide_diag(tide_context *ctx, const tide_tensor *x, int64_t offset, tide_tensor **out);
/* Zeroes what lies more than `offset` places above the diagonal of the last two dims. */
tide_status tide_tril(tide_context *ctx, const tide_tensor *x, int64_t offset, tide_tensor **out);
/* Zeroes what lies less than `offset` places above the diagonal of the last two dims. */
tide_status tide_triu(tide_context *ctx, const tide_tensor *x, int64_t offset, tide_tensor **out);

/* ---- Gathers and scatters ---- */

/* How a scatter combines a target's value with those sent to it. With TIDE_ASSIGN the last one sent wins. */
typedef enum tide_combine {
    TIDE_ASSIGN,
    TIDE_COMBINE_SUM,
    TIDE_COMBINE_PROD,
    TIDE_COMBINE_MAX,
    TIDE_COMBINE_MIN,
    TIDE_COMBINE_MEAN
} tide_combine;

/*
 * Gathers by NumPy's rules. The `count` indices go with the dims from the first on: NULL keeps a dim whole, an integer
 * tensor picks along one, where negative entries count from the end, and a bool mask picks along as many as it has.
 */
tide_status tide_index(tide_context *ctx, const tide_tensor *x, const tide_tensor *const *indices, int count,
                       tide_tensor **out);
/* Writes `source`, broadcast and converted, over the elements that tide_index() would give. */
tide_status tide_index_put(tide_context *ctx, const tide_tensor *x, const tide_tensor *const *indices, int count,
                           tide_value source);
/* Replaces a dim by the dims of `index`, which picks along it. Negative entries count from the end. */
tide_status tide_index_select(tide_context *ctx, const tide_tensor *x, int64_t dim, const tide_tensor *index,
                              tide_tensor **out);
/* Adds `source`, which has the shape that tide_index_select() would give or is 0-d, to those elements of `x`. */
tide_status tide_index_add(tide_context *ctx, const tide_tensor *x, int64_t dim, const tide_tensor *index,
                           tide_value source);
/* Gives, for each entry of `index`, the element at the same position but for `dim`, where the entry is the position. */
tide_status tide_gather(tide_context *ctx, const tide_tensor *x, int64_t dim, const tide_tensor *index,
                        tide_tensor **out);
/* The reverse of tide_gather(), in place. Without `include_self`, a target that is sent anything drops its value. */
tide_status tide_scatter(tide_context *ctx, const tide_tensor *x, int64_t dim, const tide_tensor *index,
                         tide_value source, tide_combine combine, bool include_self);
/* Gives the position of each element that is not 0, as a row of int64 with one entry per dim. */
tide_status tide_nonzero(tide_context *ctx, const tide_tensor *x, tide_tensor **out);

/* ---- Order. Sorts are stable, and NaN is largest. ---- */

/* Sorts along a dim. `out` has room for the values, and their int64 positions in `x`. */
tide_status tide_sort(tide_context *ctx, const tide_tensor *x, int64_t dim, bool descending, tide_tensor **out);
/* As tide_sort(), but keeps only the first `count`. */
tide_status tide_topk(tide_context *ctx, const tide_tensor *x, int64_t count, int64_t dim, bool largest,
                      tide_tensor **out);
/* Interpolates at the fraction `q` of the way through the sorted elements of `dims` (NULL: of all). A 1-d `q` adds a
 * first dim. The result is NaN if an element is, or if there are none. */
tide_status tide_quantile(tide_context *ctx, const tide_tensor *x, tide_value q, const tide_list *dims, bool keepdim,
                          tide_tensor **out);
/* Gives the different values in order; and, unless NULL, each element's position among them, and how many each has. */
tide_status tide_unique(tide_context *ctx, const tide_tensor *x, tide_tensor **values, tide_tensor **inverse,
                        tide_tensor **counts);
/* Gives each value's position in the last dim of `sorted`: before its equals, or if `right`, after them. */
tide_status tide_searchsorted(tide_context *ctx, const tide_tensor *sorted, tide_value values, bool right,
                              tide_tensor **out);

/* ---- Scans ---- */

/* Running sums along a dim; TIDE_AUTO gives int64 for integers and bool. */
tide_status tide_cumsum(tide_context *ctx, const tide_tensor *x, int64_t dim, tide_dtype dtype, tide_tensor **out);
/* As tide_cumsum(), for products. */
tide_status tide_cumprod(tide_context *ctx, const tide_tensor *x, int64_t dim, tide_dtype dtype, tide_tensor **out);
/* The exponentials, scaled to add up to 1 along a dim. */
tide_status tide_softmax(tide_context *ctx, const tide_tensor *x, int64_t dim, tide_tensor **out);
/* The logarithm of tide_softmax(), without its underflow. */
tide_status tide_log_softmax(tide_context *ctx, const tide_tensor *x, int64_t dim, tide_tensor **out);

/* ---- Counting. A NULL count of classes or bins is the largest index, and NULL weights are ones. ---- */

/* Adds a last dim that holds 1 at each index and 0 elsewhere; TIDE_AUTO gives int64. */
tide_status tide_one_hot(tide_context *ctx, const tide_tensor *index, const int64_t *classes, tide_dtype dtype,
                         tide_tensor **out);
/* Adds up, for each bin, the weights of the entries of a 1-d index that name it. */
tide_status tide_bincount(tide_context *ctx, const tide_tensor *index, const tide_tensor *weights, const int64_t *bins,
                          tide_tensor **out);
/* Makes the edges of evenly spaced bins for `x`, from range[0] to range[1], or for NULL over all of its values. */
tide_status tide_histogram_edges(tide_context *ctx, const tide_tensor *x, int64_t bins, const double *range,
                                 tide_tensor **out);
/* Adds up the weights of the elements between each pair of rising edges. Only the last bin has its upper edge. */
tide_status tide_histogram(tide_context *ctx, const tide_tensor *x, const tide_tensor *edges,
                           const tide_tensor *weights, tide_tensor **out);

#endif
