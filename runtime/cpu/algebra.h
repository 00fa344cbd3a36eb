/* The back end's products and decompositions. */
#ifndef TD_CPU_ALGEBRA_H
#define TD_CPU_ALGEBRA_H

#include "cpu/backend.h"

tide_status td_cpu_multiply(td_backend *self, tide_context *ctx, const struct td_product *product);
tide_status td_cpu_decompose(td_backend *self, tide_context *ctx, const struct td_decomposition *decomposition);
void td_cpu_close_algebra(td_cpu *cpu);

#endif
