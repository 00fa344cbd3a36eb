/* The loops of convolution and pooling, for the two dtypes that they are done in. */
#include <math.h>

#include "core/pace.h"
#include "cpu/loops/tiles.h"

/* The numbers from `first` on, `step` apart, for a vector of each length. */
#define RAMP_2(first, step) (first), (first) + (step)
#define RAMP_4(first, step) RAMP_2(first, step), RAMP_2((first) + 2 * (step), step)
#define RAMP_8(first, step) RAMP_4(first, step), RAMP_4((first) + 4 * (step), step)
#define RAMP_16(first, step) RAMP_8(first, step), RAMP_8((first) + 8 * (step), step)

/* The numbers from `first` on, each twice. */
#define TWICE_2(first) (first), (first)
#define TWICE_4(first) TWICE_2(first), TWICE_2((first) + 1)
#define TWICE_8(first) TWICE_4(first), TWICE_4((first) + 2)
#define TWICE_16(first) TWICE_8(first), TWICE_8((first) + 4)

#if VECTOR_BYTES == 64
#define RAMP_f32 RAMP_16
#define TWICE_f32 TWICE_16
#define RAMP_f64 RAMP_8
#define TWICE_f64 TWICE_8
#elif VECTOR_BYTES == 32
#define RAMP_f32 RAMP_8
#define TWICE_f32 TWICE_8
#define RAMP_f64 RAMP_4
#define TWICE_f64 TWICE_4
#else
#define RAMP_f32 RAMP_4
#define TWICE_f32 TWICE_4
#define RAMP_f64 RAMP_2
#define TWICE_f64 TWICE_2
#endif

#define DTYPE f32
#define T float
#define WHOLE int32_t
#define MULTIPLY_ADD FUSED_32
#include "cpu/loops/convolutions_template.h"

#define DTYPE f64
#define T double
#define WHOLE int64_t
#define MULTIPLY_ADD FUSED_64
#include "cpu/loops/convolutions_template.h"

const td_convolution_loops PER_ISA(convolutions)[2] = {
    {VECTOR_BYTES / 4, VECTOR_BYTES / 4 * TILE_VECTORS, unfold_f32, scatter_f32, filter_f32, correlate_f32},
    {VECTOR_BYTES / 8, VECTOR_BYTES / 8 * TILE_VECTORS, unfold_f64, scatter_f64, filter_f64, correlate_f64}};
const td_pooling_loops PER_ISA(poolings)[2] = {{pool_rows_f32}, {pool_rows_f64}};
