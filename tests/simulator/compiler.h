/* Turns CUDA source into an image with the host compiler, through the cache in TIDE_SIMULATOR_CACHE. */
#ifndef SIM_COMPILER_H
#define SIM_COMPILER_H

#include "abi.h"
#include "image.h"

/* Identifies all that goes into an image besides the source and the architecture. */
uint64_t sim_toolchain(void);

/* Sets `image` on success, and `log` if there is anything to say; both are to be freed. */
nvrtcResult sim_compile(const char *source, const char *name, int architecture, sim_image_header **image, char **log);

#endif
