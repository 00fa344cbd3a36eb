/* Choosing Winograd's convolution, and cutting its images into blocks. */
#include "cpu/winograd.h"

#include "cpu/winograd_blocks.h"

enum {
    BLOCK_SQUARES = 64,
    FEWEST_CHANNELS = 16,
    FEWEST_SQUARES = 40,               /* for changing the weight's basis to pay */
    FEWEST_SQUARES_IN_CACHE = 16,      /* or when the changed weight never leaves the cache */
    MOST_POINTS_OF_A_SQUARE = 1 << 14, /* over all its channels */
    MOST_POINTS_OF_KERNELS = 1 << 22
};

static bool is_plain(const td_slide *s, int64_t taps)
{
    return s->taps == taps && s->stride == 1 && s->dilation == 1;
}

static int64_t points_in(const td_convolution *c)
{
    return TD_POINTS_ALONG(c->down.taps) * TD_POINTS_ALONG(c->down.taps);
}

static bool suits(const td_convolution *c)
{
    int64_t side = c->down.taps == 3 ? 3 : 5;
    if (c->dtype != TIDE_FLOAT32 || !is_plain(&c->down, side) || !is_plain(&c->across, side) ||
        c->weight.row != side * c->weight.column || td_min(c->channels, c->filters) < FEWEST_CHANNELS ||
        c->channels > MOST_POINTS_OF_A_SQUARE / points_in(c) ||
        c->channels * c->filters > MOST_POINTS_OF_KERNELS / points_in(c))
        return false;
    int64_t fewest = c->unknown == TD_FIND_WEIGHT ? FEWEST_SQUARES : FEWEST_SQUARES_IN_CACHE;
    /* At an odd edge a square is half wasted. */
    int64_t squares = td_ceil_div(c->down.outputs, 2) * td_ceil_div(c->across.outputs, 2);
    return c->batch * squares >= fewest && squares <= c->down.outputs * c->across.outputs / 3;
}

tide_status td_try_winograd(td_cpu *cpu, tide_context *ctx, const td_convolution *c, int64_t weight_group, bool *done)
{
    *done = false;
    if (!suits(c))
        return TIDE_OK;
    atomic_bool failed = false;
    td_winograd j = {*c,
                     cpu->loops->winograd,
                     cpu->loops->products->by_dtype[TIDE_FLOAT32],
                     cpu->loops->copies->plane[2],
                     cpu->loops->winograd->band,
                     td_ceil_div(c->down.outputs, 2),
                     td_ceil_div(c->across.outputs, 2),
                     .side = c->down.taps,
                     .taps = c->down.taps * c->down.taps,
                     .points = points_in(c),
                     .failed = &failed,
                     .ctx = ctx};
    j.columns = td_cut_to(j.width, BLOCK_SQUARES, 1);
    j.rows = td_cut_to(j.height, BLOCK_SQUARES / j.width, 1);
    j.images = td_cut_to(c->batch, BLOCK_SQUARES / j.width / j.height, 1);
    j.blocks = j.images.count * j.rows.count * j.columns.count;
    j.patch =
        td_next_multiple((2 * j.rows.size + j.side - 1) * (2 * j.columns.size + j.side - 1) * j.band, TD_CACHE_LINE);
    for (int64_t group = 0; group < c->groups && !failed; group++) {
        j.c.input.data = (char *)((float *)c->input.data + group * c->channels * c->input.channel);
        j.c.weight.data = (char *)((float *)c->weight.data + group * weight_group);
        j.c.output.data = (char *)((float *)c->output.data + group * c->filters * c->output.channel);
        j.c.bias = c->bias ? (const char *)((const float *)c->bias + group * c->filters) : NULL;
        TD_TRY((c->unknown == TD_FIND_WEIGHT ? td_winograd_weight : td_winograd_output)(cpu, ctx, &j));
    }
    *done = !failed;
    return TIDE_OK;
}
