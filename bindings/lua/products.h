/* Reading the operands of products and of linear algebra. */
#ifndef TL_PRODUCTS_H
#define TL_PRODUCTS_H

#include "call.h"

/* Takes the next two arguments as tensors. A list gets the dtype and the device of a tensor beside it. */
tide_status tl_take_pair(tl_call *c, const tide_tensor **a, const tide_tensor **b);

#endif
