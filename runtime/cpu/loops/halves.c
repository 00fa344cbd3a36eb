/* The cheap ops of two operands on 16-bit floats, which widen, compute in float32 and round in one pass. */
#include "cpu/loops/isa.h"
#include "kernel/scalar_math.h"

#define T float
#define F(name) name##f

typedef float (*binary)(float a, float b);

#ifdef __F16C__
#include <immintrin.h>

INLINE void on_float16(binary op, uint16_t *out, const uint16_t *as, const uint16_t *bs, size_t count)
{
    enum { LANES = 8 };
    size_t i = 0;
#pragma GCC unroll 2
    for (; i + LANES <= count; i += LANES) {
        float a[LANES], b[LANES];
        _mm256_storeu_ps(a, _mm256_cvtph_ps(_mm_loadu_si128((const __m128i *)(as + i))));
        _mm256_storeu_ps(b, _mm256_cvtph_ps(_mm_loadu_si128((const __m128i *)(bs + i))));
        TD_SIMD
        for (int lane = 0; lane < LANES; lane++)
            a[lane] = op(a[lane], b[lane]);
        _mm_storeu_si128((__m128i *)(out + i), _mm256_cvtps_ph(_mm256_loadu_ps(a), _MM_FROUND_TO_NEAREST_INT));
    }
    for (; i < count; i++) {
        __m128 result = _mm_set_ss(op(_cvtsh_ss(as[i]), _cvtsh_ss(bs[i])));
        out[i] = (uint16_t)_mm_cvtsi128_si32(_mm_cvtps_ph(result, _MM_FROUND_TO_NEAREST_INT));
    }
}
#else
INLINE void on_float16(binary op, uint16_t *out, const uint16_t *as, const uint16_t *bs, size_t count)
{
    TD_SIMD
    for (size_t i = 0; i < count; i++)
        out[i] = td_to_float16(op(td_from_float16(as[i]), td_from_float16(bs[i])));
}
#endif

/* Takes and gives the upper halves of words. A NaN that comes of bfloat16s has no lower half, so it cannot carry. */
INLINE uint32_t on_upper_halves(binary op, uint32_t a, uint32_t b)
{
    const uint32_t upper = 0xffff0000u, bits = td_float_bits(op(td_bits_float(a & upper), td_bits_float(b & upper)));
    return (bits + 0x7fffu + (bits >> 16 & 1u)) & upper;
}

/* Two to a word, which needs no shuffles. */
INLINE void on_bfloat16(binary op, uint16_t *out, const uint16_t *as, const uint16_t *bs, size_t count)
{
    typedef uint32_t pair __attribute__((aligned(2), may_alias));
    TD_SIMD
    for (size_t i = 0; i < count / 2; i++) {
        uint32_t a = ((const pair *)as)[i], b = ((const pair *)bs)[i];
        ((pair *)out)[i] = on_upper_halves(op, a, b) | on_upper_halves(op, a << 16, b << 16) >> 16;
    }
    if (count % 2)
        out[count - 1] =
            (uint16_t)(on_upper_halves(op, (uint32_t)as[count - 1] << 16, (uint32_t)bs[count - 1] << 16) >> 16);
}

#define LOOPS(name, expression)                                             \
    INLINE float name##_of(float a, float b)                                \
    {                                                                       \
        return expression;                                                  \
    }                                                                       \
    static void name##_f16(void *out, const void *const *in, size_t count)  \
    {                                                                       \
        on_float16(name##_of, out, in[0], in[1], count);                    \
    }                                                                       \
    static void name##_bf16(void *out, const void *const *in, size_t count) \
    {                                                                       \
        on_bfloat16(name##_of, out, in[0], in[1], count);                   \
    }

/* Keeps the rows of ops.def that make a float of two by a plain expression. */
/* clang-format off */
#define IF_1(...)
#define IF_2 KEEP
#define IF_3(...)
#define IF_4(...)
#define IF_ANY KEEP
#define IF_NUMBER KEEP
#define IF_FLOAT KEEP
#define IF_COMPARE DROP
#define IF_LOGIC DROP
#define IF_BITWISE DROP
#define IF_INTERNAL DROP
#define IF_PLAIN KEEP
#define IF_SLEEF(...) DROP
#define IF_QUICK(...) DROP
#define IF_SLEEF64(...) DROP
#define IF_QUICK_SLEEF DROP
/* clang-format on */

#define OP(name, arity, rule, integers, floats, form) IF_##arity(IF_##rule(IF_##form(LOOPS(name, floats))))
#include "kernel/ops.def"
#undef OP

const td_loop PER_ISA(halves)[TD_OP_COUNT][2] = {
#define OP(name, arity, rule, integers, floats, form) \
    IF_##arity(IF_##rule(IF_##form([TD_OP_##name] = {name##_f16, name##_bf16}, )))
#include "kernel/ops.def"
#undef OP
};
