/* A mock engine: an allocator that keeps accounts and can refuse, and a job system. */
#ifndef ENGINE_H
#define ENGINE_H

#include "tide.h"

typedef struct engine {
    int64_t bytes, peak; /* that Tide holds */
    int64_t lua_bytes;
    int64_t calls;  /* to Tide's allocator, either way */
    int64_t faults; /* requests that broke the contract */

    int64_t until_refusal; /* requests of Tide's and Lua's together; 0 for never */
    int64_t refusals;      /* how many to refuse from then on */
    bool has_refused;
    bool spares_lua;          /* its requests are neither counted nor refused */
    tide_context *interrupts; /* with this, a request that would be refused interrupts it instead */

    int64_t jobs;
    bool has_threads; /* without them, a job's parts run on the caller, last first */
} engine;

/* Options that give a context the engine's allocator and its job system, on three threads. */
tide_context_options engine_options(engine *e);
/* A lua_Alloc. */
void *engine_allocate_for_lua(void *user, void *block, size_t old_size, size_t size);

/* The threads that the process has started and not yet ended. */
int count_threads(void);
/* A joined thread may be counted for a moment, so this waits. */
bool threads_settle_at(int count);

#endif
