/* The back end's products and decompositions. */
#ifndef TD_CUDA_ALGEBRA_H
#define TD_CUDA_ALGEBRA_H

#include "cuda/gpu.h"
#include "kernel/decomposition.h"
#include "kernel/product.h"

tide_status td_gpu_multiply(td_backend *self, tide_context *ctx, const td_product *product);
tide_status td_gpu_decompose(td_backend *self, tide_context *ctx, const td_decomposition *decomposition);
void td_gpu_close_algebra(td_gpu *gpu);

/* Whether cuBLAS has the dtype on this card, and can count the sizes. */
bool td_blas_takes(const td_gpu *gpu, const td_product *product);
/* The rows of `c` are contiguous, and the GPU's context is current. */
tide_status td_blas_multiply(td_gpu *gpu, tide_context *ctx, td_product *product);

/* Memory for the length of one op, as a pointer that the host never follows. */
static inline tide_status td_gpu_borrow_pointer(td_gpu *gpu, tide_context *ctx, size_t bytes, char **block)
{
    td_address address = 0;
    TD_TRY(td_gpu_borrow(gpu, ctx, bytes, &address));
    *block = (char *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
    return TIDE_OK;
}

#endif
