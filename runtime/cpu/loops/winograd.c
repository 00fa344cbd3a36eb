/* The changes of basis for Winograd's convolution, F(2 x 2, 3 x 3). Each lane of a vector is a channel or a filter. */
#include "cpu/loops/tiles.h"

#define DTYPE f32
#define T float
#include "cpu/loops/vector_template.h"

/* One line of a square: `in` has 4, 3 or 2 entries, and so does `out`. */
INLINE void change_line(V *out, const V *in, const enum td_basis_change change)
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

/* Adds to `*zeros` what is 0 if the results are finite, and otherwise NaN. */
INLINE void change_square(const td_squares *s, const float *from, float *to, V bias, V *zeros,
                          const enum td_basis_change change, const int ins, const int outs)
{
    V columns[4][4], in[4], out[4];
    UNROLL
    for (int y = 0; y < ins; y++) {
        UNROLL
        for (int x = 0; x < ins; x++)
            in[x] = load_f32(from + y * s->from.row + x * s->from.column);
        change_line(out, in, change);
        UNROLL
        for (int x = 0; x < outs; x++)
            columns[x][y] = out[x];
    }
    UNROLL
    for (int x = 0; x < outs; x++) {
        change_line(out, columns[x], change);
        UNROLL
        for (int y = 0; y < outs; y++) {
            store_f32(to + y * s->to.row + x * s->to.column, change == TD_TO_OUTPUT ? out[y] + bias : out[y]);
            if (outs < 4)
                *zeros += out[y] * 0;
        }
    }
}

INLINE bool change_squares(const td_squares *given, const enum td_basis_change change, const int ins, const int outs)
{
    const td_squares s = *given;
    V zeros = {0};
    for (int64_t i = 0; i < s.count; i++)
        for (int64_t lane = 0; lane < 2 * LANES; lane += LANES)
            change_square(&s, s.from.first + i * s.from.next + lane, s.to.first + i * s.to.next + lane,
                          s.bias ? load_f32(s.bias + lane) : (V){0}, &zeros, change, ins, outs);
    return add_lanes_f32(zeros) == 0;
}

#define CHANGE(name, ins, outs)                          \
    static bool change_##name(const td_squares *squares) \
    {                                                    \
        return change_squares(squares, name, ins, outs); \
    }
CHANGE(TD_FROM_INPUT, 4, 4)
CHANGE(TD_FROM_WEIGHT, 3, 4)
CHANGE(TD_FROM_OUTPUT, 2, 4)
CHANGE(TD_TO_WEIGHT, 4, 3)
CHANGE(TD_TO_OUTPUT, 4, 2)

const td_winograd_loops PER_ISA(winograd) = {
    2 * LANES,
    {change_TD_FROM_INPUT, change_TD_FROM_WEIGHT, change_TD_FROM_OUTPUT, change_TD_TO_WEIGHT, change_TD_TO_OUTPUT}};
