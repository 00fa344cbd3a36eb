/* A Lua host's frames: what a prepared step asks of the host's allocators, and jobs that a script starts. */
#include <lauxlib.h>
#include <lualib.h>
#include <stdio.h>

#include "check.h"
#include "engine.h"
#include "tide_lua.h"

static engine host;

/* Gives the calls to Tide's allocator so far, and the bytes that Lua holds. */
static int accounts(lua_State *L)
{
    lua_pushinteger(L, host.calls);
    lua_pushinteger(L, host.lua_bytes);
    return 2;
}

/* Calls a function while every request from the Nth on is refused. Gives whether one was, and what pcall() does. */
static int refusing(lua_State *L)
{
    host.has_refused = false;
    host.until_refusal = lua_tointeger(L, 1);
    host.refusals = INT64_MAX;
    int status = lua_pcall(L, 0, 1, 0);
    host.until_refusal = 0;
    lua_pushboolean(L, host.has_refused);
    lua_pushboolean(L, status == LUA_OK);
    lua_pushvalue(L, 2);
    return 3;
}

/* Advances a job for no time. Gives whether it is done, or nil if it is no job. */
static int advance(lua_State *L)
{
    tide_job *job = tide_lua_to_job(L, 1);
    bool done;
    if (!job)
        return 0;
    if (tide_job_advance(tide_lua_context(L), job, 0, &done) != TIDE_OK)
        return luaL_error(L, "%s", tide_error(tide_lua_context(L)));
    lua_pushboolean(L, done);
    return 1;
}

/* Whether a script runs, and closing its state then gives all memory back. */
static bool runs(const char *script)
{
    host = (engine){0};
    tide_context_options options = engine_options(&host);
    lua_State *L = lua_newstate(engine_allocate_for_lua, &host);
    luaL_openlibs(L);
    bool good = tide_lua_open(L, &options) == TIDE_OK && luaL_loadfile(L, SCRIPTS) == LUA_OK;
    if (good) {
        lua_pushcfunction(L, accounts);
        lua_pushcfunction(L, refusing);
        lua_pushcfunction(L, advance);
        good = lua_pcall(L, 3, 1, 0) == LUA_OK && lua_getfield(L, -1, script) == LUA_TFUNCTION &&
               lua_pcall(L, 0, LUA_MULTRET, 0) == LUA_OK;
    }
    if (!good)
        printf("%s\n", lua_tostring(L, -1));
    lua_close(L);
    return good && host.bytes == 0 && host.lua_bytes == 0;
}

static void a_prepared_step_allocates_nothing_from_its_first_frame_on_whatever_the_count(tide_context *ctx)
{
    (void)ctx;
    CHECK(runs("steady_steps"));
}

static void the_host_advances_a_scripts_job_and_neither_makes_garbage(tide_context *ctx)
{
    (void)ctx;
    CHECK(runs("shared_job"));
}

static void refusing_any_allocation_gives_an_error_and_a_usable_state(tide_context *ctx)
{
    (void)ctx;
    CHECK(runs("refusals"));
}

int main(void)
{
    run_tests((const test[]){TEST(a_prepared_step_allocates_nothing_from_its_first_frame_on_whatever_the_count),
                             TEST(the_host_advances_a_scripts_job_and_neither_makes_garbage),
                             TEST(refusing_any_allocation_gives_an_error_and_a_usable_state),
                             {0}});
    return report_tests();
}
