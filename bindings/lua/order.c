/* Sorting, and the other functions that work along a whole dim. */
#include "core/dtype.h"
#include "module.h"
#include "take.h"

enum { SORT, ARGSORT, TOPK };
enum { MEDIAN, QUANTILE };
enum { CUMSUM, CUMPROD, SOFTMAX, LOG_SOFTMAX };

static tide_status sort(tl_call *c)
{
    int variant = c->function->entry.variant;
    const tide_tensor *x;
    int64_t count = 0, dim = -1;
    bool descending = variant == TOPK;
    tide_tensor *made[2];
    TD_TRY(tl_take_tensor(c, &x));
    if (variant == TOPK)
        TD_TRY(tl_take_size(c, "k", &count));
    TD_TRY(tl_take_dim(c, &dim));
    TD_TRY(tl_option_boolean(c, variant == TOPK ? TL_OPTION_largest : TL_OPTION_descending, &descending));
    TD_TRY(tl_option_boolean(c, TL_OPTION_stable, &(bool){true})); /* every sort is */
    TD_TRY(variant == TOPK ? tide_topk(c->ctx, x, count, dim, descending, made)
                           : tide_sort(c->ctx, x, dim, descending, made));
    *tl_result(c, variant != ARGSORT) = made[1];
    if (variant == ARGSORT)
        tide_release(c->ctx, made[0]);
    else
        *tl_result(c, 0) = made[0];
    return TIDE_OK;
}

static tide_status quantile(tl_call *c)
{
    const tide_tensor *x;
    tide_value q = {.number = td_real(0.5)};
    tide_list dims;
    const tide_list *chosen;
    bool keepdim = false;
    TD_TRY(tl_take_tensor(c, &x));
    if (c->function->entry.variant == QUANTILE)
        TD_TRY(tl_read_value(c, tl_take_optional(c), "q", &q));
    TD_TRY(tl_take_dims(c, &dims, &chosen));
    TD_TRY(tl_option_boolean(c, TL_OPTION_keepdim, &keepdim));
    return tide_quantile(c->ctx, x, q, chosen, keepdim, tl_result(c, 0));
}

static tide_status unique(tl_call *c)
{
    const tide_tensor *x;
    bool inverse = false, counts = false;
    TD_TRY(tl_take_tensor(c, &x));
    TD_TRY(tl_option_boolean(c, TL_OPTION_return_inverse, &inverse));
    TD_TRY(tl_option_boolean(c, TL_OPTION_return_counts, &counts));
    TD_TRY(tide_unique(c->ctx, x, tl_result(c, 0), inverse ? tl_result(c, 1) : NULL,
                       counts ? tl_result(c, 1 + inverse) : NULL));
    lua_settop(c->L, c->total + 1 + inverse + counts);
    return tl_return(c, 1 + inverse + counts);
}

static tide_status searchsorted(tl_call *c)
{
    const tide_tensor *sorted;
    tide_value values;
    bool right = false;
    int first = tl_take(c);
    TD_TRY(tl_read_value(c, tl_take(c), "the values", &values));
    /* A list of edges is typed as its numbers would be, beside the values. */
    const tide_tensor *beside = values.weak ? NULL : values.tensor;
    tide_dtype dtype = beside ? tide_dtype_of(beside) : TIDE_BOOL;
    if (!td_is_float(dtype)) {
        tide_value exact;
        TD_TRY(tl_read_value(c, first, "the sorted tensor", &exact));
        dtype = exact.tensor ? tide_dtype_of(exact.tensor) : TIDE_FLOAT64;
    }
    TD_TRY(tl_read_beside(c, first, "the sorted tensor", dtype, beside ? tide_device_of(beside) : TIDE_CPU, &sorted));
    TD_TRY(tl_option_boolean(c, TL_OPTION_right, &right));
    return tide_searchsorted(c->ctx, sorted, values, right, tl_result(c, 0));
}

/* The dim may be left out only where there is no other. */
static tide_status along(tl_call *c)
{
    int variant = c->function->entry.variant;
    const tide_tensor *x;
    tl_placement to = {0};
    TD_TRY(tl_take_tensor(c, &x));
    int64_t dim = tide_ndim(x) <= 1;
    TD_TRY(tl_take_dim(c, &dim));
    TD_TRY(tl_option_placement(c, &to));
    if (variant >= SOFTMAX)
        return (variant == SOFTMAX ? tide_softmax : tide_log_softmax)(c->ctx, x, dim, tl_result(c, 0));
    return (variant == CUMSUM ? tide_cumsum : tide_cumprod)(c->ctx, x, dim, to.dtype, tl_result(c, 0));
}

const tl_entry tl_order_entries[] = {
    {"sort", sort, 2, 2, TL_WITH(dim) | TL_WITH(descending) | TL_WITH(stable), .variant = SORT},
    {"argsort", sort, 2, 1, TL_WITH(dim) | TL_WITH(descending) | TL_WITH(stable), .variant = ARGSORT},
    {"topk", sort, 3, 2, TL_WITH(dim) | TL_WITH(largest), .variant = TOPK},
    {"median", quantile, 2, 1, TL_WITH(dim) | TL_WITH(keepdim), .variant = MEDIAN},
    {"quantile", quantile, 3, 1, TL_WITH(dim) | TL_WITH(keepdim), .variant = QUANTILE},
    {"unique", unique, 1, 3, .options = TL_WITH(return_inverse) | TL_WITH(return_counts)},
    {"searchsorted", searchsorted, 2, 1, .options = TL_WITH(right)},
    {"cumsum", along, 2, 1, TL_WITH(dim) | TL_WITH(dtype), .variant = CUMSUM},
    {"cumprod", along, 2, 1, TL_WITH(dim) | TL_WITH(dtype), .variant = CUMPROD},
    {"softmax", along, 2, 1, TL_WITH(dim), .variant = SOFTMAX},
    {"log_softmax", along, 2, 1, TL_WITH(dim), .variant = LOG_SOFTMAX},
    {0},
};
