/* What a test can ask of the simulator. Link with it, or look these up in the library that TIDE_CUDA_DRIVER names. */
#ifndef TIDE_SIMULATOR_CONTROL_H
#define TIDE_SIMULATOR_CONTROL_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    /* Totals since the library was loaded. */
    int64_t calls;
    int64_t compiles;      /* Successful calls of nvrtcCompileProgram. */
    int64_t host_compiles; /* Runs of the host compiler; TIDE_SIMULATOR_CACHE saves these. */
    int64_t launches;
    int64_t synchronizations; /* Waits for the device: cuStreamSynchronize and copies to the host. */
    int64_t violations;       /* Rules broken. */
    /* What is live now. */
    int64_t allocations, bytes, modules, programs, streams, pools, context_retains;
    int64_t library_handles; /* Of cuBLAS and cuSOLVER. */
    int64_t context_depth;   /* Summed over the stacks of all host threads. */
} tide_simulator_counters;

#pragma GCC visibility push(default)

/* Makes the nth call from now (1 is the next) of `entry` fail once with `code`, or with a fitting code if that is 0.
 * The name may leave out "_v2". NULL or "any" counts all calls but those that release something or describe an error.
 * A releasing call that is failed by name still releases. Replaces any armed failure; false for a bad name or nth. */
bool tide_simulator_fail(const char *entry, int64_t nth, int code);

/* Tells whether the failure armed last has happened. */
bool tide_simulator_fired(void);

/* Cancels an armed failure or kernel fault, and ends an imitation of the stub library. */
void tide_simulator_disarm(void);

/* Makes the next kernel launch succeed and then fault with `code`, or CUDA_ERROR_ILLEGAL_ADDRESS if that is 0. */
void tide_simulator_fault_next_kernel(int code);

/* Gives the number of calls of an entry point so far, or -1 for an unknown name. */
int64_t tide_simulator_calls(const char *entry);

/* Reads all counters at one instant. */
void tide_simulator_read_counters(tide_simulator_counters *counters);

/* Describes the rule broken last, or gives "". The text is valid until this thread asks again. */
const char *tide_simulator_last_violation(void);

#pragma GCC visibility pop

#endif
