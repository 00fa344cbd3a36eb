/* The part of the command that is written in Lua. */
#include "command.h"
#include "repl_sources.h"

typedef struct module {
    const char *name, *chunk_name, *source;
    size_t size;
} module;

#define X(symbol, name, path) {name, "=" path, (const char *)SOURCE_##symbol, sizeof SOURCE_##symbol - 1},
static const module MODULES[] = {EMBEDDED_MODULES(X)};
#undef X

/* Its upvalues are the module's position and its globals. */
static int run_module(lua_State *L)
{
    const module *m = &MODULES[lua_tointeger(L, lua_upvalueindex(1))];
    if (luaL_loadbufferx(L, m->source, m->size, m->chunk_name, "t") != LUA_OK)
        return lua_error(L);
    lua_pushvalue(L, lua_upvalueindex(2));
    lua_setupvalue(L, -2, 1);
    lua_call(L, 0, 1);
    return 1;
}

/* The REPL has its own, so that it outlives a line such as `type = 3`. */
static void push_copy_of_globals(lua_State *L)
{
    lua_newtable(L);
    lua_pushglobaltable(L);
    for (lua_pushnil(L); lua_next(L, -2);) {
        lua_pushvalue(L, -2);
        lua_insert(L, -2);
        lua_rawset(L, -5);
    }
    lua_pop(L, 1);
}

void cli_preload(lua_State *L)
{
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
    lua_pushcfunction(L, cli_open_console);
    lua_setfield(L, -2, "tide.private.console");
    push_copy_of_globals(L);
    for (size_t i = 0; i < sizeof MODULES / sizeof MODULES[0]; i++) {
        lua_pushinteger(L, (lua_Integer)i);
        lua_pushvalue(L, -2);
        lua_pushcclosure(L, run_module, 2);
        lua_setfield(L, -3, MODULES[i].name);
    }
    lua_pop(L, 2);
}
