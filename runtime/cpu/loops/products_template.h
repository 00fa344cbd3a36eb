/* The loops of products for elements of type T. MULTIPLY_ADD(a, b, c) is a * b + c on vectors. */
#define V PER_DTYPE(vector)
#define LANES ((int64_t)(VECTOR_BYTES / sizeof(T)))
#define PANEL (TILE_VECTORS * LANES)

typedef T V __attribute__((vector_size(VECTOR_BYTES)));

INLINE V PER_DTYPE(load)(const T *from)
{
    V v;
    memcpy(&v, from, sizeof v);
    return v;
}

INLINE void PER_DTYPE(store)(T *to, V v)
{
    memcpy(to, &v, sizeof v);
}

#include "cpu/loops/product_thin.h"
#include "cpu/loops/product_tiles.h"

static const td_gemm_loops PER_DTYPE(loops) = {LANES,           PANEL,           PER_DTYPE(tiles),
                                               PER_DTYPE(pack), PER_DTYPE(dots), PER_DTYPE(tiny)};

#undef V
#undef LANES
#undef PANEL
#undef MULTIPLY_ADD
#undef T
#undef DTYPE
