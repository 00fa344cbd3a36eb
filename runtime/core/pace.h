/*
 * Stopping long work: for good when the host interrupts a call, or until the next frame when a job's time is up.
 *
 * Every long loop asks td_carry_on() now and then. A job's steps run on a fiber, the driver, and the work that they
 * spread among threads on further fibers, the lanes. So a job pauses inside that question, and no kernel has to save
 * its place.
 */
#ifndef TD_PACE_H
#define TD_PACE_H

#include <stdatomic.h>

#include "core/arena.h"
#include "core/context.h"
#include "core/fiber.h"

/* The bits of a context's interruption. Once a loop has heeded a request, withdrawing it comes too late. */
enum { TD_REQUESTED = 1, TD_HEEDED = 2 };

/* All zeros is one with no fibers. */
typedef struct td_pace {
    double deadline;
    bool is_cancelled;
    td_fiber *driver;
    TD_LIST(td_fiber *) lanes;
    void (*errand)(void *argument); /* that the driver is waiting for */
    void *argument;
} td_pace;

/* Heads a job, or a compiled function of C's, in the list of what its context frees when it closes. */
typedef struct td_task {
    struct td_task *next, **link;
    void (*close)(tide_context *ctx, struct td_task *self); /* which removes it */
} td_task;

void td_add_task(tide_context *ctx, td_task *task, void (*close)(tide_context *ctx, td_task *self));
void td_remove_task(td_task *task);

bool td_pause_or_stop(const tide_context *ctx);

static inline bool td_is_interrupted(const tide_context *ctx)
{
    return atomic_load_explicit(&ctx->interruption, memory_order_relaxed) != 0;
}

/*
 * For any thread, holding no lock. If it is false, it stays so until td_fail_interrupted(): the loop ends, and leaves
 * its results unfinished. A lane may never come back from it, and so must own nothing.
 */
static inline bool td_carry_on(const tide_context *ctx)
{
    return !(ctx->pace || td_is_interrupted(ctx)) || td_pause_or_stop(ctx);
}

/* Whether an interrupt has ended some loop. */
static inline bool td_has_stopped(const tide_context *ctx)
{
    return atomic_load_explicit(&ctx->interruption, memory_order_relaxed) & TD_HEEDED;
}

/* These are for the context's own thread, while no other is at work. Failing uses the interrupt up. */
tide_status td_fail_interrupted(tide_context *ctx);

static inline tide_status td_check_in(tide_context *ctx)
{
    return td_carry_on(ctx) ? TIDE_OK : td_fail_interrupted(ctx);
}

/* ---- Jobs ---- */

/* Whether the caller is a job's driver. */
static inline bool td_is_driving(const tide_context *ctx)
{
    return ctx->pace && td_is_on_fiber(ctx->pace->driver);
}

/* Whether the job that is being advanced should pause. */
bool td_time_is_up(const tide_context *ctx);
/* Calls a function on the thread's own stack, where nothing pauses: foreign code may need much of it, or hold locks. */
void td_call_at_home(tide_context *ctx, void (*function)(void *argument), void *argument);
/* Runs the driver until it pauses or returns. */
void td_drive(tide_context *ctx, td_pace *pace);
/* Makes sure of `count` lanes. */
tide_status td_open_lanes(tide_context *ctx, td_pace *pace, int count);
/* The driver must not be busy. */
void td_free_pace(tide_context *ctx, td_pace *pace);

#endif
