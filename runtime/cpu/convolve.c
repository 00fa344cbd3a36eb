/* Convolutions on the CPU: the walks over the blocks of a plan, for each of the three unknowns. */
#include <string.h>

#include "cpu/algebra.h"
#include "cpu/convolution_plan.h"
#include "cpu/library.h"

enum { MOST_PARTIAL_SUMS = 1 << 20, MOST_CHUNKS = 64 };

/* ---- One block ---- */

/* Which of `length` places, a stride apart from `*start` on, are in the input. It moves `*start` to the first. */
static td_stretch clip(const td_slide *s, int64_t *start, int64_t length)
{
    int64_t zeros = *start < 0 ? td_ceil_div(-*start, s->stride) : 0;
    int64_t end = *start < s->inputs ? td_min(td_ceil_div(s->inputs - *start, s->stride), length) : 0;
    *start = zeros < end ? *start + zeros * s->stride : 0;
    return zeros < end ? (td_stretch){zeros, end - zeros} : (td_stretch){0, 0};
}

static void unfold(const td_convolution_plan *plan, const td_convolution_block *b, char *planes)
{
    const td_convolution *c = &plan->convolution;
    const td_slide *down = &c->down, *across = &c->across;
    td_unfolding u = {.from = c->input,
                      .readable = plan->readable,
                      .channels = b->groups.size * b->channels.size,
                      .images = b->images.size,
                      .width = plan->width,
                      .pitch = plan->pitch,
                      .plane = plan->plane,
                      .to_channel = plan->channel};
    int64_t first =
        b->images.first * c->input.image + (b->groups.first * c->channels + b->channels.first) * c->input.channel;
    if (b->images.size < plan->images.size)
        memset(planes, 0, plan->plane_bytes);
    for (int64_t y = 0; y < td_min(plan->down.count, b->tap_rows.size); y++) {
        int64_t top = b->rows.first * down->stride + (b->tap_rows.first + y) * down->dilation - down->padding;
        td_stretch rows = clip(down, &top, b->rows.size + plan->down.extra);
        for (int64_t x = 0; x < td_min(plan->across.count, b->tap_columns.size); x++) {
            int64_t left =
                b->columns.first * across->stride + (b->tap_columns.first + x) * across->dilation - across->padding;
            u.columns = clip(across, &left, b->columns.size + plan->across.extra);
            u.rows = rows;
            u.to = planes + (y * plan->across.count + x) * plan->plane * plan->bytes;
            u.from.data = c->input.data + (first + top * c->input.row + left * c->input.column) * plan->bytes;
            u.from.row = u.rows.count > 1 ? c->input.row * down->stride : 0;
            u.from.column = u.columns.count > 1 ? c->input.column * across->stride : 1;
            plan->loops->unfold(&u);
        }
    }
}

/* The first of a block's sums in one of its groups, where they lie in the output. */
static char *find_sums(const td_convolution_plan *plan, const td_convolution_block *b, int64_t group)
{
    const td_images *y = &plan->convolution.output;
    int64_t filter = (b->groups.first + group) * plan->convolution.filters + b->filters.first;
    return y->data +
           (b->images.first * y->image + filter * y->channel + b->rows.first * y->row + b->columns.first * y->column) *
               plan->bytes;
}

/* Copies a block's sums between the output and scratch, by planes of rows or of images, whichever are fewer. */
static void copy_sums(const td_convolution_plan *plan, const td_convolution_block *b, char *staged, bool outwards)
{
    const td_images *y = &plan->convolution.output;
    struct axis {
        int64_t size, near, far;
    } rows = {b->rows.size, plan->pitch, y->row}, images = {b->images.size, plan->width, y->image};
    struct axis inner = rows.size >= images.size ? rows : images, outer = rows.size >= images.size ? images : rows;
    char *sums = find_sums(plan, b, 0);
    for (int64_t filter = 0; filter < b->groups.size * b->filters.size; filter++)
        for (int64_t i = 0; i < outer.size; i++) {
            char *near = staged + (filter * plan->staged + i * outer.near) * plan->bytes;
            char *far = sums + (filter * y->channel + i * outer.far) * plan->bytes;
            plan->copy(outwards
                           ? &(td_plane){far, near, inner.size, b->columns.size, inner.far, y->column, inner.near, 1}
                           : &(td_plane){near, far, inner.size, b->columns.size, inner.near, 1, inner.far, y->column});
        }
}

/* Unfolds the block's terms, and runs the loop that finds the unknown on each of its groups. */
static void run_terms(const td_convolution_plan *plan, const td_convolution_block *b, char *weights, bool adds,
                      char *scratch)
{
    const td_convolution *c = &plan->convolution;
    const td_images *w = &c->weight;
    unfold(plan, b, scratch);
    td_filtering f = {.terms = plan->terms,
                      .filters = b->filters.size,
                      .depth = b->channels.size * b->tap_rows.size * b->tap_columns.size,
                      .pixels = plan->columns.count == 1 && plan->across.extra == 0 ? b->rows.size * plan->pitch
                                                                                    : b->columns.size,
                      .weight_filter = w->image,
                      .sum_filter = plan->staged ? plan->staged : c->output.channel,
                      .adds = adds};
    weights += (b->filters.first * w->image + b->channels.first * w->channel + b->tap_rows.first * w->row +
                b->tap_columns.first * w->column) *
               plan->bytes;
    for (int64_t i = 0; i < b->groups.size; i++) {
        int64_t group = b->groups.first + i;
        f.weights = weights + group * plan->weight_group * plan->bytes;
        f.planes = scratch + i * b->channels.size * plan->channel * plan->bytes;
        f.sums = plan->staged ? scratch + plan->plane_bytes + i * b->filters.size * plan->staged * plan->bytes
                              : find_sums(plan, b, i);
        f.bias = c->bias && !adds ? c->bias + (group * c->filters + b->filters.first) * plan->bytes : NULL;
        (c->unknown == TD_FIND_WEIGHT ? plan->loops->correlate : plan->loops->filter)(&f);
    }
}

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
        for (int64_t part = 0; part < td_term_parts(plan); part++) {
            td_take_terms(plan, &(int64_t){part}, &b);
            run_terms(plan, &b, c->weight.data, part > 0, scratch);
        }
        if (plan->staged)
            copy_sums(plan, &b, scratch + plan->plane_bytes, true);
    }
}

static tide_status find_output(td_cpu *cpu, tide_context *ctx, const td_convolution *c, int64_t weight_group)
{
    td_convolution_plan plan;
    td_plan_convolution(&plan, c, cpu, ctx->threads);
    plan.weight_group = weight_group;
    int64_t pieces = td_pixel_parts(&plan) * plan.groups.count * plan.filters.count;
    return td_cpu_spread(cpu, ctx,
                         &(td_work){find_output_blocks, &plan, pieces, td_block_cost(&plan), plan.scratch_bytes});
}

/* ---- The input's gradient ---- */

/*
 * The inputs that are a stride apart along an axis are all reached by the same taps. So each such phase is a plain
 * convolution of the output's gradient with those taps, last first.
 */
typedef struct phase {
    td_slide slide;
    int64_t first;    /* input */
    int64_t last_tap; /* the others come before it, a period apart */
} phase;

static int64_t period_of(const td_slide *s)
{
    return s->stride / td_gcd(s->stride, s->dilation);
}

/* The phase of a tap that is below the period. It has no outputs if it misses the input. */
static phase phase_of(const td_slide *s, int64_t tap)
{
    int64_t period = period_of(s), taps = td_ceil_div(s->taps - tap, period), last_tap = tap + (taps - 1) * period;
    int64_t start = last_tap * s->dilation - s->padding, first = (start % s->stride + s->stride) % s->stride;
    int64_t count = first < s->inputs ? td_ceil_div(s->inputs - first, s->stride) : 0;
    return (phase){
        {s->outputs, count, taps, 1, s->dilation * period / s->stride, (start - first) / s->stride}, first, last_tap};
}

static tide_status find_phase(td_cpu *cpu, tide_context *ctx, const td_convolution *c, phase down, phase across)
{
    const td_images *x = &c->input, *w = &c->weight;
    int bytes = td_dtype_bytes((tide_dtype)c->dtype);
    td_convolution turned = {
        c->dtype,
        TD_FIND_OUTPUT,
        c->batch,
        c->groups,
        .channels = c->filters,
        .filters = c->channels,
        .down = down.slide,
        .across = across.slide,
        .input = c->output,
        .weight = {w->data + (down.last_tap * w->row + across.last_tap * w->column) * bytes, w->channel, w->image,
                   down.slide.taps > 1 ? -period_of(&c->down) * w->row : 0,
                   across.slide.taps > 1 ? -period_of(&c->across) * w->column : 0},
        .output = {x->data + (down.first * x->row + across.first) * bytes, x->image, x->channel,
                   down.slide.outputs > 1 ? c->down.stride * x->row : 0, c->across.stride},
    };
    return find_output(cpu, ctx, &turned, c->filters * w->image);
}

static tide_status find_input(td_cpu *cpu, tide_context *ctx, const td_convolution *c)
{
    int64_t rows = td_min(period_of(&c->down), c->down.taps), columns = td_min(period_of(&c->across), c->across.taps);
    if (rows < c->down.stride || columns < c->across.stride) { /* some inputs are in no window */
        int64_t count = c->batch * c->groups * c->channels * c->down.inputs * c->across.inputs;
        memset(c->input.data, 0, (size_t)count * (size_t)td_dtype_bytes((tide_dtype)c->dtype));
    }
    for (int64_t y = 0; y < rows; y++)
        for (int64_t x = 0; x < columns; x++) {
            phase down = phase_of(&c->down, y), across = phase_of(&c->across, x);
            if (down.slide.outputs > 0 && across.slide.outputs > 0)
                TD_TRY(find_phase(cpu, ctx, c, down, across));
        }
    return TIDE_OK;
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
        for (int64_t i = 0; i < chunk.size; i++) {
            td_take_pixels(plan, &(int64_t){chunk.first + i}, &b);
            if (b.images.size < plan->images.size)
                memset(scratch + plan->plane_bytes, 0, plan->scratch_bytes - plan->plane_bytes);
            if (plan->staged)
                copy_sums(plan, &b, scratch + plan->plane_bytes, false);
            for (int64_t part = terms.first; part < terms.first + terms.size; part++) {
                td_take_terms(plan, &(int64_t){part}, &b);
                run_terms(plan, &b, weights, i > 0, scratch);
            }
        }
    }
}

static tide_status find_weight(td_cpu *cpu, tide_context *ctx, const td_convolution *c)
{
    correlation job;
    td_convolution_plan *plan = &job.plan;
    td_plan_convolution(plan, c, cpu, ctx->threads);
    plan->weight_group = c->filters * c->weight.image;
    job.weights = c->groups * c->filters * c->channels * c->down.taps * c->across.taps;
    job.sums = c->weight.data;
    /* A chunk must have enough pixels to pay for adding its sums up. */
    int64_t worthwhile = c->batch * c->down.outputs * c->across.outputs / 512;
    job.chunks =
        td_cut_into(td_pixel_parts(plan), td_min(td_min(MOST_PARTIAL_SUMS / job.weights, MOST_CHUNKS), worthwhile), 1);
    int64_t pieces = job.chunks.count * plan->groups.count * plan->filters.count;
    job.terms = td_cut_into(td_term_parts(plan), td_ceil_div(8 * ctx->threads, pieces), 1);
    int64_t cost = td_block_cost(plan) * td_min(job.chunks.size, TD_PARALLEL_COST) / job.terms.count;
    td_work work = {find_weight_blocks, &job, pieces * job.terms.count, cost, plan->scratch_bytes};
    if (job.chunks.count == 1)
        return td_cpu_spread(cpu, ctx, &work);

    void *sums;
    size_t bytes = (size_t)(job.chunks.count * job.weights * plan->bytes);
    TD_TRY(td_allocate(ctx, bytes, 0, &sums));
    job.sums = sums;
    tide_status status = td_cpu_spread(cpu, ctx, &work);
    if (status == TIDE_OK)
        status =
            td_add_up_chunks(ctx, TIDE_CPU, (tide_dtype)c->dtype, sums, job.chunks.count, job.weights, c->weight.data);
    td_deallocate(&ctx->allocator, sums, bytes, 0);
    return status;
}

tide_status td_cpu_convolve(td_backend *self, tide_context *ctx, const td_convolution *c)
{
    td_cpu *cpu = (td_cpu *)self;
    if (c->unknown == TD_FIND_OUTPUT)
        return find_output(cpu, ctx, c, c->filters * c->weight.image);
    return (c->unknown == TD_FIND_INPUT ? find_input : find_weight)(cpu, ctx, c);
}
