/* Runs the suites in this folder inside a mock engine, whose controls they have as the module "host".
 * usage: test_hosted [SUITE...] */
#include <lauxlib.h>
#include <lualib.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "c/engine.h"
#include "core/context.h"
#include "ops.h"
#include "simulator/control.h"

static engine *engine_of(lua_State *L)
{
    void *e;
    lua_getallocf(L, &e);
    return e;
}

/* ---- Memory that faults when it is misused ---- */

static size_t whole_pages(size_t bytes)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    return (bytes + page - 1) / page * page;
}

/* allow(pointer, bytes, "nothing" | "reading" | "writing"), for memory from map(). */
static int allow(lua_State *L)
{
    static const char *const NAMES[] = {"nothing", "reading", "writing", NULL};
    static const int MODES[] = {PROT_NONE, PROT_READ, PROT_READ | PROT_WRITE};
    size_t bytes = (size_t)luaL_checkinteger(L, 2);
    char *end = (char *)lua_touserdata(L, 1) + bytes;
    int mode = MODES[luaL_checkoption(L, 3, NULL, NAMES)];
    return mprotect(end - whole_pages(bytes), whole_pages(bytes), mode) == 0 ? 0 : luaL_error(L, "mprotect failed");
}

/* map(bytes) gives a pointer to memory that ends at a page which cannot be touched. It lasts as long as the process. */
static int map(lua_State *L)
{
    size_t bytes = (size_t)luaL_checkinteger(L, 1), usable = whole_pages(bytes);
    char *start = mmap(NULL, usable + whole_pages(1), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED || mprotect(start, usable, PROT_READ | PROT_WRITE) != 0)
        return luaL_error(L, "mmap failed");
    lua_pushlightuserdata(L, start + usable - bytes);
    return 1;
}

/* ---- Tensors on the stack ---- */

static int revoke_tensor(lua_State *L)
{
    tide_context *ctx = tide_lua_context(L);
    return tide_revoke(ctx, tide_lua_check_tensor(L, 1)) == TIDE_OK ? 0 : luaL_error(L, "%s", tide_error(ctx));
}

static int is_tensor(lua_State *L)
{
    lua_pushboolean(L, tide_lua_to_tensor(L, 1) != NULL);
    return 1;
}

static int push_again(lua_State *L)
{
    return tide_lua_push_tensor(L, tide_lua_check_tensor(L, 1)) == TIDE_OK ? 1 : lua_error(L);
}

/* advance(job) gives it no time, and says whether it is done. It gives nothing if that is no job. */
static int advance(lua_State *L)
{
    tide_job *job = tide_lua_to_job(L, 1);
    bool done = false;
    if (job && tide_job_advance(tide_lua_context(L), job, 0, &done) != TIDE_OK)
        return luaL_error(L, "%s", tide_error(tide_lua_context(L)));
    lua_pushboolean(L, done);
    return job != NULL;
}

/* ---- The allocator ---- */

static int accounts(lua_State *L)
{
    const engine e = *engine_of(L);
    lua_pushinteger(L, e.bytes);
    lua_pushinteger(L, e.calls);
    tide_simulator_counters gpu;
    tide_simulator_read_counters(&gpu);
    lua_pushinteger(L, e.faults + gpu.violations + gpu.context_depth);
    lua_pushinteger(L, gpu.allocations);
    return 4;
}

/* failing(how, n, fn) makes the nth of something go wrong. It gives whether there was one, and what pcall would. */
static int failing(lua_State *L)
{
    enum { SHORTAGE, FAMINE, PIECE, INTERRUPT, DRIVER };
    static const char *const WAYS[] = {"shortage", "famine", "piece", "interrupt", "driver", NULL};
    int how = luaL_checkoption(L, 1, NULL, WAYS);
    lua_Integer n = luaL_checkinteger(L, 2);
    tide_context *ctx = tide_lua_context(L);
    engine *e = engine_of(L);
    e->has_refused = false;
    e->refusals = how == SHORTAGE ? 2 : how == FAMINE ? INT64_MAX : 1;
    e->until_refusal = how == DRIVER ? 0 : n;
    e->spares_lua = ctx->heap->is_piecemeal = how == PIECE || how == INTERRUPT;
    e->interrupts = how == INTERRUPT ? ctx : NULL;
    bool is_armed = how == DRIVER && tide_simulator_fail("any", n, 0);

    bool is_good = lua_pcall(L, lua_gettop(L) - 3, LUA_MULTRET, 0) == LUA_OK;
    bool has_happened = is_armed ? tide_simulator_fired() : e->has_refused;
    e->until_refusal = 0;
    ctx->heap->is_piecemeal = false;
    tide_clear_interrupt(ctx);
    tide_simulator_disarm();
    luaL_checkstack(L, 1, NULL);
    lua_pushboolean(L, has_happened);
    lua_replace(L, 1);
    lua_pushboolean(L, is_good);
    lua_replace(L, 2);
    return lua_gettop(L);
}

static lua_Integer warnings;

static void count_warning(void *user, const char *piece, int is_continued)
{
    (void)user, (void)piece;
    warnings += !is_continued;
}

static int skipped_finalizers(lua_State *L)
{
    lua_pushinteger(L, warnings);
    return 1;
}

/* ---- Other states ---- */

static lua_Integer option(lua_State *L, const char *name)
{
    lua_Integer value = lua_getfield(L, 2, name) == LUA_TBOOLEAN ? lua_toboolean(L, -1) : lua_tointeger(L, -1);
    lua_pop(L, 1);
    return value;
}

static void open_harmless_libraries(lua_State *L)
{
    static const luaL_Reg HARMLESS[] = {
        {"_G", luaopen_base}, {"math", luaopen_math}, {"string", luaopen_string}, {"table", luaopen_table}};
    for (int i = 0; i < 4; i++)
        luaL_requiref(L, HARMLESS[i].name, HARMLESS[i].func, true);
}

static int run_with_tide(lua_State *L)
{
    luaL_requiref(L, "tide", luaopen_tide, true);
    lua_pop(L, 1);
    lua_call(L, 0, 1);
    luaL_tolstring(L, -1, NULL);
    return 1;
}

/* Leaves the result or the error, as a string. */
static bool open_and_run(lua_State *L, const tide_context_options *options)
{
    lua_pushcfunction(L, run_with_tide);
    lua_pushvalue(L, 1);
    return (tide_lua_context(L) || tide_lua_open(L, options) == TIDE_OK) && lua_pcall(L, 1, 1, 0) == LUA_OK;
}

/* run(source, { sandbox, bare, memory_cap, n, count }) runs a script in a state of its own, and refuses `count`
 * requests from the nth on. It gives what failing() would, then the result of a second run with no refusals, and the
 * bytes that closing left. */
static int run(lua_State *L)
{
    engine e = {0};
    tide_context_options options = engine_options(&e);
    options.sandbox = option(L, "sandbox");
    options.memory_cap = option(L, "memory_cap");
    lua_State *other = lua_newstate(engine_allocate_for_lua, &e);
    (option(L, "bare") ? open_harmless_libraries : luaL_openlibs)(other);
    lua_settop(other, 0);
    luaL_loadstring(other, lua_tostring(L, 1));
    e.until_refusal = option(L, "n");
    e.refusals = option(L, "count");
    bool is_good = open_and_run(other, &options);
    e.until_refusal = 0;
    lua_pushboolean(L, e.has_refused);
    lua_pushboolean(L, is_good);
    lua_pushstring(L, lua_tostring(other, -1));
    open_and_run(other, &options);
    lua_pushstring(L, lua_tostring(other, -1));
    lua_close(other);
    lua_pushinteger(L, e.bytes + e.lua_bytes + e.faults);
    return 5;
}

static int open_host(lua_State *L)
{
    static const luaL_Reg FUNCTIONS[] = {{"accounts", accounts},
                                         {"advance", advance},
                                         {"allow", allow},
                                         {"failing", failing},
                                         {"is_tensor", is_tensor},
                                         {"map", map},
                                         {"push_again", push_again},
                                         {"revoke", revoke_tensor},
                                         {"run", run},
                                         {"skipped_finalizers", skipped_finalizers},
                                         {0}};
    luaL_newlib(L, FUNCTIONS);
    lua_pushliteral(L, LIBRARY);
    lua_setfield(L, -2, "library");
    return 1;
}

static void set_arguments(lua_State *L, int count, char **words)
{
    static const char *const FIRST[] = {TESTS "/run.lua", "--folder", TESTS "/hosted"};
    lua_newtable(L);
    for (int i = 0; i < count + 2; i++) {
        lua_pushstring(L, i < 3 ? FIRST[i] : words[i - 2]);
        lua_rawseti(L, -2, i);
    }
    lua_setglobal(L, "arg");
}

int main(int count, char **words)
{
    static engine e = {.has_threads = true};
    tide_context_options options = engine_options(&e);
    setenv("TIDE_CUDA_DRIVER", SIMULATOR, 1);
    setenv("TIDE_NVRTC", SIMULATOR, 1);
    setenv("TIDE_CACHE_DIR", "", 1);
    lua_State *L = lua_newstate(engine_allocate_for_lua, &e);
    lua_setwarnf(L, count_warning, NULL);
    luaL_openlibs(L);
    luaL_requiref(L, "host", open_host, false);
    set_arguments(L, count, words);
    if (tide_lua_open(L, &options) == TIDE_OK && add_ops(L) == TIDE_OK)
        (void)luaL_dofile(L, TESTS "/run.lua"); /* which ends the process */
    printf("%s\n", lua_tostring(L, -1));
    return 1;
}
