/* The gradient of a convolution by its input, in two ways that are both made of forward convolutions. */
#include <string.h>

#include "cpu/convolve.h"

/* ---- Gathering: each input sums the outputs that it reached ---- */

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
    return td_find_output(cpu, ctx, &turned, c->filters * w->image);
}

static void clear_bytes(const void *bytes, int64_t first, int64_t end, char *scratch)
{
    (void)scratch;
    memset((char *)bytes + first, 0, (size_t)(end - first));
}

static tide_status gather(td_cpu *cpu, tide_context *ctx, const td_convolution *c)
{
    int64_t rows = td_min(period_of(&c->down), c->down.taps), columns = td_min(period_of(&c->across), c->across.taps);
    if (rows < c->down.stride || columns < c->across.stride) { /* some inputs are in no window */
        int64_t count = c->batch * c->groups * c->channels * c->down.inputs * c->across.inputs;
        int64_t bytes = td_dtype_bytes((tide_dtype)c->dtype);
        TD_TRY(td_cpu_spread(cpu, ctx, &(td_work){clear_bytes, c->input.data, count * bytes, 1, 0}));
    }
    for (int64_t y = 0; y < rows; y++)
        for (int64_t x = 0; x < columns; x++) {
            phase down = phase_of(&c->down, y), across = phase_of(&c->across, x);
            if (down.slide.outputs > 0 && across.slide.outputs > 0)
                TD_TRY(find_phase(cpu, ctx, c, down, across));
        }
    return TIDE_OK;
}

/* ---- Scattering: each output is multiplied by every tap, and added where that tap lay ---- */

/* The products are a convolution with one tap, which has a filter for each tap of each channel. */
typedef struct scattering {
    td_convolution_plan plan;
    const td_convolution *whole;
    td_cut channels;
} scattering;

static void add_products(const scattering *job, const td_convolution_block *b, const char *products)
{
    const td_convolution_plan *plan = &job->plan;
    const td_convolution *c = job->whole;
    const td_slide *down = &c->down, *across = &c->across;
    td_scattering s = {.images = b->images.size, .width = plan->width, .pitch = plan->pitch};
    for (int64_t i = 0; i < b->filters.size; i++) {
        int64_t number = b->filters.first + i, x = number % across->taps, y = number / across->taps % down->taps;
        int64_t channel = b->groups.first * c->channels + number / across->taps / down->taps;
        int64_t top = b->rows.first * down->stride + y * down->dilation - down->padding;
        int64_t left = b->columns.first * across->stride + x * across->dilation - across->padding;
        s.rows = td_clip(down, &top, b->rows.size);
        s.columns = td_clip(across, &left, b->columns.size);
        s.from = products + i * plan->staged * plan->bytes;
        int64_t first = b->images.first * c->input.image + channel * c->input.channel + top * c->input.row + left;
        s.to = (td_images){c->input.data + first * plan->bytes, c->input.image, 0,
                           s.rows.count > 1 ? c->input.row * down->stride : 0, across->stride};
        plan->loops->scatter(&s);
    }
}

/* A piece has all the pixels of its images and channels, so no other adds to them. */
static void scatter_pieces(const void *argument, int64_t first, int64_t end, char *scratch)
{
    const scattering *job = argument;
    const td_convolution_plan *plan = &job->plan;
    const td_convolution *c = job->whole;
    int64_t taps = c->down.taps * c->across.taps, parts = plan->rows.count * plan->columns.count;
    int64_t channel_bytes = c->down.inputs * c->across.inputs * plan->bytes;
    td_convolution_block b;
    for (int64_t piece = first; piece < end; piece++) {
        int64_t number = piece;
        td_portion channels = td_take_portion(&number, job->channels, c->channels);
        b.groups = td_take_portion(&number, plan->groups, c->groups);
        for (int64_t part = 0; part < parts && !td_has_stopped(plan->ctx); part++) {
            td_take_pixels(plan, &(int64_t){number * parts + part}, &b);
            for (int64_t i = b.images.first; part == 0 && i < b.images.first + b.images.size; i++)
                memset(c->input.data +
                           ((i * c->groups + b.groups.first) * c->channels + channels.first) * channel_bytes,
                       0, (size_t)(channels.size * channel_bytes));
            for (int64_t done = 0; done < channels.size * taps; done += b.filters.size) {
                b.filters =
                    (td_portion){channels.first * taps + done, td_min(channels.size * taps - done, plan->filters.size)};
                td_sum_block(plan, &b, scratch);
                add_products(job, &b, scratch + plan->plane_bytes);
            }
        }
    }
}

static tide_status scatter(td_cpu *cpu, tide_context *ctx, const td_convolution *c)
{
    td_convolution products = {
        c->dtype,
        TD_FIND_OUTPUT,
        c->batch,
        c->groups,
        .channels = c->filters,
        .filters = c->channels * c->down.taps * c->across.taps,
        .down = {c->down.outputs, c->down.outputs, 1, 1, 1, 0},
        .across = {c->across.outputs, c->across.outputs, 1, 1, 1, 0},
        .input = c->output,
        .weight = {c->weight.data, 1, c->weight.image, 0, 0},
    };
    scattering job;
    td_convolution_plan *plan = &job.plan;
    td_plan_convolution(plan, &products, cpu, 1);
    plan->weight_group = c->filters * c->weight.image;
    plan->groups = (td_cut){1, c->groups};
    job.whole = c;
    job.channels = td_cut_into(c->channels, td_ceil_div(4 * ctx->threads, plan->images.count * c->groups), 1);
    double blocks = (double)(plan->rows.count * plan->columns.count) * (double)plan->filters.count;
    double cost = (double)td_block_cost(plan) * blocks / (double)job.channels.count;
    td_work work = {scatter_pieces, &job, plan->images.count * c->groups * job.channels.count,
                    cost < TD_PARALLEL_COST ? (int64_t)cost : TD_PARALLEL_COST, plan->scratch_bytes};
    return td_cpu_spread(cpu, ctx, &work);
}

/* Gathering multiplies by zeros where a window would hang over the edge, which is most places if outputs are few. */
static bool is_better_scattered(const td_convolution *c)
{
    const td_images *w = &c->weight;
    if (w->column != 1 || (c->down.taps > 1 && w->row != c->across.taps) ||
        (c->channels > 1 && w->channel != c->down.taps * c->across.taps))
        return false;
    /* These are the cycles that a tap takes, for one channel of one image. */
    double multiplying = (double)c->filters / 16, width = (double)c->across.outputs;
    double adding = (c->across.stride == 1 ? 0.3 : 1.2) + 6 / width;
    double reached = (double)(c->down.inputs * c->across.inputs) / (double)(c->down.stride * c->across.stride);
    return (double)c->down.outputs * width * (multiplying + adding) < reached * multiplying * 0.8;
}

tide_status td_find_input(td_cpu *cpu, tide_context *ctx, const td_convolution *c)
{
    return (is_better_scattered(c) ? scatter : gather)(cpu, ctx, c);
}
