/* A function on a stack of its own, which can stop anywhere and go on later, on any thread. */
#ifndef TD_FIBER_H
#define TD_FIBER_H

#include "tide.h"

typedef struct td_fiber td_fiber;

/* Its memory comes from the caching allocator. */
tide_status td_new_fiber(tide_context *ctx, td_fiber **out);
/* It may be in the middle of its function, which is then abandoned. Accepts NULL. */
void td_free_fiber(tide_context *ctx, td_fiber *fiber);

/* Gives a fiber that is not busy a function, which runs once it is resumed. */
void td_start_fiber(td_fiber *fiber, void (*function)(void *argument, int number), void *argument, int number);
/* Whether it has a function that has not returned. */
bool td_fiber_is_busy(const td_fiber *fiber);
/* Runs a busy fiber until it yields or its function returns. */
void td_resume_fiber(td_fiber *fiber);

/* Whether the caller is running on the fiber. On a processor whose stacks cannot be switched, it never is. */
bool td_is_on_fiber(const td_fiber *fiber);
/* Goes back to whoever resumed the fiber that the caller is on. */
void td_yield_fiber(td_fiber *fiber);

#endif
