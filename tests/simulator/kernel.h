/* A compiled kernel, loaded into the process. */
#ifndef SIM_KERNEL_H
#define SIM_KERNEL_H

#include "context.h"
#include "device/state.h"

typedef struct {
    unsigned char *start;
    size_t size;
} sim_span;

typedef struct {
    void *library;
    sim_state *state;
    void (*run_thread)(const void *parameters);
    size_t parameter_size;
    unsigned launch_bound;
    bool cooperates; /* It has a barrier or a shuffle. */
    sim_span *shared;
    size_t shared_count, shared_bytes;
} sim_kernel;

/* Gives NULL, or what went wrong. The object must have passed its checksum. */
const char *sim_kernel_load(sim_kernel *kernel, const void *object, size_t size);
void sim_kernel_unload(sim_kernel *kernel);

#endif
