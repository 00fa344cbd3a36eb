/*
 * Ctrl-C. The handler asks the context to stop its op, and sets a hook that stops Lua; whichever notices first raises
 * the error and uses up the context's request. __close handlers then run undisturbed, and whatever catches the error
 * renews the request, until the REPL takes it. So pcall cannot swallow one.
 */
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "command.h"
#include "core/pace.h"
#include "tide_lua.h"

/* A signal handler has no other way to find them. */
static volatile sig_atomic_t is_wanted;
static lua_State *volatile running;
static tide_context *context;
static lua_CFunction catchers[2];

static bool is_catcher(lua_State *L, lua_Debug *frame)
{
    lua_getinfo(L, "f", frame);
    lua_CFunction function = lua_tocfunction(L, -1);
    lua_pop(L, 1);
    return function && (function == catchers[0] || function == catchers[1]);
}

/* The library and the REPL are not stopped between two statements, where they would not expect it. */
static bool is_built_in(lua_State *L, lua_Debug *frame)
{
    return lua_getinfo(L, "S", frame) && strncmp(frame->source, "=tide/", strlen("=tide/")) == 0;
}

static void stop_lua(lua_State *L, lua_Debug *frame)
{
    if (!is_wanted) {
        lua_sethook(L, NULL, 0, 0);
    } else if (frame->event == LUA_HOOKRET) {
        if (is_catcher(L, frame))
            tide_interrupt(context);
    } else if (td_is_interrupted(context) && !is_built_in(L, frame)) {
        tide_clear_interrupt(context);
        luaL_where(L, 0);
        lua_pushliteral(L, "interrupted");
        lua_concat(L, 2);
        lua_error(L);
    }
}

static void request(void)
{
    tide_interrupt(context);
    lua_sethook(running, stop_lua, LUA_MASKCOUNT | LUA_MASKRET, 1); /* which Lua allows in a handler */
}

static void catch_signal(void (*handler)(int))
{
#ifdef _WIN32
    (void)signal(SIGINT, handler);
#else
    /* Without SA_RESTART, so that io.read stops too. */
    sigaction(SIGINT, &(struct sigaction){.sa_handler = handler}, NULL);
#endif
}

/* Some C code, such as string.find or LAPACK, cannot be stopped. Ending the process would lose the variables. */
static void say_why_it_goes_on(void)
{
    static const char WORDS[] = " It will stop when this call to C returns. Ctrl-\\ ends Tide now.\n";
    int usual = errno;
    (void)!write(STDERR_FILENO, WORDS, sizeof WORDS - 1);
    errno = usual;
}

static void on_signal(int number)
{
    (void)number;
    if (is_wanted && td_is_interrupted(context))
        say_why_it_goes_on();
    is_wanted = 1;
    request();
    catch_signal(on_signal); /* Windows forgets it */
}

bool cli_is_interrupted(void)
{
    return is_wanted;
}

bool cli_take_interrupt(void)
{
    bool was_wanted = is_wanted;
    is_wanted = 0;
    if (context)
        tide_clear_interrupt(context);
    return was_wanted;
}

/* ---- A hook belongs to one coroutine, so the handler has to know which is running. ---- */

/* Calls the first upvalue, which runs a coroutine: the second upvalue, or else the first argument. */
static int enter_coroutine(lua_State *L)
{
    lua_State *inner = lua_tothread(L, lua_upvalueindex(2)), *outer = running;
    if (!inner) {
        luaL_checktype(L, 1, LUA_TTHREAD);
        inner = lua_tothread(L, 1);
    }
    lua_pushvalue(L, lua_upvalueindex(1));
    lua_insert(L, 1);
    running = inner;
    int status = lua_pcall(L, lua_gettop(L) - 1, LUA_MULTRET, 0);
    running = outer;
    if (is_wanted)
        request();
    return status == LUA_OK ? lua_gettop(L) : lua_error(L);
}

static int wrap_coroutine(lua_State *L)
{
    luaL_checktype(L, 1, LUA_TFUNCTION);
    lua_pushvalue(L, lua_upvalueindex(1));
    lua_pushvalue(L, 1);
    lua_call(L, 1, 1);
    if (lua_getupvalue(L, -1, 1))
        lua_pushcclosure(L, enter_coroutine, 2);
    return 1;
}

static void replace_field(lua_State *L, const char *name, lua_CFunction wrapper)
{
    lua_getfield(L, -1, name);
    lua_pushcclosure(L, wrapper, 1);
    lua_setfield(L, -2, name);
}

static lua_CFunction global_function(lua_State *L, const char *name)
{
    lua_getglobal(L, name);
    lua_CFunction function = lua_tocfunction(L, -1);
    lua_pop(L, 1);
    return function;
}

static int stop_watching(lua_State *L)
{
    (void)L;
    catch_signal(SIG_DFL);
    cli_take_interrupt();
    return 0;
}

void cli_watch_interrupts(lua_State *L)
{
    luaL_requiref(L, "tide", luaopen_tide, false);
    context = tide_lua_context(L);
    running = L;
    catchers[0] = global_function(L, "pcall");
    catchers[1] = global_function(L, "xpcall");
    lua_getglobal(L, "coroutine");
    replace_field(L, "resume", enter_coroutine);
    replace_field(L, "close", enter_coroutine);
    replace_field(L, "wrap", wrap_coroutine);
    lua_pop(L, 2);
    /* Finalizers run newest first, so os.exit(0, true) too stops the watch before it closes the context. */
    lua_newuserdatauv(L, 0, 0);
    lua_createtable(L, 0, 1);
    lua_pushcfunction(L, stop_watching);
    lua_setfield(L, -2, "__gc");
    lua_setmetatable(L, -2);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &context);
    catch_signal(on_signal);
}
