/* What the functions on gradients share. Those that call back into Lua skip tl_dispatch. */
#ifndef TL_GRADIENTS_H
#define TL_GRADIENTS_H

#include "module.h"

/* x.name = value, with those three as the call's arguments. */
tide_status tl_set_field(tl_call *c);
/* For a call that has made a tensor, and was given the option. */
tide_status tl_option_requires_grad(tl_call *c);

/* As lua_call(), with every result. If it `nests`, gradients that are taken inside have gradients. */
void tl_call_with_tape(lua_State *L, tl_state *state, int count, bool is_on, bool nests);
/* Pushes the value, or if it holds tensors that require a gradient, a copy with those detached. Says which. */
bool tl_push_detached(lua_State *L, tl_state *state, int index, const char *name);
/* Frees what the tape has let go of. With NULL for `L`, the Lua state is closing. */
void tl_sweep_customs(lua_State *L, tl_state *state);

void tl_add_grad(const tl_module *m);
void tl_add_tree_map(const tl_module *m);
void tl_add_custom_gradient(const tl_module *m);

#endif
