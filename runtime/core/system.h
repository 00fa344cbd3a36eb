/* What the runtime asks of the operating system. */
#ifndef TD_SYSTEM_H
#define TD_SYSTEM_H

#include <stddef.h>
#include <stdint.h>

/* Memory aligned to a cache line, or NULL. Large blocks are mapped directly and ask for huge pages. */
void *td_system_allocate(size_t size);
/* `size` is what the block was allocated with. */
void td_system_free(void *block, size_t size);

/* The machine's memory in bytes, or the cgroup's when that is less. */
int64_t td_system_memory(void);
/* The cores that affinity and the cgroup's quota allow. */
int td_system_cores(void);
/* The bytes in the last level of cache. */
int64_t td_system_cache(void);

/* The tightest limits on the way up from the cgroup that `membership` names, or INT64_MAX where there is none. */
typedef struct td_cgroup_limits {
    int64_t memory, cores;
} td_cgroup_limits;

td_cgroup_limits td_read_cgroup(const char *membership, const char *mount);

/* A variable of the environment, or NULL if it is missing or empty. */
const char *td_setting(const char *name);

typedef struct td_symbol {
    const char *name;
    size_t offset; /* of its field in a table of functions */
} td_symbol;

/* A shared library, or NULL. It is never unloaded, since those that Tide uses leave threads and exit handlers behind.
 */
void *td_open_library(const char *path);
/* Fills a table from a library, and lets go of the handle. Gives the name of a symbol that is missing, or NULL. */
const char *td_bind_library(void *library, const td_symbol *symbols, int count, void *table);

#endif
