/* The `tide` command: Lua with the module built in. */
#include <lauxlib.h>
#include <lua.h>
#include <lualib.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tide.h"
#include "tide_lua.h"

enum { EXIT_USAGE = 2 };

static const char USAGE[] = "usage: tide [options] [script [arguments]]\n"
                            "Runs Lua in which `require \"tide\"` works.\n"
                            "  -e code     run a string of code\n"
                            "  -v          print the version\n"
                            "  -h, --help  print this text\n"
                            "  --          stop reading options\n"
                            "  -           read the script from standard input\n";

typedef struct command {
    int count;
    char **words;
    int script; /* the position of its name, or `count` */
} command;

static bool is(const char *word, const char *option)
{
    return strcmp(word, option) == 0;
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
        if (is(word, "-e") ? ++i == line->count : !is(word, "-v") && !is(word, "--version")) {
            (void)fprintf(stderr, "tide: %s '%s'\n%s", is(word, "-e") ? "no code after" : "unknown option", word,
                          USAGE);
            return EXIT_USAGE;
        }
    }
    line->script = i;
    if (line->count > 1)
        return -1;
    (void)fputs(USAGE, stderr);
    return EXIT_USAGE;
}

static int add_traceback(lua_State *L)
{
    luaL_traceback(L, L, luaL_tolstring(L, 1, NULL), 1);
    return 1;
}

/* Calls the chunk that a load has left on the stack, or raises the load's error. */
static void call(lua_State *L, int loaded, int count, char **arguments)
{
    if (loaded != LUA_OK)
        lua_error(L);
    luaL_checkstack(L, count + 1, "too many arguments");
    lua_pushcfunction(L, add_traceback);
    lua_insert(L, -2);
    for (int i = 0; i < count; i++)
        lua_pushstring(L, arguments[i]);
    if (lua_pcall(L, count, 0, -count - 2) != LUA_OK)
        lua_error(L);
    lua_pop(L, 1);
}

static int print_warning(lua_State *L)
{
    (void)fprintf(stderr, "tide: warning: %s\n", lua_tostring(L, 1));
    return 0;
}

static void prepare(lua_State *L, const command *line)
{
    luaL_openlibs(L);
    lua_pushcfunction(L, print_warning);
    lua_setfield(L, LUA_REGISTRYINDEX, TIDE_LUA_WARNINGS);
    tide_lua_preload(L);
    lua_newtable(L);
    int zero = line->script < line->count ? line->script : 0;
    for (int i = 0; i < line->count; i++) {
        lua_pushstring(L, line->words[i]);
        lua_rawseti(L, -2, i - zero);
    }
    lua_setglobal(L, "arg");
    lua_gc(L, LUA_GCGEN, 0, 0);
}

static int run(lua_State *L)
{
    const command *line = lua_touserdata(L, 1);
    prepare(L, line);
    for (int i = 1; i < line->script; i++) {
        if (is(line->words[i], "-e")) {
            const char *code = line->words[++i];
            call(L, luaL_loadbuffer(L, code, strlen(code), "=(command line)"), 0, NULL);
        } else if (!is(line->words[i], "--")) {
            (void)printf("Tide %s on %s\n", TIDE_VERSION, LUA_RELEASE);
        }
    }
    if (line->script < line->count) {
        char **words = line->words + line->script;
        call(L, luaL_loadfile(L, is(words[0], "-") ? NULL : words[0]), line->count - line->script - 1, words + 1);
    }
    return 0;
}

int main(int count, char **words)
{
    command line = {count, words, count};
    int early = parse(&line);
    if (early >= 0)
        return early;
    lua_State *L = luaL_newstate();
    if (!L) {
        (void)fputs("tide: out of memory\n", stderr);
        return EXIT_FAILURE;
    }
    lua_pushcfunction(L, run);
    lua_pushlightuserdata(L, &line);
    bool failed = lua_pcall(L, 1, 0, 0) != LUA_OK;
    if (failed)
        (void)fprintf(stderr, "tide: %s\n", lua_tostring(L, -1));
    lua_close(L);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
