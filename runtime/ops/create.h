/* What the primitives that are told their result's shape have in common. */
#ifndef TD_CREATE_H
#define TD_CREATE_H

#include "record/apply.h"

/* The shape rule of a primitive whose attributes start with the td_spec of its result. */
tide_status td_infer_given(tide_context *ctx, const td_node *node, td_spec *result);
/* That of a primitive that only checks its inputs, or has some other effect. */
tide_status td_infer_nothing(tide_context *ctx, const td_node *node, td_spec *result);
/* Checks a caller's shape and dtype; TIDE_AUTO gives `usual`. */
tide_status td_make_spec(tide_context *ctx, const tide_list *shape, tide_dtype dtype, tide_dtype usual,
                         tide_device device, td_spec *spec);

tide_status td_empty(tide_context *ctx, const td_spec *spec, tide_tensor **out);

#endif
