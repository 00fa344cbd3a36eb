/* The back end's kernels other than maps, folds and algebra. core/device.h says what each does. */
#ifndef TD_CUDA_LIBRARY_H
#define TD_CUDA_LIBRARY_H

#include "cuda/gpu.h"
#include "kernel/lines.h"
#include "kernel/moves.h"
#include "kernel/windows.h"

tide_status td_gpu_move(td_backend *self, tide_context *ctx, const td_moves *moves);
tide_status td_gpu_compact(td_backend *self, tide_context *ctx, const td_compaction *compaction);
tide_status td_gpu_scan(td_backend *self, tide_context *ctx, const td_lines *lines, bool multiplies);
tide_status td_gpu_softmax(td_backend *self, tide_context *ctx, const td_lines *lines, bool logarithm);
tide_status td_gpu_sort(td_backend *self, tide_context *ctx, const td_sorting *sorting);
tide_status td_gpu_search(td_backend *self, tide_context *ctx, const td_search *search);
tide_status td_gpu_convolve(td_backend *self, tide_context *ctx, const td_convolution *convolution);
tide_status td_gpu_pool(td_backend *self, tide_context *ctx, const td_pooling *pooling);

/* Waits for the stream, and fails if a gather or scatter has met a bad index. The GPU's context must be current. */
tide_status td_gpu_read_report(td_gpu *gpu, tide_context *ctx);

#endif
