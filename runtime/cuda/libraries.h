/*
 * The driver and NVRTC, opened at run time so that one build serves machines with and without them. Only what Tide
 * calls is declared, so building needs no toolkit.
 */
#ifndef TD_CUDA_LIBRARIES_H
#define TD_CUDA_LIBRARIES_H

#include "core/status.h"
#include "core/system.h"

enum { TD_OLDEST_CUDA = 12, TD_NEWEST_CUDA = 13 };

/* Every handle of theirs is a pointer, and every result an int that is 0 for success. */
typedef void *td_handle;
typedef unsigned long long td_address;

/* Values from cuda.h. */
enum {
    TD_CU_OUT_OF_MEMORY = 2,
    TD_CU_STUB_LIBRARY = 34,
    TD_CU_NO_DEVICE = 100,
    TD_CU_ATTRIBUTE_MAJOR = 75,
    TD_CU_ATTRIBUTE_MINOR = 76,
    TD_CU_ATTRIBUTE_POOLS = 115,
    TD_CU_STREAM_NON_BLOCKING = 1,
    TD_CU_ALLOCATION_PINNED = 1,
    TD_CU_LOCATION_DEVICE = 1,
    TD_CU_POOL_RELEASE_THRESHOLD = 4,
    TD_CU_POOL_RESERVED = 5
};

/* CUmemPoolProps. What follows the location must be zero. */
typedef struct td_pool_properties {
    int allocation_type, handle_types, location_type, location;
    uint64_t rest[9];
} td_pool_properties;

/* X(name, the suffix of its symbol, parameters) */
/* clang-format off */
#define TD_DRIVER_FUNCTIONS(X) \
    X(cuInit, "", (unsigned flags)) \
    X(cuDriverGetVersion, "", (int *version)) \
    X(cuGetErrorName, "", (int result, const char **name)) \
    X(cuGetErrorString, "", (int result, const char **text)) \
    X(cuDeviceGetCount, "", (int *count)) \
    X(cuDeviceGet, "", (int *device, int ordinal)) \
    X(cuDeviceGetName, "", (char *name, int size, int device)) \
    X(cuDeviceGetAttribute, "", (int *value, int attribute, int device)) \
    X(cuDeviceTotalMem, "_v2", (size_t *bytes, int device)) \
    X(cuDevicePrimaryCtxRetain, "", (td_handle *context, int device)) \
    X(cuDevicePrimaryCtxRelease, "_v2", (int device)) \
    X(cuCtxPushCurrent, "_v2", (td_handle context)) \
    X(cuCtxPopCurrent, "_v2", (td_handle *context)) \
    X(cuCtxGetDevice, "", (int *device)) \
    X(cuStreamCreate, "", (td_handle *stream, unsigned flags)) \
    X(cuStreamDestroy, "_v2", (td_handle stream)) \
    X(cuStreamSynchronize, "", (td_handle stream)) \
    X(cuMemPoolCreate, "", (td_handle *pool, const td_pool_properties *properties)) \
    X(cuMemPoolDestroy, "", (td_handle pool)) \
    X(cuMemPoolSetAttribute, "", (td_handle pool, int attribute, void *value)) \
    X(cuMemPoolGetAttribute, "", (td_handle pool, int attribute, void *value)) \
    X(cuMemPoolTrimTo, "", (td_handle pool, size_t keep)) \
    X(cuMemAllocFromPoolAsync, "", (td_address *block, size_t bytes, td_handle pool, td_handle stream)) \
    X(cuMemFreeAsync, "", (td_address block, td_handle stream)) \
    X(cuMemcpyHtoDAsync, "_v2", (td_address to, const void *from, size_t bytes, td_handle stream)) \
    X(cuMemcpyDtoHAsync, "_v2", (void *to, td_address from, size_t bytes, td_handle stream)) \
    X(cuModuleLoadData, "", (td_handle *module, const void *image)) \
    X(cuModuleUnload, "", (td_handle module)) \
    X(cuModuleGetFunction, "", (td_handle *function, td_handle module, const char *name)) \
    X(cuLaunchKernel, "", (td_handle function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, \
                           unsigned block_y, unsigned block_z, unsigned shared_bytes, td_handle stream, \
                           void **parameters, void **extra))

#define TD_NVRTC_FUNCTIONS(X) \
    X(nvrtcVersion, "", (int *major, int *minor)) \
    X(nvrtcGetNumSupportedArchs, "", (int *count)) \
    X(nvrtcGetSupportedArchs, "", (int *architectures)) \
    X(nvrtcCreateProgram, "", (td_handle *program, const char *source, const char *name, int header_count, \
                               const char *const *headers, const char *const *header_names)) \
    X(nvrtcDestroyProgram, "", (td_handle *program)) \
    X(nvrtcCompileProgram, "", (td_handle program, int count, const char *const *options)) \
    X(nvrtcGetProgramLogSize, "", (td_handle program, size_t *size)) \
    X(nvrtcGetProgramLog, "", (td_handle program, char *log)) \
    X(nvrtcGetCUBINSize, "", (td_handle program, size_t *size)) \
    X(nvrtcGetCUBIN, "", (td_handle program, char *cubin))
/* clang-format on */

#define TD_FIELD(name, suffix, parameters) int(*name) parameters;

typedef struct td_driver {
    TD_DRIVER_FUNCTIONS(TD_FIELD)
} td_driver;

typedef struct td_nvrtc {
    TD_NVRTC_FUNCTIONS(TD_FIELD)
    const char *(*nvrtcGetErrorString)(int result);
    int major, minor;
} td_nvrtc;

/* Both libraries, for one context. */
typedef struct td_cuda {
    td_driver driver;
    td_nvrtc nvrtc;
    int device_count;
    int major; /* of the newest CUDA that the driver runs */
} td_cuda;

/* Opens the libraries into `ctx->cuda`, unless they are there. Its failure says why CUDA is not available. */
tide_status td_cuda_load(tide_context *ctx);
/* Opens the newest NVRTC whose major version is at most `newest`. */
tide_status td_load_nvrtc(tide_context *ctx, int newest, td_nvrtc *nvrtc);

/* The name that this system has for a library of the toolkit, such as "nvrtc". */
td_text td_toolkit_file(const char *name, int version);
/* Opens a library where the loader looks, or else in the toolkit's usual homes. NULL if it is in neither. */
void *td_find_in_toolkit(const char *name, int version);
/* As td_bind_library(), with an error that calls the library `what`. */
tide_status td_bind_cuda(tide_context *ctx, void *library, const char *what, const td_symbol *symbols, int count,
                         void *table);

/* Reads like "an illegal memory access was encountered (CUDA_ERROR_ILLEGAL_ADDRESS)". */
td_text td_driver_error(const td_driver *driver, int result);

#endif
