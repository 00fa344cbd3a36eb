/* The gradient of Winograd's convolution by its weight. */
#include "cpu/winograd_blocks.h"

enum { MOST_PARTIAL_SUMS = 1 << 20, MOST_CHUNKS = 16 };

static void put_kernels(const td_winograd *j, const td_points *kernels, td_portion filters, td_portion channels,
                        float *weight, float *taps)
{
    const td_images *w = &j->c.weight;
    for (int64_t done = 0; done < filters.size; done += j->band) {
        td_square_places squares = {taps, j->taps * j->band, j->side * j->band, j->band};
        td_change_basis(j, TD_TO_WEIGHT, (td_squares){td_points_of(j, kernels, 0, done), squares, channels.size, NULL});
        j->copy(&(td_plane){(char *)(weight + (filters.first + done) * w->image + channels.first * j->taps),
                            (char *)taps, td_min(filters.size - done, j->band), channels.size * j->taps, w->image, 1, 1,
                            j->band});
    }
}

static void find_weight_blocks(const void *argument, int64_t first, int64_t end, char *scratch)
{
    const td_winograd *j = argument;
    float *room = (float *)scratch;
    td_points inputs = td_take_points(j, &room, td_squares_in_a_block(j), j->channels.size);
    td_points outputs = td_take_points(j, &room, td_squares_in_a_block(j), j->filters.size);
    td_points kernels = td_take_points(j, &room, j->channels.size, j->filters.size);
    for (int64_t piece = first; piece < end; piece++) {
        int64_t number = piece;
        td_portion filters = td_take_portion(&number, j->filters, j->c.filters);
        td_portion channels = td_take_portion(&number, j->channels, j->c.channels);
        float *weight = (float *)j->sums + number * j->c.filters * j->c.channels * j->taps;
        td_portion chunk = td_take_portion(&number, j->chunks, j->blocks);
        for (int64_t i = 0; i < chunk.size && !td_has_stopped(j->ctx); i++) {
            td_square_block b = td_winograd_block_at(j, chunk.first + i);
            td_change_block(j, &b, channels, &inputs, room, TD_FROM_INPUT);
            td_change_block(j, &b, filters, &outputs, room, TD_FROM_OUTPUT);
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
            td_multiply_points(j, g, &inputs, &outputs, &kernels);
        }
        put_kernels(j, &kernels, filters, channels, weight, room);
    }
}

tide_status td_winograd_weight(td_cpu *cpu, tide_context *ctx, td_winograd *j)
{
    const td_convolution *c = &j->c;
    int64_t weights = c->filters * c->channels * j->taps, squares = td_squares_in_a_block(j);
    j->filters = td_cut_into(c->filters, td_ceil_div(c->filters, TD_WINOGRAD_WIDTH), j->band);
    j->channels = td_cut_into(c->channels, td_ceil_div(c->channels, TD_WINOGRAD_WIDTH), j->band);
    j->chunks = td_cut_into(j->blocks, td_min(MOST_PARTIAL_SUMS / weights, MOST_CHUNKS), 1);
    int64_t floats = td_floats_in_points(j, squares, j->channels.size) +
                     td_floats_in_points(j, squares, j->filters.size) +
                     td_floats_in_points(j, j->channels.size, j->filters.size) +
                     td_max(j->patch, j->channels.size * j->taps * j->band);
    td_work work = {find_weight_blocks, j, j->chunks.count * j->channels.count * j->filters.count,
                    j->points * squares * j->channels.size * j->filters.size * td_min(j->chunks.size, TD_PARALLEL_COST),
                    (size_t)floats * sizeof(float)};
    td_chunks chunks = {TIDE_FLOAT32, j->chunks.count, weights, c->weight.data};
    return td_cpu_sum_chunks(cpu, ctx, &work, chunks, &j->sums);
}
