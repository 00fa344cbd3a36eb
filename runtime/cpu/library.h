/* The back end's kernels other than maps, folds and algebra. core/device.h says what each does. */
#ifndef TD_CPU_LIBRARY_H
#define TD_CPU_LIBRARY_H

#include "cpu/backend.h"
#include "kernel/lines.h"
#include "kernel/moves.h"
#include "kernel/windows.h"

tide_status td_cpu_move(td_backend *self, tide_context *ctx, const td_moves *moves);
tide_status td_cpu_compact(td_backend *self, tide_context *ctx, const td_compaction *compaction);
tide_status td_cpu_scan(td_backend *self, tide_context *ctx, const td_lines *lines, bool multiplies);
tide_status td_cpu_softmax(td_backend *self, tide_context *ctx, const td_lines *lines, bool logarithm);
tide_status td_cpu_sort(td_backend *self, tide_context *ctx, const td_sorting *sorting);
tide_status td_cpu_search(td_backend *self, tide_context *ctx, const td_search *search);
tide_status td_cpu_convolve(td_backend *self, tide_context *ctx, const td_convolution *convolution);
tide_status td_cpu_pool(td_backend *self, tide_context *ctx, const td_pooling *pooling);

#endif
