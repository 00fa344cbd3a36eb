/* What a profiler puts in a context, to be told of the steps of backward passes. */
#ifndef TD_OBSERVER_H
#define TD_OBSERVER_H

#include "tide.h"

/* Where a piece of work started, in the observer's own terms. */
typedef struct td_mark {
    double seconds;
    int64_t bytes;
} td_mark;

typedef struct td_observer {
    td_mark (*start)(struct td_observer *self);
    /* Takes the op whose gradient it was and the step's status, and gives the status to go on with. */
    tide_status (*finish)(struct td_observer *self, td_mark start, const char *op, tide_status status);
} td_observer;

#endif
