#include "cuda/algebra.h"

tide_status td_gpu_multiply(td_backend *self, tide_context *ctx, const struct td_product *product)
{
    (void)self, (void)product;
    return td_fail(ctx, TIDE_UNAVAILABLE, "this version has no products");
}

tide_status td_gpu_decompose(td_backend *self, tide_context *ctx, const struct td_decomposition *decomposition)
{
    (void)self, (void)decomposition;
    return td_fail(ctx, TIDE_UNAVAILABLE, "this version has no decompositions");
}

void td_gpu_close_algebra(td_gpu *gpu)
{
    (void)gpu;
}
