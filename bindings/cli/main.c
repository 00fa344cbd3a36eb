/* The `tide` command: Lua with the module built in, and a REPL. */
#include <lualib.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "command.h"
#include "tide.h"
#include "tide_lua.h"

enum { EXIT_USAGE = 2 };

static const char USAGE[] = "usage: tide [options] [script [arguments]]\n"
                            "Runs Lua in which `require \"tide\"` works. With nothing to run, it starts a REPL.\n"
                            "  -e code       run a string of code\n"
                            "  -l [g=]name   require a module into a global\n"
                            "  -i            start the REPL after the script\n"
                            "  -v            print the version\n"
                            "  -E            ignore LUA_INIT, LUA_PATH and LUA_CPATH\n"
                            "  -W            turn Lua's warnings on\n"
                            "  -h, --help    print this text\n"
                            "  --            stop reading options\n"
                            "  -             read the script from standard input\n";

typedef struct command {
    int count;
    char **words;
    int script; /* the position of its name, or `count` */
    bool is_interactive, has_code, wants_version, ignores_environment;
} command;

static bool is(const char *word, const char *option)
{
    return strcmp(word, option) == 0;
}

static bool takes_value(const char *word)
{
    return word[1] == 'e' || word[1] == 'l';
}

/* It is the rest of the option's word, or the next word. */
static char *value_of(const command *line, int *i)
{
    return line->words[*i][2] ? line->words[*i] + 2 : line->words[++*i];
}

static int refuse(const char *problem, const char *word)
{
    (void)fprintf(stderr, "tide: %s '%s'\n%s", problem, word, USAGE);
    return EXIT_USAGE;
}

/* Finds the script's name. Gives the exit status if there is nothing to run, and otherwise -1. */
static int parse(command *line)
{
    int i = 1;
    for (; i < line->count && line->words[i][0] == '-' && line->words[i][1] != '\0'; i++) {
        const char *word = line->words[i];
        if (is(word, "--")) {
            i++;
            break;
        }
        if (is(word, "-h") || is(word, "--help"))
            return fputs(USAGE, stdout) < 0;
        if (is(word, "-i"))
            line->is_interactive = true;
        else if (is(word, "-v") || is(word, "--version"))
            line->wants_version = true;
        else if (is(word, "-E"))
            line->ignores_environment = true;
        else if (!takes_value(word) && !is(word, "-W"))
            return refuse("unknown option", word);
        else if (takes_value(word) && !value_of(line, &i))
            return refuse(word[1] == 'e' ? "no code after" : "no module after", word);
        line->has_code |= word[1] == 'e';
    }
    line->script = i;
    return -1;
}

static void push_own_function(lua_State *L, const char *module, const char *name)
{
    lua_getfield(L, LUA_REGISTRYINDEX, "tide.require");
    lua_pushstring(L, module);
    lua_call(L, 1, 1);
    lua_getfield(L, -1, name);
    lua_remove(L, -2);
}

static int ask_for_advice(lua_State *L)
{
    push_own_function(L, "tide.private.repl.advice", "for_script");
    lua_insert(L, 1);
    lua_call(L, 1, 1);
    return 1;
}

/* Adds to the message on top of the stack what to write instead, if that is known and there is memory to find it. */
static void add_advice(lua_State *L)
{
    lua_pushcfunction(L, ask_for_advice);
    lua_pushvalue(L, -2);
    lua_remove(L, lua_pcall(L, 1, 1, 0) == LUA_OK ? -2 : -1);
}

static int add_traceback(lua_State *L)
{
    luaL_tolstring(L, 1, NULL);
    add_advice(L);
    luaL_traceback(L, L, lua_tostring(L, -1), 1);
    return 1;
}

/* Calls the function that a load has left on the stack, or raises the load's error. It leaves one result. */
static void call(lua_State *L, int loaded, int count, char **arguments)
{
    if (loaded != LUA_OK) {
        add_advice(L);
        lua_error(L);
    }
    luaL_checkstack(L, count + 1, "too many arguments");
    lua_pushcfunction(L, add_traceback);
    lua_insert(L, -2);
    for (int i = 0; i < count; i++)
        lua_pushstring(L, arguments[i]);
    if (lua_pcall(L, count, 1, -count - 2) != LUA_OK)
        lua_error(L);
    lua_remove(L, -2);
}

static void run_string(lua_State *L, const char *code, const char *chunk_name)
{
    call(L, luaL_loadbuffer(L, code, strlen(code), chunk_name), 0, NULL);
    lua_pop(L, 1);
}

static void run_lua_init(lua_State *L)
{
    const char *code = getenv("LUA_INIT" LUA_VERSUFFIX);
    code = code ? code : getenv("LUA_INIT");
    if (code && code[0] == '@')
        call(L, luaL_loadfile(L, code + 1), 0, NULL);
    else if (code)
        run_string(L, code, "=LUA_INIT");
}

static void require_into_global(lua_State *L, char *value)
{
    char *equals = strchr(value, '='), *module = equals ? equals + 1 : value;
    const char *name = lua_pushlstring(L, value, strcspn(value, "="));
    lua_getglobal(L, "require");
    call(L, LUA_OK, 1, &module);
    lua_setglobal(L, name);
    lua_pop(L, 1);
}

static int print_warning(lua_State *L)
{
    (void)fprintf(stderr, "tide: warning: %s\n", lua_tostring(L, 1));
    return 0;
}

static void prepare(lua_State *L, const command *line)
{
    lua_pushboolean(L, line->ignores_environment);
    lua_setfield(L, LUA_REGISTRYINDEX, "LUA_NOENV");
    luaL_openlibs(L);
    lua_getglobal(L, "require");
    lua_setfield(L, LUA_REGISTRYINDEX, "tide.require"); /* which a script cannot assign to */
    lua_pushcfunction(L, print_warning);
    lua_setfield(L, LUA_REGISTRYINDEX, TIDE_LUA_WARNINGS);
    tide_lua_preload(L);
    cli_preload(L);
    lua_newtable(L);
    int zero = line->script < line->count ? line->script : 0;
    for (int i = 0; i < line->count; i++) {
        lua_pushstring(L, line->words[i]);
        lua_rawseti(L, -2, i - zero);
    }
    lua_setglobal(L, "arg");
    lua_gc(L, LUA_GCGEN, 0, 0);
}

static int run_options_and_script(lua_State *L)
{
    const command *line = lua_touserdata(L, 1);
    if (!line->ignores_environment)
        run_lua_init(L);
    for (int i = 1; i < line->script; i++) {
        const char *word = line->words[i];
        if (word[1] == 'e')
            run_string(L, value_of(line, &i), "=(command line)");
        else if (word[1] == 'l')
            require_into_global(L, value_of(line, &i));
        else if (is(word, "-W"))
            lua_warning(L, "@on", 0);
        else if (is(word, "-v") || is(word, "--version"))
            (void)printf("Tide %s on %s\n", TIDE_VERSION, LUA_RELEASE);
    }
    if (line->script < line->count) {
        char **words = line->words + line->script;
        call(L, luaL_loadfile(L, is(words[0], "-") ? NULL : words[0]), line->count - line->script - 1, words + 1);
    }
    return 0;
}

static bool call_and_report(lua_State *L, lua_CFunction function, command *line)
{
    lua_pushcfunction(L, function);
    lua_pushlightuserdata(L, line);
    bool is_good = lua_pcall(L, 1, 1, 0) == LUA_OK;
    if (!is_good) {
        (void)fflush(stdout);
        (void)fprintf(stderr, "tide: %s\n", lua_tostring(L, -1));
    }
    is_good = is_good && (lua_isnil(L, -1) || lua_toboolean(L, -1));
    lua_pop(L, 1);
    return is_good;
}

/* Gives false after a failure that has been reported. */
static int run(lua_State *L)
{
    command *line = lua_touserdata(L, 1);
    bool is_idle = line->script == line->count && !line->has_code && !line->wants_version;
    bool has_prompt = line->is_interactive || (is_idle && isatty(STDIN_FILENO));
    prepare(L, line);
    if (has_prompt)
        cli_watch_interrupts(L);
    /* After a script has failed, its globals are most wanted. */
    bool is_good = call_and_report(L, run_options_and_script, line) || line->is_interactive;
    if (is_good && (has_prompt || is_idle)) {
        push_own_function(L, "tide.private.repl", has_prompt ? "converse" : "run_piped");
        call(L, LUA_OK, 0, NULL);
    } else {
        lua_pushboolean(L, is_good);
    }
    return 1;
}

int main(int count, char **words)
{
    command line = {.count = count, .words = words};
    int early = parse(&line);
    if (early >= 0)
        return early;
    lua_State *L = luaL_newstate();
    if (!L) {
        (void)fputs("tide: out of memory\n", stderr);
        return EXIT_FAILURE;
    }
    bool is_good = call_and_report(L, run, &line);
    lua_close(L);
    return is_good ? EXIT_SUCCESS : EXIT_FAILURE;
}
