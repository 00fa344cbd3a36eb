/* The loops of ops.def for one dtype, and their table. */
#define IF_ANY KEEP
#define IF_COMPARE KEEP
#define IF_FIRST KEEP
#define IF_WHERE KEEP
#define IF_MASK KEEP

#if IS_BOOL
#define IF_NUMBER DROP
#define IF_LOGIC KEEP
#else
#define IF_NUMBER KEEP
#define IF_LOGIC DROP
#endif

#ifdef IS_INT64
#define IF_INTERNAL KEEP
#else
#define IF_INTERNAL DROP
#endif

#if IS_FLOAT
#define IF_FLOAT KEEP
#define IF_BITWISE DROP
#define OP(name, arity, rule, integers, floats, form) IF_##rule(MAKE(name, arity, rule, floats, FORM_##form))
#else
#define IF_FLOAT DROP
#define IF_BITWISE KEEP
#define OP(name, arity, rule, integers, floats, form) IF_##rule(MAKE(name, arity, rule, integers, FORM_PLAIN))
#endif
#include "kernel/ops.def"
#undef OP

static const td_loop PER_DTYPE(ops)[TD_OP_COUNT] = {
#define OP(name, arity, rule, ...) IF_##rule([TD_OP_##name] = PER_DTYPE(name), )
#include "kernel/ops.def"
#undef OP
};

#undef IF_NUMBER
#undef IF_LOGIC
#undef IF_INTERNAL
#undef IF_FLOAT
#undef IF_BITWISE
