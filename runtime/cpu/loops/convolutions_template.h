/* The loops of convolution and pooling for elements of type T. WHOLE is the integer of the same size. */
#include "cpu/loops/vector_template.h"

#define MASK PER_DTYPE(mask)
#define LANE_NUMBERS ((MASK){PER_DTYPE(RAMP)(0, 1)})

typedef WHOLE MASK __attribute__((vector_size(VECTOR_BYTES)));

/* Every element, or every other one. It reads `step` whole vectors. */
INLINE V PER_DTYPE(load_stepping)(const T *from, const int64_t step)
{
    if (step == 1)
        return PER_DTYPE(load)(from);
#if VECTOR_BYTES == 32 /* GCC's own choice takes three times as long on some processors */
    if (sizeof(T) == 4)
        return (V)_mm256_permute4x64_pd(
            (__m256d)_mm256_shuffle_ps((__m256)PER_DTYPE(load)(from), (__m256)PER_DTYPE(load)(from + LANES), 0x88),
            0xd8);
#endif
    return SHUFFLE(MASK, PER_DTYPE(load)(from), PER_DTYPE(load)(from + LANES), PER_DTYPE(RAMP)(0, 2));
}

INLINE V PER_DTYPE(choose)(MASK mask, V where_set, V elsewhere)
{
#if VECTOR_BYTES == 32
    return (V)_mm256_blendv_ps((__m256)elsewhere, (__m256)where_set, (__m256)mask);
#else
    return (V)blend((words)mask, (words)where_set, (words)elsewhere);
#endif
}

/* Whether elements `first` up to `end`, counted from one that is in the extent, are in it too. */
INLINE bool PER_DTYPE(can_read)(td_extent extent, const T *from, int64_t first, int64_t end)
{
    return first >= (const T *)extent.begin - from && end <= (const T *)extent.end - from;
}

/* Writes the first `count` lanes. */
INLINE void PER_DTYPE(store_start)(T *to, V v, int64_t count, bool adds)
{
    T lanes[LANES];
    PER_DTYPE(store)(lanes, v);
    int64_t done = 0;
    UNROLL
    for (int64_t run = LANES / 2; run > 0; run /= 2) {
        if (!(count & run))
            continue;
        TD_SIMD
        for (int64_t j = done; j < done + run; j++)
            to[j] = adds ? to[j] + lanes[j] : lanes[j];
        done += run;
    }
}

#include "cpu/loops/convolution_tiles.h"
#include "cpu/loops/convolution_unfold.h"
#include "cpu/loops/pooling.h"

#undef MULTIPLY_ADD
#undef WHOLE
#undef T
#undef DTYPE
