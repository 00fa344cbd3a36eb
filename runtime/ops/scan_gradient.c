/* The gradients of running sums and products, and of softmax. */
#define TD_SHORT_TERMS
#include "ops/formula.h"
#include "ops/scan.h"

enum { GRADIENT, RESULT, TOTAL };
#define G TD_LEAF_TERM(GRADIENT)
#define Y TD_LEAF_TERM(RESULT)

/* By whether it is the logarithm: what is summed along a line, and then the slope. */
static const td_term *const SUMMED[] = {MUL(G, Y), G};
static const td_term *const SLOPES[] = {MUL(Y, SUB(G, TD_LEAF_TERM(TOTAL))),
                                        SUB(G, MUL(TD_OF(exp, Y), TD_LEAF_TERM(TOTAL)))};

static const tide_tensor *pull_softmax(td_chain *c, const td_pullback *p, const td_along *how)
{
    td_formula f = {SUMMED[how->op == TD_LOG_SOFTMAX], {TD_TENSOR(p->gradients[0]), TD_TENSOR(p->results[0])}, 0};
    td_spec line = how->spec;
    line.dtype = td_arithmetic_dtype(line.dtype);
    line.shape.at[how->axis] = td_dim_of(1);
    f.leaves[TOTAL].tensor = TD_STEP(c, td_compute, &f, &line);
    f.term = SLOPES[how->op == TD_LOG_SOFTMAX];
    return td_formula_for(c, p, 0, &f);
}

static const td_term *const PRODUCT =
    UNLESS(TD_OF(logical_and, TD_OF(isnan, MUL(G, Y)), TD_OF(logical_or, IS_ZERO(G), IS_ZERO(Y))), MUL(G, Y));

/* A stretch of the line may overflow where the running product does not, so here 0 times anything is 0. */
static const tide_tensor *times(td_chain *c, const tide_tensor *a, const tide_tensor *b)
{
    if (c->status != TIDE_OK)
        return NULL;
    td_spec like = td_spec_like(a, td_arithmetic_dtype(a->dtype), a->device);
    return TD_STEP(c, td_compute, (&(td_formula){PRODUCT, {TD_TENSOR(a), TD_TENSOR(b)}, 0}), &like);
}

/* What lies `distance` further along, or `beyond` past the end. */
static const tide_tensor *ahead(td_chain *c, const tide_tensor *x, int64_t dim, int64_t distance, int64_t beyond)
{
    return TD_STEP(c, tide_pad, x, -distance, distance, dim, TIDE_PAD_CONSTANT, td_integer(beyond));
}

/*
 * Solves s[i] = g[i] + factors[i] s[i + distance] by doubling the distance. Dividing by the elements would be quicker,
 * but is wrong at zeros.
 */
static tide_status carry_back(tide_context *ctx, tide_tensor **g, tide_tensor **factors, int64_t dim, int64_t distance)
{
    td_chain c = TD_CHAIN(ctx);
    const tide_tensor *later = ahead(&c, *g, dim, distance, 0), *further = ahead(&c, *factors, dim, distance, 0);
    later = times(&c, later, *factors);
    const tide_tensor *next[] = {TD_MAP(&c, add, TD_TENSOR(*g), TD_TENSOR(later)), NULL};
    next[1] = times(&c, *factors, further);
    tide_tensor **slots[] = {g, factors};
    for (int i = 0; c.status == TIDE_OK && i < 2; i++) {
        tide_release(ctx, *slots[i]);
        *slots[i] = tide_retain(next[i]);
    }
    return td_end_chain(&c, NULL, NULL);
}

static const tide_tensor *pull_cumprod(td_chain *c, const td_pullback *p, int axis)
{
    const tide_tensor *x = p->inputs[0].tensor;
    tide_tensor **carried = &c->made[c->count]; /* the chain's next two, which each round replaces */
    TD_STEP(c, td_convert, p->gradients[0], td_arithmetic_dtype(p->gradients[0]->dtype), x->device);
    ahead(c, x, axis + 1, 1, 0);
    for (int64_t distance = 1; distance < td_size(x, axis); distance *= 2)
        TD_DO(c, carry_back, &carried[0], &carried[1], axis + 1, distance);
    const tide_tensor *before = ahead(c, p->results[0], axis + 1, -1, 1);
    return times(c, before, carried[0]);
}

static const tide_tensor *pull_lines(td_chain *c, const td_pullback *p, int input)
{
    (void)input;
    const td_along *how = p->attributes;
    const tide_tensor *g = p->gradients[0];
    const tide_list dim = {1, {how->axis + 1}};
    if (how->op >= TD_SOFTMAX)
        return pull_softmax(c, p, how);
    if (g->count <= 1)
        return g;
    if (how->op == TD_CUMPROD)
        return pull_cumprod(c, p, how->axis);
    g = TD_STEP(c, tide_flip, g, &dim);
    g = TD_STEP(c, tide_cumsum, g, how->axis + 1, TIDE_AUTO);
    return TD_STEP(c, tide_flip, g, &dim);
}

static unsigned needs_for(const td_node *node, int input)
{
    td_line_op op = ((const td_along *)node->attributes)->op;
    return op == TD_CUMSUM ? 0 : TD_NEEDS_RESULT(0) | (op == TD_CUMPROD ? TD_NEEDS_INPUT(input) : 0);
}

static const char *name_of(const void *attributes)
{
    static const char *const names[] = {"cumsum", "cumprod", "softmax", "log_softmax"};
    return names[((const td_along *)attributes)->op];
}

const td_gradient td_lines_gradient = {pull_lines, .needs_for = needs_for, .name = name_of};
