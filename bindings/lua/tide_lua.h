/* Tide's Lua binding, for a host that links it rather than loading it with `require`. */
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

#if defined(__GNUC__) && !defined(_WIN32)
#pragma GCC visibility pop
#endif

#ifdef __cplusplus
}
#endif

#endif
