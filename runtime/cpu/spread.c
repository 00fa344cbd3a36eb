/* Sharing work out among threads, in stretches between which it can stop or pause. */
#include <stdalign.h>

#include "core/float_mode.h"
#include "cpu/backend.h"
#include "kernel/plan.h"

enum {
    STACK_SCRATCH = TD_REGISTER_BYTES + 1024, /* so that a plain elementwise op allocates only its result */
    TASK_COST = TD_PARALLEL_COST / 2,
    CLAIMS_PER_LANE = 32
};

typedef struct spread {
    td_cpu *cpu;
    tide_context *ctx;
    const td_work *work;
    char *scratch; /* one part for each worker, or NULL when each uses its stack */
    td_job job;
    _Atomic int64_t next;  /* the first item that no lane has claimed */
    atomic_bool has_moved; /* some lane has been resumed in this round */
} spread;

void td_run_work(const tide_context *ctx, const td_work *work, int64_t first, int64_t end, char *scratch)
{
    /* From TD_PARALLEL_COST on, a cost says only that an item is large. */
    int64_t items = end - first == 1 || work->cost >= TD_PARALLEL_COST ? 1 : td_items_in_stretch(ctx, work->cost);
    for (; first < end && td_carry_on(ctx); first += items)
        work->run(work->argument, first, td_min(first + items, end), scratch);
}

static void run_share(const void *argument, int64_t first, int64_t end, int worker)
{
    const spread *s = argument;
    alignas(TD_CACHE_LINE) char stack[STACK_SCRATCH];
    if (!s->ctx->is_rehearsing)
        td_run_work(s->ctx, s->work, first, end,
                    s->scratch ? s->scratch + (size_t)worker * s->work->scratch_bytes : stack);
}

static void run_on_threads(const spread *s, const td_job *job)
{
    uint64_t host_mode = td_enter_float_mode();
    td_parallel_for(&s->cpu->pool, s->ctx->heap, s->ctx->threads, job);
    td_leave_float_mode(host_mode);
}

/* ---- In a job. A lane stands for a worker, and in each round any thread may resume it. ---- */

static void run_lane(void *argument, int lane)
{
    spread *s = argument;
    int64_t count = s->job.count, claim = td_max(s->job.grain, count / s->job.workers / CLAIMS_PER_LANE);
    for (int64_t first; (first = atomic_fetch_add_explicit(&s->next, claim, memory_order_relaxed)) < count;)
        run_share(s, first, td_min(first + claim, count), lane);
}

/* One lane goes on however late it is, so that a job with no time still ends. */
static void resume_lanes(const void *argument, int64_t first, int64_t end, int worker)
{
    (void)worker;
    spread *s = (spread *)argument;
    for (td_fiber **lanes = s->ctx->pace->lanes.at; first < end; first++)
        if (td_fiber_is_busy(lanes[first]) && !(atomic_exchange(&s->has_moved, true) && td_time_is_up(s->ctx)))
            td_resume_fiber(lanes[first]);
}

static void run_round(void *argument)
{
    spread *s = argument;
    s->has_moved = false;
    run_on_threads(s, &(td_job){resume_lanes, s, s->job.workers, 1, (int)td_min(s->job.workers, s->ctx->threads)});
}

static tide_status run_in_lanes(tide_context *ctx, spread *s)
{
    TD_TRY(td_open_lanes(ctx, ctx->pace, s->job.workers));
    td_fiber **lanes = ctx->pace->lanes.at;
    for (int lane = 0; lane < s->job.workers; lane++)
        td_start_fiber(lanes[lane], run_lane, s, lane);
    for (int lane = 0; lane < s->job.workers; lane++)
        while (td_fiber_is_busy(lanes[lane])) {
            TD_TRY(td_check_in(ctx));
            td_call_at_home(ctx, run_round, s);
        }
    return TIDE_OK;
}

tide_status td_cpu_spread(td_cpu *cpu, tide_context *ctx, const td_work *work)
{
    spread s = {cpu, ctx, work, NULL, .job = {run_share, &s, work->count, 1, 1}};
    if (work->count > 1) {
        s.job.grain = td_max(TASK_COST / td_max(work->cost, 1), 1);
        s.job.workers = (int)td_max(td_min(work->count / s.job.grain, ctx->threads), 1);
    }
    size_t bytes = work->scratch_bytes * (size_t)s.job.workers;
    void *scratch = NULL;
    if (work->scratch_bytes > STACK_SCRATCH) {
        bytes = td_steady_size(&ctx->allocator, TD_WORKERS_SCRATCH, bytes);
        TD_TRY(td_allocate(ctx, bytes, 0, &scratch));
    }
    s.scratch = scratch;
    tide_status status = ctx->is_rehearsing ? TIDE_INTERRUPTED : TIDE_OK;
    if (td_is_driving(ctx))
        status = run_in_lanes(ctx, &s);
    else
        run_on_threads(&s, &s.job);
    if (scratch)
        td_deallocate(&ctx->allocator, scratch, bytes, 0);
    return td_has_stopped(ctx) ? td_fail_interrupted(ctx) : status;
}
