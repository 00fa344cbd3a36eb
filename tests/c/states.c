/* Lua states in a host's process: many at once, many in turn, and what they must leave as it was. */
#include <fenv.h>
#include <lauxlib.h>
#include <locale.h>
#include <lualib.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "check.h"
#include "core/thread.h"
#include "engine.h"
#include "tide_lua.h"

/* Each part has something that a careless library would share between states, or would change for the process. */
static const char TOUR[] =
    "local tide = require 'tide'\n"
    "tide.seed(1)\n"
    "tide.set_num_threads(3)\n"
    "local x, layer = tide.randn(300, 300), tide.nn.Linear(300, 4)\n"
    "local step = tide.compile(function(y) return (y:exp() / 0):isinf():sum() + y:matmul(y):sort():var() end)\n"
    "local job = step:start(x)\n"
    "repeat until job:advance(1e-4)\n"
    "assert(job:result():equal(step(x)))\n"
    "layer(x):square():mean():backward()\n"
    "local corner = x[{ { 1, 3 }, { 1, 3 } }]\n"
    "assert(tide.decode(tide.encode(corner, 'csv'), 'csv'):to 'float32':equal(corner))\n"
    "pcall(tide.linalg.svd, corner)\n"
    "for _, format in ipairs { 'npz', 'safetensors', 'png', 'jpg' } do\n"
    "  pcall(function() tide.decode(tide.encode({ x = corner }, format), format) end)\n"
    "  assert(not pcall(tide.decode, '\\255\\216\\255\\224 is not a file', format))\n"
    "end\n"
    "local retraced = tide.compile(function(y, n) return y * n end)\n"
    "for n = 1, 40 do retraced(corner, n) end\n"
    "tide.cuda.is_available()\n"
    "return step(x):item() + layer.weight.grad:sum():item() + #tostring(corner)";

static const char SHORT_TOUR[] = "local tide = require 'tide'\n"
                                 "tide.set_num_threads(3)\n"
                                 "kept = tide.ones(200000, { requires_grad = true }) * 2\n"
                                 "step = tide.compile(tide.sum)\n"
                                 "unfinished = step:start(tide.ones(200000))\n"
                                 "unfinished:advance(0)\n"
                                 "return step(kept:detach()):item()";

typedef struct visit {
    const char *source;
    engine e;
    bool uses_jobs;
    double result; /* 0 after an error */
    td_thread thread;
} visit;

static void open_run_and_close(void *argument)
{
    visit *v = argument;
    tide_context_options options = engine_options(&v->e);
    options.parallel_for = v->uses_jobs ? options.parallel_for : NULL;
    lua_State *L = lua_newstate(engine_allocate_for_lua, &v->e);
    luaL_openlibs(L);
    bool is_good = tide_lua_open(L, &options) == TIDE_OK && luaL_dostring(L, v->source) == LUA_OK;
    v->result = is_good ? lua_tonumber(L, -1) : 0;
    if (!is_good)
        printf("%s\n", lua_tostring(L, -1));
    lua_close(L);
}

static void eight_states_on_eight_threads_agree(tide_context *ctx)
{
    (void)ctx;
    enum { STATES = 8 };
    visit visits[STATES];
    int started = 0;
    for (; started < STATES; started++) {
        visits[started] = (visit){TOUR, {.has_threads = true}, .uses_jobs = started % 2};
        if (!td_start_thread(&visits[started].thread, open_run_and_close, &visits[started]))
            break;
    }
    for (int i = 0; i < started; i++)
        td_join_thread(&visits[i].thread);
    CHECK(started == STATES);
    for (int i = 0; i < STATES; i++)
        CHECK(visits[i].result != 0 && visits[i].result == visits[0].result && visits[i].e.bytes == 0);
}

/* The pages that the process has mapped, which shows what no allocator sees, such as stacks. */
static long mapped_pages(void)
{
    char line[64] = "";
    FILE *file = fopen("/proc/self/statm", "r");
    bool has_read = file && fgets(line, sizeof line, file);
    return file && fclose(file) == 0 && has_read ? strtol(line, NULL, 10) : -1;
}

static void a_thousand_states_leave_no_memory_and_no_thread(tide_context *ctx)
{
    (void)ctx;
    bool is_sanitized = getenv("TIDE_TEST_SANITIZED"); /* which holds on to what is freed, and is slow */
    int cycles = is_sanitized ? 50 : 1000;
    long pages = 0;
    for (int i = 0; i < cycles; i++) {
        visit v = {.source = SHORT_TOUR};
        open_run_and_close(&v);
        CHECK(v.result == 400000 && v.e.bytes == 0 && v.e.lua_bytes == 0);
        pages = i == cycles / 10 ? mapped_pages() : pages;
    }
    CHECK(threads_settle_at(0));
    CHECK(pages > 0 && (is_sanitized || mapped_pages() - pages < cycles / 2));
}

typedef struct surroundings {
    void (*handlers[NSIG])(int);
    bool is_blocked[NSIG];
    char locale[512];
    int rounding, traps;
    bool flushes_to_zero;
} surroundings;

static void observe(surroundings *s)
{
    sigset_t mask;
    struct sigaction action;
    memset(s, 0, sizeof *s);
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    for (int number = 1; number < NSIG; number++) {
        s->handlers[number] = sigaction(number, NULL, &action) == 0 ? action.sa_handler : NULL;
        s->is_blocked[number] = sigismember(&mask, number) == 1;
    }
    (void)snprintf(s->locale, sizeof s->locale, "%s %p", setlocale(LC_ALL, NULL), (void *)uselocale(NULL));
    s->rounding = fegetround();
    s->traps = fegetexcept();
    volatile float smallest = 1e-38F, smaller = smallest / 64;
    s->flushes_to_zero = smaller == 0;
}

static void set_flushing(bool is_on)
{
#if defined(__x86_64__)
    enum { FLUSH_AND_READ_AS_ZERO = 0x8040 };
    unsigned mode = __builtin_ia32_stmxcsr();
    __builtin_ia32_ldmxcsr(is_on ? mode | FLUSH_AND_READ_AS_ZERO : mode & ~(unsigned)FLUSH_AND_READ_AS_ZERO);
#else
    const uint64_t FLUSH = 1 << 24;
    uint64_t mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    __asm__ volatile("msr fpcr, %0" : : "r"(is_on ? mode | FLUSH : mode & ~FLUSH));
#endif
}

/* Gives the bytes that went to standard output and standard error. */
static long visit_in_silence(visit *v)
{
    FILE *sink = tmpfile();
    int saved[] = {dup(STDOUT_FILENO), dup(STDERR_FILENO)};
    (void)fflush(NULL);
    for (int i = 0; i < 2; i++)
        dup2(fileno(sink), STDOUT_FILENO + i);
    open_run_and_close(v);
    (void)fflush(NULL);
    for (int i = 0; i < 2; i++) {
        dup2(saved[i], STDOUT_FILENO + i);
        close(saved[i]);
    }
    long bytes = lseek(fileno(sink), 0, SEEK_END);
    return fclose(sink) == 0 ? bytes : -1;
}

static void ignore(int number)
{
    (void)number;
}

static void the_process_is_left_as_it_was_and_nothing_is_printed(tide_context *ctx)
{
    (void)ctx;
    static surroundings before, after;
    visit v = {.source = TOUR};
    CHECK(signal(SIGINT, ignore) != SIG_ERR && setlocale(LC_ALL, "C.UTF-8") && fesetround(FE_DOWNWARD) == 0);
    set_flushing(true);
    observe(&before);
    long printed = visit_in_silence(&v);
    observe(&after);
    set_flushing(false);
    CHECK(fesetround(FE_TONEAREST) == 0 && setlocale(LC_ALL, "C") && signal(SIGINT, SIG_DFL) == ignore);
    CHECK(v.result != 0 && printed == 0 && before.flushes_to_zero);
    CHECK(memcmp((char *)&before, (char *)&after, sizeof before) == 0);
}

static bool says(lua_State *L, tide_status status, const char *text)
{
    bool is_right = status == TIDE_BAD_ARGUMENT && lua_gettop(L) == 1 && strstr(lua_tostring(L, 1), text);
    lua_settop(L, 0);
    return is_right;
}

static void do_nothing(void *user, void *out, const void *const *in, size_t count)
{
    (void)user, (void)out, (void)in, (void)count;
}

static void a_call_out_of_turn_leaves_its_cause_on_the_stack(tide_context *ctx)
{
    lua_State *L = luaL_newstate();
    const tide_op *op;
    lua_pushnil(L);
    CHECK(!tide_lua_context(L) && !tide_lua_to_tensor(L, 1));
    lua_pop(L, 1);
    CHECK(says(L, tide_lua_push_tensor(L, counting(ctx, (tide_list){0})), "call tide_lua_open() first"));
    CHECK(says(L, tide_lua_open(L, &(tide_context_options){0}), "TIDE_CONTEXT_DEFAULTS"));
    CHECK(tide_lua_open(L, NULL) == TIDE_OK && lua_gettop(L) == 0);
    CHECK(says(L, tide_lua_open(L, NULL), "already open"));
    for (const char *const *name = (const char *[]){"sum", "shape", "nn", "copy", NULL}; *name; name++) {
        tide_scalar_op_options options = {sizeof options, *name, 1, .float32 = do_nothing};
        CHECK_OK(tide_register_scalar_op(tide_lua_context(L), &options, &op));
        CHECK(says(L, tide_lua_add_scalar_op(L, op), "already has something named"));
    }
    CHECK_OK(tide_register_scalar_op(
        ctx, &(tide_scalar_op_options){sizeof(tide_scalar_op_options), "alien", 1, .float32 = do_nothing}, &op));
    CHECK(says(L, tide_lua_add_scalar_op(L, op), "alien was not registered with this state's context"));
    lua_close(L);
}

int main(void)
{
    run_tests((const test[]){TEST(the_process_is_left_as_it_was_and_nothing_is_printed),
                             TEST(eight_states_on_eight_threads_agree),
                             TEST(a_thousand_states_leave_no_memory_and_no_thread),
                             TEST(a_call_out_of_turn_leaves_its_cause_on_the_stack),
                             {0}});
    return report_tests();
}
