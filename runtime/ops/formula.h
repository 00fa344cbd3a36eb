/*
 * Formulas: elementwise expressions as constant data, for gradient rules. One runs as a single kernel, which also sums
 * it to a shape. Where its own gradient is wanted, it runs op by op instead.
 */
#ifndef TD_FORMULA_H
#define TD_FORMULA_H

#include "ops/gradient.h"

enum { TD_MOST_LEAVES = 6, TD_TERM_NUMBER = -1, TD_TERM_PARAMETER = -2, TD_TERM_LEAF = -3 };

typedef struct td_term {
    int what;                                     /* a td_op, or one of the above, counting down from TD_TERM_LEAF */
    const struct td_term *first, *second, *third; /* no array, since clang-tidy's time doubles with each nested brace */
    double number;
} td_term;

/* Terms are built by these, outside any function. */
#define TD_OF(name, ...) (&(const td_term){TD_OP_##name, .first = __VA_ARGS__})
#define TD_NUMBER_TERM(value) (&(const td_term){TD_TERM_NUMBER, .number = (value)})
#define TD_PARAMETER (&(const td_term){.what = TD_TERM_PARAMETER})
#define TD_LEAF_TERM(number) (&(const td_term){.what = TD_TERM_LEAF - (number)})

#ifdef TD_SHORT_TERMS
#define N TD_NUMBER_TERM
#define ADD(a, b) TD_OF(add, a, b)
#define SUB(a, b) TD_OF(sub, a, b)
#define MUL(a, b) TD_OF(mul, a, b)
#define DIV(a, b) TD_OF(div, a, b)
#define NEG(a) TD_OF(neg, a)
#define SQUARE(a) TD_OF(square, a)
#define IS_ZERO(a) TD_OF(eq, a, N(0))
#define WHERE(condition, a, b) TD_OF(where, condition, a, b)
#define ONLY_IF(condition, a) WHERE(condition, a, N(0))
#define UNLESS(condition, a) WHERE(condition, N(0), a)
#endif

/* A formula, and the values to put in it. It may use TD_MAX_INPUTS of the leaves. */
typedef struct td_formula {
    const td_term *term;
    tide_value leaves[TD_MOST_LEAVES];
    double parameter;
} td_formula;

/* A bit for each leaf that the term uses. */
unsigned td_leaves_of(const td_term *term);
/* Computes it where the first leaf is, and sums over the axes, which stay, along which `like` would be broadcast. */
tide_status td_compute(tide_context *ctx, const td_formula *formula, const td_spec *like, tide_tensor **out);

/* As a rule's last step. */
const tide_tensor *td_formula_for(td_chain *c, const td_pullback *p, int input, const td_formula *formula);

#endif
