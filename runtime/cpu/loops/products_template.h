/* The loops of products for elements of type T. MULTIPLY_ADD(a, b, c) is a * b + c on vectors. */
#include "cpu/loops/vector_template.h"

#define PANEL (TILE_VECTORS * LANES)

#include "cpu/loops/product_thin.h"
#include "cpu/loops/product_tiles.h"

static const td_gemm_loops PER_DTYPE(loops) = {LANES,           PANEL,           PER_DTYPE(tiles),
                                               PER_DTYPE(pack), PER_DTYPE(dots), PER_DTYPE(tiny)};

#undef PANEL
#undef MULTIPLY_ADD
#undef T
#undef DTYPE
