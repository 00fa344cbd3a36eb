#include "cpu/tile.h"

enum { LEAST_STREAMED_BYTES = 256 };

static void place(td_tile *tile, const td_plan *plan, int axis, int64_t start)
{
    tile->start[axis] = start;
    tile->extent[axis] = td_min(plan->tile[axis], plan->nest.sizes[axis] - start);
    tile->clipped = (tile->clipped & ~((td_axes)1 << axis)) | (td_axes)(tile->extent[axis] < plan->tile[axis]) << axis;
}

void td_tile_start(td_tile *tile, const td_plan *plan, td_axes axes)
{
    tile->rank = plan->nest.rank;
    tile->clipped = 0;
    for (int axis = 0; axis < tile->rank; axis++) {
        tile->start[axis] = 0;
        tile->extent[axis] = td_has_axis(axes, axis) ? plan->tile[axis] : 1;
    }
}

void td_tile_seek(td_tile *tile, const td_plan *plan, td_axes axes, int64_t number)
{
    for (int axis = 0; axis < tile->rank; axis++) {
        if (!td_has_axis(axes, axis))
            continue;
        int64_t here = 0;
        if (number > 0) {
            int64_t places = td_ceil_div(plan->nest.sizes[axis], plan->tile[axis]);
            here = number % places;
            number /= places;
        }
        place(tile, plan, axis, here * plan->tile[axis]);
    }
}

void td_tile_advance(td_tile *tile, const td_plan *plan, td_axes axes)
{
    for (int axis = 0; axis < tile->rank; axis++) {
        if (!td_has_axis(axes, axis))
            continue;
        int64_t start = tile->start[axis] + plan->tile[axis];
        bool wraps = start >= plan->nest.sizes[axis];
        place(tile, plan, axis, wraps ? 0 : start);
        if (!wraps)
            return;
    }
}

/* A share with its axes merged as far as this operand allows. It has at least two, to make a plane of. */
typedef struct box {
    int rank;
    struct edge {
        int64_t extent, in_memory, in_register, position;
    } edges[TIDE_MAX_DIMS];
} box;

static void make_box(const td_tile *tile, const int64_t *strides, box *b)
{
    int64_t count = 1;
    b->rank = 0;
    for (int axis = 0; axis < tile->rank; count *= tile->extent[axis++]) {
        struct edge *last = &b->edges[b->rank > 0 ? b->rank - 1 : 0];
        if (tile->extent[axis] == 1)
            continue;
        if (b->rank > 0 && strides[axis] == last->in_memory * last->extent)
            last->extent *= tile->extent[axis];
        else
            b->edges[b->rank++] = (struct edge){tile->extent[axis], strides[axis], count, 0};
    }
    while (b->rank < 2)
        b->edges[b->rank++] = (struct edge){1, 1, 1, 0};
}

/* Steps through the edges from `first` on, keeping both offsets. False once it has been round. */
static bool step(box *b, int first, int64_t *in_memory, int64_t *in_register)
{
    for (int i = first; i < b->rank; i++) {
        struct edge *edge = &b->edges[i];
        int64_t move = ++edge->position < edge->extent ? 1 : 1 - edge->extent;
        *in_memory += move * edge->in_memory;
        *in_register += move * edge->in_register;
        if (move > 0)
            return true;
        edge->position = 0;
    }
    return false;
}

/* Brings forward the edge to copy planes along: one that allows a block transpose, or else the longest. */
static void choose_rows(box *b)
{
    int best = 1;
    for (int i = 1; i < b->rank; i++) {
        if (b->edges[i].in_memory == 1 && b->edges[0].in_memory > 1 && b->edges[i].extent * b->edges[0].extent >= 32) {
            best = i;
            break;
        }
        if (b->edges[i].extent > b->edges[best].extent)
            best = i;
    }
    struct edge chosen = b->edges[best];
    b->edges[best] = b->edges[1];
    b->edges[1] = chosen;
}

static void copy_box(const td_copy_loops *loops, const td_share *share, box *b, char *reg, bool packing)
{
    choose_rows(b);
    const struct edge *columns = &b->edges[0], *rows = &b->edges[1];
    void (*copy)(const td_plane *) = loops->plane[__builtin_ctz((unsigned)share->element_bytes)];
    int64_t in_memory = 0, in_register = 0;
    do {
        char *memory = share->data + in_memory * share->element_bytes,
             *packed = reg + in_register * share->element_bytes;
        copy(packing ? &(td_plane){packed, memory, rows->extent, columns->extent, rows->in_register, 1, rows->in_memory,
                                   columns->in_memory}
                     : &(td_plane){memory, packed, rows->extent, columns->extent, rows->in_memory, columns->in_memory,
                                   rows->in_register, 1});
    } while (step(b, 2, &in_memory, &in_register));
}

void td_pack(const td_copy_loops *loops, const td_share *share, void *reg)
{
    box b;
    make_box(share->tile, share->strides, &b);
    copy_box(loops, share, &b, reg, true);
}

void td_unpack(const td_copy_loops *loops, const td_share *share, const void *reg, bool stream)
{
    box b;
    make_box(share->tile, share->strides, &b);
    int64_t run = b.edges[0].extent * share->element_bytes, in_memory = 0, in_register = 0;
    if (!stream || b.edges[0].in_memory != 1 || run < LEAST_STREAMED_BYTES) {
        copy_box(loops, share, &b, (char *)reg, false);
        return;
    }
    do
        loops->stream(share->data + in_memory * share->element_bytes,
                      (const char *)reg + in_register * share->element_bytes, (size_t)run);
    while (step(&b, 1, &in_memory, &in_register));
}

void td_pack_offsets(const td_copy_loops *loops, const td_tile *tile, const int64_t *strides, int64_t *reg)
{
    box b;
    make_box(tile, strides, &b);
    int64_t offset = td_tile_offset(tile, strides), in_register = 0;
    do
        loops->ramp(reg + in_register, offset, b.edges[0].in_memory, (size_t)b.edges[0].extent);
    while (step(&b, 1, &offset, &in_register));
}
