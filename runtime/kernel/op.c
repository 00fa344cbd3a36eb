#include "kernel/op.h"

#include <string.h>

#define COSTLY_PLAIN false
#define COSTLY_SLEEF(...) true
#define COSTLY_SLEEF64(...) true
#define COSTLY_QUICK(...) true
#define COSTLY_QUICK_SLEEF true

const tide_op td_ops[TD_OP_COUNT] = {
#define OP(name, arity, rule, integers, floats, form) \
    {#name, TD_OP_##name, arity, TD_RULE_##rule, COSTLY_##form || TD_RULE_##rule == TD_RULE_INTERNAL},
#include "kernel/ops.def"
#undef OP
};

const tide_op *tide_op_at(int position)
{
    bool is_public = position >= 1 && position <= TD_OP_COUNT && td_ops[position - 1].rule != TD_RULE_INTERNAL;
    return is_public ? &td_ops[position - 1] : NULL;
}

const tide_op *tide_find_op(const char *name)
{
    for (int position = 1; tide_op_at(position); position++)
        if (strcmp(tide_op_at(position)->name, name) == 0)
            return tide_op_at(position);
    return NULL;
}

const char *tide_op_name(const tide_op *op)
{
    return op->name;
}

int tide_op_arity(const tide_op *op)
{
    return op->arity;
}
