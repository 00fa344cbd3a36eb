/* The rows of ops.def, as data. */
#ifndef TD_OP_H
#define TD_OP_H

#include "core/dtype.h"

/* How an op's dtypes follow from its operands'. Unless said otherwise, they promote and give the promoted dtype. */
typedef enum td_rule {
    TD_RULE_ANY,     /* every dtype */
    TD_RULE_NUMBER,  /* all but bool */
    TD_RULE_FLOAT,   /* integers and bool become the default float */
    TD_RULE_BITWISE, /* integers and bool only */
    TD_RULE_COMPARE, /* gives bool */
    TD_RULE_LOGIC,   /* operands become bool */
    TD_RULE_FIRST,   /* the other operands take the first one's dtype */
    TD_RULE_WHERE,   /* the first operand is a bool condition */
    TD_RULE_MASK,    /* as FIRST, but the second operand is a bool condition */
    TD_RULE_INTERNAL /* int64 only, and has no public name; these rows come last */
} td_rule;

typedef enum td_op {
#define OP(name, ...) TD_OP_##name,
#include "kernel/ops.def"
#undef OP
    TD_OP_COUNT
} td_op;

struct tide_op {
    const char *name;
    td_op id;
    int arity;
    td_rule rule;
    bool costly; /* whether its arithmetic, not memory, bounds its speed */
};

extern const tide_op td_ops[TD_OP_COUNT];

/* Which operand is a bool condition, or -1. */
static inline int td_condition_operand(td_rule rule)
{
    return rule == TD_RULE_WHERE ? 0 : rule == TD_RULE_MASK ? 1 : -1;
}

/* The first operand that has the dtype which the op works in. */
static inline int td_typing_operand(td_rule rule)
{
    return td_condition_operand(rule) == 0;
}

#endif
