/* What the reduce primitive hands to the recipe of one reduction. */
#ifndef TD_REDUCE_H
#define TD_REDUCE_H

#include "record/apply.h"

/* The primitive's attributes. */
typedef struct td_reduction {
    tide_reduction which;
    td_axes axes;
    bool keepdim;
    tide_dtype dtype; /* of the results */
    double correction, p;
} td_reduction;

/* Builds the stages of a reduction of `x`, in a kernel that has been started over its shape. */
tide_status td_lower_reduction(tide_context *ctx, const td_reduction *how, const tide_tensor *x, td_lowering *lowering);

/* In reduce_gradient.c. */
extern const td_gradient td_reduce_gradient, td_distance_gradient;
/* For each element, the product of the others along some axes. */
tide_status td_products_of_others(tide_context *ctx, const tide_tensor *x, td_axes axes, tide_tensor **out);

#endif
