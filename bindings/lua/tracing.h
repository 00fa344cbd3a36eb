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

/* Calls a function as lua_call() would, with every result. Assigning to one of its upvalues is an error, and is undone.
 */
void tl_call_traced(lua_State *L, const char *name, int count);

/* Raises unless the value is a function, or has a __call. */
void tl_check_callable(lua_State *L, int index, const char *name);

/* Pushes a handle to a traced argument. Raises after a failure. */
void tl_push_argument(lua_State *L, tl_state *state, const td_spec *spec, const char *name);

#endif
