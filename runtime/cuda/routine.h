/*
 * Routines: the kernels that are not stages of the IR. Each is a file in routines/, embedded when Tide is built.
 *
 * Its source follows the prelude (device/types.cuh, parameters.h, half.h, scalar_math.h) and the files that it
 * includes with quotes, which is how it shares its parameters with the host. It finds `T`, the type that holds an
 * element, `DTYPE` (one of `dtype_bool` to `dtype_float64`), and `SETTINGS[i]` defined. It declares
 *
 *     extern "C" __global__ void __launch_bounds__(TD_BLOCK_THREADS) tide_kernel(const Parameters p)
 *
 * tests/cuda/sources.c lists the dtypes and settings of each, to compile them where there is no GPU.
 */
#ifndef TD_CUDA_ROUTINE_H
#define TD_CUDA_ROUTINE_H

#include <stdint.h>

enum { TD_ROUTINE_SETTINGS = 4 };

/* All that the source depends on, so never a size. It is all bytes, to be hashed and compared. */
typedef struct td_routine {
    char name[11]; /* of the file, without .cuh */
    uint8_t dtype;
    uint8_t settings[TD_ROUTINE_SETTINGS];
} td_routine;

#endif
