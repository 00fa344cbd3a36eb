/* The module "host": memory that can run out, loans that can be revoked, and a watchdog that ends long calls. */
#include "host.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

#include "compat.h"
#include "core/shape.h"
#include "tide_lua.h"

#include <lualib.h>

enum { TIDE_BYTES = 48 << 20, LUA_BYTES = 48 << 20, THREADS = 3 };
/* Ticks of CPU time, after which an attempt is interrupted, is refused all memory, and has hung. */
enum { TICK_MICROSECONDS = 5000, OVERDUE = 5, STARVED = 60, HUNG = 1000 };

static struct {
    lua_State *L;
    tally *tally;
    bool is_verbose, has_skipped;
    int64_t tide_bytes, lua_bytes;
    int64_t until_refusal, refusals;
    atomic_bool is_attempting;
    _Atomic(tide_context *) ctx; /* NULL once Tide has shut down */
    atomic_int ticks;
} host;

/* ---- Memory. Blocks have no slack, so that ASan sees past their ends. ---- */

static bool refuses(void)
{
    if (host.ticks >= STARVED)
        return true;
    return host.refusals > 0 && --host.until_refusal <= 0 && host.refusals-- > 0;
}

static void *allocate(void *user, size_t size, size_t alignment)
{
    (void)user;
    void *block = refuses() ? NULL : aligned_alloc(alignment, size);
    host.tide_bytes += block ? (int64_t)size : 0;
    return block;
}

static void deallocate(void *user, void *block, size_t size)
{
    (void)user;
    host.tide_bytes -= (int64_t)size;
    free(block);
}

static void *allocate_for_lua(void *user, void *block, size_t old_size, size_t size)
{
    (void)user;
    old_size = block ? old_size : 0;
    bool is_too_much = host.is_attempting && (size > LUA_BYTES || host.lua_bytes > LUA_BYTES);
    void *moved = NULL;
    if (size == 0)
        free(block);
    else if (size > old_size && (is_too_much || refuses()))
        return NULL;
    else
        moved = realloc(block, size);
    host.lua_bytes += (int64_t)size - (int64_t)old_size;
    return moved;
}

/* refuse(n, count) refuses `count` requests from the nth on, be they Tide's or Lua's, until the attempt ends. */
static int refuse(lua_State *L)
{
    host.until_refusal = lua_tointeger(L, 1);
    host.refusals = lua_tointeger(L, 2);
    return 0;
}

/* lend(x) gives a copy of a tensor on the CPU, in memory of the host's that is freed once it is revoked. */
static int lend(lua_State *L)
{
    const tide_tensor *x = tide_lua_check_tensor(L, 1);
    tide_context *ctx = tide_lua_context(L);
    tide_list shape = tide_shape(x);
    tide_wrap_options options = TIDE_WRAP_DEFAULTS;
    tide_tensor *loan = NULL;
    luaL_argcheck(L, tide_numel(x) <= 1 << 16, 1, "it is too large");
    options.release = free;
    options.user = calloc(1, (size_t)tide_numel(x) * tide_dtype_size(tide_dtype_of(x)));
    if (tide_wrap(ctx, options.user, tide_dtype_of(x), &shape, &options, &loan) != TIDE_OK) {
        free(options.user);
        return 0;
    }
    tide_status status = tide_copy(ctx, loan, (tide_value){.tensor = x});
    if (status == TIDE_OK)
        status = tide_lua_push_tensor(L, loan);
    tide_release(ctx, loan);
    return status == TIDE_OK;
}

static int revoke_loan(lua_State *L)
{
    const tide_tensor *x = tide_lua_to_tensor(L, 1);
    lua_pushboolean(L, x && tide_revoke(tide_lua_context(L), x) == TIDE_OK);
    return 1;
}

/* ---- The watchdog ---- */

static void stop_script(lua_State *L, lua_Debug *event)
{
    (void)event;
    if (host.ticks >= OVERDUE)
        luaL_error(L, "its time is up");
    lua_sethook(L, NULL, 0, 0);
}

static void tick(int number)
{
    (void)number;
    if (!host.is_attempting || ++host.ticks < OVERDUE)
        return;
    if (host.ticks == HUNG) {
        static const char HANG[] = "a call has hung, and an interrupt does not stop it\n";
        (void)!write(STDERR_FILENO, HANG, sizeof HANG - 1);
        abort();
    }
    if (host.ctx)
        tide_interrupt(host.ctx);
    lua_sethook(host.L, stop_script, LUA_MASKCOUNT, 100);
}

/* attempt(fn) calls it under the watchdog, and drops any error. One inside another has what is left of its time. */
static int attempt(lua_State *L)
{
    host.ctx = tide_lua_context(L);
    bool is_inner = atomic_exchange(&host.is_attempting, true);
    lua_pcall(L, 0, 0, 0);
    if (is_inner)
        return 0;
    host.is_attempting = false;
    host.ticks = 0;
    host.refusals = 0;
    if (host.ctx)
        tide_clear_interrupt(host.ctx);
    lua_sethook(host.L, NULL, 0, 0);
    return 0;
}

/* ---- Reporting ---- */

/* form(x) gives the dtype and the shape of a real tensor, and disturbs nothing. */
static int form(lua_State *L)
{
    const tide_tensor *x = tide_lua_to_tensor(L, 1);
    if (!x)
        return 0;
    tide_list shape = tide_shape(x);
    lua_pushfstring(L, "%s%s", tide_dtype_name(tide_dtype_of(x)), td_list_text(&shape).chars);
    return 1;
}

/* calling(text) comes before each call, and called(succeeded, error) after it. */
static int calling(lua_State *L)
{
    host.tally->calls++;
    (void)snprintf(host.tally->last_call, sizeof host.tally->last_call, "%s", luaL_checkstring(L, 1));
    if (host.is_verbose)
        puts(host.tally->last_call);
    return 0;
}

static int called(lua_State *L)
{
    host.tally->successes += lua_toboolean(L, 1);
    if (host.is_verbose && !lua_toboolean(L, 1))
        printf("    %s\n", lua_type(L, 2) == LUA_TSTRING ? lua_tostring(L, 2) : "an error that is not a string");
    return 0;
}

#ifndef TL_LUAJIT
/* Lua warns when it has skipped a finalizer for want of memory. */
static void note_warning(void *user, const char *piece, int is_continued)
{
    (void)user, (void)piece, (void)is_continued;
    host.has_skipped = true;
}
#endif

/* ---- A seed ---- */

/* open(sandbox) opens Tide. */
static int open_tide(lua_State *L)
{
    tide_context_options options = TIDE_CONTEXT_DEFAULTS;
    options.allocate = allocate;
    options.deallocate = deallocate;
    options.memory_cap = TIDE_BYTES;
    options.max_threads = THREADS;
    options.sandbox = lua_toboolean(L, 1);
    return tide_lua_open(L, &options) == TIDE_OK ? 0 : lua_error(L);
}

static int open_host(lua_State *L)
{
    static const luaL_Reg FUNCTIONS[] = {{"attempt", attempt}, {"called", called},      {"calling", calling},
                                         {"form", form},       {"lend", lend},          {"open", open_tide},
                                         {"refuse", refuse},   {"revoke", revoke_loan}, {0}};
    luaL_newlib(L, FUNCTIONS);
    return 1;
}

static bool run_script(lua_State *L, plan p)
{
    luaL_openlibs(L);
    luaL_requiref(L, "host", open_host, false);
    if (luaL_loadfile(L, ROOT "/tests/fuzz/api/seed.lua") != LUA_OK)
        return false;
    lua_pushliteral(L, ROOT);
    lua_pushinteger(L, p.seed);
    lua_pushstring(L, p.device);
    return lua_pcall(L, 3, 1, 0) == LUA_OK;
}

static bool has_freed_all(lua_State *L)
{
    for (int turn = 0; turn < 8; turn++) /* what a finalizer holds goes a turn later */
        lua_gc(L, LUA_GCCOLLECT);
    int64_t left = tide_memory(tide_lua_context(L), TIDE_EVERY_DEVICE, TIDE_MEMORY_TENSORS);
    if (left > 0 && !host.has_skipped)
        printf("%lld tensors have outlived the script\n", (long long)left);
    return left == 0 || host.has_skipped;
}

bool run_seed(plan p, tally *t)
{
    lua_State *L = host.L = lua_newstate(allocate_for_lua, NULL);
    host.tally = t;
    host.is_verbose = p.is_verbose;
#ifndef TL_LUAJIT
    lua_setwarnf(L, note_warning, NULL);
#endif
    sigaction(SIGPROF, &(struct sigaction){.sa_handler = tick, .sa_flags = SA_RESTART}, NULL);
    setitimer(ITIMER_PROF, &(struct itimerval){{0, TICK_MICROSECONDS}, {0, TICK_MICROSECONDS}}, NULL);
    bool is_good = run_script(L, p);
    if (!is_good)
        printf("%s\n", lua_tostring(L, -1));
    else if (lua_toboolean(L, -1))
        is_good = has_freed_all(L);
    lua_close(L);
    if (host.tide_bytes != 0)
        printf("closing has left %lld bytes\n", (long long)host.tide_bytes);
    return is_good && host.tide_bytes == 0;
}
