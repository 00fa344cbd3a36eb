/* What all entry points share: the lock, the counters, injected failures and the record of broken rules. */
#ifndef SIM_CALL_H
#define SIM_CALL_H

#include "abi.h"
#include "control.h"

#define SIM_COUNT(array) (sizeof(array) / sizeof((array)[0]))

enum {
    NEEDS_INIT = 1,
    NEEDS_CONTEXT = 2 | NEEDS_INIT,
    SPARED = 4,           /* A failure armed for any entry point passes it by. */
    RELEASES = 8 | SPARED /* Takes effect even when it reports an injected or sticky error: a caller can do no more. */
};

typedef enum {
#define ENTRY(result, name, traits, code, parameters) ENTRY_##name,
#include "entries.def"
    ENTRY_nvrtcGetErrorString,
    ENTRY_COUNT
} sim_entry;

/* The body of an entry point: evaluates `work` under the lock, if the call gets that far. */
#define SIM_CALL(name, work) sim_leave(sim_enter(ENTRY_##name) ? (work) : 0)
bool sim_enter(sim_entry entry);
int sim_leave(int result);

/* Records and prints a broken rule, and returns `code`. */
__attribute__((format(printf, 2, 3))) int sim_violation(int code, const char *format, ...);

/* Gives the code that the kernel now being launched must fault with, or 0. */
int sim_take_kernel_fault(void);

/* Reads a whole number from the environment. A bad one ends the process, lest a test pass without its setting. */
int64_t sim_setting(const char *name, int64_t fallback, int64_t least, int64_t most);

extern tide_simulator_counters sim_counters;

#endif
