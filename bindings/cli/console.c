/* tide.private.console: what the REPL needs of the system, and Lua's own libraries lack. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "command.h"

#ifndef _WIN32
#include <signal.h>
#include <sys/select.h>
#endif

static int is_terminal(lua_State *L)
{
    const luaL_Stream *stream = luaL_checkudata(L, 1, LUA_FILEHANDLE);
    lua_pushboolean(L, stream->closef && isatty(fileno(stream->f)));
    return 1;
}

/* A read that started just after a Ctrl-C would miss it. A terminal gives a line at a time, so stdio holds none. */
static int await_line(lua_State *L)
{
    clearerr(stdin);
#ifndef _WIN32
    sigset_t held, usual;
    sigemptyset(&held);
    sigaddset(&held, SIGINT);
    sigprocmask(SIG_BLOCK, &held, &usual);
    for (bool is_ready = !isatty(STDIN_FILENO); !is_ready && !cli_is_interrupted();) {
        fd_set input;
        FD_ZERO(&input);
        FD_SET(STDIN_FILENO, &input);
        is_ready = pselect(STDIN_FILENO + 1, &input, NULL, NULL, NULL, &usual) >= 0 || errno != EINTR;
    }
    sigprocmask(SIG_SETMASK, &usual, NULL);
#endif
    lua_pushboolean(L, !cli_is_interrupted());
    return 1;
}

static int take_interrupt(lua_State *L)
{
    lua_pushboolean(L, cli_take_interrupt());
    return 1;
}

/* One write, so that the entries of two processes never mix. */
static int append_privately(lua_State *L)
{
    size_t size;
    const char *path = luaL_checkstring(L, 1), *bytes = luaL_checklstring(L, 2, &size);
    int file = open(path, O_WRONLY | O_APPEND | O_CREAT, S_IRUSR | S_IWUSR);
    bool is_written = file >= 0 && (size_t)write(file, bytes, (unsigned)size) == size;
    return luaL_fileresult(L, (file < 0 || close(file) == 0) && is_written, path);
}

static int close_folder(lua_State *L)
{
    DIR **folder = lua_touserdata(L, 1);
    if (*folder)
        closedir(*folder);
    return 0;
}

static int list_folder(lua_State *L)
{
    const char *path = luaL_checkstring(L, 1);
    DIR **folder = lua_newuserdatauv(L, sizeof(DIR *), 0);
    *folder = NULL;
    lua_createtable(L, 0, 1);
    lua_pushcfunction(L, close_folder);
    lua_setfield(L, -2, "__close");
    lua_setmetatable(L, -2);
    lua_toclose(L, -1);
    *folder = opendir(path);
    lua_newtable(L);
    lua_Integer count = 0;
    for (const struct dirent *entry; *folder && (entry = readdir(*folder));) {
        struct stat facts;
        bool is_folder = stat(lua_pushfstring(L, "%s/%s", path, entry->d_name), &facts) == 0 && S_ISDIR(facts.st_mode);
        lua_pop(L, 1);
        lua_pushfstring(L, "%s%s", entry->d_name, is_folder ? "/" : "");
        lua_rawseti(L, -2, ++count);
    }
    return 1;
}

int cli_open_console(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"is_terminal", is_terminal},
        {"await_line", await_line},
        {"take_interrupt", take_interrupt},
        {"append_privately", append_privately},
        {"list_folder", list_folder},
#ifdef CLI_LIBEDIT
        {"open_editor", cli_open_editor},
#endif
        {NULL, NULL},
    };
    luaL_newlib(L, functions);
    return 1;
}
