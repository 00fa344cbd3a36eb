/*
 * Writing a gradient rule. A rule is asked for one input at a time, and only for those that need a gradient. It calls
 * ordinary ops, so it runs on both devices, fuses and has a gradient of its own. It sees plain sizes, also in a
 * compiled function, but must read no values.
 *
 * What it gives is summed or broadcast to the input's shape, and converted to its dtype and device.
 */
#ifndef TD_GRADIENT_H
#define TD_GRADIENT_H

#include "ops/chain.h"
#include "record/tape.h"

typedef struct td_pullback {
    const td_primitive *primitive;
    const void *attributes;
    int input_count, result_count;
    /* Of the tensors in these two, only those that the rule `needs` are there. */
    tide_value inputs[TD_MAX_TAPED_INPUTS];
    const tide_tensor *results[TD_MAX_RESULTS];
    const tide_tensor *gradients[TD_MAX_RESULTS];     /* of the results. Of several, some may be NULL */
    const td_taped_output *like[TD_MAX_TAPED_INPUTS]; /* the inputs that need a gradient */
    const td_taped_output *outputs;
    tide_tensor **sums[TD_MAX_TAPED_INPUTS]; /* what each input has had from elsewhere */
} td_pullback;

/* In a primitive: its rule, and what that needs for each input. */
#define TD_RULE(function, ...)             \
    .gradient = &(const td_gradient)       \
    {                                      \
        function, .needs = { __VA_ARGS__ } \
    }

/* The rule of a copy, a conversion or a broadcast. */
extern const td_gradient td_same_gradient;
/* That of a primitive that is its own, as a flip or a mask is. */
extern const td_gradient td_own_gradient;

static inline td_spec td_spec_of_output(const td_taped_output *like)
{
    td_spec spec = {.dtype = like->dtype, .device = like->device};
    td_shape_set(&spec.shape, like->dims);
    return spec;
}

/* Whether nothing else can see the elements, which have no gaps or repeats. */
bool td_is_exclusive(const tide_tensor *x);
/* A contiguous tensor of the input's shape for a rule to add into and then give: its sum so far, or else zeros. */
const tide_tensor *td_room_to_add(td_chain *c, const td_pullback *p, int input);
/* The first result's gradient, for the rule of the last input to write over. */
const tide_tensor *td_gradient_to_change(td_chain *c, const td_pullback *p);
/* Sums, broadcasts and converts a gradient to fit an input. */
tide_status td_fit_gradient(tide_context *ctx, const tide_tensor *g, const td_taped_output *like, tide_tensor **out);

/* Steps that several rules share. */
tide_status td_reshape_to(tide_context *ctx, const tide_tensor *x, td_dims dims, tide_tensor **out);
/* A 0-d tensor on the CPU. */
tide_status td_constant(tide_context *ctx, double value, tide_dtype dtype, tide_tensor **out);
/* Adds `g` to the elements of a contiguous `sum` that lie at a placement, in which some may be repeated. */
tide_status td_add_at(tide_context *ctx, const tide_tensor *sum, const td_placement *placement, const tide_tensor *g);

/* The view at a placement, of `x` as if it were contiguous. */
typedef struct td_strided {
    td_shape shape;
    td_placement placement;
} td_strided;
extern const td_primitive td_strided_view;
td_strided td_strided_like(const td_taped_output *like);

#endif
