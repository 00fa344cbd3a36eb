/* Products and linear algebra. A part of tide.h, which is the header to include. */
#ifndef TIDE_ALGEBRA_H
#define TIDE_ALGEBRA_H

/* ---- Products. Their operands promote as those of elementwise ops do. ---- */

/* Multiplies the matrices in the last two dims; the others broadcast. A 1-d `a` is a row, and a 1-d `b` a column. */
tide_status tide_matmul(tide_context *ctx, const tide_tensor *a, const tide_tensor *b, tide_tensor **out);
/* As tide_matmul(), over a tensor that has the result's shape and at least its kind. It may be an operand. */
tide_status tide_matmul_into(tide_context *ctx, const tide_tensor *a, const tide_tensor *b,
                             const tide_tensor *destination);
/* The sum of the products of two 1-d tensors. */
tide_status tide_dot(tide_context *ctx, const tide_tensor *a, const tide_tensor *b, tide_tensor **out);
/* The matrix of every product of two 1-d tensors. */
tide_status tide_outer(tide_context *ctx, const tide_tensor *a, const tide_tensor *b, tide_tensor **out);
/* Cross products along a dim of size 3, counted in the shape that the two broadcast to. */
tide_status tide_cross(tide_context *ctx, const tide_tensor *a, const tide_tensor *b, int64_t dim, tide_tensor **out);
/* The distance in the p-norm from each row of `a` to each row of `b`. Earlier dims broadcast. */
tide_status tide_cdist(tide_context *ctx, const tide_tensor *a, const tide_tensor *b, double p, tide_tensor **out);
/* Sums products over the dims that an equation such as "bij,bjk->bik" labels. The result may be a view. */
tide_status tide_einsum(tide_context *ctx, const char *equation, const tide_tensor *const *operands, size_t count,
                        tide_tensor **out);

/*
 * ---- Linear algebra ----
 *
 * These work on the matrices in the last two dims of `a`, which must be finite. Integers give the default float dtype.
 * Right sides `b` are vectors if they are 1-d or have one dim fewer than `a`, and matrices otherwise; batches
 * broadcast. A negative `rcond` asks for the default.
 */

/* Solves a x = b. A singular matrix is an error. */
tide_status tide_solve(tide_context *ctx, const tide_tensor *a, const tide_tensor *b, tide_tensor **out);
/* The inverse. A singular matrix is an error. */
tide_status tide_inv(tide_context *ctx, const tide_tensor *a, tide_tensor **out);
/* The determinant. */
tide_status tide_det(tide_context *ctx, const tide_tensor *a, tide_tensor **out);
/* The determinant's sign, and the logarithm of its magnitude. */
tide_status tide_slogdet(tide_context *ctx, const tide_tensor *a, tide_tensor *out[2]);
/* The lower or upper Cholesky factor, from that triangle alone. A matrix that is not positive definite is an error. */
tide_status tide_cholesky(tide_context *ctx, const tide_tensor *a, bool upper, tide_tensor **out);
/* The ascending eigenvalues of a symmetric matrix, and its eigenvectors as columns, from one triangle alone. */
tide_status tide_eigh(tide_context *ctx, const tide_tensor *a, bool upper, tide_tensor *out[2]);
/* The reduced U, the descending singular values, and Vh. */
tide_status tide_svd(tide_context *ctx, const tide_tensor *a, tide_tensor *out[3]);
/* The shortest x that minimises |a x - b|. Singular values up to `rcond` times the largest count as 0. */
tide_status tide_lstsq(tide_context *ctx, const tide_tensor *a, const tide_tensor *b, double rcond, tide_tensor **out);
/* The pseudo-inverse. Singular values up to `rcond` times the largest count as 0. */
tide_status tide_pinv(tide_context *ctx, const tide_tensor *a, double rcond, tide_tensor **out);

#endif
