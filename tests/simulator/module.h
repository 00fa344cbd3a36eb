/* Modules, each of one kernel. */
#ifndef SIM_MODULE_H
#define SIM_MODULE_H

#include "handle.h"
#include "kernel.h"

typedef struct {
    sim_object object;
    sim_kernel kernel;
} sim_module;

/* Gives the current context's module with this module or function handle, or records the violation and gives NULL. */
sim_module *sim_find_module(const void *handle, sim_kind kind);
void sim_module_free(sim_module *module);

#endif
