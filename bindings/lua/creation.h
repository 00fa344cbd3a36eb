/* What the functions that make a tensor of a given shape have in common. */
#ifndef TL_CREATION_H
#define TL_CREATION_H

#include "take.h"

/* In an entry's variant: the shape and the usual placement are those of a tensor argument. */
enum { TL_LIKE = 0x100 };

/* Takes a shape, or the tensor to be like, and makes the first result with its elements unset. */
tide_status tl_take_and_make(tl_call *c, tide_dtype usual);

#endif
