/* What the tests of the CUDA back end on the simulator share. */
#ifndef SIMULATED_H
#define SIMULATED_H

#include "c/check.h"
#include "simulator/control.h"

enum { GPU = TIDE_CUDA(0), OTHER_GPU = TIDE_CUDA(1), GPU_BYTES = 64 << 20 };

typedef struct path {
    char chars[1024];
} path;

extern const test adoption_tests[], failure_tests[], library_tests[], cache_tests[];

/* The simulator's counters as they are now. */
tide_simulator_counters counters(void);
/* Whether the simulator holds nothing for anyone, and no rule has ever been broken. */
bool simulator_is_clean(void);
/* Whether the last error holds a text. */
bool says(const tide_context *ctx, const char *part);
/* A path in a folder that lasts until the end of the run. */
path scratch_path(const char *name);
/* Points TIDE_CACHE_DIR at a scratch path, and gives it. */
path use_cache(const char *name);
void use_no_cache(void);

/* As counting(), on the first GPU. */
tide_tensor *counting_on_gpu(tide_context *ctx, tide_list shape);
/* Whether a float64 tensor can be read, and holds `first`, `first + step` and so on. */
bool holds_steps(tide_context *ctx, const tide_tensor *x, double first, double step);

#endif
