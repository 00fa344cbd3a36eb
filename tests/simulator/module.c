#include "module.h"

#include <dlfcn.h>
#include <string.h>

#include "compiler.h"

sim_module *sim_find_module(const void *handle, sim_kind kind)
{
    sim_module *module = sim_object_find(handle, kind);
    if (module && module->object.device == sim_current_device())
        return module;
    sim_violation(0, "the module %s", module ? "belongs to another context" : "is not live");
    return NULL;
}

void sim_module_free(sim_module *module)
{
    sim_kernel_unload(&module->kernel);
    sim_object_free(&module->object);
    sim_counters.modules--;
}

static CUresult load(CUmodule *handle, const void *image)
{
    if (!handle || !image)
        return sim_violation(CUDA_ERROR_INVALID_VALUE, "an argument is null");
    sim_image_header header;
    if (!sim_image_check(image, SIZE_MAX, &header))
        return CUDA_ERROR_INVALID_IMAGE;
    /* A cubin also runs on later minor versions of its architecture. */
    sim_device *device = sim_current_device();
    int built_for = (int)header.architecture;
    if (built_for / 10 != device->architecture / 10 || built_for > device->architecture ||
        header.sanitized != (SIM_ASAN || SIM_UBSAN) || header.toolchain != sim_toolchain())
        return CUDA_ERROR_NO_BINARY_FOR_GPU;
    sim_module *module = sim_object_new(KIND_MODULE, device, sizeof *module);
    if (!module)
        return CUDA_ERROR_OUT_OF_MEMORY;
    const char *problem = sim_kernel_load(&module->kernel, (const char *)image + sizeof header, header.size);
    if (problem) {
        sim_object_free(&module->object);
        return sim_violation(CUDA_ERROR_SHARED_OBJECT_INIT_FAILED, "%s", problem);
    }
    sim_counters.modules++;
    *handle = sim_handle(&module->object, KIND_MODULE);
    return CUDA_SUCCESS;
}

static CUresult unload(sim_module *module)
{
    if (!module)
        return CUDA_ERROR_INVALID_HANDLE;
    sim_module_free(module);
    return CUDA_SUCCESS;
}

static CUresult get_function(CUfunction *function, const sim_module *module, const char *name)
{
    if (!module)
        return CUDA_ERROR_INVALID_HANDLE;
    if (!function || !name)
        return sim_violation(CUDA_ERROR_INVALID_VALUE, "an argument is null");
    /* Without extern "C" and __global__, the kernel is not exported under its own name. */
    if (strcmp(name, "tide_kernel") != 0 || !dlsym(module->kernel.library, name))
        return sim_violation(CUDA_ERROR_NOT_FOUND, "the module has no kernel named %s", name);
    *function = sim_handle(&module->object, KIND_FUNCTION);
    return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    return SIM_CALL(cuModuleLoadData, load(module, image));
}

CUresult cuModuleUnload(CUmodule module)
{
    return SIM_CALL(cuModuleUnload, unload(sim_find_module(module, KIND_MODULE)));
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name)
{
    return SIM_CALL(cuModuleGetFunction, get_function(function, sim_find_module(module, KIND_MODULE), name));
}
