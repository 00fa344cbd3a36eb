/* Arithmetic on integer expressions. Each function takes simplified operands, and gives a simplified result. */
#include <string.h>

#include "core/symbols.h"

/* The operands of a result while it is gathered. */
typedef struct gathered {
    int count;
    td_dim at[2 * TD_MOST_OPERANDS];
    int64_t times[2 * TD_MOST_OPERANDS];
} gathered;

static int64_t wrapping_add(int64_t a, int64_t b)
{
    return (int64_t)((uint64_t)a + (uint64_t)b);
}

static int64_t wrapping_mul(int64_t a, int64_t b)
{
    return (int64_t)((uint64_t)a * (uint64_t)b);
}

static td_dim constant(td_symbols *symbols, int64_t value)
{
    return td_number_dim(symbols, td_integer(value));
}

/* Symbols by name, then other expressions by age, then numbers. */
static bool comes_before(td_dim a, td_dim b)
{
    if (!td_is_symbolic(a) || !td_is_symbolic(b))
        return td_is_symbolic(a);
    const td_expression *x = td_expression_of(a), *y = td_expression_of(b);
    int by_name = x->name && y->name ? strcmp(x->name, y->name) : (y->name != NULL) - (x->name != NULL);
    return by_name != 0 ? by_name < 0 : x->id < y->id;
}

static void insert(gathered *g, td_dim dim, int64_t times)
{
    int place = g->count++;
    for (; place > 0 && comes_before(dim, g->at[place - 1]); place--) {
        g->at[place] = g->at[place - 1];
        g->times[place] = g->times[place - 1];
    }
    g->at[place] = dim;
    g->times[place] = times;
}

static void take_out(gathered *g, int place)
{
    for (g->count--; place < g->count; place++) {
        g->at[place] = g->at[place + 1];
        g->times[place] = g->times[place + 1];
    }
}

static int find(const gathered *g, td_dim dim)
{
    int place = g->count - 1;
    while (place >= 0 && g->at[place].bits != dim.bits)
        place--;
    return place;
}

/* ---- Products ---- */

/* Gathers a dim's factors, and gives its plain one. */
static int64_t gather_factors(gathered *g, td_dim dim)
{
    if (!td_is_symbolic(dim))
        return dim.bits;
    const td_expression *e = td_expression_of(dim);
    for (int i = 0; i < (e->form == TD_PRODUCT ? e->count : 1); i++)
        insert(g, e->form == TD_PRODUCT ? e->operands[i] : dim, 1);
    return e->form == TD_PRODUCT ? e->number : 1;
}

static td_dim product_of(td_symbols *symbols, int64_t number, const gathered *factors)
{
    if (number == 0 || factors->count == 0)
        return constant(symbols, number);
    return number == 1 && factors->count == 1 ? factors->at[0]
                                              : td_intern(symbols, TD_PRODUCT, number, factors->at, factors->count);
}

td_dim td_symbolic_mul(td_dim a, td_dim b)
{
    td_symbols *symbols = td_symbols_of(a, b);
    if (!td_is_symbolic(a) || !td_is_symbolic(b))
        return td_is_symbolic(a) ? td_symbolic_add(td_dim_of(0), a, b.bits) : td_symbolic_add(td_dim_of(0), b, a.bits);
    gathered factors;
    factors.count = 0;
    int64_t number = gather_factors(&factors, a);
    number = wrapping_mul(number, gather_factors(&factors, b));
    if (factors.count > TD_MOST_OPERANDS)
        return td_intern(symbols, TD_PRODUCT, 1, (const td_dim[]){a, b}, 2);
    return product_of(symbols, number, &factors);
}

/* ---- Sums ---- */

static void gather_term(gathered *terms, td_dim term, int64_t times)
{
    if (td_has_form(term, TD_PRODUCT) && td_expression_of(term)->number != 1) {
        gathered factors;
        factors.count = 0;
        times = wrapping_mul(times, gather_factors(&factors, term));
        term = product_of(td_expression_of(term)->owner, 1, &factors);
    }
    int place = find(terms, term);
    if (place < 0)
        insert(terms, term, times);
    else
        terms->times[place] = wrapping_add(terms->times[place], times);
}

/* Gathers the terms of `times` a dim, each without its plain factor, and gives the plain term. */
static int64_t gather_terms(gathered *terms, td_dim dim, int64_t times)
{
    if (!td_is_symbolic(dim))
        return wrapping_mul(dim.bits, times);
    const td_expression *e = td_expression_of(dim);
    for (int i = 0; i < (e->form == TD_SUM ? e->count : 1); i++)
        gather_term(terms, e->form == TD_SUM ? e->operands[i] : dim, times);
    return e->form == TD_SUM ? wrapping_mul(e->number, times) : 0;
}

static td_dim scaled(td_symbols *symbols, td_dim term, int64_t times)
{
    gathered factors;
    factors.count = 0;
    return product_of(symbols, wrapping_mul(gather_factors(&factors, term), times), &factors);
}

static td_dim sum_of(td_symbols *symbols, int64_t number, gathered *terms)
{
    int count = 0;
    for (int i = 0; i < terms->count; i++)
        if (terms->times[i] != 0)
            terms->at[count++] = scaled(symbols, terms->at[i], terms->times[i]);
    for (; count > TD_MOST_OPERANDS; count -= TD_MOST_OPERANDS - 1)
        terms->at[count - TD_MOST_OPERANDS] =
            td_intern(symbols, TD_SUM, 0, terms->at + count - TD_MOST_OPERANDS, TD_MOST_OPERANDS);
    if (count == 0)
        return constant(symbols, number);
    return count == 1 && number == 0 ? terms->at[0] : td_intern(symbols, TD_SUM, number, terms->at, count);
}

td_dim td_symbolic_add(td_dim a, td_dim b, int64_t b_times)
{
    gathered terms;
    terms.count = 0;
    int64_t number = gather_terms(&terms, a, 1);
    number = wrapping_add(number, gather_terms(&terms, b, b_times));
    return sum_of(td_symbols_of(a, b), number, &terms);
}

/* ---- Division ---- */

/* The terms that a positive number divides come out of the quotient. */
static td_dim divide_by_number(td_symbols *symbols, td_dim a, int64_t divisor)
{
    gathered rest, whole;
    rest.count = whole.count = 0;
    int64_t number = gather_terms(&rest, a, 1), remainder = number % divisor + (number % divisor < 0 ? divisor : 0);
    for (int i = 0; i < rest.count; i++)
        if (rest.times[i] % divisor == 0) {
            insert(&whole, rest.at[i], rest.times[i] / divisor);
            rest.times[i] = 0;
        }
    td_dim left = sum_of(symbols, remainder, &rest);
    if (td_is_symbolic(left) && !(td_dim_low(left) >= 0 && td_dim_high(left) < (double)divisor))
        gather_term(&whole, td_intern(symbols, TD_FLOOR_DIV, 0, (const td_dim[]){left, td_dim_of(divisor)}, 2), 1);
    return sum_of(symbols, number / divisor - (number % divisor < 0), &whole);
}

/* Factors on both sides cancel, which holds because no divisor is 0. */
td_dim td_symbolic_floor_div(td_dim a, td_dim b)
{
    td_symbols *symbols = td_symbols_of(a, b);
    if (td_dim_may_wrap(a) || td_dim_may_wrap(b))
        return td_dim_is(b, 1) || td_dim_is(a, 0) ? a : td_intern(symbols, TD_FLOOR_DIV, 0, (const td_dim[]){a, b}, 2);
    gathered above, below;
    above.count = below.count = 0;
    int64_t numerator = gather_factors(&above, a), denominator = gather_factors(&below, b);
    for (int i = below.count - 1; i >= 0; i--) {
        int place = find(&above, below.at[i]);
        if (place >= 0) {
            take_out(&above, place);
            take_out(&below, i);
        }
    }
    a = product_of(symbols, numerator, &above);
    if (below.count == 0 && denominator > 0)
        return divide_by_number(symbols, a, denominator);
    return numerator == 0
               ? a
               : td_intern(symbols, TD_FLOOR_DIV, 0, (const td_dim[]){a, product_of(symbols, denominator, &below)}, 2);
}

td_dim td_symbolic_remainder(td_dim a, td_dim b, td_dim quotient)
{
    td_symbols *symbols = td_symbols_of(a, b);
    td_dim whole = td_either_symbolic(b, quotient) ? td_symbolic_mul(b, quotient)
                                                   : constant(symbols, wrapping_mul(b.bits, quotient.bits));
    return td_either_symbolic(a, whole) ? td_symbolic_add(a, whole, -1)
                                        : constant(symbols, wrapping_add(a.bits, -whole.bits));
}

/* ---- The forms in which an operand that is repeated counts once ---- */

static void gather_operands(gathered *g, td_form form, td_dim dim)
{
    bool is_same = td_has_form(dim, form);
    for (int i = 0; i < (is_same ? td_expression_of(dim)->count : 1); i++) {
        td_dim operand = is_same ? td_expression_of(dim)->operands[i] : dim;
        if (find(g, operand) < 0)
            insert(g, operand, 1);
    }
}

static td_dim one_or_all(td_symbols *symbols, td_form form, const gathered *g, td_dim a, td_dim b)
{
    if (g->count > TD_MOST_OPERANDS)
        return td_intern(symbols, form, 0, (const td_dim[]){a, b}, 2);
    return g->count == 1 ? g->at[0] : td_intern(symbols, form, 0, g->at, g->count);
}

static bool never_above(td_dim a, td_dim b)
{
    if (!td_either_symbolic(a, b))
        return a.bits <= b.bits;
    double low, high;
    td_bound_gap(a, b, &low, &high);
    return high <= 0;
}

td_dim td_symbolic_extreme(td_dim a, td_dim b, bool larger)
{
    td_form form = larger ? TD_MAX : TD_MIN;
    gathered all, others;
    all.count = others.count = 0;
    gather_operands(&all, form, a);
    gather_operands(&others, form, b);
    for (int j = 0; j < others.count; j++) {
        bool beaten = false;
        for (int i = all.count - 1; i >= 0 && !beaten; i--) {
            beaten = larger ? never_above(others.at[j], all.at[i]) : never_above(all.at[i], others.at[j]);
            if (!beaten && (larger ? never_above(all.at[i], others.at[j]) : never_above(others.at[j], all.at[i])))
                take_out(&all, i);
        }
        if (!beaten)
            insert(&all, others.at[j], 1);
    }
    return one_or_all(td_symbols_of(a, b), form, &all, a, b);
}

/* The two are known to broadcast, so one that cannot be 1 is the result. */
td_dim td_symbolic_broadcast(td_dim a, td_dim b)
{
    if (td_dim_is(a, 1) || td_dim_is(b, 1))
        return td_dim_is(a, 1) ? b : a;
    if (!td_is_symbolic(a) || !td_is_symbolic(b))
        return td_is_symbolic(a) ? b : a;
    if (td_dim_low(a) > 1 || td_dim_low(b) > 1)
        return td_dim_low(a) > 1 ? a : b;
    gathered all;
    all.count = 0;
    gather_operands(&all, TD_BROADCAST, a);
    gather_operands(&all, TD_BROADCAST, b);
    return one_or_all(td_symbols_of(a, b), TD_BROADCAST, &all, a, b);
}
