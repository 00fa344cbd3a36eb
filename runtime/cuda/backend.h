/* The CUDA back end: kernels printed from the IR, compiled by NVRTC, and launched in order on one stream a device. */
#ifndef TD_CUDA_BACKEND_H
#define TD_CUDA_BACKEND_H

#include "tide.h"

/* Gives the context its back end for one GPU, in the host's CUDA context and on its stream unless those are NULL. */
tide_status td_cuda_open(tide_context *ctx, int ordinal, void *context, void *stream);

#endif
