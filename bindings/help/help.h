/* The reference as help text. It is built into the `tide` command alone, so that an engine's library stays small. */
#ifndef TIDE_HELP_H
#define TIDE_HELP_H

#include <stddef.h>

/* A module of the command that is written in Lua. */
typedef struct cli_module {
    const char *name, *chunk_name, *source;
    size_t size;
} cli_module;

/* For the EMBEDDED_MODULES of a header that embed.cmake has written. */
#define CLI_MODULE(symbol, name, path) {name, "=" path, (const char *)SOURCE_##symbol, sizeof SOURCE_##symbol - 1},

/* tide.private.help and its parts, and then one with no name. */
extern const cli_module cli_help_modules[];

#endif
