#include "io/stored.h"

#include <string.h>

#include "core/half.h"
#include "core/util.h"

/* C leaves any other byte in a bool undefined, and NumPy takes it as true. */
static bool tidy_booleans(void *elements, int64_t count)
{
    for (uint8_t *byte = elements; count > 0; count--, byte++)
        *byte = *byte != 0;
    return true;
}

static bool check_uint64(void *elements, int64_t count)
{
    int64_t bits = 0;
    for (int64_t i = 0; i < count; i++)
        bits |= ((const int64_t *)elements)[i];
    return bits >= 0;
}

/* From the last element down, so that none is overwritten before it is read. */
#define WIDEN(name, narrow, wide, expression)                                    \
    static bool name(void *elements, int64_t count)                              \
    {                                                                            \
        for (size_t i = (size_t)count; i-- > 0;) {                               \
            narrow x;                                                            \
            memcpy(&x, (char *)elements + i * sizeof x, sizeof x);               \
            wide result = expression;                                            \
            memcpy((char *)elements + i * sizeof(wide), &result, sizeof result); \
        }                                                                        \
        return true;                                                             \
    }

/* A finite float8 is a float16 with its fields moved down and another bias, which `scale` makes up for. */
static float float8(uint8_t bits, int fraction_bits, float scale)
{
    unsigned half = (bits & 0x80u) << 8 | (bits & 0x7fu) << (10 - fraction_bits);
    bool top = (half & 0x7c00u) == 0x7c00u; /* which float16 keeps for infinity and NaN */
    return td_from_float16((uint16_t)(top ? half - 0x400u : half)) * (top ? 2 * scale : scale);
}

WIDEN(widen_uint16, uint16_t, int32_t, x)
WIDEN(widen_uint32, uint32_t, int64_t, x)
WIDEN(widen_e5m2, uint8_t, float, td_from_float16((uint16_t)(x << 8)))
WIDEN(widen_e4m3, uint8_t, float, (x & 0x7f) == 0x7f ? NAN : float8(x, 3, 256))
WIDEN(widen_e5m2fnuz, uint8_t, float, x == 0x80 ? NAN : float8(x, 2, 0.5f))
WIDEN(widen_e4m3fnuz, uint8_t, float, x == 0x80 ? NAN : float8(x, 3, 128))
WIDEN(widen_e8m0, uint8_t, float, x == 0xff ? NAN : ldexpf(1, x - 127))

/* Tide's own dtypes come first, in their order. */
static const td_stored TYPES[] = {
    {"BOOL", "b1", 1, TIDE_BOOL, tidy_booleans},
    {"U8", "u1", 1, TIDE_UINT8, NULL},
    {"I8", "i1", 1, TIDE_INT8, NULL},
    {"I16", "i2", 2, TIDE_INT16, NULL},
    {"I32", "i4", 4, TIDE_INT32, NULL},
    {"I64", "i8", 8, TIDE_INT64, NULL},
    {"F16", "f2", 2, TIDE_FLOAT16, NULL},
    {"BF16", NULL, 2, TIDE_BFLOAT16, NULL},
    {"F32", "f4", 4, TIDE_FLOAT32, NULL},
    {"F64", "f8", 8, TIDE_FLOAT64, NULL},
    {"U16", "u2", 2, TIDE_INT32, widen_uint16},
    {"U32", "u4", 4, TIDE_INT64, widen_uint32},
    {"U64", "u8", 8, TIDE_INT64, check_uint64},
    {"F8_E5M2", "f1", 1, TIDE_FLOAT32, widen_e5m2}, /* as ml_dtypes saves it */
    {"F8_E4M3", NULL, 1, TIDE_FLOAT32, widen_e4m3},
    {"F8_E5M2FNUZ", NULL, 1, TIDE_FLOAT32, widen_e5m2fnuz},
    {"F8_E4M3FNUZ", NULL, 1, TIDE_FLOAT32, widen_e4m3fnuz},
    {"F8_E8M0", NULL, 1, TIDE_FLOAT32, widen_e8m0},
};

const td_stored *td_find_safetensors_type(const char *name)
{
    for (int i = 0; i < TD_COUNT(TYPES); i++)
        if (strcmp(name, TYPES[i].safetensors) == 0)
            return &TYPES[i];
    return NULL;
}

const td_stored *td_find_npy_type(const char *name)
{
    for (int i = 0; i < TD_COUNT(TYPES); i++)
        if (TYPES[i].npy && strcmp(name, TYPES[i].npy) == 0)
            return &TYPES[i];
    return NULL;
}

const td_stored *td_stored_type(tide_dtype dtype)
{
    return &TYPES[dtype - TIDE_BOOL];
}

#define SWAP_EACH(type, swap)                              \
    for (; count > 0; count--, elements += sizeof(type)) { \
        type word;                                         \
        memcpy(&word, elements, sizeof word);              \
        word = swap(word);                                 \
        memcpy(elements, &word, sizeof word);              \
    }

void td_swap_bytes(char *elements, int64_t count, int size)
{
    if (size == 2) {
        SWAP_EACH(uint16_t, __builtin_bswap16)
    } else if (size == 4) {
        SWAP_EACH(uint32_t, __builtin_bswap32)
    } else if (size == 8) {
        SWAP_EACH(uint64_t, __builtin_bswap64)
    }
}
