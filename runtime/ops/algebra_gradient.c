/* The gradients of matrix products and of linear algebra. Those by a symmetric matrix are symmetric. */
#include "ops/algebra_gradient.h"

#include "core/context.h"
#include "ops/create.h"
#include "ops/gradient.h"
#include "ops/reduce.h"

enum { FIRST = TD_NEEDS_INPUT(0), SECOND = TD_NEEDS_INPUT(1), RESULT = TD_NEEDS_RESULT(0) };
enum { ALL_RESULTS = TD_NEEDS_RESULT(0) | TD_NEEDS_RESULT(1) | TD_NEEDS_RESULT(2) };

/* These are functions, so they nest. In sums, NULL stands for zeros. */

static const tide_tensor *turned(td_chain *c, const tide_tensor *x)
{
    return TD_STEP(c, tide_transpose, x, -2, -1);
}

static const tide_tensor *product(td_chain *c, const tide_tensor *a, const tide_tensor *b)
{
    return TD_STEP(c, tide_matmul, a, b);
}

static const tide_tensor *map(td_chain *c, td_op op, const tide_tensor *a, const tide_tensor *b)
{
    return TD_STEP(c, tide_map, &td_ops[op], ((const tide_value[TIDE_MAX_ARITY]){TD_TENSOR(a), TD_TENSOR(b)}));
}

static const tide_tensor *sum(td_chain *c, const tide_tensor *a, const tide_tensor *b)
{
    return a && b ? map(c, TD_OP_add, a, b) : a ? a : b;
}

static const tide_tensor *with_dim(td_chain *c, const tide_tensor *x, int64_t dim)
{
    return TD_STEP(c, tide_unsqueeze, x, dim);
}

/* One number for each matrix, ready to broadcast over it. */
static const tide_tensor *per_matrix(td_chain *c, const tide_tensor *x)
{
    return with_dim(c, with_dim(c, x, -1), -1);
}

/* ---- matmul ---- */

/* Lays a batch of matrices one below the other, so that a product over their rows also sums the batch. */
static const tide_tensor *as_one_matrix(td_chain *c, const tide_tensor *x)
{
    return x && x->rank > 2 ? TD_STEP(c, tide_flatten, x, 1, -2) : x;
}

static const tide_tensor *pull_matmul(td_chain *c, const td_pullback *p, int input)
{
    const td_taped_output *like = p->like[input];
    const tide_tensor *g = p->gradients[0], *other = p->inputs[!input].tensor;
    int rank = like->dims.rank, ranks[2] = {input ? other->rank : rank, input ? rank : other->rank};
    g = ranks[1] == 1 ? with_dim(c, g, -1) : g;
    g = ranks[0] == 1 ? with_dim(c, g, -2) : g;
    other = other->rank == 1 ? with_dim(c, other, input ? 1 : 2) : other;
    if (rank <= 2) {
        g = as_one_matrix(c, input || ranks[1] <= 2 ? g : turned(c, g));
        other = as_one_matrix(c, input || ranks[1] <= 2 ? other : turned(c, other));
    }
    bool is_stacked = rank <= 2 && (input || ranks[1] > 2);
    const tide_tensor *left = input        ? turned(c, other)
                              : is_stacked ? turned(c, g)
                                           : g,
                      *right = input        ? g
                               : is_stacked ? other
                                            : turned(c, other);
    /* The gradient of a transposed matrix is laid out as it is, which saves a copy when it is turned back. */
    bool is_turned = rank > 1 && like->strides[rank - 2] == 1 && like->strides[rank - 1] > 1;
    g = is_turned ? turned(c, product(c, turned(c, right), turned(c, left))) : product(c, left, right);
    return rank == 1 ? TD_STEP(c, td_reshape_to, g, like->dims) : g;
}

const td_gradient td_matmul_gradient = {pull_matmul, .needs = {SECOND, FIRST}};

/* ---- solve, inv and det ---- */

/* The sides are given as many dims as the matrices, lest they be taken for vectors. */
static const tide_tensor *solved(td_chain *c, const tide_tensor *a, const tide_tensor *b)
{
    while (a && b && b->rank < a->rank)
        b = with_dim(c, b, 1);
    return TD_STEP(c, tide_solve, a, b);
}

static const tide_tensor *pull_solve(td_chain *c, const td_pullback *p, int input)
{
    const tide_tensor *g = p->gradients[0];
    g = p->input_count == 1 ? product(c, turned(c, p->results[0]), g) : solved(c, turned(c, p->inputs[0].tensor), g);
    return input == 1 ? g : map(c, TD_OP_neg, product(c, g, turned(c, p->results[0])), NULL);
}

static unsigned solve_needs(const td_node *node, int input)
{
    return (node->input_count == 1 ? 0u : FIRST) | (input == 0 ? RESULT : 0u);
}

const td_gradient td_solve_gradient = {pull_solve, .needs_for = solve_needs};

static const tide_tensor *inverse_turned(td_chain *c, const tide_tensor *a)
{
    return turned(c, TD_STEP(c, tide_inv, a));
}

static const tide_tensor *determinant(td_chain *c, const tide_tensor *a)
{
    return per_matrix(c, TD_STEP(c, tide_det, a));
}

static tide_status cofactors_by_svd(tide_context *ctx, const tide_tensor *a, tide_tensor **out)
{
    td_chain chain = TD_CHAIN(ctx), *c = &chain;
    const tide_tensor *u = TD_STEP(c, tide_svd, a), *values = c->made[1], *vh = c->made[2];
    const tide_tensor *others = TD_STEP(c, td_products_of_others, values, (td_axes)1 << (values->rank - 1));
    const tide_tensor *sign = map(c, TD_OP_mul, determinant(c, u), determinant(c, vh));
    return td_end_chain(c, map(c, TD_OP_mul, sign, product(c, map(c, TD_OP_mul, u, with_dim(c, others, -2)), vh)), out);
}

/* A primitive, since it must see the values: a singular matrix has cofactors, but no inverse to find them by. */
static tide_status run_cofactors(tide_context *ctx, const td_node *node, const tide_tensor *const *results)
{
    td_chain chain = TD_CHAIN(ctx), *c = &chain;
    const tide_tensor *a = TD_STEP(c, td_convert, node->inputs[0].tensor, TIDE_FLOAT64, results[0]->device);
    const tide_tensor *scale = determinant(c, a);
    tide_scalar is_regular = td_integer(0);
    TD_DO(c, td_read_reduced, TIDE_ALL, scale, &is_regular);
    const tide_tensor *cofactors =
        is_regular.integer ? map(c, TD_OP_mul, scale, inverse_turned(c, a)) : TD_STEP(c, cofactors_by_svd, a);
    TD_DO(c, tide_copy, results[0], td_tensor_value(cofactors));
    return td_end_chain(c, NULL, NULL);
}

static const tide_tensor *pull_cofactors(td_chain *c, const td_pullback *p, int input)
{
    const tide_tensor *g = p->gradients[0], *y = p->results[0], *inverse = inverse_turned(c, p->inputs[input].tensor);
    const tide_tensor *both = map(c, TD_OP_mul, g, y),
                      *scale = TD_STEP(c, td_reduce_axes, TIDE_SUM, both, (td_axes)3 << (g->rank - 2));
    return map(c, TD_OP_sub, map(c, TD_OP_mul, scale, inverse), product(c, product(c, y, turned(c, g)), inverse));
}

static const td_primitive COFACTORS = {"det", td_infer_given, .run = run_cofactors,
                                       TD_RULE(pull_cofactors, FIRST | RESULT), TD_SHAPED(td_spec, shape)};

static const tide_tensor *pull_det(td_chain *c, const td_pullback *p, int input)
{
    const tide_tensor *g = p->gradients[p->result_count - 1];
    td_spec spec = td_spec_of_output(p->like[input]);
    if (!g) /* only the sign has been used */
        return TD_STEP(c, td_constant, 0, spec.dtype);
    const tide_tensor *slope = p->result_count == 2
                                   ? inverse_turned(c, p->inputs[0].tensor)
                                   : TD_STEP(c, td_apply, (&(td_node){&COFACTORS, p->inputs, 1, 1, &spec}), NULL);
    return map(c, TD_OP_mul, per_matrix(c, g), slope);
}

const td_gradient td_det_gradient = {pull_det, .needs = {FIRST}};

/* ---- Factors ---- */

static const tide_tensor *pull_cholesky(td_chain *c, const td_pullback *p, int input)
{
    (void)input;
    bool is_upper = *(const bool *)p->attributes;
    const tide_tensor *upper = is_upper ? p->results[0] : turned(c, p->results[0]),
                      *g = product(c, upper, is_upper ? turned(c, p->gradients[0]) : p->gradients[0]);
    const tide_tensor *lower = TD_STEP(c, tide_tril, g, 0), *below = TD_STEP(c, tide_tril, g, -1);
    g = solved(c, upper, turned(c, solved(c, upper, sum(c, lower, turned(c, below)))));
    return TD_MAP(c, mul, TD_TENSOR(g), TD_REAL(0.5));
}

const td_gradient td_cholesky_gradient = {pull_cholesky, .needs = {RESULT}};

static const tide_tensor *identity_for(td_chain *c, const tide_tensor *values)
{
    return TD_STEP(c, tide_eye, td_size(values, values->rank - 1), td_size(values, values->rank - 1), values->dtype,
                   values->device);
}

static const tide_tensor *on_diagonal(td_chain *c, const tide_tensor *values)
{
    return values ? map(c, TD_OP_mul, identity_for(c, values), with_dim(c, values, -2)) : NULL;
}

/* How the gradient `g` of some orthogonal columns turns each pair of them, over the gap between the pair's values. */
static const tide_tensor *rotation(td_chain *c, const tide_tensor *columns, const tide_tensor *g,
                                   const tide_tensor *values)
{
    const tide_tensor *inner = product(c, turned(c, columns), g),
                      *gaps = map(c, TD_OP_sub, with_dim(c, values, -2), with_dim(c, values, -1));
    return map(c, TD_OP_div, map(c, TD_OP_sub, inner, turned(c, inner)), sum(c, gaps, identity_for(c, values)));
}

static const tide_tensor *pull_eigh(td_chain *c, const td_pullback *p, int input)
{
    (void)input;
    const tide_tensor *values = p->results[0], *vectors = p->results[1], *g = p->gradients[1];
    g = g ? rotation(c, vectors, g, sum(c, values, values)) : NULL;
    return product(c, product(c, vectors, sum(c, g, on_diagonal(c, p->gradients[0]))), turned(c, vectors));
}

const td_gradient td_eigh_gradient = {pull_eigh, .needs = {TD_NEEDS_RESULT(0) | TD_NEEDS_RESULT(1)}};

/* What reaches a matrix through its singular vectors on one side, `own`, laid out with those on the left. */
static tide_status through_side(tide_context *ctx, const tide_tensor *own, const tide_tensor *g,
                                const tide_tensor *values, const tide_tensor *other_turned, tide_tensor **out)
{
    td_chain chain = TD_CHAIN(ctx), *c = &chain;
    const tide_tensor *row = with_dim(c, values, -2);
    const tide_tensor *part =
        product(c, own, map(c, TD_OP_mul, rotation(c, own, g, map(c, TD_OP_square, values, NULL)), row));
    if (td_size(own, own->rank - 2) > td_size(own, own->rank - 1)) {
        const tide_tensor *outside = map(c, TD_OP_sub, g, product(c, own, product(c, turned(c, own), g)));
        part = sum(c, part, map(c, TD_OP_div, outside, row));
    }
    return td_end_chain(c, product(c, part, other_turned), out);
}

static const tide_tensor *pull_svd(td_chain *c, const td_pullback *p, int input)
{
    (void)input;
    const tide_tensor *u = p->results[0], *values = p->results[1], *vh = p->results[2], *total = NULL;
    if (p->gradients[1])
        total = product(c, map(c, TD_OP_mul, u, with_dim(c, p->gradients[1], -2)), vh);
    if (p->gradients[0])
        total = sum(c, total, TD_STEP(c, through_side, u, p->gradients[0], values, vh));
    if (!p->gradients[2])
        return total;
    const tide_tensor *v = turned(c, vh), *g = turned(c, p->gradients[2]), *uh = turned(c, u);
    return sum(c, total, turned(c, TD_STEP(c, through_side, v, g, values, uh)));
}

const td_gradient td_svd_gradient = {pull_svd, .needs = {ALL_RESULTS}};

/* For a matrix that keeps its rank. No product is larger than the matrix, so a tall one costs no square of its height.
 */
static const tide_tensor *pull_pinv(td_chain *c, const td_pullback *p, int input)
{
    const tide_tensor *a = p->inputs[input].tensor, *y = p->results[0], *g = p->gradients[0];
    bool is_wide = td_size(a, a->rank - 2) < td_size(a, a->rank - 1);
    if (is_wide) {
        a = turned(c, a);
        y = turned(c, y);
        g = turned(c, g);
    }
    const tide_tensor *yt = turned(c, y), *gt = turned(c, g), *first = product(c, yt, product(c, g, yt));
    const tide_tensor *second = product(c, gt, product(c, y, yt)), *third = product(c, yt, product(c, y, gt));
    second = map(c, TD_OP_sub, second, product(c, a, product(c, y, second)));
    third = map(c, TD_OP_sub, third, product(c, third, product(c, y, a)));
    g = map(c, TD_OP_sub, sum(c, second, third), first);
    return is_wide ? turned(c, g) : g;
}

const td_gradient td_pinv_gradient = {pull_pinv, .needs = {FIRST | RESULT}};
