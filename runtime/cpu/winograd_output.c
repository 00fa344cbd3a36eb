/* The output of Winograd's convolution. */
#include <string.h>

#include "cpu/winograd_blocks.h"

enum { KERNELS_TOGETHER = 16 };

/* Some kernels in Winograd's basis. Each point's matrix is in panels of filters. */
typedef struct panels {
    float *data;
    td_portion filters, channels;
} panels;

static int64_t floats_in_panels(const td_winograd *j, int64_t filters, int64_t channels)
{
    return td_floats_in_points(j, channels, td_next_multiple(filters, j->products->panel));
}

/* The kernels of the filters from one on, which starts a panel or is within one. */
static td_points kernels_from(const td_winograd *j, const panels *p, int64_t filter)
{
    int64_t panel = j->products->panel, place = filter - p->filters.first, within = place % panel;
    return (td_points){p->data + (place - within) * p->channels.size + within, panel,
                       floats_in_panels(j, p->filters.size, p->channels.size) / j->points};
}

static int64_t floats_in_taps(const td_winograd *j)
{
    return KERNELS_TOGETHER * j->taps * j->band;
}

/* Fills in the band that starts at a filter. */
static void change_kernels(const td_winograd *j, const panels *p, int64_t filter, float *taps)
{
    const td_images *w = &j->c.weight;
    int64_t band = j->band, step = w->column < 0 ? -band : band; /* the taps are read in the order that they lie in */
    /* Kernels that lie end to end are turned several at a time, which fills the vectors that one's taps would not. */
    int64_t together = w->column > 0 && w->channel == j->taps * w->column ? KERNELS_TOGETHER : 1;
    int64_t count = td_min(j->c.filters - filter, band);
    td_points kernels = kernels_from(j, p, filter);
    if (count < band)
        memset(taps, 0, (size_t)(together * j->taps * band) * sizeof(float));
    for (int64_t done = 0; done < p->channels.size && td_carry_on(j->ctx); done += together) {
        int64_t channels = td_min(p->channels.size - done, together);
        const float *from = (const float *)w->data + filter * w->image + (p->channels.first + done) * w->channel;
        j->copy(&(td_plane){(char *)taps, (const char *)(from + (j->taps - 1) * td_min(w->column, 0)),
                            channels * j->taps, count, band, 1, step < 0 ? -w->column : w->column, w->image});
        td_square_places squares = {step < 0 ? taps + (j->taps - 1) * band : taps, j->taps * band, j->side * step,
                                    step};
        td_change_basis(j, TD_FROM_WEIGHT, (td_squares){squares, td_points_of(j, &kernels, done, 0), channels, NULL});
    }
}

static panels all_kernels(const td_winograd *j)
{
    return (panels){j->kernels, {0, j->c.filters}, {0, j->c.channels}};
}

static void change_all_kernels(const void *argument, int64_t first, int64_t end, char *scratch)
{
    const td_winograd *j = argument;
    panels all = all_kernels(j);
    for (int64_t band = first; band < end; band++)
        change_kernels(j, &all, band * j->band, (float *)scratch);
}

/* Adds what the kernels' channels give to some filters' outputs. */
static void apply_kernels(const td_winograd *j, const td_square_block *b, const panels *p, td_portion filters,
                          td_points inputs, const td_points *outputs)
{
    td_points kernels = kernels_from(j, p, filters.first);
    td_gemm g = {.rows = b->images.size * b->rows.size * b->columns.size,
                 .columns = td_next_multiple(filters.size, j->band),
                 .depth = p->channels.size,
                 .a_row = inputs.row,
                 .a_column = 1,
                 .b_row = kernels.row,
                 .b_column = kernels.row * p->channels.size,
                 .c_row = outputs->row,
                 .c_column = 1,
                 .adds = p->channels.first > 0};
    inputs.data += p->channels.first;
    td_multiply_points(j, g, &inputs, &kernels, outputs);
}

static void find_output_blocks(const void *argument, int64_t first, int64_t end, char *scratch)
{
    const td_winograd *j = argument;
    float *room = (float *)scratch;
    td_points inputs = td_take_points(j, &room, td_squares_in_a_block(j), j->c.channels);
    td_points outputs = td_take_points(j, &room, td_squares_in_a_block(j), j->breadth);
    for (int64_t piece = first; piece < end; piece++) {
        int64_t number = piece;
        td_portion all = td_take_portion(&number, j->filters, j->c.filters);
        td_square_block b = td_winograd_block_at(j, number);
        td_change_block(j, &b, (td_portion){0, j->c.channels}, &inputs, room, TD_FROM_INPUT);
        for (int64_t done = 0; done < all.size; done += j->breadth) {
            td_portion filters = {all.first + done, td_min(all.size - done, j->breadth)};
            for (int64_t part = 0; part < j->channels.count; part++) {
                td_portion channels = td_take_portion(&(int64_t){part}, j->channels, j->c.channels);
                panels p = j->kernels ? all_kernels(j) : (panels){room + floats_in_taps(j), filters, channels};
                for (int64_t i = 0; !j->kernels && i < filters.size; i += j->band)
                    change_kernels(j, &p, filters.first + i, room);
                apply_kernels(j, &b, &p, filters, inputs, &outputs);
            }
            td_change_block(j, &b, filters, &outputs, room, TD_TO_OUTPUT);
        }
    }
}

tide_status td_winograd_output(td_cpu *cpu, tide_context *ctx, td_winograd *j)
{
    const td_convolution *c = &j->c;
    int64_t panel = j->products->panel, filters = td_next_multiple(c->filters, panel), parts = 1;
    /* A few blocks are cut by filters too, until the threads have even shares. */
    while (j->blocks < 8 * ctx->threads / parts && j->blocks * parts % ctx->threads != 0 && filters / (parts + 1) >= 32)
        parts++;
    j->filters = td_cut_into(c->filters, parts, panel);
    /* With one block, as of one small image, each kernel is used once. It is then changed as it is needed, in cache. */
    bool as_needed = j->blocks == 1;
    j->breadth = td_min(j->filters.size, as_needed ? td_max(TD_WINOGRAD_WIDTH / 2, panel) : TD_WINOGRAD_WIDTH);
    j->channels =
        as_needed ? td_cut_to(c->channels, TD_WINOGRAD_WIDTH, TD_LINE_FLOATS) : td_cut_into(c->channels, 1, 1);
    int64_t squares = td_squares_in_a_block(j);
    int64_t changing = as_needed ? floats_in_taps(j) + floats_in_panels(j, j->breadth, j->channels.size) : 0;
    int64_t floats = td_floats_in_points(j, squares, c->channels) + td_floats_in_points(j, squares, j->breadth) +
                     td_max(j->patch, changing);
    td_work outputs = {find_output_blocks, j, j->blocks * j->filters.count,
                       j->points * squares * c->channels * j->filters.size, (size_t)floats * sizeof(float)};
    if (as_needed)
        return td_cpu_spread(cpu, ctx, &outputs);
    td_work kernels = {change_all_kernels, j, td_ceil_div(c->filters, j->band), c->channels * j->band * 128,
                       (size_t)floats_in_taps(j) * sizeof(float)};
    void *memory;
    size_t bytes = (size_t)floats_in_panels(j, c->filters, c->channels) * sizeof(float);
    TD_TRY(td_allocate(ctx, bytes, 0, &memory));
    j->kernels = memory;
    tide_status status = td_cpu_spread(cpu, ctx, &kernels);
    if (status == TIDE_OK)
        status = td_cpu_spread(cpu, ctx, &outputs);
    td_deallocate(&ctx->allocator, memory, bytes, 0);
    return status;
}
