/* A multiply and add that is fused wherever there is an instruction for it. */
#ifndef TD_FMA_H
#define TD_FMA_H

/* Without the instruction, fmaf() is a slow library call; the bounds on the error hold either way. */
#if defined(__FMA__) || defined(__ARM_FEATURE_FMA) || defined(__CUDA_ARCH__)
#define TD_HAS_FMA 1
#define TD_FMAF(a, b, c) fmaf(a, b, c)
#else
#define TD_HAS_FMA 0
#define TD_FMAF(a, b, c) ((a) * (b) + (c))
#endif

#endif
