/* What the functions that make a tensor of a given shape have in common. */
#ifndef TL_CREATION_H
#define TL_CREATION_H

#include "take.h"

/* In an entry's variant: the shape and the usual placement are those of a tensor argument. */
enum { TL_LIKE = 0x100 };

/* Takes the shape, leaving `spare` arguments after it, and reads the options that place the tensor. */
tide_status tl_take_new_shape(tl_call *c, int spare, tide_list *shape, tl_placement *to);

#endif
