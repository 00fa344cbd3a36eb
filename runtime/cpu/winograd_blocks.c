#include "cpu/winograd_blocks.h"

#include <string.h>

td_square_block td_winograd_block_at(const td_winograd *j, int64_t number)
{
    td_square_block b;
    b.columns = td_take_portion(&number, j->columns, j->width);
    b.rows = td_take_portion(&number, j->rows, j->height);
    b.images = td_take_portion(&number, j->images, j->c.batch);
    return b;
}

/* Copies between a band of one image and a patch whose first pixel is at (top, left), where the two overlap. */
static void copy_patch(const td_winograd *j, const td_square_block *b, float *patch, int64_t image, td_portion band,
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

void td_change_block(const td_winograd *j, const td_square_block *b, td_portion channels, const td_points *m,
                     float *patch, enum td_basis_change change)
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
                td_square_places points = td_points_of(j, m, (i * b->rows.size + y) * b->columns.size, done);
                td_change_basis(j, change,
                                change == TD_TO_OUTPUT ? (td_squares){points, pixels, b->columns.size, bias}
                                                       : (td_squares){pixels, points, b->columns.size, NULL});
            }
            if (change == TD_TO_OUTPUT)
                copy_patch(j, b, patch, b->images.first + i, band, change);
        }
}

void td_multiply_points(const td_winograd *j, td_gemm g, const td_points *a, const td_points *b, const td_points *c)
{
    for (int point = 0; point < j->points && td_carry_on(j->ctx); point++) {
        g.a = (const char *)(a->data + point * a->point);
        g.b = (const char *)(b->data + point * b->point);
        g.c = (char *)(c->data + point * c->point);
        j->products->tiles(&g);
    }
}
