#include "cpu/convolution_plan.h"

enum {
    FIRST_LEVEL = 16 << 10,   /* the bytes of planes that may count on staying in the first level of cache */
    SECOND_LEVEL = 128 << 10, /* and in the second, beside the weights and the sums */
    MOST_PIXELS = 1024,
    USUAL_ROWS = 8,     /* of a block, to guess how many planes it takes before it is cut */
    WEIGHT_PLANES = 48, /* at a time, for a weight's gradient */
    FEW_FILTERS = 8,    /* with fewer, a pixel is used too seldom to pay for a trip to the second level */
    MOST_FILTERS = 256,
    FEWEST_SHARED_FILTERS = 16,
    PIECES_PER_THREAD = 8
};

/* The taps repeat their places between the outputs with some period, and those that do can share a copy. */
static td_copies copies_for(const td_slide *s, int64_t taps, int64_t outputs)
{
    int64_t common = td_gcd(s->stride, s->dilation), period = s->stride / common, shift = s->dilation / common;
    if (period >= taps || shift > outputs)
        return (td_copies){taps, 0, 0};
    return (td_copies){period, shift, (taps - 1) / period * shift};
}

/* A shorter last part has the first terms of a whole one, so one table serves all. */
static void cut_terms(td_convolution_plan *plan)
{
    const td_convolution *c = &plan->convolution;
    plan->tap_columns = td_cut_to(c->across.taps, TD_MOST_TERMS, 1);
    plan->tap_rows = td_cut_to(c->down.taps, TD_MOST_TERMS / c->across.taps, 1);
    /* A weight's sums run along the pixels instead, so there it is better to have room for more of those. */
    int64_t most = TD_MOST_TERMS / c->across.taps / c->down.taps;
    plan->channels = td_cut_to(
        c->channels, c->unknown == TD_FIND_WEIGHT ? td_min(most, WEIGHT_PLANES / plan->tap_columns.size) : most, 1);
}

static void cut_pixels(td_convolution_plan *plan)
{
    const td_convolution *c = &plan->convolution;
    int64_t height = c->down.outputs, width = c->across.outputs, panel = plan->loops->panel;
    int64_t room = (c->filters < FEW_FILTERS ? FIRST_LEVEL : SECOND_LEVEL) / plan->bytes;
    int64_t planes = plan->channels.size * plan->tap_columns.size;
    planes *= copies_for(&c->down, plan->tap_rows.size, td_min(height, USUAL_ROWS)).count;
    int64_t pixels = td_min(td_max(room / planes, 8 * panel), MOST_PIXELS);
    /* Small images go side by side, to fill a few tiles, or to make a dot product worth adding up its lanes. */
    int64_t least = c->unknown == TD_FIND_WEIGHT && c->filters >= FEW_FILTERS ? pixels / 2 : 2 * panel;
    plan->images = td_cut_to(c->batch, height * width <= least ? pixels / (height * width) : 1, 1);
    plan->columns = td_cut_to(width, pixels, width > pixels ? panel : 1);
    int64_t rows = pixels / width, unit = panel / td_gcd(width, panel);
    plan->rows = td_cut_to(height, rows, rows < height && rows >= unit ? unit : 1);
}

static void lay_out_planes(td_convolution_plan *plan)
{
    const td_convolution *c = &plan->convolution;
    /* Within one row, taps can share along it too. Between rows that would leave gaps. */
    bool one_row = plan->rows.size == 1 && plan->images.size == 1;
    plan->down = copies_for(&c->down, plan->tap_rows.size, plan->rows.size);
    plan->across = copies_for(&c->across, plan->tap_columns.size, one_row ? plan->columns.size : 0);
    plan->width = plan->columns.size + plan->across.extra;
    plan->pitch = plan->width * plan->images.size;
    /* An odd number of cache lines, so that the planes do not compete for the same sets. */
    int64_t line = TD_CACHE_LINE / plan->bytes, size = (plan->rows.size + plan->down.extra) * plan->pitch;
    plan->plane = (td_ceil_div(size + plan->loops->lanes, line) | 1) * line;
    plan->channel = plan->down.count * plan->across.count * plan->plane;
    bool in_place = plan->images.size == 1 && c->output.column == 1 && (one_row || c->output.row == plan->width);
    plan->staged = in_place ? 0 : (td_ceil_div(plan->rows.size * plan->pitch, line) | 1) * line;
}

static void list_terms(td_convolution_plan *plan)
{
    const td_images *weight = &plan->convolution.weight;
    td_copies down = plan->down, across = plan->across;
    td_term *term = plan->terms;
    for (int64_t y = 0; y < plan->tap_rows.size; y++)
        for (int64_t x = 0; x < plan->tap_columns.size; x++)
            *term++ = (td_term){y * weight->row + x * weight->column,
                                (y % down.count * across.count + x % across.count) * plan->plane +
                                    y / down.count * down.shift * plan->pitch + x / across.count * across.shift};
    for (int64_t taps = term - plan->terms; term < plan->terms + taps * plan->channels.size; term++)
        *term = (td_term){term[-taps].weight + weight->channel, term[-taps].pixels + plan->channel};
}

/* Small groups go several to a block. Large ones are cut until the threads have even shares. */
static void cut_filters(td_convolution_plan *plan, int threads)
{
    const td_convolution *c = &plan->convolution;
    int64_t most = plan->staged ? td_min(SECOND_LEVEL / plan->bytes / plan->staged, MOST_FILTERS) : MOST_FILTERS;
    int64_t fitting = FIRST_LEVEL / plan->bytes / plan->channel / c->channels;
    plan->groups = td_cut_to(c->groups, plan->channels.count == 1 ? td_min(fitting, most / c->filters) : 1, 1);
    plan->filters = td_cut_to(c->filters, most, c->filters > most ? 2 : 1);
    int64_t others = plan->groups.count * (c->unknown == TD_FIND_OUTPUT ? td_pixel_parts(plan) : PIECES_PER_THREAD);
    int64_t count = plan->filters.count;
    while (others < (int64_t)threads * PIECES_PER_THREAD / count && others * count % threads != 0 &&
           c->filters / (count + 1) >= FEWEST_SHARED_FILTERS && plan->groups.size == 1)
        count++;
    plan->filters = td_cut_into(c->filters, count, 2);
}

void td_plan_convolution(td_convolution_plan *plan, const td_convolution *convolution, const td_cpu *cpu, int threads)
{
    const td_convolution *c = convolution;
    plan->convolution = *c;
    plan->ctx = cpu->ctx;
    plan->bytes = td_dtype_bytes((tide_dtype)c->dtype);
    plan->loops = &cpu->loops->convolutions[plan->bytes == 8];
    plan->copy = cpu->loops->copies->plane[plan->bytes == 8 ? 3 : 2];
    plan->readable =
        td_extent_of(&c->input, c->batch, c->groups * c->channels, c->down.inputs, c->across.inputs, plan->bytes);
    cut_terms(plan);
    cut_pixels(plan);
    lay_out_planes(plan);
    list_terms(plan);
    cut_filters(plan, threads);
    plan->plane_bytes = (size_t)(plan->groups.size * plan->channels.size * plan->channel * plan->bytes);
    plan->scratch_bytes =
        plan->plane_bytes + (size_t)(plan->groups.size * plan->filters.size * plan->staged * plan->bytes);
}

void td_take_pixels(const td_convolution_plan *plan, int64_t *number, td_convolution_block *block)
{
    block->columns = td_take_portion(number, plan->columns, plan->convolution.across.outputs);
    block->rows = td_take_portion(number, plan->rows, plan->convolution.down.outputs);
    block->images = td_take_portion(number, plan->images, plan->convolution.batch);
}

void td_take_terms(const td_convolution_plan *plan, int64_t *number, td_convolution_block *block)
{
    block->tap_columns = td_take_portion(number, plan->tap_columns, plan->convolution.across.taps);
    block->tap_rows = td_take_portion(number, plan->tap_rows, plan->convolution.down.taps);
    block->channels = td_take_portion(number, plan->channels, plan->convolution.channels);
}

int64_t td_block_cost(const td_convolution_plan *plan)
{
    const td_convolution *c = &plan->convolution;
    double depth = (double)(c->channels * c->down.taps * c->across.taps), filters = (double)plan->filters.size;
    double cost = (double)(plan->groups.size * plan->rows.size * plan->pitch * plan->bytes) *
                  (depth + filters + depth * filters / 4);
    return cost < TD_PARALLEL_COST ? (int64_t)cost : TD_PARALLEL_COST;
}
