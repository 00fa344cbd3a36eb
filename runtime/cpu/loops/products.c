/* The loops of products, for the four dtypes that they are done in. Integers are unsigned here, where they wrap. */
#include "cpu/loops/tiles.h"
#include "cpu/product_loops.h"

#define DTYPE i32
#define T uint32_t
#define MULTIPLY_ADD UNFUSED
#include "cpu/loops/products_template.h"

#define DTYPE i64
#define T uint64_t
#define MULTIPLY_ADD UNFUSED
#include "cpu/loops/products_template.h"

#define DTYPE f32
#define T float
#define MULTIPLY_ADD FUSED_32
#include "cpu/loops/products_template.h"

#define DTYPE f64
#define T double
#define MULTIPLY_ADD FUSED_64
#include "cpu/loops/products_template.h"

const struct td_product_loops PER_ISA(products) = {
    {[TIDE_INT32] = &loops_i32, [TIDE_INT64] = &loops_i64, [TIDE_FLOAT32] = &loops_f32, [TIDE_FLOAT64] = &loops_f64}};
