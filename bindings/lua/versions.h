/* A compiled function, and how Lua is traced for it. */
#ifndef TL_VERSIONS_H
#define TL_VERSIONS_H

#include "arguments.h"
#include "core/pace.h"
#include "results.h"

enum { TL_FUNCTION_VALUE = 1, TL_PATTERNS_VALUE }; /* its user values */

/* Lua runs no finalizer for what is made while the state closes, and may skip one, so the context can free it too. */
typedef struct tl_cache {
    td_task task;
    td_function function;
} tl_cache;

typedef struct tl_compiled {
    const char *tag; /* NULL once it has been collected */
    uint64_t dynamic;
    tl_cache *owned;
    td_function *cache; /* in that */
    int64_t traces, kernels;
    bool has_warned;
} tl_compiled;

/* In these, the function is at index 1, its arguments follow, and `function` is where its Lua function is. */

/* The trace that serves the arguments that were last read, or NULL. */
td_version *tl_find_version(lua_State *L, const tl_state *state, tl_compiled *f);
/* Traces it for the arguments that were last read. It raises if that fails. */
void tl_add_version(lua_State *L, tl_state *state, tl_compiled *f, int function, int count);

#endif
