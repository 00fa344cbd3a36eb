/*
 * Gradients. A part of tide.h, which is the header to include.
 *
 * Ops on a tensor that requires a gradient are recorded, and so their float results require one too. A leaf is
 * any other tensor. It requires one if it is told to, and then collects it.
 */
#ifndef TIDE_GRADIENTS_H
#define TIDE_GRADIENTS_H

typedef enum tide_backward_flag {
    TIDE_RETAIN_GRAPH = 1, /* keep what was recorded, for another pass */
    TIDE_CREATE_GRAPH = 2  /* and record this pass too, so that its gradients have gradients */
} tide_backward_flag;

/* Turns recording on or off. It starts on. */
void tide_set_grad_enabled(tide_context *ctx, bool enabled);
/* Whether ops are being recorded. */
bool tide_is_grad_enabled(const tide_context *ctx);
/* Tells a float leaf whether to require a gradient. */
tide_status tide_set_requires_grad(tide_context *ctx, const tide_tensor *x, bool requires_grad);
/* Whether the tensor has been told to, or has been computed from one that was. */
bool tide_requires_grad(tide_context *ctx, const tide_tensor *x);
/* False only if the tensor has been computed from one that requires a gradient. */
bool tide_is_leaf(tide_context *ctx, const tide_tensor *x);
/* Gives a view of the same elements that requires no gradient. */
tide_status tide_detach(tide_context *ctx, const tide_tensor *x, tide_tensor **out);
/* Adds to each leaf's gradient that of the sum of `x` times `seed`, which may be NULL if `x` has one element. */
tide_status tide_backward(tide_context *ctx, const tide_tensor *x, const tide_tensor *seed, unsigned flags);
/* Gives the gradient that a leaf has collected, or NULL. */
tide_status tide_get_grad(tide_context *ctx, const tide_tensor *x, tide_tensor **out);
/* Replaces it by one of the same shape, dtype and device, or drops it for NULL. */
tide_status tide_set_grad(tide_context *ctx, const tide_tensor *x, const tide_tensor *gradient);

#endif
