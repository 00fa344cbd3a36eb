/* The part of the command that is written in Lua. */
#include "command.h"
#include "help.h"
#include "repl_sources.h"

static const cli_module REPL_MODULES[] = {EMBEDDED_MODULES(CLI_MODULE){0}};

/* Its upvalues are the module and its globals. */
static int run_module(lua_State *L)
{
    const cli_module *m = lua_touserdata(L, lua_upvalueindex(1));
    if (luaL_loadbufferx(L, m->source, m->size, m->chunk_name, "t") != LUA_OK)
        return lua_error(L);
    lua_pushvalue(L, lua_upvalueindex(2));
    lua_setupvalue(L, -2, 1);
    lua_call(L, 0, 1);
    return 1;
}

/* The REPL and its help have their own, so that they outlive a line such as `type = 3`. */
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

/* The stack ends in package.preload and the modules' globals. */
static void preload_each(lua_State *L, const cli_module *modules)
{
    for (const cli_module *m = modules; m->name; m++) {
        lua_pushlightuserdata(L, (void *)m);
        lua_pushvalue(L, -2);
        lua_pushcclosure(L, run_module, 2);
        lua_setfield(L, -3, m->name);
    }
}

void cli_preload(lua_State *L)
{
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
    lua_pushcfunction(L, cli_open_console);
    lua_setfield(L, -2, "tide.private.console");
    push_copy_of_globals(L);
    preload_each(L, REPL_MODULES);
    preload_each(L, cli_help_modules);
    lua_pop(L, 2);
}
