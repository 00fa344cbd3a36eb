/* What the loops that keep a tile of sums in registers need of the instruction set. */
#ifndef TD_LOOPS_TILES_H
#define TD_LOOPS_TILES_H

#include "cpu/loops/words.h"

/* With a check at every access, the unrolled copies take several times as long to compile, and show nothing more. */
#ifdef __SANITIZE_ADDRESS__
#undef INLINE
#undef UNROLL
#define INLINE static inline
#define UNROLL
#endif

/* A tile's sums, a row of `b` and an element of `a` fill the registers, of which there are 32 or 16. */
#if VECTOR_BYTES == 64 || defined(__aarch64__)
#define TILE_VECTORS 4
#else
#define TILE_VECTORS 2
#endif

#define UNFUSED(a, b, c) ((a) * (b) + (c))
#if VECTOR_BYTES == 64
#define FUSED_32 _mm512_fmadd_ps
#define FUSED_64 _mm512_fmadd_pd
#elif VECTOR_BYTES == 32
#define FUSED_32 _mm256_fmadd_ps
#define FUSED_64 _mm256_fmadd_pd
#elif defined(__aarch64__)
#include <arm_neon.h>
#define FUSED_32(a, b, c) vfmaq_f32(c, a, b)
#define FUSED_64(a, b, c) vfmaq_f64(c, a, b)
#else
#define FUSED_32 UNFUSED
#define FUSED_64 UNFUSED
#endif

/* The first `bytes` of a vector, a multiple of 4, and zeros after them. It reads no further. */
INLINE words load_start(const void *from, size_t bytes)
{
#if VECTOR_BYTES == 64
    return (words)_mm512_maskz_loadu_epi32((__mmask16)((1u << bytes / 4) - 1), from);
#elif VECTOR_BYTES == 32
    return (words)_mm256_maskload_epi32(from, (__m256i)replace_start((words){0}, bytes, ~(words){0}));
#else
    uint32_t parts[4] = {0};
    UNROLL
    for (size_t i = 0; i < 4; i++)
        if (4 * i < bytes)
            memcpy(&parts[i], (const char *)from + 4 * i, 4);
    typedef uint32_t quarters __attribute__((vector_size(16)));
    return (words)(quarters){parts[0], parts[1], parts[2], parts[3]};
#endif
}

#endif
