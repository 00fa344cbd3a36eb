/* Compiles only if the simulator's declarations agree with the toolkit's. */
#include <cuda.h>
#include <nvrtc.h>
#ifdef SIM_CHECK_ALGEBRA
#include <cublas_v2.h>
#include <cusolverDn.h>
#else
#define SIM_WITHOUT_ALGEBRA
#endif

#include "pool_properties.h"

#define CONSTANT(name, value) _Static_assert((name) == (value), #name);
#define DRIVER_RESULT(name, value, text) CONSTANT(name, value)
#define NVRTC_RESULT(name, value) CONSTANT(name, value)
#include "constants.def"

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types. */
#define ENTRY(result, name, traits, code, parameters) \
    _Static_assert(__builtin_types_compatible_p(__typeof__(name), result parameters), #name);
#include "entries.def"
/* NOLINTEND(bugprone-macro-parentheses) */
_Static_assert(__builtin_types_compatible_p(__typeof__(nvrtcGetErrorString), const char *(nvrtcResult)), "its type");

_Static_assert(sizeof(CUresult) == sizeof(int) && sizeof(nvrtcResult) == sizeof(int), "results");
_Static_assert(sizeof(CUdevice_attribute) == sizeof(int) && sizeof(CUmemPool_attribute) == sizeof(int), "attributes");
_Static_assert(__builtin_types_compatible_p(CUdevice, int), "CUdevice");
_Static_assert(__builtin_types_compatible_p(CUdeviceptr, unsigned long long), "CUdeviceptr");

#define SAME_OFFSET(field) \
    _Static_assert(offsetof(CUmemPoolProps, field) == offsetof(sim_pool_properties, field), #field)
_Static_assert(sizeof(CUmemPoolProps) == sizeof(sim_pool_properties), "CUmemPoolProps");
SAME_OFFSET(allocType);
SAME_OFFSET(handleTypes);
SAME_OFFSET(location.type);
SAME_OFFSET(location.id);
SAME_OFFSET(win32SecurityAttributes);
#if CUDA_VERSION >= 12080
SAME_OFFSET(maxSize);
SAME_OFFSET(usage);
SAME_OFFSET(reserved);
#endif
