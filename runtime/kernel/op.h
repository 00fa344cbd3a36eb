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

enum { TD_MOST_HOST_OPS = 128 };
_Static_assert(TD_OP_COUNT + TD_MOST_HOST_OPS <= UINT8_MAX, "an instruction names its op in a byte");

/* A scalar op of the host's. Its id comes after the table's. */
typedef struct td_host_op {
    tide_op op;
    tide_loop *loops[2]; /* float32 and float64 */
    void *user;
    const char *cuda;
    struct td_host_op *older;
} td_host_op;

static inline const td_host_op *td_as_host_op(const tide_op *op)
{
    return op->id >= TD_OP_COUNT ? (const td_host_op *)op : NULL;
}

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
