/* Tide's Lua binding, for a host that links it rather than loading it with `require`. As in Lua's auxiliary library,
 * each function takes it that the stack has five free slots. */
#ifndef TIDE_LUA_H
#define TIDE_LUA_H

#include "tide.h"

/* A host that wants advice, such as that a compiled function keeps being traced, puts a function that takes a string in
 * the registry under this key. */
#define TIDE_LUA_WARNINGS "tide.warnings"

#ifdef __cplusplus
extern "C" {
#endif

struct lua_State;

#if defined(__GNUC__) && !defined(_WIN32)
#pragma GCC visibility push(default)
#endif

/* Pushes the module, making this Lua state's context on the first call. It sets no global. */
int luaopen_tide(struct lua_State *L);
/* Lets `require` find "tide" and its parts, such as "tide.nn". It loads none of them. */
void tide_lua_preload(struct lua_State *L);
/* The context of a Lua state, which closes it; NULL until the module is open. */
tide_context *tide_lua_context(struct lua_State *L);
/* The job from step:start() at a stack index, or NULL. The host may advance or cancel it while that value is open. */
tide_job *tide_lua_to_job(struct lua_State *L, int index);

/* The next four raise no Lua error, so they need no protected call. A failure pushes a message, as lua_pcall() does. */

/* Opens the module with the host's options, before any script has, and calls tide_lua_preload(). */
tide_status tide_lua_open(struct lua_State *L, const tide_context_options *options);
/* Pushes a tensor of this state's context. Lua becomes one more owner, so the caller still releases its own. */
tide_status tide_lua_push_tensor(struct lua_State *L, const tide_tensor *x);
/* Gives scripts an op that was registered with this state's context, as `tide.name`, `x:name()` and `x:name_()`. */
tide_status tide_lua_add_scalar_op(struct lua_State *L, const tide_op *op);
/* Likewise, as `tide.name` and `x:name()`. */
tide_status tide_lua_add_tensor_op(struct lua_State *L, const tide_tensor_op *op);

/* The tensor at a stack index, or NULL. It is only lent: call tide_retain() to keep it while any Lua code runs. */
const tide_tensor *tide_lua_to_tensor(struct lua_State *L, int index);
/* As tide_lua_to_tensor() for an argument of a C function, but raises a Lua error unless it is a tensor with elements.
 */
const tide_tensor *tide_lua_check_tensor(struct lua_State *L, int argument);

#if defined(__GNUC__) && !defined(_WIN32)
#pragma GCC visibility pop
#endif

#ifdef __cplusplus
}
#endif

#endif
