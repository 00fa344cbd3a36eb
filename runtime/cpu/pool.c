#include "cpu/pool.h"

#include <stdalign.h>
#include <stdatomic.h>

#include "core/float_mode.h"
#include "core/thread.h"
#include "core/util.h"
#include "tide.h"

/* Waking a sleeper takes tens of microseconds, so a worker watches about that long for the next job. */
static const double WATCH_SECONDS = 100e-6;
enum { SPINS_PER_YIELD = 64, TASKS_PER_WORKER = 32 };

/* The gate is one word: how many workers are inside the job, whether more may enter, and the job's number. */
enum { INSIDE = 0xffff, OPEN = 0x10000, NEXT_JOB = 0x20000 };

/* Each worker starts on its own share, so repeated ops find their data in its cache, and then helps the others. */
typedef struct worker {
    alignas(TD_CACHE_LINE) _Atomic int64_t next;
    int64_t end;
    td_thread thread;
    td_pool *pool;
} worker;

struct td_pool {
    td_mutex mutex;
    td_condition wake;
    td_heap *heap;
    int64_t process;
    int size, started; /* both count the caller, who is worker 0 */
    td_job job;
    atomic_int sleepers;
    atomic_bool closing;
    alignas(TD_CACHE_LINE) _Atomic uint64_t gate;
    worker workers[];
};

static void relax(unsigned spins)
{
    if (spins % SPINS_PER_YIELD == 0)
        td_yield_core(); /* with more threads than cores, the one being waited for may need this core */
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

static void work(td_pool *pool, int self)
{
    const td_job *job = &pool->job;
    for (int i = 0; self < job->workers && i < job->workers; i++) {
        worker *share = &pool->workers[(self + i) % job->workers];
        for (;;) {
            int64_t first = atomic_fetch_add_explicit(&share->next, job->grain, memory_order_relaxed);
            if (first >= share->end)
                break;
            job->run(job->argument, first, td_min(first + job->grain, share->end), self);
        }
    }
}

static bool has_news(td_pool *pool, uint64_t seen)
{
    return atomic_load(&pool->gate) / NEXT_JOB != seen || atomic_load(&pool->closing);
}

static void await_news(td_pool *pool, uint64_t seen)
{
    double deadline = tide_clock() + WATCH_SECONDS;
    for (unsigned spins = 1; spins % SPINS_PER_YIELD != 0 || tide_clock() < deadline; spins++) {
        if (has_news(pool, seen))
            return;
        relax(spins);
    }
    td_lock(&pool->mutex);
    atomic_fetch_add(&pool->sleepers, 1);
    while (!has_news(pool, seen))
        td_await(&pool->wake, &pool->mutex);
    atomic_fetch_sub(&pool->sleepers, 1);
    td_unlock(&pool->mutex);
}

static void serve(void *argument)
{
    worker *self = argument;
    td_pool *pool = self->pool;
    td_enter_float_mode();
    for (uint64_t seen = 0; !atomic_load(&pool->closing); await_news(pool, seen)) {
        uint64_t gate = atomic_load(&pool->gate);
        while ((gate & OPEN) && !atomic_compare_exchange_weak(&pool->gate, &gate, gate + 1))
            continue;
        seen = gate / NEXT_JOB;
        if (gate & OPEN) {
            work(pool, (int)(self - pool->workers));
            atomic_fetch_sub(&pool->gate, 1);
        }
    }
}

static void wake_sleepers(td_pool *pool)
{
    if (atomic_load(&pool->sleepers) == 0)
        return;
    td_lock(&pool->mutex);
    td_wake_all(&pool->wake);
    td_unlock(&pool->mutex);
}

static size_t pool_bytes(int size)
{
    return sizeof(td_pool) + (size_t)size * sizeof(worker);
}

static td_pool *open_pool(td_heap *heap, int size)
{
    td_pool *pool = td_take_lines(heap, pool_bytes(size));
    if (!pool)
        return NULL;
    *pool = (td_pool){
        .mutex = TD_MUTEX_START, .wake = TD_CONDITION_START, .heap = heap, .process = td_process(), .size = size};
    if (heap->host.parallel_for)
        return pool;
    for (pool->started = 1; pool->started < size; pool->started++) {
        worker *new_worker = &pool->workers[pool->started];
        new_worker->pool = pool;
        if (!td_start_thread(&new_worker->thread, serve, new_worker))
            break;
    }
    return pool;
}

void td_pool_close(td_pool *pool)
{
    /* The child of a fork has the pool's memory but none of its threads. */
    if (pool && pool->process == td_process()) {
        atomic_store(&pool->closing, true);
        wake_sleepers(pool);
        for (int i = 1; i < pool->started; i++)
            td_join_thread(&pool->workers[i].thread);
        td_end_condition(&pool->wake, &pool->mutex);
    }
    if (pool)
        td_give_lines(pool->heap, pool, pool_bytes(pool->size));
}

static void share_out(td_pool *pool, const td_job *job, int workers)
{
    pool->job = *job;
    pool->job.workers = workers;
    pool->job.grain = td_max(job->grain, job->count / workers / TASKS_PER_WORKER);
    int64_t first = 0;
    for (int i = 0; i < workers; i++) {
        atomic_store_explicit(&pool->workers[i].next, first, memory_order_relaxed);
        first += job->count / workers + (i < job->count % workers);
        pool->workers[i].end = first;
    }
}

static void work_for_host(void *pool, int index)
{
    uint64_t host_mode = td_enter_float_mode();
    work(pool, index);
    td_leave_float_mode(host_mode);
}

void td_parallel_for(td_pool **slot, td_heap *heap, int threads, const td_job *job)
{
    if (*slot && ((*slot)->size != threads || (job->workers > 1 && (*slot)->process != td_process()))) {
        td_pool_close(*slot);
        *slot = NULL;
    }
    if (!*slot && job->workers > 1)
        *slot = open_pool(heap, threads);
    td_pool *pool = *slot;
    if (job->workers <= 1 || !pool) {
        job->run(job->argument, 0, job->count, 0);
        return;
    }
    if (heap->host.parallel_for) {
        share_out(pool, job, job->workers);
        heap->host.parallel_for(heap->host.user, work_for_host, pool, job->workers);
        return;
    }
    share_out(pool, job, (int)td_min(job->workers, pool->started));
    atomic_fetch_add(&pool->gate, NEXT_JOB + OPEN);
    wake_sleepers(pool);
    work(pool, 0);
    /* A worker that has not woken yet finds the gate shut, so nobody waits for it. */
    atomic_fetch_sub(&pool->gate, OPEN);
    for (unsigned spins = 1; atomic_load(&pool->gate) & INSIDE; spins++)
        relax(spins);
}
