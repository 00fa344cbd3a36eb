/* The gradients of the reductions, and of the norms of differences that cdist is made of. */
#include <math.h>

#define TD_SHORT_TERMS
#include "ops/formula.h"
#include "ops/reduce.h"

/* The result's gradient and the result, both with the reduced axes kept; the input; and two more that a rule chooses.
 */
enum { GRADIENT, RESULT, INPUT, CENTRE, COUNT };
#define G TD_LEAF_TERM(GRADIENT)
#define Y TD_LEAF_TERM(RESULT)
#define X TD_LEAF_TERM(INPUT)
#define GAP SUB(X, TD_LEAF_TERM(CENTRE))
#define P TD_PARAMETER

#define SKIPPING_NAN(a) UNLESS(TD_OF(isnan, X), a)
#define IS_RESULT(a) TD_OF(logical_or, TD_OF(eq, a, Y), TD_OF(isnan, a))
#define OVER_RESULT(a) UNLESS(IS_ZERO(Y), DIV(a, WHERE(IS_ZERO(Y), N(1), Y)))
#define COUNTED TD_LEAF_TERM(COUNT)
#define FREEDOM \
    WHERE(TD_OF(gt, COUNTED, P), SUB(COUNTED, P), N(__builtin_nan(""))) /* the parameter is the correction */
#define IS_FLAT TD_OF(logical_or, IS_ZERO(GAP), IS_ZERO(Y))
#define BY_ITS_SIGN MUL(G, TD_OF(sign, GAP))

/* At the shape of the result. */
static const td_term *const IS_NUMBER = SKIPPING_NAN(N(1));
static const td_term *const TIES = IS_RESULT(X);
static const td_term *const SIZE_TIES = IS_RESULT(TD_OF(abs, GAP));
static const td_term *const PER_COUNT = DIV(G, COUNTED);
static const td_term *const PER_RESULT = OVER_RESULT(G);
static const td_term *const VARIANCE_RATE = DIV(ADD(G, G), FREEDOM);
static const td_term *const DEVIATION_RATE = OVER_RESULT(DIV(G, FREEDOM));

/* The slopes. */
static const td_term *const NOTHING = N(0);
static const td_term *const SCALED = MUL(G, P);
static const td_term *const BY_GAP = MUL(G, GAP);
static const td_term *const BY_SIGN = BY_ITS_SIGN;
static const td_term *const BY_SHARE = MUL(G, TD_OF(exp, SUB(X, Y)));
static const td_term *const IF_NUMBER = SKIPPING_NAN(G);
static const td_term *const IF_TIED = ONLY_IF(IS_RESULT(X), G);
static const td_term *const IF_SIZE_TIED = ONLY_IF(IS_RESULT(TD_OF(abs, GAP)), BY_ITS_SIGN);
static const td_term *const BY_GAP_IF_NUMBER = SKIPPING_NAN(MUL(G, SKIPPING_NAN(GAP)));
static const td_term *const BY_POWER =
    UNLESS(IS_FLAT, MUL(BY_ITS_SIGN,
                        TD_OF(pow, DIV(WHERE(IS_FLAT, N(1), TD_OF(abs, GAP)), WHERE(IS_FLAT, N(1), Y)), SUB(P, N(1)))));

/* Computes a term over the same leaves, at the shape of the result, and makes it a leaf. */
static void set_leaf(td_chain *c, td_formula *f, int leaf, const td_term *term)
{
    if (c->status != TIDE_OK)
        return;
    const tide_tensor *g = f->leaves[GRADIENT].tensor;
    td_spec like = td_spec_like(g, td_arithmetic_dtype(g->dtype), g->device);
    f->term = term;
    f->leaves[leaf] = td_tensor_value(TD_STEP(c, td_compute, f, &like));
}

static void share_among_ties(td_chain *c, td_formula *f, const td_term *ties)
{
    set_leaf(c, f, COUNT, ties);
    set_leaf(c, f, GRADIENT, PER_COUNT);
}

static const td_term *norm_slope(td_chain *c, td_formula *f, double order)
{
    f->parameter = order;
    if (order == 2)
        set_leaf(c, f, GRADIENT, PER_RESULT);
    if (isinf(order))
        share_among_ties(c, f, SIZE_TIES);
    return order == 2 ? BY_GAP : isinf(order) ? IF_SIZE_TIED : order == 1 ? BY_SIGN : order == 0 ? NOTHING : BY_POWER;
}

static const td_term *variance_slope(td_chain *c, td_formula *f, const td_reduction *how)
{
    bool skips = how->which == TIDE_NANVAR || how->which == TIDE_NANSTD;
    const tide_tensor *x = f->leaves[INPUT].tensor;
    f->leaves[CENTRE].tensor = TD_STEP(c, td_reduce_axes, skips ? TIDE_NANMEAN : TIDE_MEAN, x, how->axes);
    if (skips)
        set_leaf(c, f, COUNT, IS_NUMBER);
    f->parameter = how->correction;
    set_leaf(c, f, GRADIENT, how->which == TIDE_STD || how->which == TIDE_NANSTD ? DEVIATION_RATE : VARIANCE_RATE);
    return skips ? BY_GAP_IF_NUMBER : BY_GAP;
}

/* The product of all before an element, times that of all after it. Nothing is divided, so zeros need no care. */
tide_status td_products_of_others(tide_context *ctx, const tide_tensor *x, td_axes axes, tide_tensor **out)
{
    const tide_list last = {1, {2}};
    if (x->count == 0)
        return tide_clone(ctx, x, out);
    td_chain c = TD_CHAIN(ctx);
    const tide_tensor *rows = TD_STEP(&c, td_as_rows, x, axes), *sides[2];
    for (int side = 0; side < 2; side++) {
        const tide_tensor *line = side ? TD_STEP(&c, tide_flip, rows, &last) : rows;
        line = TD_STEP(&c, tide_pad, line, 1, -1, 2, TIDE_PAD_CONSTANT, td_integer(1));
        line = TD_STEP(&c, tide_cumprod, line, 2, td_arithmetic_dtype(x->dtype));
        sides[side] = side ? TD_STEP(&c, tide_flip, line, &last) : line;
    }
    const tide_tensor *others = TD_MAP(&c, mul, TD_TENSOR(sides[0]), TD_TENSOR(sides[1]));
    return td_end_chain(&c, TD_STEP(&c, td_from_rows, others, td_tensor_dims(x), axes), out);
}

static const td_term *slope(td_chain *c, td_formula *f, const td_reduction *how)
{
    switch (how->which) {
    case TIDE_MEAN:
        return SCALED;
    case TIDE_NANMEAN:
        share_among_ties(c, f, IS_NUMBER);
        return IF_NUMBER;
    case TIDE_NANSUM:
        return IF_NUMBER;
    case TIDE_PROD:
        f->leaves[INPUT].tensor = TD_STEP(c, td_products_of_others, f->leaves[INPUT].tensor, how->axes);
        return BY_GAP;
    case TIDE_MAX:
    case TIDE_MIN:
        share_among_ties(c, f, TIES);
        return IF_TIED;
    case TIDE_LOGSUMEXP:
        return BY_SHARE;
    case TIDE_NORM:
        return norm_slope(c, f, how->p);
    default:
        return variance_slope(c, f, how);
    }
}

static const tide_tensor *pull_reduce(td_chain *c, const td_pullback *p, int input)
{
    const td_reduction *how = p->attributes;
    if (!td_is_float(how->dtype)) /* a count or a position that is written into floats */
        return TD_STEP(c, td_constant, 0, p->like[input]->dtype);
    td_shape kept;
    double count = 1;
    td_shape_set(&kept, p->like[input]->dims);
    for (int axis = 0; axis < kept.rank; axis++)
        if (td_has_axis(how->axes, axis)) {
            count *= (double)td_dim_value(kept.at[axis]);
            kept.at[axis] = td_dim_of(1);
        }
    const tide_tensor *values[] = {p->gradients[0], p->results[0], p->gradients[1]}, *total = NULL;
    for (int i = 0; i < TD_COUNT(values); i++)
        values[i] = values[i] ? TD_STEP(c, td_reshape_to, values[i], td_shape_dims(&kept)) : NULL;
    if (how->which == TIDE_SUM)
        return values[0];
    td_formula f = {
        NULL, {TD_TENSOR(values[0]), TD_TENSOR(values[1]), p->inputs[0], TD_REAL(0), TD_REAL(count)}, 1 / count};
    if (values[0]) {
        f.term = slope(c, &f, how);
        total = td_formula_for(c, p, input, &f);
    }
    const tide_tensor *by_mean = values[2] ? TD_MAP(c, div, TD_TENSOR(values[2]), TD_REAL(count)) : NULL;
    return total && by_mean ? TD_MAP(c, add, TD_TENSOR(total), TD_TENSOR(by_mean)) : total ? total : by_mean;
}

static unsigned needs_for(const td_node *node, int input)
{
    (void)input;
    tide_reduction which = ((const td_reduction *)node->attributes)->which;
    bool by_result = which == TIDE_STD || which == TIDE_NANSTD || which == TIDE_MAX || which == TIDE_MIN ||
                     which == TIDE_LOGSUMEXP || which == TIDE_NORM;
    return which == TIDE_SUM || which == TIDE_MEAN ? 0 : TD_NEEDS_INPUT(0) | (by_result ? TD_NEEDS_RESULT(0) : 0);
}

static const char *name_of(const void *attributes)
{
    static const char *const names[] = {"sum",  "prod",   "mean",    "var",    "std",   "var_mean",      "max",
                                        "min",  "argmax", "argmin",  "any",    "all",   "count_nonzero", "logsumexp",
                                        "norm", "nansum", "nanmean", "nanvar", "nanstd"};
    return names[((const td_reduction *)attributes)->which];
}

const td_gradient td_reduce_gradient = {pull_reduce, .needs_for = needs_for, .name = name_of};

/* Each slope is odd in the gap, so the second input's is the first's with the two swapped. */
static const tide_tensor *pull_distance(td_chain *c, const td_pullback *p, int input)
{
    const tide_tensor *g = TD_STEP(c, tide_unsqueeze, p->gradients[0], -1),
                      *y = TD_STEP(c, tide_unsqueeze, p->results[0], -1);
    td_formula f = {NULL, {TD_TENSOR(g), TD_TENSOR(y), p->inputs[input], p->inputs[!input]}, 0};
    f.term = norm_slope(c, &f, *(const double *)p->attributes);
    return td_formula_for(c, p, input, &f);
}

enum { EVERYTHING = TD_NEEDS_INPUT(0) | TD_NEEDS_INPUT(1) | TD_NEEDS_RESULT(0) };
const td_gradient td_distance_gradient = {pull_distance, .needs = {EVERYTHING, EVERYTHING}};
