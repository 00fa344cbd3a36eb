/* Pooling on the CPU: sharing the channels out. It needs no scratch memory. */
#include "cpu/library.h"
#include "cpu/window_loops.h"

/* Going forward, a large image is cut into bands of about this many outputs, and fewer in a job. Backward,
 * bands would overlap. */
enum { BAND = 8192 };

typedef struct pooling_job {
    const tide_context *ctx;
    const td_pooling *pooling;
    const td_pooling_loops *loops;
    int64_t rows, bands;
} pooling_job;

static void run_bands(const void *argument, int64_t first, int64_t end, char *scratch)
{
    (void)scratch;
    const pooling_job *job = argument;
    const td_pooling *p = job->pooling;
    for (int64_t number = first; number < end; number++) {
        int64_t plane = number / job->bands, row = number % job->bands * job->rows;
        job->loops->rows(job->ctx, p, plane / p->channels, plane % p->channels, row,
                         td_min(row + job->rows, p->down.outputs));
    }
}

tide_status td_cpu_pool(td_backend *self, tide_context *ctx, const td_pooling *p)
{
    td_cpu *cpu = (td_cpu *)self;
    int bytes = td_dtype_bytes((tide_dtype)p->dtype);
    int64_t pixels = p->down.inputs * p->across.inputs;
    pooling_job job = {ctx, p, &cpu->loops->poolings[bytes == 8], p->down.outputs, 1};
    if (!p->backward) {
        job.rows = td_ceil_div(ctx->pace ? BAND / 8 : BAND, p->across.outputs);
        job.bands = td_ceil_div(p->down.outputs, job.rows);
    }
    int64_t cost = td_min(pixels / job.bands + 16, TD_PARALLEL_COST) * 4 * bytes;
    return td_cpu_spread(cpu, ctx, &(td_work){run_bands, &job, p->batch * p->channels * job.bands, cost, 0});
}
