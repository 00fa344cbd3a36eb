/* The order of execution is the least forgiving that CUDA allows. Blocks, warps and lanes go in a scrambled order that
 * changes at every barrier; a warp runs on to its next barrier before another moves, and a lane to its next shuffle. */
#include "grid.h"

#include <fenv.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>

#include "fiber.h"
#include "memory.h"

typedef enum { RUNNABLE, WAITING, EXITED } thread_status;

typedef struct {
    sim_index index;
    thread_status status;
    sim_meeting meeting;
    unsigned long long received;
} thread;

/* Visits each of 0 to count - 1 once. */
typedef struct {
    uint64_t count, at, step;
} scramble;

static thread threads[MAX_THREADS];

static struct {
    const sim_kernel *kernel;
    const void *parameters;
    unsigned thread_count;
    thread *current;
    uint64_t random; /* Never reseeded: launches differ from each other, and a run of a program repeats. */
    CUresult error;
    char message[256];
} run;

static uint64_t random_below(uint64_t bound)
{
    run.random = run.random * 6364136223846793005ULL + 1442695040888963407ULL;
    return (uint64_t)((unsigned __int128)run.random * bound >> 64);
}

static bool coprime(uint64_t a, uint64_t b)
{
    while (b) {
        uint64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a == 1;
}

static scramble scramble_of(uint64_t count)
{
    scramble order = {count, random_below(count), random_below(count)};
    while (!coprime(count, order.step))
        order.step++;
    return order;
}

static uint64_t next(scramble *order)
{
    order->at += order->step;
    if (order->at >= order->count)
        order->at -= order->count;
    return order->at;
}

static sim_index unflatten(uint64_t flat, sim_index size)
{
    return (sim_index){(unsigned)(flat % size.x), (unsigned)(flat / size.x % size.y),
                       (unsigned)(flat / size.x / size.y)};
}

__attribute__((format(printf, 3, 4))) static void fail(CUresult error, sim_index at, const char *format, ...)
{
    if (run.error)
        return;
    run.error = error;
    sim_index block = run.kernel->state->block;
    int length = snprintf(run.message, sizeof run.message, "thread (%u, %u, %u) of block (%u, %u, %u) ", at.x, at.y,
                          at.z, block.x, block.y, block.z);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(run.message + length, sizeof run.message - (size_t)length, format, arguments);
    va_end(arguments);
}

static void resume(unsigned fiber)
{
    int signal = sim_fiber_resume(fiber);
    if (!signal)
        return;
    sim_index at = run.kernel->state->thread;
    if (signal == SIGFPE)
        fail(CUDA_ERROR_LAUNCH_FAILED, at, "made an integer division with no defined result");
    else if (signal == SIGILL || signal == SIGTRAP) /* The compiler's alignment checks trap. */
        fail(CUDA_ERROR_MISALIGNED_ADDRESS, at, "used a misaligned address");
    else
        fail(CUDA_ERROR_ILLEGAL_ADDRESS, at, "used an illegal address");
}

static void run_independent_threads(void)
{
    scramble order = scramble_of(run.thread_count);
    for (unsigned i = 0; i < run.thread_count; i++) {
        run.kernel->state->thread = threads[next(&order)].index;
        run.kernel->run_thread(run.parameters);
    }
}

static void run_cooperating_thread(void)
{
    run.kernel->run_thread(run.parameters);
    run.current->status = EXITED;
}

static unsigned long long meet(const sim_meeting *meeting)
{
    run.current->meeting = *meeting;
    run.current->status = WAITING;
    sim_fiber_yield();
    return run.current->received;
}

static bool is_shuffling(const thread *lane)
{
    return lane->status == WAITING && lane->meeting.kind != SIM_BARRIER;
}

/* Gives the first lane in the mask of a shuffle that has not come to the same one, or -1. */
static int missing_lane(const thread *warp, unsigned lanes, const sim_meeting *shuffle)
{
    for (unsigned rest = shuffle->mask; rest; rest &= rest - 1) {
        int lane = __builtin_ctz(rest);
        const sim_meeting *other = &warp[lane].meeting;
        if ((unsigned)lane >= lanes || warp[lane].status != WAITING || other->kind != shuffle->kind ||
            other->mask != shuffle->mask || other->size != shuffle->size)
            return lane;
    }
    return -1;
}

static void exchange(thread *warp, unsigned mask)
{
    for (unsigned rest = mask; rest; rest &= rest - 1) {
        unsigned lane = (unsigned)__builtin_ctz(rest);
        const sim_meeting *shuffle = &warp[lane].meeting;
        unsigned width = (unsigned)shuffle->width, operand = shuffle->operand % WARP_SIZE;
        if (width == 0 || width > WARP_SIZE || (width & (width - 1))) {
            fail(CUDA_ERROR_LAUNCH_FAILED, warp[lane].index, "shuffles with a width of %d", shuffle->width);
            return;
        }
        unsigned source = shuffle->kind == SIM_SHUFFLE_DOWN ? lane + operand : lane ^ operand;
        if (source > (lane | (width - 1)))
            source = lane;
        /* Reading a lane outside the mask is allowed, but its value is undefined. */
        warp[lane].received = mask >> source & 1 ? warp[source].meeting.value : SIM_GARBAGE;
        warp[lane].status = RUNNABLE;
    }
}

/* Completes the shuffles that all their lanes have reached, and tells whether there were any. */
static bool complete_shuffles(thread *warp, unsigned lanes)
{
    bool completed = false;
    for (unsigned lane = 0; lane < lanes && !run.error; lane++) {
        if (!is_shuffling(&warp[lane]))
            continue;
        const sim_meeting *shuffle = &warp[lane].meeting;
        if (!(shuffle->mask >> lane & 1)) {
            fail(CUDA_ERROR_LAUNCH_FAILED, warp[lane].index, "is not in its own shuffle mask %#x", shuffle->mask);
        } else if (missing_lane(warp, lanes, shuffle) < 0) {
            exchange(warp, shuffle->mask);
            completed = true;
        }
    }
    return completed;
}

static void run_warp(unsigned first)
{
    thread *warp = &threads[first];
    unsigned lanes = run.thread_count - first < WARP_SIZE ? run.thread_count - first : WARP_SIZE;
    do {
        scramble order = scramble_of(lanes);
        for (unsigned i = 0; i < lanes && !run.error; i++) {
            unsigned lane = (unsigned)next(&order);
            if (warp[lane].status != RUNNABLE)
                continue;
            run.current = &warp[lane];
            run.kernel->state->thread = warp[lane].index;
            resume(first + lane);
        }
    } while (complete_shuffles(warp, lanes));
    for (unsigned lane = 0; lane < lanes && !run.error; lane++)
        if (is_shuffling(&warp[lane])) {
            unsigned missing = (unsigned)missing_lane(warp, lanes, &warp[lane].meeting);
            fail(CUDA_ERROR_LAUNCH_FAILED, warp[lane].index, "shuffles with mask %#x, but lane %u %s",
                 warp[lane].meeting.mask, missing,
                 missing < lanes && warp[missing].status == EXITED ? "has exited" : "does not take part");
        }
}

/* Releases the threads at a barrier, and tells whether there were any. Those that have exited are not waited for. */
static bool pass_barrier(void)
{
    const thread *first = NULL;
    for (thread *each = threads; each < threads + run.thread_count; each++) {
        if (each->status == EXITED)
            continue;
        if (!first)
            first = each;
        if (each->meeting.site != first->meeting.site)
            fail(CUDA_ERROR_LAUNCH_FAILED, each->index,
                 "waits at a barrier on line %d and never reaches another on line %d", each->meeting.line,
                 first->meeting.line);
        each->status = RUNNABLE;
    }
    return first && !run.error;
}

static void run_block(void)
{
    for (const sim_span *array = run.kernel->shared; array && array < run.kernel->shared + run.kernel->shared_count;
         array++)
        for (size_t i = 0; i < array->size; i++)
            array->start[i] = (unsigned char)(SIM_GARBAGE >> i % 2 * 8);
    if (!run.kernel->cooperates) {
        sim_fiber_prepare(0, run_independent_threads);
        resume(0);
        return;
    }
    for (unsigned i = 0; i < run.thread_count; i++) {
        threads[i].status = RUNNABLE;
        sim_fiber_prepare(i, run_cooperating_thread);
    }
    do {
        scramble order = scramble_of((run.thread_count + WARP_SIZE - 1) / WARP_SIZE);
        for (uint64_t i = 0; i < order.count && !run.error; i++)
            run_warp((unsigned)next(&order) * WARP_SIZE);
    } while (!run.error && pass_barrier());
}

CUresult sim_run_grid(const sim_kernel *kernel, sim_index grid, sim_index block, const void *parameters,
                      const char **message)
{
    run.kernel = kernel;
    run.parameters = parameters;
    run.thread_count = block.x * block.y * block.z;
    run.error = CUDA_SUCCESS;
    *kernel->state = (sim_state){.block_size = block, .grid_size = grid, .meet = meet};
    for (unsigned i = 0; i < run.thread_count; i++)
        threads[i].index = unflatten(i, block);
    if (!sim_fibers_begin(kernel->cooperates ? run.thread_count : 1)) {
        *message = "the host has no memory for the threads' stacks";
        return CUDA_ERROR_LAUNCH_FAILED;
    }
    fenv_t host_mode;
    (void)fegetenv(&host_mode);
    (void)fesetenv(FE_DFL_ENV);
    scramble order = scramble_of((uint64_t)grid.x * grid.y * grid.z);
    for (uint64_t i = 0; i < order.count && !run.error; i++) {
        kernel->state->block = unflatten(next(&order), grid);
        run_block();
    }
    (void)fesetenv(&host_mode);
    sim_fibers_end(run.error != CUDA_SUCCESS);
    *message = run.message;
    return run.error;
}
