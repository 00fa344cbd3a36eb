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
/* Pushes a plain integer as one, and anything else as a userdata. The caller keeps its table alive meanwhile. */
void tl_push_dim(lua_State *L, const tl_state *state, td_dim dim);
/* Pushes a list of dims. */
void tl_push_dims(lua_State *L, const tl_state *state, td_dims dims);

/* The number as an integer expression, which a float is only in the calls where it is whole. */
tide_status tl_whole_dim(tide_context *ctx, td_dim *dim);

#endif
