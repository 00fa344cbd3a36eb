/* A kernel runs at once, but how it ended stays hidden until the host waits for it. */
#include <string.h>

#include "grid.h"
#include "memory.h"
#include "module.h"

static CUresult check_shape(const sim_kernel *kernel, sim_index grid, sim_index block, unsigned shared_bytes)
{
    if (!grid.x || !grid.y || !grid.z || grid.x > MAX_GRID_X || grid.y > MAX_GRID_YZ || grid.z > MAX_GRID_YZ)
        return sim_violation(CUDA_ERROR_INVALID_VALUE, "a grid of %u x %u x %u is empty or too large", grid.x, grid.y,
                             grid.z);
    unsigned threads = block.x * block.y * block.z;
    if (block.x > MAX_THREADS || block.y > MAX_THREADS || block.z > MAX_BLOCK_Z || !threads || threads > MAX_THREADS)
        return sim_violation(CUDA_ERROR_INVALID_VALUE, "a block of %u x %u x %u is empty or too large", block.x,
                             block.y, block.z);
    if (threads > kernel->launch_bound)
        return sim_violation(CUDA_ERROR_INVALID_VALUE, "%u threads pass the launch bound of %u", threads,
                             kernel->launch_bound);
    if (kernel->shared_bytes + shared_bytes > MAX_SHARED_BYTES)
        return sim_violation(CUDA_ERROR_INVALID_VALUE, "%zu bytes of shared memory are too many",
                             kernel->shared_bytes + shared_bytes);
    return CUDA_SUCCESS;
}

static CUresult execute(const sim_device *device, const sim_kernel *kernel, sim_index grid, sim_index block,
                        const void *parameters)
{
    static uint64_t given[MAX_PARAMETER_BYTES / sizeof(uint64_t)];
    static _Alignas(256) uint64_t translated[SIM_COUNT(given)];
    size_t words = kernel->parameter_size / sizeof(uint64_t);
    memcpy(given, parameters, kernel->parameter_size);
    memcpy(translated, given, kernel->parameter_size);
    for (size_t i = 0; i < words; i++)
        translated[i] = sim_translate(device, given[i]);

    const char *message;
    CUresult error = sim_run_grid(kernel, grid, block, translated, &message);
    for (size_t i = 0; i < words; i++) {
        const char *problem = error == CUDA_ERROR_ILLEGAL_ADDRESS ? sim_explain_address(device, given[i]) : NULL;
        if (problem)
            return sim_violation(error, "%s; byte %zu of the parameters points to %s", message, i * sizeof *given,
                                 problem);
        if (translated[i] != given[i] && sim_was_overrun(given[i]))
            return sim_violation(CUDA_ERROR_ILLEGAL_ADDRESS,
                                 "the kernel wrote outside the allocation at byte %zu of its parameters",
                                 i * sizeof *given);
    }
    return error ? sim_violation(error, "%s", message) : CUDA_SUCCESS;
}

static CUresult launch(CUfunction function, sim_index grid, sim_index block, unsigned shared_bytes, CUstream stream,
                       void **parameters, void **extra)
{
    const sim_module *module = sim_find_module(function, KIND_FUNCTION);
    if (!module)
        return CUDA_ERROR_INVALID_HANDLE;
    CUresult error = sim_check_stream(stream);
    if (!error)
        error = check_shape(&module->kernel, grid, block, shared_bytes);
    if (error)
        return error;
    if (!parameters || !parameters[0] || extra)
        return sim_violation(CUDA_ERROR_INVALID_VALUE, "the parameters must be given in kernelParams, and only there");
    sim_counters.launches++;
    sim_device *device = sim_current_device();
    if (!device->pending_error)
        device->pending_error = sim_take_kernel_fault();
    if (!device->pending_error)
        device->pending_error = execute(device, &module->kernel, grid, block, parameters[0]);
    return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                        unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream, void **parameters,
                        void **extra)
{
    sim_index grid = {grid_x, grid_y, grid_z}, block = {block_x, block_y, block_z};
    return SIM_CALL(cuLaunchKernel, launch(function, grid, block, shared_bytes, stream, parameters, extra));
}
