/* A host with a Lua of its own. It is both C and C++. */
#include <stdio.h>
#include <tide.h>
#include <tide_lua.h>

#ifdef __cplusplus
#include <lua.hpp>
#else
#include <lauxlib.h>
#include <lualib.h>
#endif

static const char SCRIPT[] = "local nn, tide = require 'tide.nn', require 'tide'\n"
                             "assert(nn.functional.mse_loss({ 1 }, { 3 }):item() == 4)\n"
                             "assert(tide.tensor { 0 / 0 }:isnan():item(), 'built with -ffast-math')";

int main(void)
{
    lua_State *L = luaL_newstate();
    luaL_openlibs(L);
    tide_lua_preload(L);
    int failed = luaL_dostring(L, SCRIPT);
    if (failed)
        puts(lua_tostring(L, -1));
    lua_close(L);
    return failed;
}
