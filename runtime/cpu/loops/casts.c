/* A loop for each conversion that td_emit_cast() asks for. */
#include "cpu/loops/isa.h"
#include "kernel/scalar_math.h"

#ifdef __F16C__
#include <immintrin.h>
#endif

#define CAST_LOOP(function, From, To, expression)                        \
    static void function(void *out, const void *const *in, size_t count) \
    {                                                                    \
        typedef From Source;                                             \
        typedef To Target;                                               \
        const Source *xs = in[0];                                        \
        TD_SIMD                                                          \
        for (size_t i = 0; i < count; i++) {                             \
            Source x = xs[i];                                            \
            ((Target *)out)[i] = (Target)(expression);                   \
        }                                                                \
    }

#define SATURATED(low, high, Wide) TD_SATURATED(Source, x, low, high, Wide)
#define WRAPPED(low, high, Wide) x

#define CASTS_FROM(name, From, TO_INTEGER)                                             \
    CAST_LOOP(name##_to_boolean, From, uint8_t, x != 0)                                \
    CAST_LOOP(name##_to_u8, From, uint8_t, TO_INTEGER(0, UINT8_MAX, int32_t))          \
    CAST_LOOP(name##_to_i8, From, int8_t, TO_INTEGER(INT8_MIN, INT8_MAX, int32_t))     \
    CAST_LOOP(name##_to_i16, From, int16_t, TO_INTEGER(INT16_MIN, INT16_MAX, int32_t)) \
    CAST_LOOP(name##_to_i32, From, int32_t, TO_INTEGER(INT32_MIN, INT32_MAX, int32_t)) \
    CAST_LOOP(name##_to_i64, From, int64_t, TO_INTEGER(INT64_MIN, INT64_MAX, int64_t)) \
    CAST_LOOP(name##_to_f32, From, float, x)                                           \
    CAST_LOOP(name##_to_f64, From, double, x)

CASTS_FROM(u8, uint8_t, WRAPPED)
CASTS_FROM(i8, int8_t, WRAPPED)
CASTS_FROM(i16, int16_t, WRAPPED)
CASTS_FROM(i32, int32_t, WRAPPED)
CASTS_FROM(i64, int64_t, WRAPPED)
CASTS_FROM(f32, float, SATURATED)
CASTS_FROM(f64, double, SATURATED)

CAST_LOOP(bf16_to_f32, uint16_t, float, td_from_bfloat16(x))
CAST_LOOP(f32_to_bf16, float, uint16_t, td_to_bfloat16(x))
CAST_LOOP(f64_to_bf16, double, uint16_t, td_to_bfloat16(td_narrow_to_odd(x)))
CAST_LOOP(f64_to_f16, double, uint16_t, td_to_float16(td_narrow_to_odd(x)))

#ifdef __F16C__
static void f16_to_f32(void *out, const void *const *in, size_t count)
{
    const uint16_t *from = in[0];
    float *to = out;
    size_t i = 0;
    for (; i + 8 <= count; i += 8)
        _mm256_storeu_ps(to + i, _mm256_cvtph_ps(_mm_loadu_si128((const __m128i *)(from + i))));
    for (; i < count; i++)
        to[i] = _cvtsh_ss(from[i]);
}

static void f32_to_f16(void *out, const void *const *in, size_t count)
{
    const float *from = in[0];
    uint16_t *to = out;
    size_t i = 0;
    for (; i + 8 <= count; i += 8)
        _mm_storeu_si128((__m128i *)(to + i), _mm256_cvtps_ph(_mm256_loadu_ps(from + i), _MM_FROUND_TO_NEAREST_INT));
    for (; i < count; i++)
        to[i] = (uint16_t)_mm_cvtsi128_si32(_mm_cvtps_ph(_mm_set_ss(from[i]), _MM_FROUND_TO_NEAREST_INT));
}
#else
CAST_LOOP(f16_to_f32, uint16_t, float, td_from_float16(x))
CAST_LOOP(f32_to_f16, float, uint16_t, td_to_float16(x))
#endif

#define ROW(name)                                                                             \
    [TIDE_BOOL] = name##_to_boolean, [TIDE_UINT8] = name##_to_u8, [TIDE_INT8] = name##_to_i8, \
    [TIDE_INT16] = name##_to_i16, [TIDE_INT32] = name##_to_i32, [TIDE_INT64] = name##_to_i64, \
    [TIDE_FLOAT32] = name##_to_f32, [TIDE_FLOAT64] = name##_to_f64

const td_loop PER_ISA(casts)[TD_DTYPES][TD_DTYPES] = {
    [TIDE_BOOL] = {ROW(u8)},
    [TIDE_UINT8] = {ROW(u8)},
    [TIDE_INT8] = {ROW(i8)},
    [TIDE_INT16] = {ROW(i16)},
    [TIDE_INT32] = {ROW(i32)},
    [TIDE_INT64] = {ROW(i64)},
    [TIDE_FLOAT16] = {[TIDE_FLOAT32] = f16_to_f32},
    [TIDE_BFLOAT16] = {[TIDE_FLOAT32] = bf16_to_f32},
    [TIDE_FLOAT32] = {ROW(f32), [TIDE_FLOAT16] = f32_to_f16, [TIDE_BFLOAT16] = f32_to_bf16},
    [TIDE_FLOAT64] = {ROW(f64), [TIDE_FLOAT16] = f64_to_f16, [TIDE_BFLOAT16] = f64_to_bf16},
};
