/* Tide's Lua binding, for a host that links it rather than loading it with `require`. */
#ifndef TIDE_LUA_H
#define TIDE_LUA_H

#ifdef __cplusplus
extern "C" {
#endif

struct lua_State;

/* Pushes the module, making this Lua state's context on the first call. It sets no global. */
__attribute__((visibility("default"))) int luaopen_tide(struct lua_State *L);

#ifdef __cplusplus
}
#endif

#endif
