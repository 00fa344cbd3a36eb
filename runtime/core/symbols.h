/*
 * Expressions over the sizes and the dynamic numbers of a trace, and what is required of them.
 *
 * Expressions are interned, so equal ones have one address. Those of integers are kept flattened, sorted and folded.
 * Building one cannot fail: without memory it gives 0, and the table remembers.
 *
 * Integers wrap, as Lua's do. Adding and multiplying obey their laws even so, but dividing and comparing do not, and
 * are simplified only over sizes and small numbers, whose arithmetic is taken to stay within 64 bits.
 */
#ifndef TD_SYMBOLS_H
#define TD_SYMBOLS_H

#include "core/arena.h"
#include "core/dim.h"
#include "core/dtype.h"

typedef enum td_form {
    TD_SYMBOL,    /* `number` is its place among the symbols */
    TD_SUM,       /* `number` plus the operands, none of which is a sum */
    TD_PRODUCT,   /* `number` times the operands, none of which is a product */
    TD_FLOOR_DIV, /* by 0 it gives 0; a constraint rules that out */
    TD_MAX,
    TD_MIN,
    TD_BROADCAST, /* the operand that is not 1, if any. A symbol may be 0, so this is not their maximum */
    TD_WHOLE,     /* a float as an integer */
    /* Floats, which are left as the script wrote them, since rounding depends on the order. */
    TD_REAL, /* `number` is its bits */
    TD_REAL_ADD,
    TD_REAL_SUB,
    TD_REAL_MUL,
    TD_REAL_DIV,
    TD_REAL_FLOOR_DIV,
    TD_REAL_MOD,
    TD_REAL_POW
} td_form;

enum { TD_MOST_OPERANDS = 32 }; /* a longer sum or product nests */

typedef struct td_symbols td_symbols;

typedef struct td_expression {
    td_symbols *owner;
    struct td_expression *next; /* with the same hash */
    int id;                     /* its operands have smaller ones */
    td_form form;
    int64_t number;
    bool is_real;
    bool may_wrap;    /* it has a dynamic integer or a large number in it */
    double low, high; /* bounds on its value */
    tide_scalar example;
    const char *name; /* of a symbol */
    td_dim same_as;   /* for a symbol: what a constraint has made it equal, or itself */
    int count;
    td_dim operands[];
} td_expression;

/* A constraint must hold for a call to succeed. A guard must hold for the trace to serve the call. */
typedef struct td_constraint {
    td_relation relation;
    td_dim a, b;
    bool is_guard;
    const char *site; /* the op and the line that made it */
} td_constraint;

struct td_symbols {
    td_arena arena;
    td_symbols *next, **link; /* in its heap's list */
    TD_LIST(td_expression *) expressions;
    TD_LIST(td_constraint) constraints;
    td_expression **buckets;
    int bucket_count, symbol_count, owners;
    bool has_examples; /* it comes from a real call, whose values settle what the symbols leave open */
    bool is_open;      /* it takes constraints */
    bool out_of_memory;
    const char *site; /* of the op that is being traced */
};

static inline td_expression *td_expression_of(td_dim dim)
{
    return (td_expression *)(((uintptr_t)dim.bits - (uintptr_t)INT64_MIN) << 3); /* NOLINT(performance-no-int-to-ptr) */
}

static inline td_dim td_dim_for(const td_expression *e)
{
    return (td_dim){INT64_MIN + (int64_t)((uintptr_t)e >> 3)};
}

/* The table of whichever is an expression. */
static inline td_symbols *td_symbols_of(td_dim a, td_dim b)
{
    return td_expression_of(td_is_symbolic(a) ? a : b)->owner;
}

static inline bool td_has_form(td_dim dim, td_form form)
{
    return td_is_symbolic(dim) && td_expression_of(dim)->form == form;
}

static inline bool td_dim_is_real(td_dim dim)
{
    return td_is_symbolic(dim) && td_expression_of(dim)->is_real;
}

static inline bool td_dim_may_wrap(td_dim dim)
{
    return td_is_symbolic(dim) ? td_expression_of(dim)->may_wrap : dim.bits < INT32_MIN || dim.bits > INT32_MAX;
}

static inline double td_dim_low(td_dim dim)
{
    return td_is_symbolic(dim) ? td_expression_of(dim)->low : (double)dim.bits;
}

static inline double td_dim_high(td_dim dim)
{
    return td_is_symbolic(dim) ? td_expression_of(dim)->high : (double)dim.bits;
}

/* ---- The table: core/symbols.c ---- */

/* It has one owner, or is NULL. */
td_symbols *td_symbols_new(td_heap *heap, bool has_examples);
void td_symbols_release(td_symbols *symbols);
/* A size is 0 or more. Any other symbol is a number of its example's kind. */
td_dim td_new_symbol(td_symbols *symbols, const char *name, bool is_size, tide_scalar example);
td_dim td_intern(td_symbols *symbols, td_form form, int64_t number, const td_dim *operands, int count);
td_dim td_number_dim(td_symbols *symbols, tide_scalar number);
/* Bounds on how far a is above b. Either is an expression. */
void td_bound_gap(td_dim a, td_dim b, double *low, double *high);
/* a - b * quotient, where either of the first two is an expression. */
td_dim td_symbolic_remainder(td_dim a, td_dim b, td_dim quotient);

/* Fills the first `count` of `values`, by id, from the values of the symbols, by their places. */
void td_evaluate(const td_symbols *symbols, int count, const tide_scalar *given, tide_scalar *values);

static inline tide_scalar td_value_of(td_dim dim, const tide_scalar *values)
{
    return td_is_symbolic(dim) ? values[td_expression_of(dim)->id] : td_integer(dim.bits);
}

static inline tide_scalar td_example_of(td_dim dim)
{
    return td_is_symbolic(dim) ? td_expression_of(dim)->example : td_integer(dim.bits);
}

/* ---- Constraints: core/constraints.c ---- */

bool td_relation_holds(td_relation relation, tide_scalar a, tide_scalar b);
/* Keeps the trace for calls in which the dim has its example's value, and gives that. The table must have examples. */
tide_scalar td_pin(td_dim dim);

/* ---- Text: core/symbols_text.c ---- */

/* Reads like "broadcast(M, N) + 1". */
td_text td_dim_text(td_dim dim);
/* Reads like "K == 3" or "broadcastable(M, N)". */
td_text td_constraint_text(const td_constraint *constraint);

#endif
