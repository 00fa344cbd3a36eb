/* The changes of basis for Winograd's convolution. Each lane of a vector is a channel or a filter. */
#include "cpu/loops/tiles.h"

#define DTYPE f32
#define T float
#include "cpu/loops/vector_template.h"

/* Along one line of a square, for three taps: F(2, 3), which has four points. */
INLINE void change_three(V *out, const V *in, const enum td_basis_change change)
{
    switch (change) {
    case TD_FROM_INPUT:
        out[0] = in[0] - in[2];
        out[1] = in[1] + in[2];
        out[2] = in[2] - in[1];
        out[3] = in[3] - in[1];
        break;
    case TD_FROM_WEIGHT:
        out[0] = in[0];
        out[1] = (in[0] + in[2] + in[1]) * 0.5f;
        out[2] = (in[0] + in[2] - in[1]) * 0.5f;
        out[3] = in[2];
        break;
    case TD_FROM_OUTPUT:
        out[0] = in[0];
        out[1] = in[0] + in[1];
        out[2] = in[0] - in[1];
        out[3] = in[1];
        break;
    case TD_TO_WEIGHT:
        out[0] = (in[1] + in[2]) * 0.5f + in[0];
        out[1] = (in[1] - in[2]) * 0.5f;
        out[2] = (in[1] + in[2]) * 0.5f + in[3];
        break;
    default:
        out[0] = in[1] + in[2] + in[0];
        out[1] = in[1] - in[2] + in[3];
    }
}

/* Five taps are those three, and then two more as F(2, 2), which has three points. */
INLINE void change_line(V *out, const V *in, const enum td_basis_change change, const int taps)
{
    change_three(out, in, change);
    if (taps == 3)
        return;
    switch (change) {
    case TD_FROM_INPUT:
        out[4] = in[3] - in[4];
        out[5] = in[4];
        out[6] = in[5] - in[4];
        break;
    case TD_FROM_WEIGHT:
        out[4] = in[3];
        out[5] = in[3] + in[4];
        out[6] = in[4];
        break;
    case TD_FROM_OUTPUT:
        out[4] = out[0];
        out[5] = out[1];
        out[6] = out[3];
        break;
    case TD_TO_WEIGHT:
        out[3] = in[4] + in[5];
        out[4] = in[5] + in[6];
        break;
    default:
        out[0] += in[4] + in[5];
        out[1] += in[5] + in[6];
    }
}

/* Adds to `*zeros` what is 0 if the results are finite, and otherwise NaN. */
INLINE void change_square(const td_squares *s, const float *from, float *to, V bias, V *zeros,
                          const enum td_basis_change change, const int taps)
{
    enum { MOST = TD_POINTS_ALONG(5) };
    const bool leaves = change == TD_TO_WEIGHT || change == TD_TO_OUTPUT;
    const int plain = change == TD_FROM_INPUT                              ? taps + 1
                      : change == TD_FROM_WEIGHT || change == TD_TO_WEIGHT ? taps
                                                                           : 2;
    const int ins = leaves ? TD_POINTS_ALONG(taps) : plain, outs = leaves ? plain : TD_POINTS_ALONG(taps);
    V columns[MOST][MOST], in[MOST], out[MOST];
    UNROLL
    for (int y = 0; y < ins; y++) {
        UNROLL
        for (int x = 0; x < ins; x++)
            in[x] = load_f32(from + y * s->from.row + x * s->from.column);
        change_line(out, in, change, taps);
        UNROLL
        for (int x = 0; x < outs; x++)
            columns[x][y] = out[x];
    }
    UNROLL
    for (int x = 0; x < outs; x++) {
        change_line(out, columns[x], change, taps);
        UNROLL
        for (int y = 0; y < outs; y++) {
            store_f32(to + y * s->to.row + x * s->to.column, change == TD_TO_OUTPUT ? out[y] + bias : out[y]);
            if (leaves)
                *zeros += out[y] * 0;
        }
    }
}

INLINE bool change_squares(const td_squares *given, const enum td_basis_change change, const int taps)
{
    const td_squares s = *given;
    V zeros = {0};
    for (int64_t i = 0; i < s.count; i++)
        for (int64_t lane = 0; lane < 2 * LANES; lane += LANES)
            change_square(&s, s.from.first + i * s.from.next + lane, s.to.first + i * s.to.next + lane,
                          s.bias ? load_f32(s.bias + lane) : (V){0}, &zeros, change, taps);
    return add_lanes_f32(zeros) == 0;
}

#define CHANGE(name)                                                                            \
    static bool change_##name(const td_squares *squares, int64_t taps)                          \
    {                                                                                           \
        return taps == 3 ? change_squares(squares, name, 3) : change_squares(squares, name, 5); \
    }
CHANGE(TD_FROM_INPUT)
CHANGE(TD_FROM_WEIGHT)
CHANGE(TD_FROM_OUTPUT)
CHANGE(TD_TO_WEIGHT)
CHANGE(TD_TO_OUTPUT)

const td_winograd_loops PER_ISA(winograd) = {
    2 * LANES,
    {change_TD_FROM_INPUT, change_TD_FROM_WEIGHT, change_TD_FROM_OUTPUT, change_TD_TO_WEIGHT, change_TD_TO_OUTPUT}};
