/* tide.linalg */
#include "module.h"
#include "products.h"
#include "take.h"

enum { INV, DET, SLOGDET, CHOLESKY, EIGH, SVD };

static tide_status apply(tl_call *c, const tide_tensor *a, bool upper, tide_tensor **results)
{
    switch (c->function->entry.variant) {
    case INV:
        return tide_inv(c->ctx, a, results);
    case DET:
        return tide_det(c->ctx, a, results);
    case SLOGDET:
        return tide_slogdet(c->ctx, a, results);
    case CHOLESKY:
        return tide_cholesky(c->ctx, a, upper, results);
    case EIGH:
        return tide_eigh(c->ctx, a, upper, results);
    default:
        return tide_svd(c->ctx, a, results);
    }
}

static tide_status of_matrices(tl_call *c)
{
    const tide_tensor *a;
    bool upper = false;
    tide_tensor *results[TL_MAX_RESULTS] = {NULL};
    TD_TRY(tl_take_tensor(c, &a));
    TD_TRY(tl_option_boolean(c, TL_OPTION_upper, &upper));
    TD_TRY(apply(c, a, upper, results));
    for (int i = 0; i < c->function->entry.results; i++)
        *tl_result(c, i) = results[i];
    return TIDE_OK;
}

static tide_status solve(tl_call *c)
{
    const tide_tensor *a, *b;
    TD_TRY(tl_take_pair(c, &a, &b));
    return tide_solve(c->ctx, a, b, tl_result(c, 0));
}

/* Gives -1, which asks for the default, when the option is left out. */
static tide_status read_rcond(tl_call *c, double *rcond)
{
    *rcond = -1;
    TD_TRY(tl_option_number(c, TL_OPTION_rcond, rcond));
    if (tl_has(c, TL_OPTION_rcond) && *rcond < 0)
        return tl_refuse(c, "rcond is %g, but must be 0 or more", *rcond);
    return TIDE_OK;
}

static tide_status lstsq(tl_call *c)
{
    const tide_tensor *a, *b;
    double rcond;
    TD_TRY(tl_take_pair(c, &a, &b));
    TD_TRY(read_rcond(c, &rcond));
    return tide_lstsq(c->ctx, a, b, rcond, tl_result(c, 0));
}

static tide_status pinv(tl_call *c)
{
    const tide_tensor *a;
    double rcond;
    TD_TRY(tl_take_tensor(c, &a));
    TD_TRY(read_rcond(c, &rcond));
    return tide_pinv(c->ctx, a, rcond, tl_result(c, 0));
}

const tl_entry tl_linalg_entries[] = {
    {"solve", solve, 2, 1, 0, TL_LINALG, 0},
    {"inv", of_matrices, 1, 1, 0, TL_LINALG, INV},
    {"det", of_matrices, 1, 1, 0, TL_LINALG, DET},
    {"slogdet", of_matrices, 1, 2, 0, TL_LINALG, SLOGDET},
    {"cholesky", of_matrices, 1, 1, TL_WITH(upper), TL_LINALG, CHOLESKY},
    {"eigh", of_matrices, 1, 2, TL_WITH(upper), TL_LINALG, EIGH},
    {"svd", of_matrices, 1, 3, 0, TL_LINALG, SVD},
    {"lstsq", lstsq, 2, 1, TL_WITH(rcond), TL_LINALG, 0},
    {"pinv", pinv, 1, 1, TL_WITH(rcond), TL_LINALG, 0},
    {0},
};
