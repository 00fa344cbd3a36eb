/* Symbolic dims and dynamic numbers, as scripts hold them. */
#ifndef TL_SYMBOLIC_H
#define TL_SYMBOLIC_H

#include "call.h"
#include "core/shape.h"
#include "core/symbols.h"

/* It is an owner of its expression's table. */
typedef struct tl_symbolic {
    const char *tag;
    td_dim dim; /* 0 once it has been collected */
} tl_symbolic;

/* False unless the value at `index`, which may be 0, is an expression. */
bool tl_to_symbolic(lua_State *L, const tl_state *state, int index, td_dim *dim);
/* Fails unless the expression is of the trace that is being recorded. */
tide_status tl_require_current(tide_context *ctx, td_dim dim);
/* Pushes one that has no dim yet. That may run the finalizer of another, so it comes before any is read. */
tl_symbolic *tl_push_symbolic(lua_State *L, const tl_state *state);
void tl_hold_dim(tl_symbolic *held, td_dim dim);
/* Pushes a plain integer as one, and anything else as a userdata. The caller keeps its table alive meanwhile. */
void tl_push_dim(lua_State *L, const tl_state *state, td_dim dim);
/* Pushes a list of dims. */
void tl_push_dims(lua_State *L, const tl_state *state, td_dims dims);

/* A size that a script sees as a plain number is part of the trace's key. With no real call, it stays a symbol. */
static inline td_dim tl_as_seen(td_dim size)
{
    return td_is_symbolic(size) && td_expression_of(size)->owner->has_examples ? td_dim_of(td_pin(size).integer) : size;
}

/* The number as an integer expression, which a float is only in the calls where it is whole. */
tide_status tl_whole_dim(tide_context *ctx, td_dim *dim);

#endif
