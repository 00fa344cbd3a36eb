/*
 * Running sums and products. Floats are accumulated in float64.
 *
 * A running sum is always an earlier total plus a running sum of what follows it, at every level of grouping. So the
 * sums of terms that are 0 or more never fall, and a 0 repeats the sum before it, which a search among them relies on.
 */
#include "cpu/loops/fetch.h"
#include "cpu/loops/words.h"

enum { LANES = VECTOR_BYTES / sizeof(double) };
typedef float half_of_floats __attribute__((vector_size(VECTOR_BYTES / 2)));

#if VECTOR_BYTES == 64
#define EACH_LANE(f, n) f(0, n), f(1, n), f(2, n), f(3, n), f(4, n), f(5, n), f(6, n), f(7, n)
#elif VECTOR_BYTES == 32
#define EACH_LANE(f, n) f(0, n), f(1, n), f(2, n), f(3, n)
#else
#define EACH_LANE(f, n) f(0, n), f(1, n)
#endif
/* In groups of 2n lanes, the upper half takes the last of the lower half, and the rest a lane of the second vector. */
#define FROM_LOWER_HALF(lane, n) ((lane) & (n) ? (lane) / (n) * (n)-1 : LANES + (lane))
#define LAST(lane, n) (LANES - 1)
#define PICK(a, b, f, n) ((doubles)SHUFFLE(words, (words)(a), (words)(b), EACH_LANE(f, n)))

INLINE doubles sum_within(doubles v)
{
    const doubles nothing = -(doubles){0};
    v += PICK(v, nothing, FROM_LOWER_HALF, 1);
    if (LANES > 2)
        v += PICK(v, nothing, FROM_LOWER_HALF, 2);
    if (LANES > 4)
        v += PICK(v, nothing, FROM_LOWER_HALF, 4);
    return v;
}

/* Sums one vector from element `i` on, and gives the carry for the next. */
INLINE doubles sum_vector(void *out, const void *in, size_t i, double base, doubles carry, bool wide)
{
    doubles v;
    if (wide)
        memcpy(&v, (const double *)in + i, sizeof v);
    v = sum_within(wide ? v : widen_floats((const float *)in + i));
    doubles sums = base + (carry + v);
    half_of_floats narrowed = __builtin_convertvector(sums, half_of_floats);
    if (out && wide)
        memcpy((double *)out + i, &sums, sizeof sums);
    else if (out)
        memcpy((float *)out + i, &narrowed, sizeof narrowed);
    return carry + PICK(v, v, LAST, 0);
}

INLINE td_total sum_floats(void *out, const void *in, size_t count, td_total base, bool wide)
{
    const size_t bytes = wide ? sizeof(double) : sizeof(float), line = TD_CACHE_LINE / bytes;
    doubles carry = -(doubles){0};
    size_t i = 0;
    for (; i + line <= count; i += line) {
        fetch_ahead(in, i * bytes + FETCH_AHEAD);
        if (out)
            fetch_ahead(out, i * bytes + FETCH_AHEAD);
        UNROLL
        for (size_t j = 0; j < line; j += LANES)
            carry = sum_vector(out, in, i + j, base.real, carry, wide);
    }
    for (; i + LANES <= count; i += LANES)
        carry = sum_vector(out, in, i, base.real, carry, wide);
    double total = carry[0];
    for (; i < count; i++) {
        total += wide ? ((const double *)in)[i] : ((const float *)in)[i];
        if (out && wide)
            ((double *)out)[i] = base.real + total;
        else if (out)
            ((float *)out)[i] = (float)(base.real + total);
    }
    return (td_total){.real = total};
}

static td_total sum_f32(void *out, const void *in, size_t count, td_total base)
{
    return out ? sum_floats(out, in, count, base, false) : sum_floats(NULL, in, count, base, false);
}

static td_total sum_f64(void *out, const void *in, size_t count, td_total base)
{
    return out ? sum_floats(out, in, count, base, true) : sum_floats(NULL, in, count, base, true);
}

static td_total sum_i64(void *out, const void *in, size_t count, td_total base)
{
    uint64_t total = 0;
    for (size_t i = 0; i < count; i++) {
        total += ((const uint64_t *)in)[i];
        if (out)
            ((uint64_t *)out)[i] = base.integer + total;
    }
    return (td_total){.integer = total};
}

enum { FEW_COLUMNS = 4, BAND = 32 };

/* A few columns go one at a time through a band of rows, so that the total is in a register. */
#define IN_ORDER_LOOPS(name, T, Total, start, op)                                                                 \
    static void name##_across(void *to, const void *from, size_t rows, size_t width)                              \
    {                                                                                                             \
        typedef T element;                                                                                        \
        const element *in = from;                                                                                 \
        element *out = to;                                                                                        \
        for (size_t row = 0; row < rows; row++, in += width, out += width) {                                      \
            Total total = (start);                                                                                \
            for (size_t i = 0; i < width; i++)                                                                    \
                out[i] = (element)(total = total op in[i]);                                                       \
        }                                                                                                         \
    }                                                                                                             \
    static void name##_down(void *to, const void *from, size_t rows, size_t width, size_t row_stride, void *room, \
                            bool goes_on)                                                                         \
    {                                                                                                             \
        typedef T element;                                                                                        \
        typedef Total total;                                                                                      \
        total *totals = room;                                                                                     \
        const element *in = from;                                                                                 \
        element *out = to;                                                                                        \
        for (size_t i = 0; !goes_on && i < width; i++)                                                            \
            totals[i] = (start);                                                                                  \
        for (size_t first = 0; width <= FEW_COLUMNS && first < rows; first += BAND)                               \
            for (size_t i = 0, end = rows - first < BAND ? rows : first + BAND; i < width; i++) {                 \
                total alone = totals[i];                                                                          \
                for (size_t at = first * row_stride + i; at < end * row_stride; at += row_stride)                 \
                    out[at] = (element)(alone = alone op in[at]);                                                 \
                totals[i] = alone;                                                                                \
            }                                                                                                     \
        for (size_t row = 0; width > FEW_COLUMNS && row < rows; row++, in += row_stride, out += row_stride) {     \
            TD_SIMD                                                                                               \
            for (size_t i = 0; i < width; i++)                                                                    \
                out[i] = (element)(totals[i] = totals[i] op in[i]);                                               \
        }                                                                                                         \
    }

IN_ORDER_LOOPS(sum_i64, uint64_t, uint64_t, 0, +)
IN_ORDER_LOOPS(sum_f32, float, double, -0.0, +)
IN_ORDER_LOOPS(sum_f64, double, double, -0.0, +)
IN_ORDER_LOOPS(product_i64, uint64_t, uint64_t, 1, *)
IN_ORDER_LOOPS(product_f32, float, double, 1, *)
IN_ORDER_LOOPS(product_f64, double, double, 1, *)

const td_scan_loops PER_ISA(scans)[TD_DTYPES] = {
    [TIDE_INT64] = {sum_i64, {sum_i64_across, product_i64_across}, {sum_i64_down, product_i64_down}},
    [TIDE_FLOAT32] = {sum_f32, {sum_f32_across, product_f32_across}, {sum_f32_down, product_f32_down}},
    [TIDE_FLOAT64] = {sum_f64, {sum_f64_across, product_f64_across}, {sum_f64_down, product_f64_down}},
};
