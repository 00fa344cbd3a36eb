#include "cpu/backend.h"

#include "core/float_mode.h"
#include "core/system.h"
#include "cpu/algebra.h"
#include "cpu/library.h"

/* Workers only read a memo. It is filled in when the caller asks what scratch they need. */
void *td_cpu_recall(const td_crew *crew, const td_kernel *kernel, void *local, size_t bytes, bool *is_new)
{
    td_memo *memo = kernel->memo;
    *is_new = !memo || !memo->is_ready;
    if (*is_new && memo && !crew->scratch) {
        memo->prepared = memo->prepared ? memo->prepared : td_arena_take(memo->arena, bytes);
        memo->is_ready = memo->prepared != NULL;
    }
    return memo && memo->is_ready ? memo->prepared : local;
}

tide_status td_cpu_sum_chunks(td_cpu *cpu, tide_context *ctx, const td_work *work, td_chunks chunks, char **sums)
{
    *sums = chunks.total;
    if (chunks.count == 1)
        return td_cpu_spread(cpu, ctx, work);
    void *room;
    size_t bytes = (size_t)(chunks.count * chunks.length * td_dtype_bytes(chunks.dtype));
    bytes = td_steady_size(&ctx->allocator, TD_PARTIAL_RESULTS, bytes);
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
        td_run_work(crew->cpu->ctx, work, 0, work->count, crew->scratch);
    return TIDE_OK;
}

static tide_status run_stages(td_crew *crew, const td_kernel *kernel)
{
    tide_status status = TIDE_OK;
    bool is_eager = !kernel->is_fused && crew->ctx && !crew->ctx->is_rehearsing;
    uint64_t host_mode = td_enter_float_mode();
    for (int i = 0; status == TIDE_OK && i < kernel->stage_count; i++) {
        const td_stage *stage = &kernel->stages[i];
        if (td_stage_has_results(kernel, stage) && !(is_eager && td_cpu_run_small(crew->cpu, kernel, stage)))
            status = (td_stage_folds(stage) ? td_cpu_fold : td_cpu_map)(crew, kernel, stage);
    }
    td_leave_float_mode(host_mode);
    return status;
}

static tide_status run_kernel(td_backend *backend, tide_context *ctx, const td_kernel *kernel)
{
    TD_TRY(ctx->is_rehearsing ? TIDE_OK : td_check_in(ctx));
    tide_status status = run_stages(&(td_crew){(td_cpu *)backend, ctx, NULL, 0}, kernel);
    return ctx->is_rehearsing && status == TIDE_INTERRUPTED ? TIDE_OK : status;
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
    *cpu = (td_cpu){.ctx = ctx, .loops = loops, .cache_bytes = td_system_cache()};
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
