/* The reference as help text. It is built into the `tide` command alone, so that an engine's library stays small. */
#ifndef TIDE_HELP_H
#define TIDE_HELP_H

#include <lua.h>

/* Lets `require "tide.private.help"` work. Nothing is loaded until then. */
void tide_cli_preload_help(lua_State *L);

#endif
