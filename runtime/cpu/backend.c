#include "cpu/backend.h"

#include <stdalign.h>

#include "core/system.h"
#include "cpu/algebra.h"
#include "cpu/float_mode.h"
#include "cpu/library.h"
#include "kernel/plan.h"

enum {
    STACK_SCRATCH = TD_REGISTER_BYTES + 1024, /* so that a plain elementwise op allocates only its result */
    TASK_COST = TD_PARALLEL_COST / 2
};

typedef struct spread {
    const td_work *work;
    char *scratch; /* one stretch per worker, or NULL when each uses its stack */
} spread;

static void run_share(const void *argument, int64_t first, int64_t end, int worker)
{
    const spread *shared = argument;
    const td_work *work = shared->work;
    alignas(TD_CACHE_LINE) char stack[STACK_SCRATCH];
    work->run(work->argument, first, end,
              shared->scratch ? shared->scratch + (size_t)worker * work->scratch_bytes : stack);
}

tide_status td_cpu_spread(td_cpu *cpu, tide_context *ctx, const td_work *work)
{
    spread shared = {work, NULL};
    td_job job = {run_share, &shared, work->count, 1, 1};
    if (work->count > 1) {
        job.grain = td_max(TASK_COST / td_max(work->cost, 1), 1);
        job.workers = (int)td_max(td_min(work->count / job.grain, ctx->threads), 1);
    }
    size_t bytes = work->scratch_bytes * (size_t)job.workers;
    void *scratch = NULL;
    if (work->scratch_bytes > STACK_SCRATCH)
        TD_TRY(td_allocate(ctx, bytes, 0, &scratch));
    shared.scratch = scratch;
    uint64_t host_mode = td_enter_float_mode();
    td_parallel_for(&cpu->pool, ctx->heap, ctx->threads, &job);
    td_leave_float_mode(host_mode);
    if (scratch)
        td_deallocate(&ctx->allocator, scratch, bytes, 0);
    return TIDE_OK;
}

/* Workers only read a memo. It is filled in when the caller asks what scratch they need. */
void *td_cpu_recall(const td_crew *crew, const td_kernel *kernel, void *local, size_t bytes, bool *is_new)
{
    td_memo *memo = kernel->memo;
    *is_new = !memo || !memo->prepared;
    if (*is_new && memo && !crew->scratch)
        memo->prepared = td_arena_take(memo->arena, bytes);
    return memo && memo->prepared ? memo->prepared : local;
}

tide_status td_cpu_sum_chunks(td_cpu *cpu, tide_context *ctx, const td_work *work, td_chunks chunks, char **sums)
{
    *sums = chunks.total;
    if (chunks.count == 1)
        return td_cpu_spread(cpu, ctx, work);
    void *room;
    size_t bytes = (size_t)(chunks.count * chunks.length * td_dtype_bytes(chunks.dtype));
    TD_TRY(td_allocate(ctx, bytes, 0, &room));
    *sums = room;
    tide_status status = td_cpu_spread(cpu, ctx, work);
    if (status == TIDE_OK)
        status = td_add_up_chunks(ctx, TIDE_CPU, chunks.dtype, room, chunks.count, chunks.length, chunks.total);
    td_deallocate(&ctx->allocator, room, bytes, 0);
    return status;
}

tide_status td_cpu_give(td_crew *crew, const td_work *work)
{
    if (crew->ctx)
        return td_cpu_spread(crew->cpu, crew->ctx, work);
    crew->needed = crew->needed > work->scratch_bytes ? crew->needed : work->scratch_bytes;
    if (crew->scratch)
        work->run(work->argument, 0, work->count, crew->scratch);
    return TIDE_OK;
}

static tide_status run_stages(td_crew *crew, const td_kernel *kernel)
{
    tide_status status = TIDE_OK;
    uint64_t host_mode = td_enter_float_mode();
    for (int i = 0; status == TIDE_OK && i < kernel->stage_count; i++) {
        const td_stage *stage = &kernel->stages[i];
        if (td_stage_has_results(kernel, stage))
            status = (td_stage_folds(stage) ? td_cpu_fold : td_cpu_map)(crew, kernel, stage);
    }
    td_leave_float_mode(host_mode);
    return status;
}

static tide_status run_kernel(td_backend *backend, tide_context *ctx, const td_kernel *kernel)
{
    return run_stages(&(td_crew){(td_cpu *)backend, ctx, NULL, 0}, kernel);
}

size_t td_cpu_run_alone(const tide_context *ctx, const td_kernel *kernel, char *scratch)
{
    td_crew crew = {(td_cpu *)ctx->devices[TIDE_CPU], NULL, scratch, 0};
    run_stages(&crew, kernel);
    return crew.needed;
}

static void close_cpu(td_backend *backend)
{
    td_pool_close(((td_cpu *)backend)->pool);
    td_cpu_close_algebra((td_cpu *)backend);
    td_free(backend);
}

tide_status td_cpu_open(tide_context *ctx)
{
    const td_loops *loops;
    TD_TRY(td_choose_loops(ctx, &loops));
    td_cpu *cpu = td_malloc(ctx->heap, sizeof *cpu);
    if (!cpu)
        return td_fail(ctx, TIDE_OUT_OF_MEMORY, "out of memory");
    *cpu = (td_cpu){.loops = loops, .cache_bytes = td_system_cache()};
    cpu->table = (td_backend){.run = run_kernel,
                              .multiply = td_cpu_multiply,
                              .convolve = td_cpu_convolve,
                              .pool = td_cpu_pool,
                              .decompose = td_cpu_decompose,
                              .move = td_cpu_move,
                              .compact = td_cpu_compact,
                              .scan = td_cpu_scan,
                              .softmax = td_cpu_softmax,
                              .sort = td_cpu_sort,
                              .search = td_cpu_search,
                              .close = close_cpu};
    ctx->devices[TIDE_CPU] = &cpu->table;
    return TIDE_OK;
}

const char *tide_isa(const tide_context *ctx)
{
    return ((const td_cpu *)ctx->devices[TIDE_CPU])->loops->name;
}
