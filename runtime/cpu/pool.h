/* The thread pool. It starts on first need, sleeps when idle, and starts again in the child of a fork.
 * Under a host's job system it has no threads, and only shares the work out. */
#ifndef TD_POOL_H
#define TD_POOL_H

#include "core/heap.h"

typedef struct td_pool td_pool;

typedef struct td_job {
    /* Does items [first, end). No two calls with one `worker` overlap in time. */
    void (*run)(const void *argument, int64_t first, int64_t end, int worker);
    const void *argument;
    int64_t count; /* of items */
    int64_t grain; /* how many items are worth handing to another thread */
    int workers;   /* the most that may take part, numbered from 0 */
} td_job;

/* Runs a job on a pool of `threads`, the caller's included. It cannot fail: the caller does what others cannot. */
void td_parallel_for(td_pool **slot, td_heap *heap, int threads, const td_job *job);
/* Joins the threads. Accepts NULL. */
void td_pool_close(td_pool *pool);

#endif
