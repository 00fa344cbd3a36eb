/*
 * Running sums and products. Sums along a row go by chunks of a fixed length, so that threads can share a long row and
 * get the same bits. Products are strictly in order, since a later part may overflow when the whole, with a 0 in it,
 * does not.
 */
#include "cpu/library.h"

enum { CHUNK = 32768, SHORT_ROW = 16, MOST_COLUMNS = 1024, LEAST_COLUMNS = 64 };

typedef struct scanning {
    const td_lines *lines;
    const td_scan_loops *loops;
    bool multiplies;
    int64_t bytes;
    int64_t parts;   /* of each row, or of each set of columns */
    int64_t width;   /* of a part of the columns */
    td_total *bases; /* of each chunk, when threads share rows */
    bool totalling;  /* the first of their two passes */
    const tide_context *ctx;
} scanning;

static td_total no_total(const scanning *job)
{
    return td_is_float(job->lines->dtype) ? (td_total){.real = -0.0} : (td_total){.integer = 0};
}

static td_total add_totals(const scanning *job, td_total a, td_total b)
{
    return td_is_float(job->lines->dtype) ? (td_total){.real = a.real + b.real}
                                          : (td_total){.integer = a.integer + b.integer};
}

static td_total sum_chunk(const scanning *job, int64_t row, int64_t chunk, td_total base)
{
    const td_lines *lines = job->lines;
    int64_t at = (row * lines->length + chunk * CHUNK) * job->bytes;
    return job->loops->sum(job->totalling ? NULL : lines->out + at, lines->in + at,
                           (size_t)td_min(lines->length - chunk * CHUNK, CHUNK), base);
}

static void sum_rows(const void *argument, int64_t first, int64_t end, char *scratch)
{
    (void)scratch;
    const scanning *job = argument;
    for (int64_t row = first; row < end; row++) {
        td_total base = no_total(job);
        for (int64_t chunk = 0; chunk < job->parts && (chunk == 0 || td_carry_on(job->ctx)); chunk++)
            base = add_totals(job, base, sum_chunk(job, row, chunk, base));
    }
}

static void sum_chunks(const void *argument, int64_t first, int64_t end, char *scratch)
{
    (void)scratch;
    const scanning *job = argument;
    for (int64_t i = first; i < end; i++)
        job->bases[i] = sum_chunk(job, i / job->parts, i % job->parts, job->totalling ? no_total(job) : job->bases[i]);
}

static tide_status share_rows(td_cpu *cpu, tide_context *ctx, scanning *job)
{
    td_work work = {sum_chunks, job, job->lines->outer * job->parts, TD_PARALLEL_COST, 0};
    size_t bytes = (size_t)work.count * sizeof(td_total);
    void *block;
    TD_TRY(td_allocate(ctx, bytes, 0, &block));
    job->bases = block;
    job->totalling = true;
    tide_status status = td_cpu_spread(cpu, ctx, &work);
    td_total base = no_total(job);
    for (int64_t i = 0; status == TIDE_OK && i < work.count; i++) {
        td_total total = job->bases[i];
        job->bases[i] = i % job->parts == 0 ? no_total(job) : base;
        base = add_totals(job, job->bases[i], total);
    }
    job->totalling = false;
    if (status == TIDE_OK)
        status = td_cpu_spread(cpu, ctx, &work);
    td_deallocate(&ctx->allocator, block, bytes, 0);
    return status;
}

static void scan_in_order(const void *argument, int64_t first, int64_t end, char *scratch)
{
    (void)scratch;
    const scanning *job = argument;
    int64_t at = first * job->lines->length * job->bytes;
    job->loops->across[job->multiplies](job->lines->out + at, job->lines->in + at, (size_t)(end - first),
                                        (size_t)job->lines->length);
}

static void scan_columns(const void *argument, int64_t first, int64_t end, char *scratch)
{
    const scanning *job = argument;
    const td_lines *lines = job->lines;
    for (int64_t i = first; i < end; i++) {
        int64_t column = i % job->parts * job->width,
                at = (i / job->parts * lines->length * lines->inner + column) * job->bytes;
        int64_t width = td_min(lines->inner - column, job->width);
        int64_t rows = td_items_in_stretch(job->ctx, 3 * job->bytes * width);
        for (int64_t row = 0; row < lines->length && (row == 0 || td_carry_on(job->ctx)); row += rows) {
            int64_t start = at + row * lines->inner * job->bytes;
            job->loops->down[job->multiplies](lines->out + start, lines->in + start,
                                              (size_t)td_min(lines->length - row, rows), (size_t)width,
                                              (size_t)lines->inner, scratch, row > 0);
        }
    }
}

tide_status td_cpu_scan(td_backend *self, tide_context *ctx, const td_lines *lines, bool multiplies)
{
    td_cpu *cpu = (td_cpu *)self;
    scanning job = {lines, &cpu->loops->scans[lines->dtype], multiplies, .bytes = td_dtype_bytes(lines->dtype),
                    .ctx = ctx};
    int64_t cost = 3 * job.bytes * td_min(lines->length, INT32_MAX);
    if (lines->inner > 1 || (multiplies && lines->length > CHUNK)) { /* a long row is a column, which can stop */
        int64_t shares = td_ceil_div(ctx->threads, lines->outer);
        job.width = td_min(td_ceil_div(lines->inner, shares * LEAST_COLUMNS) * LEAST_COLUMNS, MOST_COLUMNS);
        job.parts = td_ceil_div(lines->inner, job.width);
        return td_cpu_spread(cpu, ctx,
                             &(td_work){scan_columns, &job, lines->outer * job.parts,
                                        cost * td_min(job.width, lines->inner), MOST_COLUMNS * sizeof(td_total)});
    }
    if (multiplies || lines->length < SHORT_ROW)
        return td_cpu_spread(cpu, ctx, &(td_work){scan_in_order, &job, lines->outer, 2 * cost, 0});
    job.parts = td_ceil_div(lines->length, CHUNK);
    if (job.parts > 2 && 2 * lines->outer <= ctx->threads)
        return share_rows(cpu, ctx, &job);
    return td_cpu_spread(cpu, ctx, &(td_work){sum_rows, &job, lines->outer, cost, 0});
}
