/* The loops of convolution and pooling, for the two dtypes that they are done in. */
#include <math.h>

#include "cpu/loops/tiles.h"

/* The numbers from `first` on, `step` apart, for a vector of each length. */
#define RAMP_2(first, step) (first), (first) + (step)
#define RAMP_4(first, step) RAMP_2(first, step), RAMP_2((first) + 2 * (step), step)
#define RAMP_8(first, step) RAMP_4(first, step), RAMP_4((first) + 4 * (step), step)
#define RAMP_16(first, step) RAMP_8(first, step), RAMP_8((first) + 8 * (step), step)

#if VECTOR_BYTES == 64
#define RAMP_f32 RAMP_16
#define RAMP_f64 RAMP_8
#elif VECTOR_BYTES == 32
#define RAMP_f32 RAMP_8
#define RAMP_f64 RAMP_4
#else
#define RAMP_f32 RAMP_4
#define RAMP_f64 RAMP_2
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

#define LOOPS(dtype, Type)                                                                                       \
    {                                                                                                            \
        VECTOR_BYTES / sizeof(Type), VECTOR_BYTES / sizeof(Type) * TILE_VECTORS, unfold_##dtype, filter_##dtype, \
            correlate_##dtype                                                                                    \
    }

const td_convolution_loops PER_ISA(convolutions)[2] = {LOOPS(f32, float), LOOPS(f64, double)};
const td_pooling_loops PER_ISA(poolings)[2] = {{pool_rows_f32}, {pool_rows_f64}};
