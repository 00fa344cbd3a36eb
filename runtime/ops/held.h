/* The tensors that an op makes on its way, so that its steps can return at the first failure. */
#ifndef TD_HELD_H
#define TD_HELD_H

#include "core/tensor.h"

enum { TD_MOST_HELD = 24 };

/* Only `count` need be set to start one. */
typedef struct td_held {
    int count;
    tide_tensor *tensors[TD_MOST_HELD];
} td_held;

/* Where to put a tensor that td_let_go() is to release. */
static inline tide_tensor **td_hold(td_held *held)
{
    held->tensors[held->count] = NULL;
    return &held->tensors[held->count++];
}

/* Releases them all, and passes `status` on. */
static inline tide_status td_let_go(tide_context *ctx, td_held *held, tide_status status)
{
    while (held->count > 0)
        tide_release(ctx, held->tensors[--held->count]);
    return status;
}

#endif
