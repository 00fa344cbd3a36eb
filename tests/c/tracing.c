/* What becomes of tracing and of compiled calls when the C library refuses memory. The linker sends its requests here.
 */
#include <lauxlib.h>
#include <lualib.h>
#include <stdio.h>
#include <string.h>

#include "check.h"
#include "tide_lua.h"

static lua_Integer until_refusal;

/* It goes on refusing, since Tide empties its cache and asks again. */
static bool refuses(void)
{
    until_refusal -= until_refusal > 0 ? 1 + (until_refusal == 1) : 0;
    return until_refusal < 0;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker chooses the names */
#define WRAP(name, parameters, arguments)                  \
    void *__real_##name parameters;                        \
    __attribute__((used)) void *__wrap_##name parameters   \
    {                                                      \
        return refuses() ? NULL : __real_##name arguments; \
    }
WRAP(malloc, (size_t bytes), (bytes))
WRAP(calloc, (size_t count, size_t bytes), (count, bytes))
WRAP(realloc, (void *old, size_t bytes), (old, bytes))
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

/* Refuses requests from the Nth from now, or none for 0. Gives whether any had been refused. */
static int refuse(lua_State *L)
{
    lua_pushboolean(L, until_refusal < 0);
    until_refusal = lua_tointeger(L, 1);
    return 1;
}

/* Each round makes new expressions, and asks a rule about them that a lost one would fail. */
static const char PRELUDE[] =
    "function grow(x)\n"
    "  for _ = 1, 40 do x = tide.cat { x, x:narrow(1, 1, 1) }:select(1, -1) + x:pad { 0, 1 } end\n"
    "  return (x - x:mean()):sum(), x:sum()\n"
    "end\n"
    "function refuse_each(action)\n"
    "  local errors = 0\n"
    "  for n = 1, math.huge do\n"
    "    refuse(n)\n"
    "    local ok, message = pcall(action)\n"
    "    local refused = refuse(0)\n"
    "    assert(ok or refused and message:find 'out of memory', message)\n"
    "    errors = errors + (ok and 0 or 1)\n"
    "    if not refused then return assert(errors > 0, 'nothing failed') end\n"
    "  end\n"
    "end";

static bool runs(const char *script)
{
    lua_State *L = luaL_newstate();
    luaL_openlibs(L);
    luaL_requiref(L, "tide", luaopen_tide, true);
    lua_register(L, "refuse", refuse);
    bool good = luaL_dostring(L, PRELUDE) == LUA_OK && luaL_dostring(L, script) == LUA_OK;
    if (!good)
        printf("%s\n", lua_tostring(L, -1));
    lua_close(L);
    return good;
}

static void inferring_gives_the_shapes_or_says_that_memory_ran_out(tide_context *ctx)
{
    (void)ctx;
    CHECK(runs("local x = tide.spec { 'N' }\n"
               "refuse_each(function() assert(#tide.infer(grow, x) == 2) end)"));
}

static void a_first_call_gives_the_result_or_says_that_memory_ran_out(tide_context *ctx)
{
    (void)ctx;
    CHECK(runs("local x = tide.zeros(3)\n"
               "x[1] = 1\n"
               "local wanted = select(2, grow(x:to 'float64'))\n"
               "refuse_each(function() assert(select(2, tide.compile(grow)(x:to 'float64')):equal(wanted)) end)"));
}

int main(void)
{
    run_tests((const test[]){TEST(inferring_gives_the_shapes_or_says_that_memory_ran_out),
                             TEST(a_first_call_gives_the_result_or_says_that_memory_ran_out),
                             {0}});
    return report_tests();
}
