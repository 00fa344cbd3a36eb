/* One open GPU. */
#ifndef TD_CUDA_GPU_H
#define TD_CUDA_GPU_H

#include "core/device.h"
#include "cuda/launch.h"
#include "cuda/libraries.h"

enum { TD_MODULE_BUCKETS = 1024 };

typedef struct td_gpu {
    td_backend table;
    const td_driver *driver;
    const td_nvrtc *nvrtc;
    int ordinal, device;
    int architecture; /* to compile for, such as 90 */
    td_handle context, stream, pool;
    char model[128];
    struct td_module *modules[TD_MODULE_BUCKETS]; /* the kernels that are loaded, by the hash of their signature */
} td_gpu;

/* Turns a driver's result into a status, whose cause says what was being done. */
tide_status td_gpu_check(const td_gpu *gpu, tide_context *ctx, const char *doing, int result);

/* These need the GPU's context to be current. */

/* The function for a signature: one that is loaded, or else from the disk, or else from the compiler. */
tide_status td_gpu_function(td_gpu *gpu, tide_context *ctx, const td_signature *signature, td_handle *function);
void td_gpu_unload_modules(td_gpu *gpu);

#endif
