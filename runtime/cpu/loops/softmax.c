/* The passes of a softmax over rows that stay in cache between them. */
#include "cpu/loops/fetch.h"
#include "cpu/loops/words.h"
#include "kernel/scalar_math.h"

#define ROW_LOOP(name, T, op)                                                                   \
    static void name(void *to, const void *from, size_t rows, size_t width, const void *by_row) \
    {                                                                                           \
        typedef T element;                                                                      \
        const element *in = from;                                                               \
        element *out = to;                                                                      \
        for (size_t row = 0; row < rows; row++, in += width, out += width) {                    \
            const element by = ((const element *)by_row)[row];                                  \
            TD_SIMD                                                                             \
            for (size_t i = 0; i < width; i++)                                                  \
                out[i] = in[i] op by;                                                           \
        }                                                                                       \
    }

ROW_LOOP(shift_f32, float, -)
ROW_LOOP(shift_f64, double, -)
ROW_LOOP(scale_f32, float, *)
ROW_LOOP(scale_f64, double, *)

/* ---- float32, with the exponentials summed as they are made ---- */

typedef float floats __attribute__((vector_size(VECTOR_BYTES)));

enum {
    LANES = VECTOR_BYTES / sizeof(float),
    GROUP = 4 * LANES, /* terms whose sums are made in float32, before they join a total in float64 */
    /* The exponentials are 2 to this power too large, so that none is subnormal before it is scaled. */
    LIFT = 32
};

INLINE floats load(const float *x)
{
    floats v;
    memcpy(&v, x, sizeof v);
    return v;
}

/* It passes over a NaN in `b`, which reaches every result through the sum. */
INLINE floats larger(floats a, floats b)
{
    TD_SIMD
    for (int i = 0; i < LANES; i++)
        a[i] = b[i] > a[i] ? b[i] : a[i];
    return a;
}

INLINE float largest_of(const float *row, size_t width)
{
    floats most = load(row + width - LANES), others[3] = {most, most, most};
    size_t i = 0;
    for (; i + GROUP <= width; i += GROUP) {
        most = larger(most, load(row + i));
        UNROLL
        for (size_t j = 0; j < 3; j++)
            others[j] = larger(others[j], load(row + i + (j + 1) * LANES));
    }
    for (; i + LANES < width; i += LANES)
        most = larger(most, load(row + i));
    most = larger(larger(most, others[0]), larger(others[1], others[2]));
    UNROLL
    for (size_t half = VECTOR_BYTES / 2; half >= sizeof(float); half /= 2)
        most = larger(most, (floats)bring_down((words)most, half));
    return most[0];
}

INLINE floats raise_vector(float *out, const float *in, float largest, bool keeps)
{
    floats raised;
    TD_SIMD
    for (int i = 0; i < LANES; i++) {
        uint32_t n;
        float x = in[i] - largest, reduced = td_exp_reduced(x, &n), scale = td_power_of_two(n + LIFT);
        raised[i] = x < -104.0f ? 0.0f : TD_FMAF(reduced, scale, scale);
    }
    if (keeps)
        memcpy(out, &raised, sizeof raised);
    return raised;
}

INLINE doubles widen_and_add(floats v)
{
    float lanes[LANES];
    memcpy(lanes, &v, sizeof v);
    return widen_floats(lanes) + widen_floats(lanes + LANES / 2);
}

INLINE void fetch_next_row(const float *out, const float *in, size_t width)
{
    size_t bytes = width * sizeof(float) > FETCH_AHEAD ? width * sizeof(float) : FETCH_AHEAD;
    fetch_ahead(in, bytes);
    fetch_ahead(out, bytes);
}

/* Gives the sum. The last vector overlaps the one before it. */
INLINE double raise_row(float *out, const float *in, size_t width, float largest, bool keeps)
{
    doubles total = {0};
    floats sums;
    size_t i = 0;
    for (; i + GROUP < width; total += widen_and_add(sums)) {
        sums = -(floats){0};
        UNROLL
        for (size_t j = 0; j < GROUP; j += LANES, i += LANES) {
            if (j * sizeof(float) % TD_CACHE_LINE == 0)
                fetch_next_row(out + i, in + i, width);
            sums += raise_vector(out + i, in + i, largest, keeps);
        }
    }
    for (sums = (floats){0}; i + LANES < width; i += LANES) {
        fetch_next_row(out + i, in + i, width);
        sums += raise_vector(out + i, in + i, largest, keeps);
    }
    floats last = raise_vector(out + width - LANES, in + width - LANES, largest, keeps);
    total += widen_and_add(sums + (floats)replace_start((words)last, (i + LANES - width) * sizeof(float), (words){0}));
    UNROLL
    for (size_t half = VECTOR_BYTES / 2; half >= sizeof(double); half /= 2)
        total += (doubles)bring_down((words)total, half);
    return total[0];
}

INLINE void soften(float *out, const float *in, size_t rows, size_t width, bool logarithm)
{
    for (size_t row = 0; row < rows; row++, in += width, out += width) {
        float largest = largest_of(in, width);
        double sum = raise_row(out, in, width, largest, !logarithm);
        float by = (float)(logarithm ? log(sum / (double)((uint64_t)1 << LIFT)) : 1 / sum);
        TD_SIMD
        for (size_t i = 0; i < width; i++)
            out[i] = logarithm ? in[i] - largest - by : out[i] * by;
    }
}

static void softmax_f32(void *out, const void *in, size_t rows, size_t width)
{
    soften(out, in, rows, width, false);
}

static void log_softmax_f32(void *out, const void *in, size_t rows, size_t width)
{
    soften(out, in, rows, width, true);
}

const td_softmax_loops PER_ISA(softmax)[TD_DTYPES] = {
    [TIDE_FLOAT32] = {shift_f32, scale_f32, {softmax_f32, log_softmax_f32}},
    [TIDE_FLOAT64] = {shift_f64, scale_f64, {NULL, NULL}},
};
