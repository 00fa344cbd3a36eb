/* Test kernels. All are valid CUDA, though some misbehave when they run. */
#ifndef SIM_TEST_KERNELS_H
#define SIM_TEST_KERNELS_H

#define KERNEL(declarations, body)                                                                              \
    "struct Parameters { const int *in; int *out; int n; };\n" declarations "\n"                                \
    "extern \"C\" __global__ void __launch_bounds__(256) tide_kernel(const __grid_constant__ Parameters p) {\n" \
    "[[maybe_unused]] const int t = threadIdx.x;\n" body "\n}\n"

typedef enum {
    INDEX,
    POKE,
    MISBEHAVE,
    SHARED_SUM,
    SHUFFLE_SUM,
    SHUFFLE_EDGES,
    SHARED_GARBAGE,
    ARITHMETIC,
    KERNEL_COUNT
} kernel_name;
extern const char *const kernels[KERNEL_COUNT];

#endif
