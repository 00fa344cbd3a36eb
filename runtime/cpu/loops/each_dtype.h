/*
 * Includes the file TEMPLATE once for each dtype that arithmetic is done in, with these defined:
 * DTYPE (a suffix for names), T, IS_BOOL, IS_FLOAT, and what ops.def and folds.def say their expressions may use.
 */

/* clang-format off */
#define IS_FLOAT 0
#define U uint32_t
#define DTYPE boolean
#define T uint8_t
#define IS_BOOL 1
#define LOWEST 0
#define HIGHEST 1
#include "cpu/loops/one_dtype.h"
#undef IS_BOOL
#define IS_BOOL 0

#define DTYPE u8
#define T uint8_t
#define LOWEST 0
#define HIGHEST UINT8_MAX
#include "cpu/loops/one_dtype.h"

#define DTYPE i8
#define T int8_t
#define LOWEST INT8_MIN
#define HIGHEST INT8_MAX
#include "cpu/loops/one_dtype.h"

#define DTYPE i16
#define T int16_t
#define LOWEST INT16_MIN
#define HIGHEST INT16_MAX
#include "cpu/loops/one_dtype.h"

#define DTYPE i32
#define T int32_t
#define LOWEST INT32_MIN
#define HIGHEST INT32_MAX
#include "cpu/loops/one_dtype.h"

#undef U
#define U uint64_t
#define DTYPE i64
#define T int64_t
#define LOWEST INT64_MIN
#define HIGHEST INT64_MAX
#define IS_INT64 1
#include "cpu/loops/one_dtype.h"
#undef IS_INT64

#undef IS_FLOAT
#define IS_FLOAT 1
#define DTYPE f32
#define T float
#define LOWEST (-INFINITY)
#define HIGHEST INFINITY
#define F(name) name##f
#include "cpu/loops/one_dtype.h"
#undef F

#define DTYPE f64
#define T double
#define LOWEST (-(double)INFINITY)
#define HIGHEST ((double)INFINITY)
#define F(name) name
#define IS_FLOAT64 1
#include "cpu/loops/one_dtype.h"
/* clang-format on */

/* The template's tables, by dtype. 16-bit floats are only ever selected, for which int16's loops serve. */
#define BY_DTYPE(table)                                                                            \
    {                                                                                              \
        [TIDE_BOOL] = table##_boolean, [TIDE_UINT8] = table##_u8, [TIDE_INT8] = table##_i8,        \
        [TIDE_INT16] = table##_i16, [TIDE_INT32] = table##_i32, [TIDE_INT64] = table##_i64,        \
        [TIDE_FLOAT16] = table##_i16, [TIDE_BFLOAT16] = table##_i16, [TIDE_FLOAT32] = table##_f32, \
        [TIDE_FLOAT64] = table##_f64                                                               \
    }
