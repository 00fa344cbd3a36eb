/* Runs the blocks and threads of one launch. */
#ifndef SIM_GRID_H
#define SIM_GRID_H

#include "kernel.h"

/* On failure, `message` says what happened and stays valid until the next launch. */
CUresult sim_run_grid(const sim_kernel *kernel, sim_index grid, sim_index block, const void *parameters,
                      const char **message);

#endif
