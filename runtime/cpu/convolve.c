/* Convolutions on the CPU: the walks over the blocks of a plan, for the output and for the weight. */
#include <string.h>

#include "cpu/convolve.h"
#include "cpu/library.h"
#include "cpu/winograd.h"

enum { MOST_PARTIAL_SUMS = 1 << 20, MOST_CHUNKS = 64, FEWEST_PIXELS = 512 };

/* ---- The output ---- */

static void find_output_blocks(const void *argument, int64_t first, int64_t end, char *scratch)
{
    const td_convolution_plan *plan = argument;
    const td_convolution *c = &plan->convolution;
    td_convolution_block b;
    for (int64_t piece = first; piece < end; piece++) {
        int64_t number = piece;
        b.filters = td_take_portion(&number, plan->filters, c->filters);
        b.columns = td_take_portion(&number, plan->columns, c->across.outputs);
        b.rows = td_take_portion(&number, plan->rows, c->down.outputs);
        b.groups = td_take_portion(&number, plan->groups, c->groups);
        b.images = td_take_portion(&number, plan->images, c->batch);
        td_sum_block(plan, &b, scratch);
        if (plan->staged)
            td_copy_sums(plan, &b, scratch + plan->plane_bytes, true);
    }
}

tide_status td_find_output(td_cpu *cpu, tide_context *ctx, const td_convolution *c, int64_t weight_group)
{
    bool done;
    TD_TRY(td_try_winograd(cpu, ctx, c, weight_group, &done));
    if (done)
        return TIDE_OK;
    td_convolution_plan plan;
    td_plan_convolution(&plan, c, cpu, ctx->threads);
    plan.weight_group = weight_group;
    int64_t pieces = td_pixel_parts(&plan) * plan.groups.count * plan.filters.count;
    return td_cpu_spread(cpu, ctx,
                         &(td_work){find_output_blocks, &plan, pieces, td_block_cost(&plan), plan.scratch_bytes});
}

/* ---- The weight's gradient ---- */

/* The blocks of pixels are cut into chunks, by shape alone. Each has a gradient of its own, and those are summed. */
typedef struct correlation {
    td_convolution_plan plan;
    td_cut chunks, terms;
    char *sums;
    int64_t weights; /* how many there are */
} correlation;

static void find_weight_blocks(const void *argument, int64_t first, int64_t end, char *scratch)
{
    const correlation *job = argument;
    const td_convolution_plan *plan = &job->plan;
    td_convolution_block b;
    for (int64_t piece = first; piece < end; piece++) {
        int64_t number = piece;
        b.filters = td_take_portion(&number, plan->filters, plan->convolution.filters);
        td_portion terms = td_take_portion(&number, job->terms, td_term_parts(plan));
        b.groups = td_take_portion(&number, plan->groups, plan->convolution.groups);
        char *weights = job->sums + (job->chunks.count > 1 ? number : 0) * job->weights * plan->bytes;
        td_portion chunk = td_take_portion(&number, job->chunks, td_pixel_parts(plan));
        for (int64_t i = 0; i < chunk.size && !td_has_stopped(plan->ctx); i++) {
            td_take_pixels(plan, &(int64_t){chunk.first + i}, &b);
            if (b.images.size < plan->images.size)
                memset(scratch + plan->plane_bytes, 0, plan->scratch_bytes - plan->plane_bytes);
            if (plan->staged)
                td_copy_sums(plan, &b, scratch + plan->plane_bytes, false);
            for (int64_t part = terms.first; part < terms.first + terms.size; part++) {
                td_take_terms(plan, &(int64_t){part}, &b);
                td_run_terms(plan, &b, weights, i > 0, scratch);
            }
        }
    }
}

static tide_status find_weight(td_cpu *cpu, tide_context *ctx, const td_convolution *c)
{
    bool done;
    TD_TRY(td_try_winograd(cpu, ctx, c, c->filters * c->weight.image, &done));
    if (done)
        return TIDE_OK;
    correlation job;
    td_convolution_plan *plan = &job.plan;
    td_plan_convolution(plan, c, cpu, ctx->threads);
    plan->weight_group = c->filters * c->weight.image;
    job.weights = c->groups * c->filters * c->channels * c->down.taps * c->across.taps;
    /* A chunk must have enough pixels to pay for adding its sums up. */
    int64_t worthwhile = c->batch * c->down.outputs * c->across.outputs / FEWEST_PIXELS;
    job.chunks =
        td_cut_into(td_pixel_parts(plan), td_min(td_min(MOST_PARTIAL_SUMS / job.weights, MOST_CHUNKS), worthwhile), 1);
    int64_t pieces = job.chunks.count * plan->groups.count * plan->filters.count;
    job.terms = td_cut_into(td_term_parts(plan), td_ceil_div(8 * ctx->threads, pieces), 1);
    int64_t cost = td_block_cost(plan) * td_min(job.chunks.size, TD_PARALLEL_COST) / job.terms.count;
    td_work work = {find_weight_blocks, &job, pieces * job.terms.count, cost, plan->scratch_bytes};
    td_chunks chunks = {(tide_dtype)c->dtype, job.chunks.count, job.weights, c->weight.data};
    return td_cpu_sum_chunks(cpu, ctx, &work, chunks, &job.sums);
}

tide_status td_cpu_convolve(td_backend *self, tide_context *ctx, const td_convolution *c)
{
    td_cpu *cpu = (td_cpu *)self;
    if (c->unknown == TD_FIND_OUTPUT)
        return td_find_output(cpu, ctx, c, c->filters * c->weight.image);
    return (c->unknown == TD_FIND_INPUT ? td_find_input : find_weight)(cpu, ctx, c);
}
