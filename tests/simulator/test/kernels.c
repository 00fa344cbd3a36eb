#include "kernels.h"

/* clang-format off */
const char *const kernels[KERNEL_COUNT] = {
    [INDEX] = KERNEL("",
        "int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;\n"
        "int i = ((block * blockDim.z + threadIdx.z) * blockDim.y + threadIdx.y) * blockDim.x + t;\n"
        "p.out[i] += i + 1;"),

    [POKE] = KERNEL("", "p.out[p.n] = 7;"),

    [MISBEHAVE] = KERNEL("struct __align__(16) Four { int v[4]; };",
        "__shared__ int small[8];\n"
        "if (p.n == 0) { if (t < 40) __syncthreads(); else { p.out[0] = 1; __syncthreads(); } }\n"
        "if (p.n == 1 && t < 20) p.out[t] = __shfl_down_sync(~0u, t, 1);\n"
        "if (p.n == 2) { if (t != 5) p.out[t] = __shfl_xor_sync(~0u, t, 1); __syncthreads(); }\n"
        "if (p.n == 3) p.out[t] = __shfl_xor_sync(1u, t, 1);\n"
        "if (p.n == 4) p.out[t] = __shfl_xor_sync(~0u, t, 1, 12);\n"
        "if (p.n == 5) p.out[t] = __shfl_xor_sync(~0u, t, 1);\n"
        "if (p.n == 6) p.out[0] = ((const Four *)(p.out + 1))->v[3];\n"
        "if (p.n == 7) { int *volatile cells = small; cells[t] = t; }\n"
        "if (p.n == 8) { __syncthreads(); p.out[t] = p.in[t]; }\n"
        "if (p.n == 9) { Four four = *(const Four *)(p.out + 2); p.out[0] = four.v[3]; }\n"
        "if (p.n == 10) { Four four = {{t, t, t, t}}; *(Four *)(p.out + 2) = four; }"),

    /* With n = 0 the barriers in the loop are left out. */
    [SHARED_SUM] = KERNEL(
        "template <typename T> __device__ __forceinline__ T sum(T mine, int t, bool wait) {\n"
        "    __shared__ T part[256];\n"
        "    part[t] = mine;\n"
        "    __syncthreads();\n"
        "#pragma unroll\n"
        "    for (int half = 128; half > 0; half /= 2) {\n"
        "        if (t >= half) return 0;\n"
        "        part[t] += part[t + half];\n"
        "        if (wait) __syncthreads();\n"
        "    }\n"
        "    return part[0];\n"
        "}",
        "const int *__restrict__ in = p.in;\n"
        "unsigned total = sum<unsigned>(in[blockIdx.x * 256 + t], t, p.n);\n"
        "if (t == 0) p.out[blockIdx.x] = total;"),

    [SHUFFLE_SUM] = KERNEL("",
        "__shared__ long long warps[8];\n"
        "double x = p.in[blockIdx.x * 256 + t];\n"
        "for (int step = 16; step > 0; step /= 2) x += __shfl_down_sync(~0u, x, step);\n"
        "if (t % 32 == 0) warps[t / 32] = (long long)x;\n"
        "__syncthreads();\n"
        "if (t >= 8) return;\n"
        "long long y = warps[t];\n"
        "for (int step = 4; step > 0; step /= 2) y += __shfl_xor_sync(0xffu, y, step);\n"
        "if (t == 3) p.out[blockIdx.x] = (int)y;"),

    [SHUFFLE_EDGES] = KERNEL("",
        "p.out[t] = (int)__shfl_down_sync(~0u, (float)t, 3, 8);\n"
        "p.out[32 + t] = __shfl_xor_sync(~0u, (unsigned)t, 8, 8);\n"
        "p.out[64 + t] = __shfl_down_sync(t < 16 ? 0xffffu : 0xffff0000u, (unsigned long long)t << 32, 1) >> 32;"),

    [SHARED_GARBAGE] = KERNEL("",
        "__shared__ __align__(16) int cell[2];\n"
        "p.out[blockIdx.x] = cell[p.n];\n"
        "cell[p.n] = 0;"),

    [ARITHMETIC] = KERNEL(
        "#if __CUDA_ARCH__ != 900 || !defined(__CUDACC_RTC__) || defined(NAN) || defined(INFINITY)\n"
        "#error wrong macros\n"
        "#endif\n"
        "typedef long long int64_t; typedef unsigned long long uint64_t; typedef signed char int8_t;\n"
        "#define EACH(F, G) F(fabs) F(floor) F(ceil) F(rint) F(trunc) F(sqrt) F(cbrt) F(exp) F(exp2) F(expm1) \\\n"
        "    F(log) F(log2) F(log10) F(log1p) F(sin) F(cos) F(tan) F(asin) F(acos) F(atan) F(sinh) F(cosh) \\\n"
        "    F(tanh) F(erf) F(erfc) G(fmod) G(copysign) G(pow) G(hypot) G(atan2) F(nearbyint) F(round) \\\n"
        "    F(exp10) F(logb) F(asinh) F(atanh) F(lgamma) F(tgamma) F(j0) F(j1) F(y0) F(y1) G(fmin) G(fmax) \\\n"
        "    G(fdim) G(nextafter) G(remainder)\n"
        "#define ONE(g) + (fabs(g(d) - g##f(h)) < 1e-6 && g(h) == g##f(h))\n"
        "#define TWO(g) + (fabs(g(d, d) - g##f(h, h)) < 1e-6 && g(h, h) == g##f(h, h))",
        "float one = p.n, h = one / 2, near = one + 0x1p-12f;\n"
        "double d = h;\n"
        "p.out[0] = __float_as_int(one + 0x1p-30f);\n"
        "p.out[1] = __float_as_uint(near * near - __int_as_float(0x3f801000));\n"
        "float fused = fmaf(near, near, -__uint_as_float(0x3f801000u));\n"
        "memcpy(&p.out[2], &fused, sizeof fused);\n"
        "p.out[3] = __umulhi(0x80000000u, 6u * p.n) + __umul64hi(1ull << 63, 60ull * p.n);\n"
        "p.out[4] = __double_as_longlong(fma(__longlong_as_double(0x4000000000000000), d, 1.0)) >> 32;\n"
        "p.out[5] = 0 EACH(ONE, TWO) + (acosh(one) + jn(1, 0 * d) == 0 && ldexp(h, 2) == scalbn(d, 2) && yn(1, h) < 0);"),
};
/* clang-format on */
