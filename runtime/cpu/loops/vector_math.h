/* SLEEF's functions for this instruction set, and what the vector forms in ops.def use beside them. */
#ifndef TD_VECTOR_MATH_H
#define TD_VECTOR_MATH_H

#include "cpu/loops/isa.h"

#ifdef TD_SLEEF
#include <sleef.h>

typedef float vector_f32 __attribute__((vector_size(VECTOR_BYTES)));
typedef double vector_f64 __attribute__((vector_size(VECTOR_BYTES)));
typedef int64_t vector_mask __attribute__((vector_size(VECTOR_BYTES)));

#if defined(__AVX512F__)
#define SLEEF_f32(name, in32, in64) Sleef_##name##f16_##in32##avx512f
#define SLEEF_f64(name, in32, in64) Sleef_##name##d8_##in64##avx512f
#elif defined(__AVX2__)
#define SLEEF_f32(name, in32, in64) Sleef_##name##f8_##in32##avx2
#define SLEEF_f64(name, in32, in64) Sleef_##name##d4_##in64##avx2
#elif defined(__x86_64__)
#define SLEEF_f32(name, in32, in64) Sleef_##name##f4_##in32##sse2
#define SLEEF_f64(name, in32, in64) Sleef_##name##d2_##in64##sse2
#else
#define SLEEF_f32(name, in32, in64) Sleef_##name##f4_##in32##advsimd
#define SLEEF_f64(name, in32, in64) Sleef_##name##d2_##in64##advsimd
#endif

#define V(name) SLEEF_f64(name, u10, u10)

INLINE vector_f64 magnitude(vector_f64 a)
{
    return (vector_f64)((vector_mask)a & INT64_MAX);
}

INLINE vector_f64 positive_part(vector_f64 a)
{
    return (vector_f64)((vector_mask)a & (vector_mask)(a > 0));
}
#endif

#endif
