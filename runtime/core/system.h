/* What the runtime asks of the operating system. */
#ifndef TD_SYSTEM_H
#define TD_SYSTEM_H

#include "core/status.h"

/* Memory aligned to a cache line, or NULL. Large blocks are mapped directly. */
void *td_system_allocate(size_t size);
/* Says how many bytes of a fresh block will be used, so that those can have huge pages. */
void td_system_will_fill(void *block, size_t size, size_t filled);
/* `size` is what the block was allocated with. */
void td_system_free(void *block, size_t size);

/* The machine's memory in bytes, or the cgroup's or job object's when that is less. */
int64_t td_system_memory(void);
/* The cores that affinity and the cgroup's quota allow. */
int td_system_cores(void);
/* The bytes in the last level of cache, or TD_USUAL_CACHE if the system does not say. */
enum { TD_USUAL_CACHE = 16 << 20 };
int64_t td_system_cache(void);

/* The tightest limits on the way up from the cgroup that `membership` names, or INT64_MAX where there is none. */
typedef struct td_cgroup_limits {
    int64_t memory, cores;
} td_cgroup_limits;

td_cgroup_limits td_read_cgroup(const char *membership, const char *mount);

/* A variable of the environment, or NULL if it is missing or empty. */
const char *td_setting(const char *name);
/* The columns of the terminal that a descriptor writes to: 0 if it does not say, and -1 if it is no terminal. */
int td_terminal_columns(int descriptor);
/* What an `errno` means, in English whatever the locale. */
td_text td_errno_text(int number);

/* Calls a library that borrows some signals with signal(), whose own handler ends the process and which gives them back
 * without their flags. This thread gets them afterwards instead, and one such call runs at a time. */
void td_call_keeping_signals(void (*function)(void *argument), void *argument);

typedef struct td_symbol {
    const char *name;
    size_t offset; /* of its field in a table of functions */
} td_symbol;

/* A shared library, or NULL. It is never unloaded, since those that Tide uses leave threads and exit handlers behind.
 * On POSIX, a NULL path gives the program itself. */
void *td_open_library(const char *path);
/* Why td_open_library() has just given NULL. */
td_text td_library_error(void);
/* A function of a library, or NULL. */
void *td_find_symbol(void *library, const char *name);
/* Lets go of the handle. */
void td_close_library(void *library);
/* Finds the folder of the library that holds an address. */
bool td_library_folder(const void *address, char *folder, size_t size);
/* Fills a table from a library, and lets go of the handle. Gives the name of a symbol that is missing, or NULL. */
const char *td_bind_library(void *library, const td_symbol *symbols, int count, void *table);

#endif
