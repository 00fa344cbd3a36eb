/* Tiles of a plan: walking them, and moving an operand's share of one to and from a contiguous register. */
#ifndef TD_TILE_H
#define TD_TILE_H

#include "cpu/loops.h"
#include "kernel/plan.h"

typedef struct td_tile {
    int rank;
    td_axes clipped; /* where the edge of the space makes it smaller than a whole tile */
    int64_t start[TIDE_MAX_DIMS], extent[TIDE_MAX_DIMS];
} td_tile;

/* Makes it the plan's first tile along `axes`, and one position along the others. */
void td_tile_start(td_tile *tile, const td_plan *plan, td_axes axes);
/* Moves the tile to place `number` among those along `axes`, leaving the other axes as they are. */
void td_tile_seek(td_tile *tile, const td_plan *plan, td_axes axes, int64_t number);
/* Moves the tile to the next place along `axes`. */
void td_tile_advance(td_tile *tile, const td_plan *plan, td_axes axes);

/* The tile's elements along axes [first, end). */
static inline int64_t td_tile_elements(const td_tile *tile, int first, int end)
{
    int64_t count = 1;
    for (int axis = first; axis < end; axis++)
        count *= tile->extent[axis];
    return count;
}

/* The offset of the tile's first element in an operand. */
static inline int64_t td_tile_offset(const td_tile *tile, const int64_t *strides)
{
    int64_t offset = 0;
    for (int axis = 0; axis < tile->rank; axis++)
        offset += tile->start[axis] * strides[axis];
    return offset;
}

/* Whether the operand's share of the tile lies in a register's order, with each element `step` on from the last. */
static inline bool td_tile_is_dense(const td_tile *tile, const int64_t *strides, int64_t step)
{
    for (int axis = 0; axis < tile->rank; step *= tile->extent[axis++])
        if (tile->extent[axis] > 1 && strides[axis] != step)
            return false;
    return true;
}

/* Whether it lies in memory just as it would in a register. */
static inline bool td_tile_is_flat(const td_tile *tile, const int64_t *strides)
{
    return td_tile_is_dense(tile, strides, 1);
}

/* Whether the operand has one element for the whole tile. */
static inline bool td_tile_is_uniform(const td_tile *tile, const int64_t *strides)
{
    for (int axis = 0; axis < tile->rank; axis++)
        if (tile->extent[axis] > 1 && strides[axis] != 0)
            return false;
    return true;
}

/* An operand's share of a tile. `data` is the tile's first element. */
typedef struct td_share {
    const td_tile *tile;
    char *data;
    const int64_t *strides;
    int element_bytes;
} td_share;

void td_pack(const td_copy_loops *loops, const td_share *share, void *reg);
/* With `stream`, long runs bypass the cache. */
void td_unpack(const td_copy_loops *loops, const td_share *share, const void *reg, bool stream);
/* Fills a register with the offset of each of the tile's elements. */
void td_pack_offsets(const td_copy_loops *loops, const td_tile *tile, const int64_t *strides, int64_t *reg);

#endif
