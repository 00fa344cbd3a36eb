/* Devices, their primary contexts and streams. A device and its only context are one object. */
#ifndef SIM_CONTEXT_H
#define SIM_CONTEXT_H

#include "call.h"

enum {
    MAX_DEVICES = 16,
    WARP_SIZE = 32,
    MAX_THREADS = 1024,
    MAX_BLOCK_Z = 64,
    MAX_GRID_X = INT32_MAX,
    MAX_GRID_YZ = 65535,
    MAX_SHARED_BYTES = 48 << 10,
    MAX_PARAMETER_BYTES = 4096
};

typedef struct sim_device {
    int ordinal, architecture;
    size_t capacity, reserved;
    struct sim_pool *pools;
    int64_t retains;
    CUresult pending_error; /* A kernel has failed, but the host has not yet waited for it. */
    CUresult sticky_error;
} sim_device;

CUresult sim_check_initialized(void);
CUresult sim_check_context(void);

/* Gives the device, or records the violation and gives NULL. */
sim_device *sim_find_device(int ordinal);

/* Only for entry points with NEEDS_CONTEXT. */
sim_device *sim_current_device(void);

/* Checks that the stream is live and belongs to the current context. */
CUresult sim_check_stream(CUstream stream);

/* Waits for the current device, which brings a kernel's failure to light. */
CUresult sim_synchronize(void);

#endif
