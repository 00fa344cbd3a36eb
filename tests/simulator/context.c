#include "context.h"

#include "handle.h"
#include "module.h"
#include "pool.h"

/* The handles of the default streams are 0, CU_STREAM_LEGACY and CU_STREAM_PER_THREAD. */
enum { LAST_DEFAULT_STREAM = 2, MAX_DEPTH = 256 };

static sim_device *retained[MAX_DEVICES];
static _Thread_local sim_device *stack[MAX_DEPTH];
static _Thread_local int depth;

sim_device *sim_current_device(void)
{
    return stack[depth - 1];
}

CUresult sim_check_context(void)
{
    if (depth == 0)
        return sim_violation(CUDA_ERROR_INVALID_CONTEXT, "this thread has no current context");
    if (sim_current_device()->retains == 0)
        return sim_violation(CUDA_ERROR_CONTEXT_IS_DESTROYED, "the current context has been released");
    return CUDA_SUCCESS;
}

static CUresult retain(CUcontext *context, sim_device *device)
{
    if (!device)
        return CUDA_ERROR_INVALID_DEVICE;
    if (!context)
        return sim_violation(CUDA_ERROR_INVALID_VALUE, "the result pointer is null");
    device->retains++;
    sim_counters.context_retains++;
    retained[device->ordinal] = device;
    *context = (CUcontext)device;
    return CUDA_SUCCESS;
}

static void free_stream(sim_object *stream)
{
    sim_object_free(stream);
    sim_counters.streams--;
}

/* Streams and modules go with their context; pools and their memory belong to the device and stay. */
static void reset(sim_device *device)
{
    int streams = 0, modules = 0;
    void *object;
    for (size_t cursor = 0; (object = sim_object_next(KIND_STREAM, device, &cursor)); streams++)
        free_stream(object);
    for (size_t cursor = 0; (object = sim_object_next(KIND_MODULE, device, &cursor)); modules++)
        sim_module_free(object);
    /* Legal, but a leak as soon as anyone else in the process holds the primary context too. */
    if ((streams || modules) && !device->sticky_error)
        sim_violation(0, "the last release left %d streams and %d modules behind", streams, modules);
    device->pending_error = device->sticky_error = CUDA_SUCCESS;
    retained[device->ordinal] = NULL;
}

static CUresult release(sim_device *device)
{
    if (!device)
        return CUDA_ERROR_INVALID_DEVICE;
    if (device->retains == 0)
        return sim_violation(CUDA_ERROR_INVALID_CONTEXT, "the context is not retained");
    sim_counters.context_retains--;
    if (--device->retains == 0)
        reset(device);
    return CUDA_SUCCESS;
}

static CUresult push(CUcontext context)
{
    if (!context)
        return sim_violation(CUDA_ERROR_INVALID_VALUE, "the context is null");
    if (depth == MAX_DEPTH)
        return sim_violation(CUDA_ERROR_OUT_OF_MEMORY, "%d contexts were pushed and never popped", depth);
    for (int i = 0; i < MAX_DEVICES; i++)
        if ((CUcontext)retained[i] == context) {
            stack[depth++] = retained[i];
            sim_counters.context_depth++;
            return CUDA_SUCCESS;
        }
    return sim_violation(CUDA_ERROR_INVALID_CONTEXT, "the context is not retained");
}

static CUresult pop(CUcontext *context)
{
    if (depth == 0)
        return sim_violation(CUDA_ERROR_INVALID_CONTEXT, "this thread has no current context");
    if (context)
        *context = (CUcontext)sim_current_device();
    depth--;
    sim_counters.context_depth--;
    return CUDA_SUCCESS;
}

static CUresult get_current(CUcontext *context)
{
    if (!context)
        return sim_violation(CUDA_ERROR_INVALID_VALUE, "the result pointer is null");
    *context = depth ? (CUcontext)sim_current_device() : NULL;
    return CUDA_SUCCESS;
}

static CUresult get_device(CUdevice *device)
{
    if (!device)
        return sim_violation(CUDA_ERROR_INVALID_VALUE, "the result pointer is null");
    *device = sim_current_device()->ordinal;
    return CUDA_SUCCESS;
}

CUresult sim_check_stream(CUstream stream)
{
    if ((uintptr_t)stream <= LAST_DEFAULT_STREAM)
        return CUDA_SUCCESS;
    const sim_object *object = sim_object_find(stream, KIND_STREAM);
    if (!object)
        return sim_violation(CUDA_ERROR_INVALID_HANDLE, "the stream is not live");
    if (object->device != sim_current_device())
        return sim_violation(CUDA_ERROR_INVALID_HANDLE, "the stream belongs to another context");
    return CUDA_SUCCESS;
}

static CUresult create_stream(CUstream *stream, unsigned flags)
{
    if (!stream || flags > CU_STREAM_NON_BLOCKING)
        return sim_violation(CUDA_ERROR_INVALID_VALUE, "the result pointer is null or the flags are unknown");
    sim_object *object = sim_object_new(KIND_STREAM, sim_current_device(), sizeof *object);
    if (!object)
        return CUDA_ERROR_OUT_OF_MEMORY;
    sim_counters.streams++;
    *stream = sim_handle(object, KIND_STREAM);
    return CUDA_SUCCESS;
}

static CUresult destroy_stream(CUstream stream)
{
    if ((uintptr_t)stream <= LAST_DEFAULT_STREAM)
        return sim_violation(CUDA_ERROR_INVALID_HANDLE, "a default stream cannot be destroyed");
    CUresult error = sim_check_stream(stream);
    if (!error)
        free_stream(sim_object_find(stream, KIND_STREAM));
    return error;
}

CUresult sim_synchronize(void)
{
    sim_device *device = sim_current_device();
    sim_counters.synchronizations++;
    device->sticky_error = device->pending_error;
    return device->sticky_error;
}

static CUresult synchronize_stream(CUstream stream)
{
    CUresult error = sim_check_stream(stream);
    if (error)
        return error;
    sim_pools_settle(sim_current_device());
    return sim_synchronize();
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
    return SIM_CALL(cuDevicePrimaryCtxRetain, retain(context, sim_find_device(device)));
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device)
{
    return SIM_CALL(cuDevicePrimaryCtxRelease_v2, release(sim_find_device(device)));
}

CUresult cuCtxPushCurrent_v2(CUcontext context)
{
    return SIM_CALL(cuCtxPushCurrent_v2, push(context));
}

CUresult cuCtxPopCurrent_v2(CUcontext *context)
{
    return SIM_CALL(cuCtxPopCurrent_v2, pop(context));
}

CUresult cuCtxGetCurrent(CUcontext *context)
{
    return SIM_CALL(cuCtxGetCurrent, get_current(context));
}

CUresult cuCtxGetDevice(CUdevice *device)
{
    return SIM_CALL(cuCtxGetDevice, get_device(device));
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags)
{
    return SIM_CALL(cuStreamCreate, create_stream(stream, flags));
}

CUresult cuStreamDestroy_v2(CUstream stream)
{
    return SIM_CALL(cuStreamDestroy_v2, destroy_stream(stream));
}

CUresult cuStreamSynchronize(CUstream stream)
{
    return SIM_CALL(cuStreamSynchronize, synchronize_stream(stream));
}
