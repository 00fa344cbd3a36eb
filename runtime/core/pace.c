#include "core/pace.h"

_Static_assert(ATOMIC_INT_LOCK_FREE == 2, "a signal handler may only use atomics that take no lock");

void tide_interrupt(tide_context *ctx)
{
    atomic_fetch_or(&ctx->interruption, TD_REQUESTED);
}

void tide_clear_interrupt(tide_context *ctx)
{
    atomic_fetch_and(&ctx->interruption, ~TD_REQUESTED);
}

tide_status td_fail_interrupted(tide_context *ctx)
{
    if (ctx->pace) /* the job has been cancelled; its cause is not wanted, and a request is for someone else */
        return TIDE_INTERRUPTED;
    atomic_store(&ctx->interruption, 0);
    return td_fail(ctx, TIDE_INTERRUPTED, "interrupted");
}

bool td_time_is_up(const tide_context *ctx)
{
    return td_is_interrupted(ctx) || tide_clock() >= ctx->pace->deadline;
}

static td_fiber *fiber_of_caller(const td_pace *pace)
{
    for (int i = 0; i < pace->lanes.count; i++)
        if (td_is_on_fiber(pace->lanes.at[i]))
            return pace->lanes.at[i];
    return td_is_on_fiber(pace->driver) ? pace->driver : NULL;
}

/* An interrupt only pauses a job, which loses nothing. */
bool td_pause_or_stop(const tide_context *ctx)
{
    const td_pace *pace = ctx->pace;
    if (!pace) {
        atomic_fetch_or(&((tide_context *)ctx)->interruption, TD_HEEDED);
        return false;
    }
    td_fiber *fiber = !pace->is_cancelled && td_time_is_up(ctx) ? fiber_of_caller(pace) : NULL;
    if (fiber)
        td_yield_fiber(fiber);
    return !pace->is_cancelled;
}

void td_call_at_home(tide_context *ctx, void (*function)(void *argument), void *argument)
{
    if (!td_is_driving(ctx)) {
        function(argument);
        return;
    }
    ctx->pace->errand = function;
    ctx->pace->argument = argument;
    td_yield_fiber(ctx->pace->driver);
}

void td_drive(tide_context *ctx, td_pace *pace)
{
    td_pace *outer = ctx->pace;
    ctx->pace = pace;
    for (td_resume_fiber(pace->driver); pace->errand; td_resume_fiber(pace->driver)) {
        pace->errand(pace->argument);
        pace->errand = NULL;
    }
    ctx->pace = outer;
}

tide_status td_open_lanes(tide_context *ctx, td_pace *pace, int count)
{
    if (!TD_RESERVE(ctx->heap, pace->lanes, count - pace->lanes.count))
        return td_fail_memory(ctx);
    for (; pace->lanes.count < count; pace->lanes.count++)
        TD_TRY(td_new_fiber(ctx, &pace->lanes.at[pace->lanes.count]));
    return TIDE_OK;
}

void td_free_pace(tide_context *ctx, td_pace *pace)
{
    while (pace->lanes.count > 0)
        td_free_fiber(ctx, pace->lanes.at[--pace->lanes.count]);
    td_free_fiber(ctx, pace->driver);
    td_free(pace->lanes.at);
    *pace = (td_pace){0};
}

void td_add_task(tide_context *ctx, td_task *task, void (*close)(tide_context *ctx, td_task *self))
{
    *task = (td_task){ctx->jobs, &ctx->jobs, close};
    if (task->next)
        task->next->link = &task->next;
    ctx->jobs = task;
}

void td_remove_task(td_task *task)
{
    *task->link = task->next;
    if (task->next)
        task->next->link = task->link;
}
