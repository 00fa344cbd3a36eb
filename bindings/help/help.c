#include "help.h"

#include <lauxlib.h>

#include "help_sources.h"

typedef struct source {
    const char *module, *chunk_name;
    const unsigned char *text;
    size_t size;
} source;

#define X(symbol, module, path) {module, "=" path, SOURCE_##symbol, sizeof SOURCE_##symbol - 1},
static const source SOURCES[] = {EMBEDDED_MODULES(X){0}};
#undef X

/* Its upvalue is the place in SOURCES. */
static int open_source(lua_State *L)
{
    const source *s = &SOURCES[lua_tointeger(L, lua_upvalueindex(1))];
    if (luaL_loadbufferx(L, (const char *)s->text, s->size, s->chunk_name, "t") != LUA_OK)
        return lua_error(L);
    lua_call(L, 0, 1);
    return 1;
}

void tide_cli_preload_help(lua_State *L)
{
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
    for (int i = 0; SOURCES[i].module; i++) {
        lua_pushinteger(L, i);
        lua_pushcclosure(L, open_source, 1);
        lua_setfield(L, -2, SOURCES[i].module);
    }
    lua_pop(L, 1);
}
