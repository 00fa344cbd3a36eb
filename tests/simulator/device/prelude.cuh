/* CUDA C++ as far as Tide's kernels use it, for the host compiler. Every line here is paid for by every compile. */
#define __CUDACC__ 1
#define __CUDACC_RTC__ 1
#define SIM_EXPORT extern "C" __attribute__((visibility("default")))

#define __global__ __attribute__((visibility("default")))
#define __device__
#define __grid_constant__
#define __forceinline__ inline
#define __align__(n) __attribute__((aligned(n)))
/* Blocks run one at a time, so one copy serves all. The loader finds it in the symbol table. */
#define __shared__ static __attribute__((used))
/* This stands between `void` and the kernel's name. It ends that declaration, records the bound, and starts again. */
#define __launch_bounds__(threads, ...)                \
    sim_unused();                                      \
    SIM_EXPORT const int sim_launch_bound = (threads); \
    SIM_EXPORT void

typedef __SIZE_TYPE__ size_t;

extern "C" {
__attribute__((visibility("default"))) sim_state sim_shared_state;
}
#define threadIdx (static_cast<const sim_index &>(sim_shared_state.thread))
#define blockIdx (static_cast<const sim_index &>(sim_shared_state.block))
#define blockDim (static_cast<const sim_index &>(sim_shared_state.block_size))
#define gridDim (static_cast<const sim_index &>(sim_shared_state.grid_size))

/* The loader looks for this name: a kernel without it needs no fibers. */
__attribute__((noinline)) inline unsigned long long sim_meet_others(const sim_meeting &meeting)
{
    return sim_shared_state.meet(&meeting);
}

#define __syncthreads() ((void)sim_meet_others({SIM_BARRIER, __COUNTER__, __LINE__}))

template <typename T> inline T sim_shuffle(sim_meeting_kind kind, unsigned mask, T value, unsigned operand, int width)
{
    unsigned long long bits = 0;
    __builtin_memcpy(&bits, &value, sizeof value);
    bits = sim_meet_others({kind, 0, 0, mask, operand, sizeof value, width, bits});
    __builtin_memcpy(&value, &bits, sizeof value);
    return value;
}

#define SIM_SHUFFLES(T)                                                               \
    inline T __shfl_down_sync(unsigned mask, T value, unsigned delta, int width = 32) \
    {                                                                                 \
        return sim_shuffle(SIM_SHUFFLE_DOWN, mask, value, delta, width);              \
    }                                                                                 \
    inline T __shfl_xor_sync(unsigned mask, T value, int lanes, int width = 32)       \
    {                                                                                 \
        return sim_shuffle(SIM_SHUFFLE_XOR, mask, value, lanes, width);               \
    }
SIM_SHUFFLES(int)
SIM_SHUFFLES(unsigned)
SIM_SHUFFLES(long long)
SIM_SHUFFLES(unsigned long long)
SIM_SHUFFLES(float)
SIM_SHUFFLES(double)

inline unsigned __ballot_sync(unsigned mask, bool vote)
{
    unsigned votes = (unsigned)vote << threadIdx.x % 32;
    for (int gap = 1; gap < 32; gap *= 2)
        votes |= __shfl_xor_sync(mask, votes, gap);
    return votes;
}

inline int __popc(unsigned bits)
{
    return bits ? 1 + __popc(bits & (bits - 1)) : 0; /* the builtin may need a library that is not linked */
}

/* Threads take turns, and give way only where they meet, so any update is atomic. */
#define SIM_ATOMIC(name, T, updated, ...) \
    inline T name(T *target, __VA_ARGS__) \
    {                                     \
        const T old = *target;            \
        *target = (updated);              \
        return old;                       \
    }
#define SIM_ATOMIC_ADD(T) SIM_ATOMIC(atomicAdd, T, old + value, T value)
#define SIM_ATOMICS(T)                                           \
    SIM_ATOMIC_ADD(T)                                            \
    SIM_ATOMIC(atomicMax, T, value > old ? value : old, T value) \
    SIM_ATOMIC(atomicCAS, T, old == expected ? value : old, T expected, T value)
SIM_ATOMIC_ADD(float)
SIM_ATOMIC_ADD(double)
SIM_ATOMICS(unsigned)
SIM_ATOMICS(unsigned long long)

inline unsigned __umulhi(unsigned a, unsigned b)
{
    return (unsigned long long)a * b >> 32;
}

inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b)
{
    return (unsigned __int128)a * b >> 64;
}

#define SIM_BIT_CAST(name, From, To)         \
    inline To name(From from)                \
    {                                        \
        return __builtin_bit_cast(To, from); \
    }
SIM_BIT_CAST(__float_as_uint, float, unsigned)
SIM_BIT_CAST(__uint_as_float, unsigned, float)
SIM_BIT_CAST(__float_as_int, float, int)
SIM_BIT_CAST(__int_as_float, int, float)
SIM_BIT_CAST(__double_as_longlong, double, long long)
SIM_BIT_CAST(__longlong_as_double, long long, double)

#pragma GCC visibility push(default)
extern "C" void *memcpy(void *, const void *, size_t) noexcept;

/* Each function from numbers to a float that both C and CUDA have, for any op. The plain name is overloaded. */
#define SIM_MATH(name, doubles, floats)       \
    extern "C" double name doubles noexcept;  \
    extern "C" float name##f floats noexcept; \
    float name floats noexcept __asm__(#name "f");
#define SIM_UNARY(name) SIM_MATH(name, (double), (float))
#define SIM_BINARY(name) SIM_MATH(name, (double, double), (float, float))
SIM_UNARY(fabs)
SIM_UNARY(floor)
SIM_UNARY(ceil)
SIM_UNARY(rint)
SIM_UNARY(nearbyint)
SIM_UNARY(round)
SIM_UNARY(trunc)
SIM_UNARY(sqrt)
SIM_UNARY(cbrt)
SIM_UNARY(exp)
SIM_UNARY(exp2)
SIM_UNARY(exp10)
SIM_UNARY(expm1)
SIM_UNARY(log)
SIM_UNARY(log2)
SIM_UNARY(log10)
SIM_UNARY(log1p)
SIM_UNARY(logb)
SIM_UNARY(sin)
SIM_UNARY(cos)
SIM_UNARY(tan)
SIM_UNARY(asin)
SIM_UNARY(acos)
SIM_UNARY(atan)
SIM_UNARY(sinh)
SIM_UNARY(cosh)
SIM_UNARY(tanh)
SIM_UNARY(asinh)
SIM_UNARY(acosh)
SIM_UNARY(atanh)
SIM_UNARY(erf)
SIM_UNARY(erfc)
SIM_UNARY(lgamma)
SIM_UNARY(tgamma)
SIM_UNARY(j0)
SIM_UNARY(j1)
SIM_UNARY(y0)
SIM_UNARY(y1)
SIM_BINARY(fmin)
SIM_BINARY(fmax)
SIM_BINARY(fdim)
SIM_BINARY(nextafter)
SIM_BINARY(remainder)
SIM_BINARY(fmod)
SIM_BINARY(copysign)
SIM_BINARY(pow)
SIM_BINARY(hypot)
SIM_BINARY(atan2)
SIM_MATH(ldexp, (double, int), (float, int))
SIM_MATH(scalbn, (double, int), (float, int))
SIM_MATH(jn, (int, double), (int, float))
SIM_MATH(yn, (int, double), (int, float))
SIM_MATH(fma, (double, double, double), (float, float, float))
#pragma GCC visibility pop
