/* Settling a question about expressions if that can be done, and otherwise keeping it for each call to answer. */
#include "core/symbols.h"

enum {
    DEEPEST_SUBSTITUTION = 3,
    RECENT = 256 /* constraints that a new one is compared with. A repeat that is missed costs only its check. */
};

typedef enum verdict { NO, YES, OPEN } verdict;

static bool is_an_order(td_relation relation)
{
    return relation == TD_AT_MOST || relation == TD_BELOW;
}

bool td_relation_holds(td_relation relation, tide_scalar a, tide_scalar b)
{
    double x = td_as_real(a), y = td_as_real(b);
    if (x == y && (a.kind == TIDE_KIND_FLOAT) != (b.kind == TIDE_KIND_FLOAT)) { /* the integer may have been rounded */
        if (x == 0x1p63)
            return relation == TD_UNEQUAL || (is_an_order(relation) && b.kind == TIDE_KIND_FLOAT);
        *(a.kind == TIDE_KIND_FLOAT ? &a : &b) = td_integer((int64_t)x);
    }
    bool integers = a.kind != TIDE_KIND_FLOAT && b.kind != TIDE_KIND_FLOAT;
    if (relation == TD_AT_MOST)
        return integers ? a.integer <= b.integer : x <= y;
    if (relation == TD_BELOW)
        return integers ? a.integer < b.integer : x < y;
    /* A pinned float is the same only in the same bits, since a script can tell 0 from -0, and NaN must match itself.
     */
    bool equal = a.kind == b.kind ? a.integer == b.integer : x == y;
    return relation == TD_UNEQUAL ? !equal : equal || (relation == TD_BROADCASTABLE && (x == 1 || y == 1));
}

/* The dim in terms of what constraints have made its symbols equal to. */
static td_dim substitute(td_dim dim, int depth) /* NOLINT(misc-no-recursion): at most DEEPEST_SUBSTITUTION deep */
{
    while (td_has_form(dim, TD_SYMBOL) && td_expression_of(dim)->same_as.bits != dim.bits)
        dim = td_expression_of(dim)->same_as;
    const td_expression *e = td_is_symbolic(dim) ? td_expression_of(dim) : NULL;
    if (!e || depth == 0 || e->count == 0 || (e->form != TD_SUM && e->form != TD_PRODUCT && e->form != TD_BROADCAST))
        return dim;
    td_dim made = td_dim_of(e->form == TD_BROADCAST ? 1 : e->number);
    if (e->number < -TD_LARGEST_SIZE || e->number > TD_LARGEST_SIZE)
        return dim;
    for (int i = 0; i < e->count; i++) {
        td_dim operand = substitute(e->operands[i], depth - 1);
        int64_t plain;
        if (td_either_symbolic(made, operand))
            made = e->form == TD_SUM       ? td_symbolic_add(made, operand, 1)
                   : e->form == TD_PRODUCT ? td_symbolic_mul(made, operand)
                                           : td_symbolic_broadcast(made, operand);
        else if (e->form == TD_BROADCAST)
            made = made.bits == 1 ? operand : made;
        else if ((e->form == TD_SUM ? __builtin_add_overflow(made.bits, operand.bits, &plain)
                                    : __builtin_mul_overflow(made.bits, operand.bits, &plain)) ||
                 plain < -TD_LARGEST_SIZE || plain > TD_LARGEST_SIZE)
            return dim;
        else
            made = td_dim_of(plain);
    }
    return made;
}

/* Whether a sum can be 0 as far as divisibility goes: 2 * N - 3 cannot. */
static bool may_be_zero(td_dim dim)
{
    if (!td_has_form(dim, TD_SUM) || td_expression_of(dim)->count != 1 || td_dim_may_wrap(dim) ||
        !td_has_form(td_expression_of(dim)->operands[0], TD_PRODUCT))
        return true;
    const td_expression *sum = td_expression_of(dim), *term = td_expression_of(sum->operands[0]);
    return sum->number % term->number == 0;
}

static verdict judge_equal(td_dim a, td_dim b)
{
    td_dim gap = td_dim_sub(a, b);
    return td_dim_is(gap, 0) ? YES : td_dim_low(gap) > 0 || td_dim_high(gap) < 0 || !may_be_zero(gap) ? NO : OPEN;
}

static verdict judge(td_relation relation, td_dim a, td_dim b)
{
    if (!td_either_symbolic(a, b))
        return td_relation_holds(relation, td_integer(a.bits), td_integer(b.bits)) ? YES : NO;
    if (td_dim_is_real(a) || td_dim_is_real(b))
        return OPEN;
    if (is_an_order(relation)) {
        double low, high, most = relation == TD_BELOW ? -1 : 0;
        td_bound_gap(a, b, &low, &high);
        return high <= most ? YES : low > most ? NO : OPEN;
    }
    verdict equal = judge_equal(a, b);
    if (relation != TD_BROADCASTABLE)
        return equal == OPEN || relation == TD_EQUAL ? equal : equal == YES ? NO : YES;
    if (equal == YES || td_dim_is(a, 1) || td_dim_is(b, 1))
        return YES;
    /* A broadcast was made only once its operands were known to agree. */
    if (td_is_symbolic(a) && td_is_symbolic(b)) {
        td_dim both = td_symbolic_broadcast(a, b);
        if (td_has_form(both, TD_BROADCAST) && td_dim_low(both) <= 1 && (both.bits == a.bits || both.bits == b.bits))
            return YES;
    }
    return equal == NO && judge_equal(a, td_dim_of(1)) == NO && judge_equal(b, td_dim_of(1)) == NO ? NO : OPEN;
}

static bool is_same(const td_constraint *x, const td_constraint *y)
{
    bool forward = x->a.bits == y->a.bits && x->b.bits == y->b.bits,
         back = x->a.bits == y->b.bits && x->b.bits == y->a.bits;
    return x->relation == y->relation && (forward || (back && !is_an_order(x->relation)));
}

/* Whether making a symbol equal to something has left a recent constraint with no way to hold. */
static bool contradicts(const td_symbols *symbols)
{
    for (int i = (int)td_max(symbols->constraints.count - RECENT, 0); i < symbols->constraints.count; i++) {
        const td_constraint *c = &symbols->constraints.at[i];
        if (judge(c->relation, substitute(c->a, DEEPEST_SUBSTITUTION), substitute(c->b, DEEPEST_SUBSTITUTION)) == NO)
            return true;
    }
    return false;
}

/* With examples, a contradiction shows in them, and nothing need be learnt. */
static bool learn_equal(td_symbols *symbols, td_dim a, td_dim b)
{
    td_dim symbol = td_has_form(b, TD_SYMBOL) ? b : a, other = td_has_form(b, TD_SYMBOL) ? a : b;
    if (symbols->has_examples || !td_has_form(symbol, TD_SYMBOL) ||
        (td_is_symbolic(other) && !td_has_form(other, TD_SYMBOL)))
        return true;
    td_expression_of(symbol)->same_as = other;
    if (!contradicts(symbols))
        return true;
    td_expression_of(symbol)->same_as = symbol;
    return false;
}

static void keep(td_symbols *symbols, td_constraint c)
{
    if (!is_an_order(c.relation) && !td_is_symbolic(c.a))
        c = (td_constraint){c.relation, c.b, c.a, c.is_guard, c.site};
    for (int i = (int)td_max(symbols->constraints.count - RECENT, 0); i < symbols->constraints.count; i++)
        if (is_same(&symbols->constraints.at[i], &c))
            return;
    if (symbols->is_open && !TD_APPEND(symbols->arena.heap, symbols->constraints, c))
        symbols->out_of_memory = true;
}

tide_scalar td_pin(td_dim dim)
{
    tide_scalar value = td_example_of(dim);
    if (!td_is_symbolic(dim))
        return value;
    td_symbols *symbols = td_expression_of(dim)->owner;
    keep(symbols, (td_constraint){TD_EQUAL, dim, td_number_dim(symbols, value), true, symbols->site});
    return value;
}

bool td_symbolic_require(td_relation relation, td_dim a, td_dim b)
{
    td_symbols *symbols = td_symbols_of(a, b);
    td_dim x = substitute(a, DEEPEST_SUBSTITUTION), y = substitute(b, DEEPEST_SUBSTITUTION);
    verdict known = judge(relation, x, y);
    if (known != OPEN)
        return known == YES;
    /* The op fails as it would eagerly. A script that catches that has seen these sizes. */
    if (symbols->has_examples && !td_relation_holds(relation, td_example_of(a), td_example_of(b))) {
        td_pin(a);
        td_pin(b);
        return false;
    }
    if (relation == TD_EQUAL && !learn_equal(symbols, x, y))
        return false;
    keep(symbols, (td_constraint){relation, a, b, false, symbols->site});
    return true;
}

static bool decide(td_relation relation, td_dim a, td_dim b, bool unless_known)
{
    td_symbols *symbols = td_symbols_of(a, b);
    verdict known = judge(relation, substitute(a, DEEPEST_SUBSTITUTION), substitute(b, DEEPEST_SUBSTITUTION));
    if (known != OPEN)
        return known == YES;
    bool holds = symbols->has_examples ? td_relation_holds(relation, td_example_of(a), td_example_of(b)) : unless_known;
    td_constraint c = {relation, a, b, symbols->has_examples, symbols->site};
    if (!holds)
        c = (td_constraint){relation == TD_EQUAL   ? TD_UNEQUAL
                            : relation == TD_BELOW ? TD_AT_MOST
                                                   : TD_BELOW,
                            b, a, c.is_guard, c.site};
    if (symbols->has_examples &&
        !td_relation_holds(c.relation, td_example_of(c.a), td_example_of(c.b))) { /* NaN has no order */
        td_pin(a);
        td_pin(b);
    } else {
        keep(symbols, c);
    }
    return holds;
}

/* Floats are equal by their order, which has 0 equal to -0 and NaN to nothing. */
bool td_symbolic_decide(td_relation relation, td_dim a, td_dim b, bool unless_known)
{
    if (relation == TD_EQUAL && (td_dim_is_real(a) || td_dim_is_real(b)))
        return decide(TD_AT_MOST, a, b, unless_known) && decide(TD_AT_MOST, b, a, unless_known);
    return decide(relation, a, b, unless_known);
}
