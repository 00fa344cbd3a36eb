/* The passes of a softmax over rows that stay in cache between them. */

#include "cpu/loops/isa.h"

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

const td_softmax_loops PER_ISA(softmax)[TD_DTYPES] = {
    [TIDE_FLOAT32] = {shift_f32, scale_f32},
    [TIDE_FLOAT64] = {shift_f64, scale_f64},
};
