/*
 * An image is cut into squares of 2 by 2 outputs. In Winograd's basis a square, its input and a kernel each have 16 or
 * 49 points, and the convolution is one matrix product for each point. A block of squares is first turned so that its
 * channels are innermost, which makes every change of basis whole vectors at any image size.
 */
#include "cpu/winograd.h"

#include <stdatomic.h>
#include <string.h>

#include "cpu/cut.h"
#include "cpu/product_loops.h"
#include "cpu/window_loops.h"

enum {
    LINE = TD_CACHE_LINE / sizeof(float),
    BLOCK_SQUARES = 64,
    BLOCK_WIDTH = 64, /* the filters, and for a weight the channels, whose products are in cache together */
    KERNELS_TOGETHER = 16,
    FEWEST_CHANNELS = 16,
    FEWEST_SQUARES = 40,               /* for changing the weight's basis to pay */
    FEWEST_SQUARES_IN_CACHE = 16,      /* or when the changed weight never leaves the cache */
    MOST_POINTS_OF_A_SQUARE = 1 << 14, /* over all its channels */
    MOST_POINTS_OF_KERNELS = 1 << 22,
    MOST_PARTIAL_SUMS = 1 << 20,
    MOST_CHUNKS = 16
};

/* Of one group. */
typedef struct job {
    td_convolution c;
    const td_winograd_loops *loops;
    const td_gemm_loops *products;
    void (*copy)(const td_plane *plane);
    int64_t band;                 /* the channels or filters that a change of basis takes at a time */
    int64_t height, width;        /* in squares */
    td_cut images, rows, columns; /* a block has whole images, or whole rows, or a part of one row */
    int64_t blocks;
    int64_t side, taps, points; /* of a kernel */
    td_cut filters, channels, chunks;
    int64_t patch;   /* the floats in one image's part of a block, for one band */
    int64_t breadth; /* the filters whose outputs are found together */
    float *kernels;  /* in Winograd's basis and in panels, or NULL if each worker changes those that it needs */
    char *sums;      /* a gradient of the weight for each chunk */
    atomic_bool *failed;
    const tide_context *ctx;
} job;

typedef struct block {
    td_portion images, rows, columns;
} block;

/* A matrix for each point. */
typedef struct matrices {
    float *data;
    int64_t row, point;
} matrices;

static block block_at(const job *j, int64_t number)
{
    block b;
    b.columns = td_take_portion(&number, j->columns, j->width);
    b.rows = td_take_portion(&number, j->rows, j->height);
    b.images = td_take_portion(&number, j->images, j->c.batch);
    return b;
}

/* The points are an odd number of cache lines apart, lest they compete for the same sets. */
static int64_t floats_in(const job *j, int64_t rows, int64_t columns)
{
    return j->points * (td_ceil_div(rows * td_next_multiple(columns, j->band), LINE) | 1) * LINE;
}

static matrices take_matrices(const job *j, float **scratch, int64_t rows, int64_t columns)
{
    matrices m = {*scratch, td_next_multiple(columns, j->band), floats_in(j, rows, columns) / j->points};
    *scratch += j->points * m.point;
    return m;
}

static td_square_places points_of(const job *j, const matrices *m, int64_t row, int64_t column)
{
    return (td_square_places){m->data + row * m->row + column, m->row, TD_POINTS_ALONG(j->side) * m->point, m->point};
}

static void change_basis(const job *j, enum td_basis_change change, td_squares squares)
{
    if (!j->loops->change[change](&squares, j->side))
        atomic_store_explicit(j->failed, true, memory_order_relaxed);
}

/* ---- Between images and Winograd's basis ---- */

/* Copies between a band of one image and a patch whose first pixel is at (top, left), where the two overlap. */
static void copy_patch(const job *j, const block *b, float *patch, int64_t image, td_portion band,
                       enum td_basis_change change)
{
    const td_convolution *c = &j->c;
    bool is_input = change == TD_FROM_INPUT;
    const td_images *x = is_input ? &c->input : &c->output;
    int64_t halo = is_input * (j->side - 1);
    int64_t top = 2 * b->rows.first - is_input * c->down.padding, height = 2 * b->rows.size + halo;
    int64_t left = 2 * b->columns.first - is_input * c->across.padding, width = 2 * b->columns.size + halo;
    int64_t bottom = td_min(top + height, is_input ? c->down.inputs : c->down.outputs), first = td_max(left, 0);
    int64_t count = td_min(left + width, is_input ? c->across.inputs : c->across.outputs) - first;
    for (int64_t y = td_max(top, 0); count > 0 && y < bottom; y++) {
        char *near = (char *)(patch + ((y - top) * width + first - left) * j->band);
        char *far =
            (char *)((float *)x->data + image * x->image + band.first * x->channel + y * x->row + first * x->column);
        j->copy(change == TD_TO_OUTPUT ? &(td_plane){far, near, band.size, count, x->channel, x->column, 1, j->band}
                                       : &(td_plane){near, far, count, band.size, j->band, 1, x->column, x->channel});
    }
}

/* Takes some channels of a block's input, or of its output, to matrices with a row for each square; or back. */
static void change_block(const job *j, const block *b, td_portion channels, const matrices *m, float *patch,
                         enum td_basis_change change)
{
    int64_t pitch = (2 * b->columns.size + (change == TD_FROM_INPUT) * (j->side - 1)) * j->band;
    if (change != TD_TO_OUTPUT)
        memset(patch, 0, (size_t)j->patch * sizeof(float));
    for (int64_t i = 0; i < b->images.size; i++)
        for (int64_t done = 0; done < channels.size && td_carry_on(j->ctx); done += j->band) {
            td_portion band = {channels.first + done, td_min(channels.size - done, j->band)};
            float bias[TD_WIDEST_BAND] = {0};
            if (change != TD_TO_OUTPUT)
                copy_patch(j, b, patch, b->images.first + i, band, change);
            else if (j->c.bias)
                memcpy(bias, (const float *)j->c.bias + band.first, (size_t)band.size * sizeof(float));
            for (int64_t y = 0; y < b->rows.size; y++) {
                td_square_places pixels = {patch + 2 * y * pitch, 2 * j->band, pitch, j->band};
                td_square_places points = points_of(j, m, (i * b->rows.size + y) * b->columns.size, done);
                change_basis(j, change,
                             change == TD_TO_OUTPUT ? (td_squares){points, pixels, b->columns.size, bias}
                                                    : (td_squares){pixels, points, b->columns.size, NULL});
            }
            if (change == TD_TO_OUTPUT)
                copy_patch(j, b, patch, b->images.first + i, band, change);
        }
}

static void multiply_points(const job *j, td_gemm g, const matrices *a, const matrices *b, const matrices *c)
{
    for (int point = 0; point < j->points && td_carry_on(j->ctx); point++) {
        g.a = (const char *)(a->data + point * a->point);
        g.b = (const char *)(b->data + point * b->point);
        g.c = (char *)(c->data + point * c->point);
        j->products->tiles(&g);
    }
}

/* ---- The output ---- */

/* Some kernels in Winograd's basis. Each point's matrix is in panels of filters. */
typedef struct panels {
    float *data;
    td_portion filters, channels;
} panels;

static int64_t floats_in_panels(const job *j, int64_t filters, int64_t channels)
{
    return floats_in(j, channels, td_next_multiple(filters, j->products->panel));
}

/* The kernels of the filters from one on, which starts a panel or is within one. */
static matrices kernels_from(const job *j, const panels *p, int64_t filter)
{
    int64_t panel = j->products->panel, place = filter - p->filters.first, within = place % panel;
    return (matrices){p->data + (place - within) * p->channels.size + within, panel,
                      floats_in_panels(j, p->filters.size, p->channels.size) / j->points};
}

static int64_t floats_in_taps(const job *j)
{
    return KERNELS_TOGETHER * j->taps * j->band;
}

/* Fills in the band that starts at a filter. */
static void change_kernels(const job *j, const panels *p, int64_t filter, float *taps)
{
    const td_images *w = &j->c.weight;
    int64_t band = j->band, step = w->column < 0 ? -band : band; /* the taps are read in the order that they lie in */
    /* Kernels that lie end to end are turned several at a time, which fills the vectors that one's taps would not. */
    int64_t together = w->column > 0 && w->channel == j->taps * w->column ? KERNELS_TOGETHER : 1;
    int64_t count = td_min(j->c.filters - filter, band);
    matrices kernels = kernels_from(j, p, filter);
    if (count < band)
        memset(taps, 0, (size_t)(together * j->taps * band) * sizeof(float));
    for (int64_t done = 0; done < p->channels.size && td_carry_on(j->ctx); done += together) {
        int64_t channels = td_min(p->channels.size - done, together);
        const float *from = (const float *)w->data + filter * w->image + (p->channels.first + done) * w->channel;
        j->copy(&(td_plane){(char *)taps, (const char *)(from + (j->taps - 1) * td_min(w->column, 0)),
                            channels * j->taps, count, band, 1, step < 0 ? -w->column : w->column, w->image});
        td_square_places squares = {step < 0 ? taps + (j->taps - 1) * band : taps, j->taps * band, j->side * step,
                                    step};
        change_basis(j, TD_FROM_WEIGHT, (td_squares){squares, points_of(j, &kernels, done, 0), channels, NULL});
    }
}

static panels all_kernels(const job *j)
{
    return (panels){j->kernels, {0, j->c.filters}, {0, j->c.channels}};
}

static void change_all_kernels(const void *argument, int64_t first, int64_t end, char *scratch)
{
    const job *j = argument;
    panels all = all_kernels(j);
    for (int64_t band = first; band < end; band++)
        change_kernels(j, &all, band * j->band, (float *)scratch);
}

static int64_t squares_in_a_block(const job *j)
{
    return j->images.size * j->rows.size * j->columns.size;
}

/* Adds what the kernels' channels give to some filters' outputs. */
static void apply_kernels(const job *j, const block *b, const panels *p, td_portion filters, matrices inputs,
                          const matrices *outputs)
{
    matrices kernels = kernels_from(j, p, filters.first);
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
    multiply_points(j, g, &inputs, &kernels, outputs);
}

static void find_output_blocks(const void *argument, int64_t first, int64_t end, char *scratch)
{
    const job *j = argument;
    float *room = (float *)scratch;
    matrices inputs = take_matrices(j, &room, squares_in_a_block(j), j->c.channels);
    matrices outputs = take_matrices(j, &room, squares_in_a_block(j), j->breadth);
    for (int64_t piece = first; piece < end; piece++) {
        int64_t number = piece;
        td_portion all = td_take_portion(&number, j->filters, j->c.filters);
        block b = block_at(j, number);
        change_block(j, &b, (td_portion){0, j->c.channels}, &inputs, room, TD_FROM_INPUT);
        for (int64_t done = 0; done < all.size; done += j->breadth) {
            td_portion filters = {all.first + done, td_min(all.size - done, j->breadth)};
            for (int64_t part = 0; part < j->channels.count; part++) {
                td_portion channels = td_take_portion(&(int64_t){part}, j->channels, j->c.channels);
                panels p = j->kernels ? all_kernels(j) : (panels){room + floats_in_taps(j), filters, channels};
                for (int64_t i = 0; !j->kernels && i < filters.size; i += j->band)
                    change_kernels(j, &p, filters.first + i, room);
                apply_kernels(j, &b, &p, filters, inputs, &outputs);
            }
            change_block(j, &b, filters, &outputs, room, TD_TO_OUTPUT);
        }
    }
}

static tide_status find_output(td_cpu *cpu, tide_context *ctx, job *j)
{
    const td_convolution *c = &j->c;
    int64_t panel = j->products->panel, filters = td_next_multiple(c->filters, panel), parts = 1;
    /* A few blocks are cut by filters too, until the threads have even shares. */
    while (j->blocks < 8 * ctx->threads / parts && j->blocks * parts % ctx->threads != 0 && filters / (parts + 1) >= 32)
        parts++;
    j->filters = td_cut_into(c->filters, parts, panel);
    /* With one block, as of one small image, each kernel is used once. It is then changed as it is needed, in cache. */
    bool as_needed = j->blocks == 1;
    j->breadth = td_min(j->filters.size, as_needed ? td_max(BLOCK_WIDTH / 2, panel) : BLOCK_WIDTH);
    j->channels = as_needed ? td_cut_to(c->channels, BLOCK_WIDTH, LINE) : td_cut_into(c->channels, 1, 1);
    int64_t squares = squares_in_a_block(j);
    int64_t changing = as_needed ? floats_in_taps(j) + floats_in_panels(j, j->breadth, j->channels.size) : 0;
    int64_t floats =
        floats_in(j, squares, c->channels) + floats_in(j, squares, j->breadth) + td_max(j->patch, changing);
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

/* ---- The weight's gradient ---- */

static void put_kernels(const job *j, const matrices *kernels, td_portion filters, td_portion channels, float *weight,
                        float *taps)
{
    const td_images *w = &j->c.weight;
    for (int64_t done = 0; done < filters.size; done += j->band) {
        td_square_places squares = {taps, j->taps * j->band, j->side * j->band, j->band};
        change_basis(j, TD_TO_WEIGHT, (td_squares){points_of(j, kernels, 0, done), squares, channels.size, NULL});
        j->copy(&(td_plane){(char *)(weight + (filters.first + done) * w->image + channels.first * j->taps),
                            (char *)taps, td_min(filters.size - done, j->band), channels.size * j->taps, w->image, 1, 1,
                            j->band});
    }
}

static void find_weight_blocks(const void *argument, int64_t first, int64_t end, char *scratch)
{
    const job *j = argument;
    float *room = (float *)scratch;
    matrices inputs = take_matrices(j, &room, squares_in_a_block(j), j->channels.size);
    matrices outputs = take_matrices(j, &room, squares_in_a_block(j), j->filters.size);
    matrices kernels = take_matrices(j, &room, j->channels.size, j->filters.size);
    for (int64_t piece = first; piece < end; piece++) {
        int64_t number = piece;
        td_portion filters = td_take_portion(&number, j->filters, j->c.filters);
        td_portion channels = td_take_portion(&number, j->channels, j->c.channels);
        float *weight = (float *)j->sums + number * j->c.filters * j->c.channels * j->taps;
        td_portion chunk = td_take_portion(&number, j->chunks, j->blocks);
        for (int64_t i = 0; i < chunk.size && !td_has_stopped(j->ctx); i++) {
            block b = block_at(j, chunk.first + i);
            change_block(j, &b, channels, &inputs, room, TD_FROM_INPUT);
            change_block(j, &b, filters, &outputs, room, TD_FROM_OUTPUT);
            td_gemm g = {.rows = channels.size,
                         .columns = td_next_multiple(filters.size, j->band),
                         .depth = b.images.size * b.rows.size * b.columns.size,
                         .a_row = 1,
                         .a_column = inputs.row,
                         .b_row = outputs.row,
                         .b_column = j->products->panel,
                         .c_row = kernels.row,
                         .c_column = 1,
                         .adds = i > 0};
            multiply_points(j, g, &inputs, &outputs, &kernels);
        }
        put_kernels(j, &kernels, filters, channels, weight, room);
    }
}

static tide_status find_weight(td_cpu *cpu, tide_context *ctx, job *j)
{
    const td_convolution *c = &j->c;
    int64_t weights = c->filters * c->channels * j->taps, squares = squares_in_a_block(j);
    j->filters = td_cut_into(c->filters, td_ceil_div(c->filters, BLOCK_WIDTH), j->band);
    j->channels = td_cut_into(c->channels, td_ceil_div(c->channels, BLOCK_WIDTH), j->band);
    j->chunks = td_cut_into(j->blocks, td_min(MOST_PARTIAL_SUMS / weights, MOST_CHUNKS), 1);
    int64_t floats = floats_in(j, squares, j->channels.size) + floats_in(j, squares, j->filters.size) +
                     floats_in(j, j->channels.size, j->filters.size) +
                     td_max(j->patch, j->channels.size * j->taps * j->band);
    td_work work = {find_weight_blocks, j, j->chunks.count * j->channels.count * j->filters.count,
                    j->points * squares * j->channels.size * j->filters.size * td_min(j->chunks.size, TD_PARALLEL_COST),
                    (size_t)floats * sizeof(float)};
    td_chunks chunks = {TIDE_FLOAT32, j->chunks.count, weights, c->weight.data};
    return td_cpu_sum_chunks(cpu, ctx, &work, chunks, &j->sums);
}

/* ---- Choosing it ---- */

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
    job j = {*c,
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
        TD_TRY((c->unknown == TD_FIND_WEIGHT ? find_weight : find_output)(cpu, ctx, &j));
    }
    *done = !failed;
    return TIDE_OK;
}
