/* The gradients of the elementwise ops: a formula for each operand. */
#define TD_SHORT_TERMS
#include "ops/formula.h"
#include "ops/operands.h"

/* The result's gradient, the result, and the operands. */
enum { GRADIENT, RESULT, OPERANDS };
#define G TD_LEAF_TERM(GRADIENT)
#define Y TD_LEAF_TERM(RESULT)
#define A TD_LEAF_TERM(OPERANDS)
#define B TD_LEAF_TERM(OPERANDS + 1)
#define C TD_LEAF_TERM(OPERANDS + 2)

#define LN_2 0.69314718055994531
#define LN_10 2.3025850929940457
#define UNLESS_LOSING(order, own, other) \
    WHERE(TD_OF(eq, own, other), MUL(G, N(0.5)), UNLESS(TD_OF(order, own, other), G))
#define RADIUS WHERE(IS_ZERO(TD_OF(hypot, A, B)), N(1), TD_OF(hypot, A, B))
#define OVER_SQUARES(a) DIV(DIV(a, RADIUS), RADIUS)
#define ARCSINE MUL(G, TD_OF(rsqrt, MUL(SUB(N(1), A), ADD(N(1), A))))
/* Of a * sigmoid(u), where a * du/da is `rate`. */
#define GATED(u, rate) MUL(MUL(G, TD_OF(sigmoid, u)), ADD(N(1), MUL(rate, SUB(N(1), TD_OF(sigmoid, u)))))
#define CUBIC(k) MUL(A, ADD(N(1.5957691216057308), MUL(N((k)*0.07135481627260025), SQUARE(A))))

/* clang-format off */
static const td_term *const SLOPES[TD_OP_COUNT][TIDE_MAX_ARITY] = {
    [TD_OP_add]          = {G, G},
    [TD_OP_sub]          = {G, NEG(G)},
    [TD_OP_mul]          = {MUL(G, B), MUL(G, A)},
    [TD_OP_div]          = {DIV(G, B), NEG(MUL(G, DIV(DIV(A, B), B)))},
    [TD_OP_floor_divide] = {N(0), N(0)},
    [TD_OP_remainder]    = {G, NEG(MUL(G, TD_OF(floor_divide, A, B)))},
    [TD_OP_pow]          = {UNLESS(IS_ZERO(B), MUL(G, MUL(B, TD_OF(pow, A, SUB(B, N(1)))))),
                            UNLESS(TD_OF(logical_and, IS_ZERO(A), TD_OF(ge, B, N(0))), MUL(G, MUL(Y, TD_OF(log, A))))},
    [TD_OP_maximum]      = {UNLESS_LOSING(lt, A, B), UNLESS_LOSING(lt, B, A)},
    [TD_OP_minimum]      = {UNLESS_LOSING(gt, A, B), UNLESS_LOSING(gt, B, A)},
    [TD_OP_atan2]        = {MUL(G, OVER_SQUARES(B)), NEG(MUL(G, OVER_SQUARES(A)))},
    [TD_OP_hypot]        = {MUL(G, DIV(A, Y)), MUL(G, DIV(B, Y))},

    [TD_OP_neg]    = {NEG(G)},
    [TD_OP_abs]    = {MUL(G, TD_OF(sign, A))},
    [TD_OP_sign]   = {N(0)},
    [TD_OP_square] = {MUL(G, ADD(A, A))},
    [TD_OP_floor]  = {N(0)},
    [TD_OP_ceil]   = {N(0)},
    [TD_OP_round]  = {N(0)},
    [TD_OP_trunc]  = {N(0)},
    [TD_OP_relu]   = {UNLESS(TD_OF(le, Y, N(0)), G)},

    [TD_OP_sqrt]       = {DIV(G, ADD(Y, Y))},
    [TD_OP_rsqrt]      = {MUL(MUL(G, N(-0.5)), MUL(SQUARE(Y), Y))},
    [TD_OP_cbrt]       = {DIV(G, MUL(N(3), SQUARE(Y)))},
    [TD_OP_reciprocal] = {NEG(MUL(G, SQUARE(Y)))},
    [TD_OP_exp]        = {MUL(G, Y)},
    [TD_OP_exp2]       = {MUL(G, MUL(Y, N(LN_2)))},
    [TD_OP_expm1]      = {MUL(G, ADD(Y, N(1)))},
    [TD_OP_log]        = {DIV(G, A)},
    [TD_OP_log2]       = {DIV(G, MUL(A, N(LN_2)))},
    [TD_OP_log10]      = {DIV(G, MUL(A, N(LN_10)))},
    [TD_OP_log1p]      = {DIV(G, ADD(A, N(1)))},
    [TD_OP_sin]        = {MUL(G, TD_OF(cos, A))},
    [TD_OP_cos]        = {NEG(MUL(G, TD_OF(sin, A)))},
    [TD_OP_tan]        = {MUL(G, ADD(N(1), SQUARE(Y)))},
    [TD_OP_asin]       = {ARCSINE},
    [TD_OP_acos]       = {NEG(ARCSINE)},
    [TD_OP_atan]       = {DIV(G, ADD(N(1), SQUARE(A)))},
    [TD_OP_sinh]       = {MUL(G, TD_OF(cosh, A))},
    [TD_OP_cosh]       = {MUL(G, TD_OF(sinh, A))},
    [TD_OP_tanh]       = {MUL(G, SUB(N(1), SQUARE(Y)))},
    [TD_OP_erf]        = {MUL(G, MUL(N(1.1283791670955126), TD_OF(exp, NEG(SQUARE(A)))))},

    [TD_OP_sigmoid]   = {MUL(G, MUL(Y, SUB(N(1), Y)))},
    [TD_OP_silu]      = {GATED(A, A)},
    [TD_OP_softplus]  = {MUL(G, TD_OF(sigmoid, A))},
    [TD_OP_gelu]      = {MUL(G, ADD(MUL(N(0.5), ADD(N(1), TD_OF(erf, MUL(A, N(0.70710678118654752))))),
                                    MUL(MUL(A, N(0.39894228040143268)), TD_OF(exp, MUL(N(-0.5), SQUARE(A))))))},
    [TD_OP_gelu_tanh] = {GATED(CUBIC(1), CUBIC(3))},

    [TD_OP_clamp]       = {ONLY_IF(TD_OF(logical_and, TD_OF(ge, A, B), TD_OF(le, A, C)), G),
                           ONLY_IF(TD_OF(logical_and, TD_OF(lt, A, B), TD_OF(le, B, C)), G),
                           ONLY_IF(TD_OF(logical_or, TD_OF(gt, A, C), TD_OF(gt, B, C)), G)},
    [TD_OP_lerp]        = {MUL(G, SUB(N(1), C)), MUL(G, C), MUL(G, SUB(B, A))},
    [TD_OP_nan_to_num]  = {ONLY_IF(TD_OF(isfinite, A), G), ONLY_IF(TD_OF(isnan, A), G),
                           ONLY_IF(TD_OF(eq, A, N(__builtin_inf())), G), ONLY_IF(TD_OF(eq, A, N(-__builtin_inf())), G)},
    [TD_OP_where]       = {NULL, ONLY_IF(A, G), UNLESS(A, G)},
    [TD_OP_masked_fill] = {UNLESS(B, G), NULL, ONLY_IF(B, G)},
};

static const td_term *const ZERO = N(0);

/* Powers whose slopes need no pow. */
static const struct { double exponent; const td_term *slope; } SMALL_POWERS[] = {
    {1, G},
    {2, MUL(G, ADD(A, A))},
    {3, MUL(G, MUL(N(3), SQUARE(A)))},
    {0.5, MUL(G, MUL(N(0.5), TD_OF(rsqrt, A)))},
    {-1, NEG(DIV(DIV(G, A), A))},
};
/* clang-format on */

static const td_term *slope_of(const td_typed_op *typed, int input)
{
    if (!td_is_float(typed->result)) /* a truth that is written into floats */
        return ZERO;
    const tide_value *exponent = &typed->values[1];
    for (int i = 0; typed->op->id == TD_OP_pow && !exponent->tensor && i < TD_COUNT(SMALL_POWERS); i++)
        if (td_as_real(exponent->number) == SMALL_POWERS[i].exponent)
            return SMALL_POWERS[i].slope;
    return SLOPES[typed->op->id][input];
}

static unsigned needs_for(const td_node *node, int input)
{
    const td_term *slope = slope_of(node->attributes, input);
    unsigned used = slope ? td_leaves_of(slope) : 0;
    return used >> OPERANDS | (used >> RESULT & 1 ? TD_NEEDS_RESULT(0) : 0);
}

static const char *name_of(const void *attributes)
{
    return ((const td_typed_op *)attributes)->op->name;
}

static const tide_tensor *pull_map(td_chain *c, const td_pullback *p, int input)
{
    td_formula formula = {slope_of(p->attributes, input), {TD_TENSOR(p->gradients[0]), TD_TENSOR(p->results[0])}, 0};
    if (!formula.term) {
        c->status = td_fail(c->ctx, TIDE_UNAVAILABLE, "%s has no gradient", name_of(p->attributes));
        return NULL;
    }
    /* A bound must tie with the 16-bit float that it has been rounded to. */
    const td_typed_op *typed = p->attributes;
    bool is_bound = typed->op->id == TD_OP_clamp || typed->op->id == TD_OP_maximum || typed->op->id == TD_OP_minimum;
    for (int i = 0; i < p->input_count; i++) {
        tide_value *leaf = &formula.leaves[OPERANDS + i];
        *leaf = p->inputs[i];
        if (is_bound && !leaf->tensor && td_is_half(typed->operands))
            leaf->number = td_round_to(typed->operands, leaf->number);
    }
    return td_formula_for(c, p, input, &formula);
}

const td_gradient td_map_gradient = {pull_map, .needs_for = needs_for, .name = name_of};
