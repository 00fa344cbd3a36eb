/* One block of a convolution: what its loops are given. */
#include <string.h>

#include "cpu/convolve.h"
#include "cpu/product_loops.h"

td_stretch td_clip(const td_slide *s, int64_t *start, int64_t length)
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
        td_stretch rows = td_clip(down, &top, b->rows.size + plan->down.extra);
        for (int64_t x = 0; x < td_min(plan->across.count, b->tap_columns.size); x++) {
            int64_t left =
                b->columns.first * across->stride + (b->tap_columns.first + x) * across->dilation - across->padding;
            u.columns = td_clip(across, &left, b->columns.size + plan->across.extra);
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

/* It copies planes of rows or of images, whichever are fewer. */
void td_copy_sums(const td_convolution_plan *plan, const td_convolution_block *b, char *staged, bool outwards)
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

/* Runs the loop on the filters, a stretch of them at a time. */
static void sweep_filters(const td_convolution_plan *plan, td_filtering f)
{
    int64_t left = f.filters, least = 2 * TD_TILE_ROWS, cost = f.depth * f.pixels / 4 * plan->bytes;
    int64_t most = left <= least ? left : td_next_multiple(td_items_in_stretch(plan->ctx, cost), least);
    for (; left > 0 && td_carry_on(plan->ctx); left -= f.filters) {
        f.filters = td_min(left, most);
        (plan->convolution.unknown == TD_FIND_WEIGHT ? plan->loops->correlate : plan->loops->filter)(&f);
        f.weights += f.filters * f.weight_filter * plan->bytes;
        f.sums += f.filters * f.sum_filter * plan->bytes;
        f.bias = f.bias ? f.bias + f.filters * plan->bytes : NULL;
    }
}

void td_run_terms(const td_convolution_plan *plan, const td_convolution_block *b, char *weights, bool adds,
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
        sweep_filters(plan, f);
    }
}

void td_sum_block(const td_convolution_plan *plan, td_convolution_block *b, char *scratch)
{
    for (int64_t part = 0; part < td_term_parts(plan) && !td_has_stopped(plan->ctx); part++) {
        td_take_terms(plan, &(int64_t){part}, b);
        td_run_terms(plan, b, plan->convolution.weight.data, part > 0, scratch);
    }
}
