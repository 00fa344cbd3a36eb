/* The attributes of the primitive that works along lines. */
#ifndef TD_SCAN_H
#define TD_SCAN_H

#include "record/apply.h"

typedef enum td_line_op { TD_CUMSUM, TD_CUMPROD, TD_SOFTMAX, TD_LOG_SOFTMAX } td_line_op;

typedef struct td_along {
    td_spec spec;
    int axis;
    td_line_op op;
} td_along;

/* In scan_gradient.c. */
extern const td_gradient td_lines_gradient;

#endif
