/* The arguments of a compiled function: what keys a trace, what a call gives it, and what it sees while traced. */
#ifndef TL_ARGUMENTS_H
#define TL_ARGUMENTS_H

#include "graph/function.h"
#include "tracing.h"

enum { TL_MOST_DYNAMIC = 64 }; /* the positions that `dynamic` may list */

/*
 * Reads a function's upvalues, and the `count` arguments from `first` on. `dynamic` has a bit for each position whose
 * numbers are run-time values. It allocates nothing in Lua.
 */
tide_status tl_read_arguments(lua_State *L, const tl_state *state, td_arguments *a, uint64_t dynamic, int function,
                              int first, int count);

/*
 * Pushes a copy of each argument, with traced tensors and symbols in place of tensors and dynamic numbers. What the key
 * names by its address goes into the table `anchors`, and each copied table into `copies`, as the key of what it then
 * held.
 */
void tl_push_traced_arguments(lua_State *L, tl_state *state, uint64_t dynamic, int function, int first, int count,
                              int anchors, int copies);
/* Raises if a copied table has been changed, since the caller's own would not be. */
void tl_require_copies_unchanged(lua_State *L, int copies);

#endif
