/* The loops that move elements between strided memory and registers. They go by an element's size, not its dtype. */
#include <string.h>

#include "cpu/loops/isa.h"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

/* ZIP_n(i, side) takes n lanes from each of two vectors of `side` lanes in turn, from lane i on. */
#define ZIP_1(i, side) (i), (i) + (side)
#define ZIP_2(i, side) ZIP_1(i, side), ZIP_1((i) + 1, side)
#define ZIP_4(i, side) ZIP_2(i, side), ZIP_2((i) + 2, side)
#define ZIP_8(i, side) ZIP_4(i, side), ZIP_4((i) + 4, side)

#define DTYPE 8
#define ZIP ZIP_8
#include "cpu/loops/copies_template.h"
#define DTYPE 16
#define ZIP ZIP_4
#include "cpu/loops/copies_template.h"
#define DTYPE 32
#define ZIP ZIP_2
#include "cpu/loops/copies_template.h"
#define DTYPE 64
#define ZIP ZIP_1
#include "cpu/loops/copies_template.h"

#if defined(__x86_64__)
INLINE void stream_line(char *to, const char *from)
{
    UNROLL
    for (int i = 0; i < TD_CACHE_LINE; i += VECTOR_BYTES) {
#if VECTOR_BYTES == 64
        _mm512_stream_si512((void *)(to + i), _mm512_loadu_si512(from + i));
#elif VECTOR_BYTES == 32
        _mm256_stream_si256((__m256i *)(to + i), _mm256_loadu_si256((const __m256i *)(from + i)));
#else
        _mm_stream_si128((__m128i *)(to + i), _mm_loadu_si128((const __m128i *)(from + i)));
#endif
    }
}

/* `bytes` covers at least a line. Only whole lines are streamed: part of one would cost a read of the rest. */
static void stream(void *destination, const void *source, size_t bytes)
{
    char *to = destination;
    const char *from = source;
    size_t done = td_round_up((uintptr_t)to, TD_CACHE_LINE) - (uintptr_t)to;
    if (done > 0)
        memcpy(to, from, done);
    for (; done + TD_CACHE_LINE <= bytes; done += TD_CACHE_LINE)
        stream_line(to + done, from + done);
    if (done < bytes)
        memcpy(to + done, from + done, bytes - done);
}

static void fence(void)
{
    _mm_sfence();
}
#else
/* Arm cores notice a run of whole-line writes and bypass the cache by themselves. */
static void stream(void *to, const void *from, size_t bytes)
{
    memcpy(to, from, bytes);
}

static void fence(void)
{
}
#endif

static void ramp(int64_t *to, int64_t first, int64_t step, size_t count)
{
    for (size_t i = 0; i < count; i++, first += step)
        to[i] = first;
}

const td_copy_loops PER_ISA(copies) = {{plane_8, plane_16, plane_32, plane_64}, stream, fence, ramp};
