/* Options: named keys in a last table, or riding in a list. Each reader leaves its output alone when none was given. */
#ifndef TL_OPTIONS_H
#define TL_OPTIONS_H

#include "call.h"

/* Finds the options in every table argument, and checks that the function has them. */
tide_status tl_collect_options(tl_call *c);

static inline bool tl_has(const tl_call *c, tl_option option)
{
    return (c->given >> option) & 1;
}

const char *tl_option_name(tl_option option);
tide_status tl_option_boolean(tl_call *c, tl_option option, bool *value);
tide_status tl_option_number(tl_call *c, tl_option option, double *value);
/* What a new tensor is made of, and where. All zeros is the usual dtype, on the CPU. */
typedef struct tl_placement {
    tide_dtype dtype;
    tide_device device;
} tl_placement;

/* Reads `dtype` and `device`, and checks `requires_grad`. */
tide_status tl_option_placement(tl_call *c, tl_placement *placement);
/* Moves the first result, which was made on the CPU, if `status` is good. */
tide_status tl_move_result(tl_call *c, tide_status status, tide_device device);

#endif
