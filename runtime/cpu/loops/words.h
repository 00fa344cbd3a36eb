/* Operations on whole vectors that do not depend on the dtype in them. */
#ifndef TD_WORDS_H
#define TD_WORDS_H

#include <string.h>

#include "cpu/loops/isa.h"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

typedef uint64_t words __attribute__((vector_size(VECTOR_BYTES)));
typedef double doubles __attribute__((vector_size(VECTOR_BYTES)));

#if VECTOR_BYTES == 64
#define SWAP_WORDS(v, n) SHUFFLE(words, v, v, 0 ^ (n), 1 ^ (n), 2 ^ (n), 3 ^ (n), 4 ^ (n), 5 ^ (n), 6 ^ (n), 7 ^ (n))
#elif VECTOR_BYTES == 32
#define SWAP_WORDS(v, n) SHUFFLE(words, v, v, (n) % 4, 1 ^ (n) % 4, 2 ^ (n) % 4, 3 ^ (n) % 4)
#else
#define SWAP_WORDS(v, n) SHUFFLE(words, v, v, 1, 0)
#endif

/* A vector that starts with the bytes from `half` to twice that. */
INLINE words bring_down(words v, size_t half)
{
    if (half < 8)
        return __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? v >> (8 * half) : v << (8 * half);
    if (half == 8)
        return SWAP_WORDS(v, 1);
    if (half == 16)
        return SWAP_WORDS(v, 2);
    return SWAP_WORDS(v, 4);
}

INLINE words blend(words mask, words where_set, words elsewhere)
{
    return (mask & where_set) | (~mask & elsewhere);
}

INLINE words replace_start(words v, size_t bytes, words filler)
{
    static const int64_t window[16] = {-1, -1, -1, -1, -1, -1, -1, -1};
    if (__builtin_constant_p(bytes) && bytes == 0)
        return v;
    words mask;
    memcpy(&mask, (const char *)&window[8] - bytes, VECTOR_BYTES);
    return blend(mask, filler, v);
}

/* The place of the first byte of a comparison's result that is set, or VECTOR_BYTES if none is. */
INLINE size_t first_set_byte(words v)
{
#if defined(__x86_64__)
#if VECTOR_BYTES == 64
    uint64_t bits = _mm512_movepi8_mask((__m512i)v);
#elif VECTOR_BYTES == 32
    uint64_t bits = (uint32_t)_mm256_movemask_epi8((__m256i)v);
#else
    uint64_t bits = (uint32_t)_mm_movemask_epi8((__m128i)v);
#endif
    return bits != 0 ? (size_t)__builtin_ctzll(bits) : VECTOR_BYTES;
#else
    if ((v[0] | v[1]) == 0)
        return VECTOR_BYTES;
    uint64_t word = v[v[0] == 0];
    int bit = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? __builtin_ctzll(word) : __builtin_clzll(word);
    return (size_t)(8 * (v[0] == 0) + bit / 8);
#endif
}

INLINE doubles widen_floats(const float *x)
{
#if VECTOR_BYTES == 64
    return _mm512_cvtps_pd(_mm256_loadu_ps(x));
#elif VECTOR_BYTES == 32
    return _mm256_cvtps_pd(_mm_loadu_ps(x));
#elif defined(__x86_64__)
    return _mm_cvtps_pd(_mm_castsi128_ps(_mm_loadl_epi64((const __m128i *)x)));
#else
    return (doubles){x[0], x[1]};
#endif
}

/* a * b + c, in one step where that is no slower. */
INLINE doubles multiply_add(doubles a, doubles b, doubles c)
{
#if VECTOR_BYTES == 64
    return _mm512_fmadd_pd(a, b, c);
#elif VECTOR_BYTES == 32
    return _mm256_fmadd_pd(a, b, c);
#else
    return a * b + c;
#endif
}

#endif
