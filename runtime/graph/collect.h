/* Taking the kernels and calls that primitives would run as the steps of a schedule. */
#ifndef TD_COLLECT_H
#define TD_COLLECT_H

#include "graph/schedule.h"

typedef struct td_collector {
    td_capture hooks;
    td_schedule *s;
    const char *site;  /* of the op that is being applied */
    td_steps prologue; /* effects that wait for nothing, and go before the other steps */
    td_steps draws;    /* and before those */
    bool has_later_effect, has_later_draw;
} td_collector;

/* Until it is stopped, new tensors have no memory, and nothing runs. */
void td_start_collecting(tide_context *ctx, td_collector *c, td_schedule *s);
/* Passes on a failure in `status`, after which the schedule is fit only to be freed. */
tide_status td_stop_collecting(tide_context *ctx, td_collector *c, tide_status status);

/* The buffer that a storage is, which starts as a temporary. */
tide_status td_buffer_of(tide_context *ctx, td_schedule *s, td_storage *storage, tide_dtype dtype, int *buffer);
tide_status td_reach_of(tide_context *ctx, td_schedule *s, const tide_tensor *x, td_reach *reach, td_shape *shape);

#endif
