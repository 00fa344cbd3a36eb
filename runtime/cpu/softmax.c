/*
 * Softmax along contiguous rows, which reads memory once. Rows that have no fused loop go a block at a time through
 * the loops of other ops, so that short ones still fill vectors.
 */
#include <math.h>

#include "cpu/library.h"
#include "cpu/program.h"

enum {
    BLOCK_BYTES = 8192,
    MOST_ROWS = 256,
    FETCH_BYTES = 512 /* how much is raised between requests for the next block */
};

typedef struct softening {
    const td_lines *lines;
    const td_loops *loops;
    bool logarithm;
    int64_t bytes, rows; /* of an element, and in a block */
} softening;

typedef struct workspace {
    double sums[2 * MOST_ROWS]; /* and what their additions lost */
    double by_row[MOST_ROWS];
    double raised[BLOCK_BYTES / sizeof(double)];
} workspace;

/* Meanwhile the memory, which would be idle, fetches the same part of the next block. */
static void exponentiate(const softening *job, char *out, const char *in, int64_t bytes, int64_t next)
{
    const td_lines *lines = job->lines;
    int64_t all = lines->outer * lines->length * job->bytes;
    for (int64_t done = 0; done < bytes; done += FETCH_BYTES) {
        for (int64_t at = next + done; at < td_min(next + done + FETCH_BYTES, all); at += TD_CACHE_LINE) {
            __builtin_prefetch(lines->in + at, 0, 2);
            __builtin_prefetch(lines->out + at, 1, 2);
        }
        const void *part = in + done;
        job->loops->ops[lines->dtype][TD_OP_exp](out + done, (const void *const[]){part, part, part, part},
                                                 (size_t)(td_min(bytes - done, FETCH_BYTES) / job->bytes));
    }
}

static void soften_block(const softening *job, int64_t first, size_t rows, workspace *w)
{
    const td_lines *lines = job->lines;
    const td_fold_loops *max = &job->loops->folds[lines->dtype][TD_FOLD_max],
                        *sum = &job->loops->folds[lines->dtype][TD_FOLD_sum];
    const td_softmax_loops *loops = &job->loops->softmax[lines->dtype];
    int64_t at = first * lines->length * job->bytes, piece = BLOCK_BYTES / job->bytes;
    size_t length = (size_t)lines->length;
    char *out = lines->out + at;

    td_lanes lanes = {(char *)w->by_row, sizeof w->by_row, 0};
    max->start(lanes, rows, 0);
    for (int64_t i = 0; i < lines->length; i += piece)
        max->across(lanes, &(td_block){lines->in + at + i * job->bytes, rows, (size_t)td_min(lines->length - i, piece),
                                       length, i, 1, false});
    loops->shift(out, lines->in + at, rows, length, w->by_row);

    lanes.base = (char *)w->sums;
    sum->start(lanes, rows, 0);
    for (int64_t i = 0; i < lines->length; i += piece) {
        int64_t width = td_min(lines->length - i, piece), bytes = (int64_t)rows * width * job->bytes;
        char *part = out + i * job->bytes, *raised = job->logarithm ? (char *)w->raised : part;
        exponentiate(job, raised, part, bytes, at + ((int64_t)rows * lines->length + i) * job->bytes);
        sum->across(lanes, &(td_block){raised, rows, (size_t)width, length, i, 1, false});
    }

    if (sum->finish)
        sum->finish(lanes, rows);
    for (size_t row = 0; row < rows; row++) {
        double by = job->logarithm ? log(w->sums[row]) : 1 / w->sums[row];
        td_encode(td_real(by), lines->dtype, (char *)w->by_row + row * (size_t)job->bytes);
    }
    (job->logarithm ? loops->shift : loops->scale)(out, out, rows, length, w->by_row);
}

static void soften_blocks(const void *argument, int64_t first, int64_t end, char *scratch)
{
    const softening *job = argument;
    for (int64_t row = first * job->rows; row < end * job->rows; row += job->rows)
        soften_block(job, row, (size_t)td_min(job->lines->outer - row, job->rows), (workspace *)scratch);
}

static void soften_fused(const void *argument, int64_t first, int64_t end, char *scratch)
{
    (void)scratch;
    const softening *job = argument;
    const td_lines *lines = job->lines;
    int64_t at = first * lines->length * job->bytes;
    job->loops->softmax[lines->dtype].fused[job->logarithm](lines->out + at, lines->in + at, (size_t)(end - first),
                                                            (size_t)lines->length);
}

tide_status td_cpu_softmax(td_backend *self, tide_context *ctx, const td_lines *lines, bool logarithm)
{
    td_cpu *cpu = (td_cpu *)self;
    softening job = {lines, cpu->loops, logarithm, td_dtype_bytes(lines->dtype), 1};
    int64_t row_cost = td_min(lines->length, INT32_MAX) * job.bytes * TD_COSTLY;
    if (cpu->loops->softmax[lines->dtype].fused[logarithm] && lines->length >= TD_LEAST_FUSED_ROW)
        return td_cpu_spread(cpu, ctx, &(td_work){soften_fused, &job, lines->outer, row_cost, 0});
    job.rows = td_max(td_min(BLOCK_BYTES / job.bytes / lines->length, MOST_ROWS), 1);
    return td_cpu_spread(
        cpu, ctx,
        &(td_work){soften_blocks, &job, td_ceil_div(lines->outer, job.rows), job.rows * row_cost, sizeof(workspace)});
}
