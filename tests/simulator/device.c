/* Initialisation, and what the driver says about itself and its devices. */
#include <stdio.h>

#include "context.h"

enum { DRIVER_VERSION = 13000, MULTIPROCESSORS = 4 };

static sim_device devices[MAX_DEVICES];
static int device_count;

static CUresult initialize(unsigned flags)
{
    if (flags)
        return sim_violation(CUDA_ERROR_INVALID_VALUE, "the flags must be 0");
    if (device_count)
        return CUDA_SUCCESS;
    device_count = (int)sim_setting("TIDE_SIMULATOR_DEVICES", 2, 0, MAX_DEVICES);
    for (int i = 0; i < device_count; i++) {
        devices[i].ordinal = i;
        devices[i].architecture = (int)sim_setting("TIDE_SIMULATOR_ARCH", 90, 10, 999);
        devices[i].capacity = (size_t)sim_setting("TIDE_SIMULATOR_MEMORY", (int64_t)2 << 30, 0, (int64_t)1 << 40);
    }
    return device_count ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult sim_check_initialized(void)
{
    return device_count ? CUDA_SUCCESS : sim_violation(CUDA_ERROR_NOT_INITIALIZED, "cuInit has not succeeded");
}

sim_device *sim_find_device(int ordinal)
{
    if (ordinal >= 0 && ordinal < device_count)
        return &devices[ordinal];
    sim_violation(0, "there is no device %d", ordinal);
    return NULL;
}

static CUresult give(int *out, int value)
{
    if (!out)
        return sim_violation(CUDA_ERROR_INVALID_VALUE, "the result pointer is null");
    *out = value;
    return CUDA_SUCCESS;
}

static CUresult describe_error(CUresult error, bool by_name, const char **out)
{
    static const struct {
        CUresult code;
        const char *name, *text;
    } errors[] = {
#define DRIVER_RESULT(name, value, text) {name, #name, text},
#include "constants.def"
    };
    if (!out)
        return sim_violation(CUDA_ERROR_INVALID_VALUE, "the result pointer is null");
    *out = NULL;
    for (size_t i = 0; i < SIM_COUNT(errors); i++)
        if (errors[i].code == error)
            *out = by_name ? errors[i].name : errors[i].text;
    return *out ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

static CUresult get_name(char *name, int length, const sim_device *device)
{
    if (!device)
        return CUDA_ERROR_INVALID_DEVICE;
    if (!name || length <= 0)
        return sim_violation(CUDA_ERROR_INVALID_VALUE, "there is no room for the name");
    (void)snprintf(name, (size_t)length, "simulated sm_%d GPU", device->architecture);
    return CUDA_SUCCESS;
}

static CUresult get_attribute(int *out, CUdevice_attribute attribute, const sim_device *device)
{
    if (!device)
        return CUDA_ERROR_INVALID_DEVICE;
    const int values[][2] = {
        {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, MAX_THREADS},
        {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X, MAX_THREADS},
        {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y, MAX_THREADS},
        {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z, MAX_BLOCK_Z},
        {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, MAX_GRID_X},
        {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y, MAX_GRID_YZ},
        {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z, MAX_GRID_YZ},
        {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, MAX_SHARED_BYTES},
        {CU_DEVICE_ATTRIBUTE_WARP_SIZE, WARP_SIZE},
        {CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK, 65536},
        {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, MULTIPROCESSORS},
        {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, 2048},
        {CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING, 1},
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device->architecture / 10},
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device->architecture % 10},
        {CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR, 32},
        {CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, 1},
    };
    for (size_t i = 0; i < SIM_COUNT(values); i++)
        if (values[i][0] == attribute)
            return give(out, values[i][1]);
    return sim_violation(CUDA_ERROR_INVALID_VALUE, "attribute %d is unknown to the simulator", attribute);
}

static CUresult get_capacity(size_t *bytes, const sim_device *device)
{
    if (!device)
        return CUDA_ERROR_INVALID_DEVICE;
    if (!bytes)
        return sim_violation(CUDA_ERROR_INVALID_VALUE, "the result pointer is null");
    *bytes = device->capacity;
    return CUDA_SUCCESS;
}

CUresult cuInit(unsigned flags)
{
    return SIM_CALL(cuInit, initialize(flags));
}

CUresult cuDriverGetVersion(int *version)
{
    return SIM_CALL(cuDriverGetVersion, give(version, DRIVER_VERSION));
}

CUresult cuGetErrorName(CUresult error, const char **text)
{
    return SIM_CALL(cuGetErrorName, describe_error(error, true, text));
}

CUresult cuGetErrorString(CUresult error, const char **text)
{
    return SIM_CALL(cuGetErrorString, describe_error(error, false, text));
}

CUresult cuDeviceGetCount(int *count)
{
    return SIM_CALL(cuDeviceGetCount, give(count, device_count));
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    return SIM_CALL(cuDeviceGet, sim_find_device(ordinal) ? give(device, ordinal) : CUDA_ERROR_INVALID_DEVICE);
}

CUresult cuDeviceGetName(char *name, int length, CUdevice device)
{
    return SIM_CALL(cuDeviceGetName, get_name(name, length, sim_find_device(device)));
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device)
{
    return SIM_CALL(cuDeviceGetAttribute, get_attribute(value, attribute, sim_find_device(device)));
}

CUresult cuDeviceTotalMem_v2(size_t *bytes, CUdevice device)
{
    return SIM_CALL(cuDeviceTotalMem_v2, get_capacity(bytes, sim_find_device(device)));
}
