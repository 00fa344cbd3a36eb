/* Reading einsum's equation. */
#ifndef TD_EQUATION_H
#define TD_EQUATION_H

#include "core/tensor.h"

/* Labels are numbered from 0. The dims that an ellipsis stands for have them too. */
enum { TD_MAX_LABELS = 64 };

/* A set of labels, one bit each. */
typedef uint64_t td_labels;

/* A label for each axis of a tensor. */
typedef struct td_subscripts {
    int rank;
    uint8_t at[TIDE_MAX_DIMS];
} td_subscripts;

typedef struct td_equation {
    td_dim sizes[TD_MAX_LABELS]; /* what each label's dims broadcast to */
    td_subscripts output;
} td_equation;

static inline td_labels td_label_set(const td_subscripts *subscripts)
{
    td_labels set = 0;
    for (int axis = 0; axis < subscripts->rank; axis++)
        set |= (td_labels)1 << subscripts->at[axis];
    return set;
}

/* The first axis that has a label, or -1. */
static inline int td_find_label(const td_subscripts *subscripts, int label)
{
    for (int axis = 0; axis < subscripts->rank; axis++)
        if (subscripts->at[axis] == label)
            return axis;
    return -1;
}

/* Checks an equation against its operands, and gives each of them its subscripts in `inputs`. */
tide_status td_read_equation(tide_context *ctx, const char *text, const tide_tensor *const *operands, size_t count,
                             td_equation *equation, td_subscripts *inputs);

#endif
