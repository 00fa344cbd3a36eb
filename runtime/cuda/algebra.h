/* The back end's products and decompositions. */
#ifndef TD_CUDA_ALGEBRA_H
#define TD_CUDA_ALGEBRA_H

#include "cuda/gpu.h"

tide_status td_gpu_multiply(td_backend *self, tide_context *ctx, const struct td_product *product);
tide_status td_gpu_decompose(td_backend *self, tide_context *ctx, const struct td_decomposition *decomposition);
void td_gpu_close_algebra(td_gpu *gpu);

#endif
