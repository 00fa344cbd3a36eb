/* Conversions for the 16-bit floats, rounding to nearest even. They have no branches, so loops over them vectorise. */
#ifndef TD_HALF_H
#define TD_HALF_H

#include <math.h>
#include <stdint.h>
#include <string.h>

/* Marks a function that is also compiled for CUDA, which defines this for itself. */
#ifndef TD_SCALAR
#define TD_SCALAR static inline __attribute__((always_inline))
#endif

TD_SCALAR uint32_t td_float_bits(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

TD_SCALAR float td_bits_float(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

TD_SCALAR float td_from_float16(uint16_t half)
{
    uint32_t magnitude = half & 0x7fffu, sign = (uint32_t)(half & 0x8000u) << 16;
    uint32_t normal = (magnitude << 13) + ((127u - 15u) << 23);
    uint32_t subnormal = td_float_bits((float)(int32_t)magnitude * 0x1p-24f);
    uint32_t special = (magnitude << 13) | 0x7f800000u;
    return td_bits_float(sign | (magnitude < 0x400u ? subnormal : magnitude < 0x7c00u ? normal : special));
}

TD_SCALAR uint16_t td_to_float16(float value)
{
    uint32_t bits = td_float_bits(value), magnitude = bits & 0x7fffffffu;
    uint32_t normal = (magnitude - ((127u - 15u) << 23) + 0xfffu + ((magnitude >> 13) & 1u)) >> 13;
    /* One half has float16's smallest step as its own, so the addition does the rounding. */
    uint32_t subnormal = td_float_bits(td_bits_float(magnitude) + 0.5f) - td_float_bits(0.5f);
    uint32_t special = magnitude > 0x7f800000u ? 0x7e00u : 0x7c00u;
    uint32_t half = magnitude < 0x38800000u ? subnormal : magnitude < 0x47800000u ? normal : special;
    return (uint16_t)(half | ((bits >> 16) & 0x8000u));
}

TD_SCALAR float td_from_bfloat16(uint16_t half)
{
    return td_bits_float((uint32_t)half << 16);
}

TD_SCALAR uint16_t td_to_bfloat16(float value)
{
    uint32_t bits = td_float_bits(value);
    return (uint16_t)((value != value ? bits | 0x400000u : bits + 0x7fffu + ((bits >> 16) & 1u)) >> 16);
}

/* Narrows to the neighbour whose last bit is odd, so that rounding again to 16 bits is the same as rounding once. */
TD_SCALAR float td_narrow_to_odd(double value)
{
    float nearest = (float)value;
    uint32_t toward_zero = td_float_bits(nearest) - (fabs((double)nearest) > fabs(value));
    return td_bits_float(toward_zero | ((double)nearest != value));
}

#endif
