#include "cpu/algebra.h"

tide_status td_cpu_multiply(td_backend *self, tide_context *ctx, const struct td_product *product)
{
    (void)self, (void)product;
    return td_fail(ctx, TIDE_UNAVAILABLE, "this version has no products");
}

tide_status td_cpu_decompose(td_backend *self, tide_context *ctx, const struct td_decomposition *decomposition)
{
    (void)self, (void)decomposition;
    return td_fail(ctx, TIDE_UNAVAILABLE, "this version has no decompositions");
}

void td_cpu_close_algebra(td_cpu *cpu)
{
    (void)cpu;
}
