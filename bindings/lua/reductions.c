/* op(x, dims?, { keepdim, ... }) */
#include "module.h"
#include "symbolic.h"
#include "take.h"

static bool is_number(const tl_call *c, int index)
{
    return lua_type(c->L, index) == LUA_TNUMBER || tl_to_symbolic(c->L, c->function->state, index, &(td_dim){0});
}

static tide_status read_options(tl_call *c, tide_reduce_options *options)
{
    bool unbiased = true;
    if (tl_has(c, TL_OPTION_unbiased) && tl_has(c, TL_OPTION_correction))
        return tl_refuse(c, "give unbiased or correction, not both");
    TD_TRY(tl_option_boolean(c, TL_OPTION_unbiased, &unbiased));
    options->correction = unbiased;
    TD_TRY(tl_option_number(c, TL_OPTION_correction, &options->correction));
    TD_TRY(tl_option_boolean(c, TL_OPTION_keepdim, &options->keepdim));
    TD_TRY(tl_option_number(c, TL_OPTION_p, &options->p));
    return tl_has(c, TL_OPTION_dtype) ? tl_read_dtype(c, c->options[TL_OPTION_dtype], &options->dtype) : TIDE_OK;
}

/* `out` is a tensor, or a list of them when there are several results. */
static tide_status reduce_into(tl_call *c, const tide_tensor *x, const tide_reduce_options *options)
{
    int out = c->options[TL_OPTION_out], count = c->function->entry.results;
    if (count > 1 && (lua_type(c->L, out) != LUA_TTABLE || lua_rawlen(c->L, out) != (lua_Unsigned)count))
        return tl_mismatch(c, out, "out", "a list with one tensor for each result");
    const tide_tensor *destinations[TL_MAX_RESULTS];
    for (int i = 0; i < count; i++) {
        if (count > 1)
            lua_rawgeti(c->L, out, i + 1);
        else
            lua_pushvalue(c->L, out);
        TD_TRY(tl_read_handle(c, -1, "the destination", &destinations[i]));
    }
    TD_TRY(tide_reduce_into(c->ctx, (tide_reduction)c->function->entry.variant, x, options, destinations));
    return tl_return(c, count);
}

static tide_status reduce(tl_call *c)
{
    tide_reduction reduction = (tide_reduction)c->function->entry.variant;
    tide_reduce_options options = TIDE_REDUCE_DEFAULTS;
    const tide_tensor *x;
    tide_list dims;
    TD_TRY(tl_take_tensor(c, &x));
    if (reduction == TIDE_NORM && c->positional > 1 && is_number(c, 2))
        return tl_refuse(c, "a lone number could be p or a dim: write { p = %s } or { dim = %s }",
                         tl_describe(c, 2).chars, tl_describe(c, 2).chars);
    if ((reduction == TIDE_MAX || reduction == TIDE_MIN) && c->positional > 1 &&
        tl_to_handle(c->L, c->function->state, 2))
        return tl_refuse(c, "it reduces over dims; to compare two tensors, use %simum", c->function->name);
    TD_TRY(tl_take_dims(c, &dims, &options.dims));
    TD_TRY(read_options(c, &options));
    if (tl_has(c, TL_OPTION_out))
        return reduce_into(c, x, &options);
    tide_tensor *results[TL_MAX_RESULTS];
    TD_TRY(tide_reduce(c->ctx, reduction, x, &options, results));
    for (int i = 0; i < c->function->entry.results; i++)
        *tl_result(c, i) = results[i];
    return TIDE_OK;
}

#define SPREAD (TL_WITH(unbiased) | TL_WITH(correction))
#define REDUCTION(name, reduction, results, more)                                                             \
    {                                                                                                         \
        name, reduce, 2, results, TL_WITH(dim) | TL_WITH(keepdim) | TL_WITH(out) | (more), TL_BOTH, reduction \
    }

const tl_entry tl_reduction_entries[] = {
    REDUCTION("sum", TIDE_SUM, 1, TL_WITH(dtype)),
    REDUCTION("prod", TIDE_PROD, 1, TL_WITH(dtype)),
    REDUCTION("mean", TIDE_MEAN, 1, TL_WITH(dtype)),
    REDUCTION("var", TIDE_VAR, 1, SPREAD),
    REDUCTION("std", TIDE_STD, 1, SPREAD),
    REDUCTION("var_mean", TIDE_VAR_MEAN, 2, SPREAD),
    REDUCTION("max", TIDE_MAX, 1, 0),
    REDUCTION("min", TIDE_MIN, 1, 0),
    REDUCTION("argmax", TIDE_ARGMAX, 1, 0),
    REDUCTION("argmin", TIDE_ARGMIN, 1, 0),
    REDUCTION("any", TIDE_ANY, 1, 0),
    REDUCTION("all", TIDE_ALL, 1, 0),
    REDUCTION("count_nonzero", TIDE_COUNT_NONZERO, 1, 0),
    REDUCTION("logsumexp", TIDE_LOGSUMEXP, 1, 0),
    REDUCTION("norm", TIDE_NORM, 1, TL_WITH(p)),
    REDUCTION("nansum", TIDE_NANSUM, 1, TL_WITH(dtype)),
    REDUCTION("nanmean", TIDE_NANMEAN, 1, TL_WITH(dtype)),
    REDUCTION("nanvar", TIDE_NANVAR, 1, SPREAD),
    REDUCTION("nanstd", TIDE_NANSTD, 1, SPREAD),
    {0},
};
