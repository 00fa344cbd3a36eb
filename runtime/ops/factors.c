/* The primitives whose results are factors: cholesky, eigh and svd. */
#include "ops/algebra_gradient.h"
#include "ops/factoring.h"
#include "record/transfer.h"

/* The attribute of cholesky and eigh is whether to read the upper triangle. A back end reads the lower. */
static int triangle_reading(const td_node *node)
{
    return TD_LOWER_ONLY | (*(const bool *)node->attributes ? TD_TRANSPOSED : 0);
}

static tide_status new_values(td_factoring *f, const tide_tensor **values)
{
    TD_TRY(td_new_vectors(f, f->job.dtype, values));
    f->job.values = (*values)->data;
    return TIDE_OK;
}

/* ---- cholesky ---- */

static tide_status cholesky(td_factoring *f, const td_node *node, const tide_tensor *const *results)
{
    TD_TRY(td_load_matrices(f, TD_CHOLESKY, triangle_reading(node)));
    TD_TRY(td_decompose_all(f));
    int writing = f->reading & TD_TRANSPOSED ? TD_TRANSPOSED | TD_UPPER_ONLY : TD_LOWER_ONLY;
    return td_copy_matrices(f->ctx, f->a, writing, results[0]);
}

static tide_status run_cholesky(tide_context *ctx, const td_node *node, const tide_tensor *const *results)
{
    return td_run_factoring(ctx, node, results, cholesky);
}

static const td_primitive CHOLESKY = {"cholesky", td_infer_square, .run = run_cholesky,
                                      .gradient = &td_cholesky_gradient, TD_PLAIN(bool)};

tide_status tide_cholesky(tide_context *ctx, const tide_tensor *a, bool upper, tide_tensor **out)
{
    return td_apply(ctx, &(td_node){&CHOLESKY, &(tide_value){.tensor = a}, 1, 1, &upper}, NULL, out);
}

/* ---- eigh ---- */

static tide_status infer_eigh(tide_context *ctx, const td_node *node, td_spec *results)
{
    TD_TRY(td_infer_square(ctx, node, results));
    results[1] = results[0];
    results[0].shape.rank--;
    return TIDE_OK;
}

static tide_status eigh(td_factoring *f, const td_node *node, const tide_tensor *const *results)
{
    const tide_tensor *values;
    TD_TRY(td_load_matrices(f, TD_EIGH, triangle_reading(node)));
    TD_TRY(new_values(f, &values));
    TD_TRY(td_decompose_all(f));
    TD_TRY(td_transfer(f->ctx, values, results[0]));
    return td_copy_matrices(f->ctx, f->a, 0, results[1]);
}

static tide_status run_eigh(tide_context *ctx, const td_node *node, const tide_tensor *const *results)
{
    return td_run_factoring(ctx, node, results, eigh);
}

static const td_primitive EIGH = {"eigh", infer_eigh, .run = run_eigh, .gradient = &td_eigh_gradient, TD_PLAIN(bool)};

tide_status tide_eigh(tide_context *ctx, const tide_tensor *a, bool upper, tide_tensor *out[2])
{
    return td_apply(ctx, &(td_node){&EIGH, &(tide_value){.tensor = a}, 1, 2, &upper}, NULL, out);
}

/* ---- svd ---- */

enum { U, S, VH };

static tide_status infer_svd(tide_context *ctx, const td_node *node, td_spec *results)
{
    const tide_tensor *a = node->inputs[0].tensor;
    TD_TRY(td_require_matrices(ctx, a));
    int rows = a->rank - 2, columns = a->rank - 1;
    results[U] = results[S] = results[VH] = td_spec_like(a, td_float_dtype(ctx, a->dtype), TIDE_CPU);
    td_dim fewer = td_dim_min(a->sizes[rows], a->sizes[columns]);
    results[U].shape.at[columns] = results[S].shape.at[rows] = results[VH].shape.at[rows] = fewer;
    results[S].shape.rank--;
    return TIDE_OK;
}

/* A wide matrix is factorised as its transpose, whose U and Vh are its own, swapped and transposed. */
static tide_status svd(td_factoring *f, const td_node *node, const tide_tensor *const *results)
{
    (void)node;
    const tide_tensor *u, *values, *vh;
    bool wide = td_size(f->input, f->input->rank - 2) < td_size(f->input, f->input->rank - 1);
    TD_TRY(td_load_matrices(f, TD_SVD, wide ? TD_TRANSPOSED : 0));
    TD_TRY(td_new_matrices(f, f->job.rows, f->job.columns, &u));
    TD_TRY(td_new_matrices(f, f->job.columns, f->job.columns, &vh));
    TD_TRY(new_values(f, &values));
    f->job.u = u->data;
    f->job.vh = vh->data;
    TD_TRY(td_decompose_all(f));
    TD_TRY(td_copy_matrices(f->ctx, u, f->reading, results[wide ? VH : U]));
    TD_TRY(td_copy_matrices(f->ctx, vh, f->reading, results[wide ? U : VH]));
    return td_transfer(f->ctx, values, results[S]);
}

static tide_status run_svd(tide_context *ctx, const td_node *node, const tide_tensor *const *results)
{
    return td_run_factoring(ctx, node, results, svd);
}

static const td_primitive SVD = {"svd", infer_svd, .run = run_svd, .gradient = &td_svd_gradient};

tide_status tide_svd(tide_context *ctx, const tide_tensor *a, tide_tensor *out[3])
{
    return td_apply(ctx, &(td_node){&SVD, &(tide_value){.tensor = a}, 1, 3, NULL}, NULL, out);
}
