/* Memory pools. These only keep accounts; each allocation has host memory of its own, so that overruns show. */
#ifndef SIM_POOL_H
#define SIM_POOL_H

#include "context.h"
#include "handle.h"

typedef struct sim_pool {
    sim_object object;
    struct sim_pool *next;
    size_t limit, release_threshold;
    size_t used, most_used, reserved, most_reserved;
    size_t occupied;    /* `used`, with each allocation rounded up. */
    size_t outstanding; /* The most occupied since the host last waited: a free is not known to be over till then. */
    bool destroyed;     /* It lingers until its last allocation is freed. */
} sim_pool;

/* Gives the pool, or records the violation and gives NULL. */
sim_pool *sim_find_pool(CUmemoryPool handle);

/* Accounts for an allocation; false if the pool or the device is full. */
bool sim_pool_take(sim_pool *pool, size_t size);
void sim_pool_give_back(sim_pool *pool, size_t size);

/* Applies the release thresholds, as a stream synchronisation does. */
void sim_pools_settle(sim_device *device);

#endif
