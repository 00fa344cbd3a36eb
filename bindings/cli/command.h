/* What the files of the `tide` command give each other. stubs/console.lua describes the functions that are for Lua. */
#ifndef CLI_COMMAND_H
#define CLI_COMMAND_H

#include <lauxlib.h>
#include <lua.h>
#include <stdbool.h>

/* Lets `require` find the command's own modules. It loads none of them. */
void cli_preload(lua_State *L);
/* Opens tide.private.console. */
int cli_open_console(lua_State *L);

/* From now on Ctrl-C raises an error in the script, rather than ending the process. */
void cli_watch_interrupts(lua_State *L);
bool cli_is_interrupted(void);
/* Withdraws a Ctrl-C, and says whether there had been one. */
bool cli_take_interrupt(void);

/* Only in a build with libedit. */
int cli_open_editor(lua_State *L);

#endif
