/* One open GPU. */
#ifndef TD_CUDA_GPU_H
#define TD_CUDA_GPU_H

#include "core/device.h"
#include "cuda/launch.h"
#include "cuda/libraries.h"
#include "cuda/routine.h"

enum { TD_MODULE_BUCKETS = 1024 };

typedef struct td_gpu {
    td_backend table;
    const td_driver *driver;
    const td_nvrtc *nvrtc;
    int ordinal, device;
    int architecture; /* to compile for, such as 90 */
    td_handle context, stream, pool;
    bool owns_context, owns_stream; /* otherwise they are the host's */
    struct td_algebra *algebra;     /* cuBLAS and cuSOLVER; NULL until first needed */
    td_address report;              /* of a bad index; 0 until the first gather or scatter */
    uint64_t unread_moves;          /* launched since it was last read */
    char model[128];
    struct td_module *modules[TD_MODULE_BUCKETS]; /* the kernels that are loaded, by the hash of their signature */
} td_gpu;

/* Turns a driver's result into a status, whose cause says what was being done. */
tide_status td_gpu_check(const td_gpu *gpu, tide_context *ctx, const char *doing, int result);

/* Makes the GPU's context current until td_gpu_leave(), so that the host's own stays as it was. */
tide_status td_gpu_enter(const td_gpu *gpu, tide_context *ctx, const char *doing);
void td_gpu_leave(const td_gpu *gpu);

static inline tide_status td_gpu_leave_with(const td_gpu *gpu, tide_status status)
{
    td_gpu_leave(gpu);
    return status;
}

/* These need the GPU's context to be current. */

/* Memory for the length of one op. It may be given back as soon as the last kernel that uses it has been launched. */
tide_status td_gpu_borrow(td_gpu *gpu, tide_context *ctx, size_t bytes, td_address *block);
void td_gpu_give_back(const td_gpu *gpu, td_address block);

/* The function for a signature: one that is loaded, or else from the disk, or else from the compiler. */
tide_status td_gpu_function(td_gpu *gpu, tide_context *ctx, const td_signature *signature, td_handle *function);
void td_gpu_unload_modules(td_gpu *gpu);
/* Launches `blocks` by `rows` blocks of TD_BLOCK_THREADS. */
tide_status td_gpu_launch(const td_gpu *gpu, tide_context *ctx, td_handle function, int64_t blocks, unsigned rows,
                          void *parameters);
/* Finds a routine as td_gpu_function() would, and launches it, unless there are no blocks. */
tide_status td_gpu_run_routine(td_gpu *gpu, tide_context *ctx, const td_routine *routine, int64_t blocks,
                               void *parameters);

#endif
