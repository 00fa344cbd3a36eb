/*
 * The functions that the op table's expressions call. They keep to what both C and CUDA accept, and the float ones
 * have no branches, so that a loop over one vectorises.
 */
#ifndef TD_SCALAR_MATH_H
#define TD_SCALAR_MATH_H

#include "core/half.h"
#include "kernel/fma.h"

#include "kernel/polynomials.h"

/* ---- exp, log, tanh and erf: inline in float32, where a call per vector would cost as much as the function ---- */

/* Splits x into n * ln(2) + r, and gives exp(r) - 1. `n` comes back in the low bits of a word. */
TD_SCALAR float td_exp_reduced(float x, uint32_t *n)
{
    const float round_off = 0x1.8p23f; /* adding it leaves no bits for a fraction */
    float shifted = TD_FMAF(x, 1.44269504f, round_off), whole = shifted - round_off;
    float r = TD_FMAF(whole, -0x1.7f7d1cp-20f, TD_FMAF(whole, -0x1.62e4p-1f, x));
    *n = td_float_bits(shifted);
    return TD_FMAF(td_exp_polynomial(r), r * r, r);
}

TD_SCALAR float td_power_of_two(uint32_t n)
{
    return td_bits_float((n << 23) + 0x3f800000u);
}

TD_SCALAR float td_expf(float x)
{
    uint32_t n;
    float e = 1.0f + td_exp_reduced(x, &n);
    /* In two halves, since 2^n itself may overflow or be subnormal when the result is not. */
    float result = td_bits_float(td_float_bits(e) + (n >> 1 << 23)) * td_power_of_two(n - (n >> 1));
    float outside = x < 0.0f ? 0.0f : x + INFINITY;
    return fabsf(x) < 104.0f ? result : outside;
}

TD_SCALAR float td_logf(float x)
{
    const uint32_t root_half = 0x3f3504f3u;
    uint32_t bits = td_float_bits(x < 0x1p-126f ? x * 0x1p23f : x) - root_half;
    float exponent = (float)((int32_t)bits >> 23) - (x < 0x1p-126f ? 23.0f : 0.0f);
    float f = td_bits_float((bits & 0x7fffffu) + root_half) - 1.0f;
    float small = TD_FMAF(exponent, 0x1.7f7d1cp-20f, td_log_polynomial(f) * (f * f)) + f;
    float result = x < INFINITY ? TD_FMAF(exponent, 0x1.62e4p-1f, small) : x;
    float outside = x == 0.0f ? -INFINITY : NAN;
    return x <= 0.0f ? outside : result;
}

/* Splits x into n * ln(2) / 2, whose tanh is (2^n - 1) / (2^n + 1), and r; the sum formula joins the two. */
TD_SCALAR float td_tanhf(float x)
{
    const float round_off = 0x1.8p23f + 127; /* with the bias of an exponent */
    float shifted = TD_FMAF(x, 2.88539008f, round_off), r = TD_FMAF(shifted - round_off, -0.346573590f, x);
    float t = r * TD_FMAF(td_tanh_polynomial(r * r), r * r, 1.0f), power = td_bits_float(td_float_bits(shifted) << 23);
    float above = 1.0f + power, below = 1.0f - power;
    float result = TD_FMAF(above, t, -below) / TD_FMAF(-below, t, above);
    return fabsf(x) > 10.0f ? copysignf(1.0f, x) : result;
}

TD_SCALAR float td_erff(float x)
{
    uint32_t n;
    float size = fabsf(x);
    float near = TD_FMAF(td_erf_near_polynomial(x * x), size, size);
    float tail = 1.0f + td_exp_reduced(td_erf_far_polynomial((size > 4.0f ? 4.0f : size) - 1.0f), &n);
    return copysignf(size > 1.0f ? TD_FMAF(-tail, td_power_of_two(n), 1.0f) : near, x);
}

/* log(1 + x) for x from 0 to 1: the second term gives back what the addition rounds away. */
TD_SCALAR float td_log1p_unitf(float x)
{
    float sum = 1.0f + x;
    return td_logf(sum) + (x - (sum - 1.0f)) / sum;
}

#define td_exp exp
#define td_log log
#define td_tanh tanh
#define td_erf erf
#define td_log1p_unit log1p

/* ---- Written once for both float types; `f` is the suffix of the type's library functions ---- */

#define TD_FLOAT_FUNCTIONS(T, f, exact_integers)                                                    \
    TD_SCALAR T td_sigmoid##f(T x)                                                                  \
    {                                                                                               \
        T e = td_exp##f(-fabs##f(x));                                                               \
        return (x < 0 ? e : 1) / (1 + e);                                                           \
    }                                                                                               \
    /* Gives a remainder the divisor's sign, as Lua does. */                                        \
    TD_SCALAR T td_floored##f(T rest, T divisor)                                                    \
    {                                                                                               \
        return ((rest != 0) & ((rest < 0) != (divisor < 0))) ? rest + divisor : rest;               \
    }                                                                                               \
    /* The remainder without fmod(), or NaN when the quotient is too large for that to be exact. */ \
    TD_SCALAR T td_quick_remainder##f(T a, T b)                                                     \
    {                                                                                               \
        T quotient = trunc##f(a / b), rest = TD_HAS_FMA ? fma##f(-quotient, b, a) : fmod##f(a, b);  \
        rest = rest == 0 ? copysign##f((T)0, a) : rest;                                             \
        return fabs##f(quotient) < (exact_integers) ? td_floored##f(rest, b) : (T)NAN;              \
    }

TD_FLOAT_FUNCTIONS(float, f, 0x1p23f)
TD_FLOAT_FUNCTIONS(double, , 0x1p52)

/* A float of type F to an integer from `low` to `high`: it truncates and saturates, and NaN gives 0. Only a value in
 * range is converted, since any other is undefined. */
#define TD_SATURATED(F, x, low, high, Wide) \
    ((x) >= (F)(high) ? (Wide)(high) : (Wide)((x) > (F)(low) ? ((x) < (F)(high) ? (x) : 0) : (x) == (x) ? (F)(low) : 0))

/* ---- Integers: they wrap, and nothing traps ---- */

TD_SCALAR int64_t td_floor_divide64(int64_t a, int64_t b)
{
    if (b == 0 || b == -1)
        return (int64_t)((uint64_t)a * (uint64_t)b);
    return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

/* A float64 quotient of 32-bit integers has the right floor, and unlike integer division it vectorises. */
TD_SCALAR int32_t td_floor_divide32(int32_t a, int32_t b)
{
    int trivial = (b == 0) | (b == -1);
    int32_t quotient = (int32_t)floor((double)a / (double)(trivial ? 1 : b));
    return trivial ? (int32_t)((uint32_t)a * (uint32_t)b) : quotient;
}

#define td_floor_divide(a, b) (sizeof(a) == 8 ? td_floor_divide64(a, b) : td_floor_divide32((int32_t)(a), (int32_t)(b)))

TD_SCALAR uint64_t td_integer_power(int64_t base, int64_t exponent)
{
    if (exponent < 0 && base != 1 && base != -1)
        return 0;
    uint64_t result = 1, square = (uint64_t)base;
    for (uint64_t rest = (uint64_t)(exponent < 0 ? exponent & 1 : exponent); rest != 0; rest >>= 1) {
        result *= rest & 1 ? square : 1;
        square *= square;
    }
    return result;
}

/* ---- Random numbers ---- */

#define TD_THREEFRY_MIX(turn) (x += y, y = ((y << (turn)) | (y >> (32 - (turn)))) ^ x)
#define TD_THREEFRY_ROUNDS(a, b, c, d, key_x, key_y) \
    (TD_THREEFRY_MIX(a), TD_THREEFRY_MIX(b), TD_THREEFRY_MIX(c), TD_THREEFRY_MIX(d), x += (key_x), y += (key_y))

/* Threefry-2x32 with 20 rounds (Salmon et al., 2011). It needs only 32-bit adds and shifts, which every vector unit
 * has. */
TD_SCALAR uint64_t td_threefry(uint64_t counter, uint64_t key)
{
    uint32_t k0 = (uint32_t)key, k1 = (uint32_t)(key >> 32), k2 = k0 ^ k1 ^ 0x1bd11bdau;
    uint32_t x = (uint32_t)counter + k0, y = (uint32_t)(counter >> 32) + k1;
    TD_THREEFRY_ROUNDS(13, 15, 26, 6, k1, k2 + 1);
    TD_THREEFRY_ROUNDS(17, 29, 16, 24, k2, k0 + 2);
    TD_THREEFRY_ROUNDS(13, 15, 26, 6, k0, k1 + 3);
    TD_THREEFRY_ROUNDS(17, 29, 16, 24, k1, k2 + 4);
    TD_THREEFRY_ROUNDS(13, 15, 26, 6, k2, k0 + 5);
    return (uint64_t)y << 32 | x;
}

TD_SCALAR uint64_t td_high_product(uint64_t a, uint64_t b)
{
    uint64_t a_low = (uint32_t)a, b_low = (uint32_t)b;
    uint64_t first = (a >> 32) * b_low + (a_low * b_low >> 32), second = a_low * (b >> 32) + (uint32_t)first;
    return (a >> 32) * (b >> 32) + (first >> 32) + (second >> 32);
}

/* The output function of SplitMix64. */
TD_SCALAR uint64_t td_scramble(uint64_t x)
{
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9u;
    x = (x ^ x >> 27) * 0x94d049bb133111ebu;
    return x ^ x >> 31;
}

/*
 * Where a shuffle of `count` things sends `index`, with no memory and no order among the indices. A Feistel network
 * permutes all numbers of `bits` bits, and is applied again until the result is in range.
 */
TD_SCALAR uint64_t td_shuffled(uint64_t index, uint64_t count, uint64_t key, int bits)
{
    const uint64_t golden = 0x9e3779b97f4a7c15u;
    uint64_t low_mask = ((uint64_t)1 << bits / 2) - 1, high_mask = ((uint64_t)1 << (bits - bits / 2)) - 1;
    do {
        uint64_t low = index & low_mask, high = index >> bits / 2;
        for (uint64_t round = 0; round < 16; round += 2) {
            high ^= td_scramble(key + (low << 4 | round) * golden) & high_mask;
            low ^= td_scramble(key + (high << 4 | round | 1) * golden) & low_mask;
        }
        index = high << bits / 2 | low;
    } while (index >= count);
    return index;
}

/* Scales 128 random bits to an integer below `span` (0 means 2^64), with a bias under 2^-64. */
TD_SCALAR uint64_t td_scale_bits(uint64_t high, uint64_t low, uint64_t span)
{
    uint64_t fraction = high * span;
    return span == 0 ? high : td_high_product(high, span) + (fraction + td_high_product(low, span) < fraction);
}

#endif
