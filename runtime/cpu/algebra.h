/* The back end's products and decompositions. */
#ifndef TD_CPU_ALGEBRA_H
#define TD_CPU_ALGEBRA_H

#include "cpu/backend.h"
#include "kernel/decomposition.h"
#include "kernel/product.h"

tide_status td_cpu_multiply(td_backend *self, tide_context *ctx, const td_product *product);
tide_status td_cpu_decompose(td_backend *self, tide_context *ctx, const td_decomposition *decomposition);
void td_cpu_close_algebra(td_cpu *cpu);

tide_status td_lapack_decompose(td_cpu *cpu, tide_context *ctx, const td_decomposition *decomposition);

#endif
