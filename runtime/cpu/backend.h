/* The CPU back end: a tile interpreter, each of whose instructions is a vector loop over a tile that lives in cache. */
#ifndef TD_CPU_BACKEND_H
#define TD_CPU_BACKEND_H

#include "core/pace.h"
#include "cpu/loops.h"
#include "cpu/pool.h"
#include "kernel/kernel.h"

typedef struct td_cpu {
    td_backend table;
    const tide_context *ctx;
    const td_loops *loops;
    td_pool *pool;
    int64_t cache_bytes;
    struct td_lapack *lapack; /* NULL until first needed */
} td_cpu;

/* Gives the context its CPU back end. */
tide_status td_cpu_open(tide_context *ctx);

/* Runs an op over contiguous elements on this thread. False, having done nothing, if they are worth several threads. */
bool td_cpu_run_loop(tide_context *ctx, const tide_op *op, tide_dtype dtype, void *out, const void *const *in,
                     int64_t count);

/* Whether an op has a loop on 16-bit floats, so that a kernel for the CPU alone need not cast them. */
bool td_cpu_takes_halves(const tide_context *ctx, const tide_op *op);

/* Replaces a cast or an op of constants, which are among `instructions`, by its value. */
void td_cpu_fold_constant(const tide_context *ctx, const td_instruction *instructions, td_instruction *at);

/* Runs a kernel on this thread, from any worker. With no `scratch` it runs nothing. Gives the scratch that it needs. */
size_t td_cpu_run_alone(const tide_context *ctx, const td_kernel *kernel, char *scratch);

/* Work of this cost takes some microseconds, and is the least that pays for a second thread. */
enum { TD_PARALLEL_COST = 512 << 10 };

/* Work that can be done in any order, by workers that each need some scratch memory. */
typedef struct td_work {
    void (*run)(const void *argument, int64_t first, int64_t end, char *scratch);
    const void *argument;
    int64_t count;
    int64_t cost; /* of one item, in bytes moved or their worth in arithmetic */
    size_t scratch_bytes;
} td_work;

/*
 * How many items of some cost a loop does between two calls to td_carry_on(): ten microseconds' worth in a job, and
 * otherwise a millisecond's. No result's bits may depend on it.
 */
static inline int64_t td_items_in_stretch(const tide_context *ctx, int64_t cost)
{
    return td_max((ctx->pace ? TD_PARALLEL_COST / 4 : 32 * TD_PARALLEL_COST) / td_max(cost, 1), 1);
}

/* Does items [first, end) on this thread, unless it is stopped. An item that is longer than a stretch asks too. */
void td_run_work(const tide_context *ctx, const td_work *work, int64_t first, int64_t end, char *scratch);
/* Does the work on as many threads as it is worth, in the default floating-point mode. Once it has begun, only an
 * interrupt fails it. A rehearsal gets ready and is then interrupted, so that nothing goes on to use its results. */
tide_status td_cpu_spread(td_cpu *cpu, tide_context *ctx, const td_work *work);

/* An array of `length` elements that is the sum of `count` others. */
typedef struct td_chunks {
    tide_dtype dtype;
    int64_t count, length;
    char *total;
} td_chunks;

/* Points `*sums` at room for the chunks' arrays, end to end, spreads the work that fills them, and adds them up. */
tide_status td_cpu_sum_chunks(td_cpu *cpu, tide_context *ctx, const td_work *work, td_chunks chunks, char **sums);

/* Who runs a stage: the context's threads, or if `ctx` is NULL, this one alone, as in td_cpu_run_alone(). */
typedef struct td_crew {
    td_cpu *cpu;
    tide_context *ctx;
    char *scratch;
    size_t needed;
} td_crew;

/*
 * Where what is prepared for a kernel is: in its memo, or failing that in `local`. Sets `*is_new` if that has yet to
 * be filled in.
 */
void *td_cpu_recall(const td_crew *crew, const td_kernel *kernel, void *local, size_t bytes, bool *is_new);
tide_status td_cpu_give(td_crew *crew, const td_work *work);
/* Runs a stage on this thread with no plan. False, having done nothing, unless it is small. */
bool td_cpu_run_small(const td_cpu *cpu, const td_kernel *kernel, const td_stage *stage);
tide_status td_cpu_map(td_crew *crew, const td_kernel *kernel, const td_stage *stage);
tide_status td_cpu_fold(td_crew *crew, const td_kernel *kernel, const td_stage *stage);

#endif
