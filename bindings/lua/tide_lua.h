/* Tide's Lua binding, for a host that links it rather than loading it with `require`. */
#ifndef TIDE_LUA_H
#define TIDE_LUA_H

/* A host that wants advice, such as that a compiled function keeps being traced, puts a function that takes a string in
 * the registry under this key. */
#define TIDE_LUA_WARNINGS "tide.warnings"

#ifdef __cplusplus
extern "C" {
#endif

struct lua_State;

/* Pushes the module, making this Lua state's context on the first call. It sets no global. */
__attribute__((visibility("default"))) int luaopen_tide(struct lua_State *L);
/* Lets `require` find "tide" and its parts, such as "tide.nn". It loads none of them. */
__attribute__((visibility("default"))) void tide_lua_preload(struct lua_State *L);

#ifdef __cplusplus
}
#endif

#endif
