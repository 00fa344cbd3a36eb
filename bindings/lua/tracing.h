/* Running Lua under a trace. */
#ifndef TL_TRACING_H
#define TL_TRACING_H

#include "call.h"
#include "record/trace.h"
#include "tables.h"

/*
 * Calls `body` under a new trace, with `data` as a light userdata and then the `count` values on top of the stack,
 * which its one result replaces. It has the caller's upvalues. Afterwards the traced tensors are freed, and the context
 * is as it was. False if there is an error on top of the stack instead. Either way the trace is the caller's to free.
 */
bool tl_trace(lua_State *L, tl_state *state, td_trace *trace, bool has_examples, lua_CFunction body, void *data,
              int count);

/* As lua_call(), with every result. Assigning to one of the function's upvalues is an error, and is undone. */
void tl_call_traced(lua_State *L, const char *name, int count);

/* Makes the upvalues of a function that is about to be called count for the trace, if there is one. */
void tl_note_inner_function(lua_State *L, const tl_state *state, int index);
/* Both of those, for the Lua function of a compiled one. */
void tl_call_inside_trace(lua_State *L, const tl_state *state, int count);
/* As a trace ends: notes those functions' upvalues in a table, from key -1 down, and gives how many keys that took. */
int tl_note_inner_upvalues(lua_State *L, const tl_state *state, int table);
/* Whether they are still as noted. It allocates nothing, and needs 4 slots of the stack. */
bool tl_are_inner_upvalues_same(lua_State *L, int table, int count);

/* Whether the value is a function, or has a __call. */
bool tl_is_callable(lua_State *L, int index);
/* Raises unless so. */
void tl_check_callable(lua_State *L, int index, const char *name);

/* Pushes a handle to a traced argument. Raises after a failure. */
void tl_push_argument(lua_State *L, tl_state *state, const td_spec *spec, const tide_tensor *real, const char *name);

#endif
