#include "cpu/product_plan.h"

#include "cpu/backend.h"

enum {
    FIRST_LEVEL = 16 << 10,   /* the bytes that may count on staying in the first level of cache */
    SECOND_LEVEL = 256 << 10, /* and in the second */
    SHORTEST_STEP = 256,
    LONGEST_STEP = 1024,
    DOT_STEP = 4096,
    STREAMS = 4,                      /* rows of `b` at once that draw the most from memory */
    STREAMED_ROWS = 2 * TD_TILE_ROWS, /* of `a`: with more, it pays to pack `b` */
    STREAMED_CHUNKS = 8,
    THIN = 32,
    SYMMETRIC_WIDTH = 128, /* narrower blocks follow the diagonal more closely, but read `a` more often */
    CHUNK = 8192,
    MOST_PARTIAL_SUMS = 1 << 20,
    PIECES_PER_THREAD = 4,
    ROWS_WORTH_PACKING = 16 * TD_TILE_ROWS
};

static bool is_column_major(const td_matrices *x)
{
    return x->row == 1 && x->column != 1;
}

/* When one operand is thin, the other is used about once, so it should be read where it lies, and along its lines. */
static bool is_better_transposed(const td_product *p)
{
    if (p->depth <= TD_TINY)
        return p->columns > TD_TINY && p->rows <= TD_TINY && p->b.column != 1;
    if (p->rows == 1 && p->columns > 1)
        return p->b.column != 1;
    int64_t fewer = td_min(p->rows, p->columns);
    return fewer <= THIN && p->rows != p->columns && (fewer == 1 || p->depth >= THIN) &&
           is_column_major(p->rows < p->columns ? &p->b : &p->a);
}

static bool is_symmetric(const td_product *p)
{
    bool mirrored =
        p->a.data == p->b.data && p->rows == p->columns && p->a.row == p->b.column && p->a.column == p->b.row;
    for (int axis = 0; mirrored && axis < p->rank; axis++)
        mirrored = p->a.strides[axis] == p->b.strides[axis];
    return mirrored && p->rows > 2 * SYMMETRIC_WIDTH && p->depth >= THIN;
}

/* Summing in two levels keeps a long product accurate, and gives one with few results something to share out. */
static td_cut cut_depth(const td_product *p, int64_t count)
{
    /* Threads that share out the rows of a large `b` read it faster than they would by its columns. */
    bool by_rows = p->rows <= STREAMED_ROWS && p->b.column == 1 && p->columns >= SHORTEST_STEP &&
                   p->depth >= SECOND_LEVEL / p->columns;
    int64_t chunk = by_rows ? 2 * SHORTEST_STEP : CHUNK;
    for (int64_t parts = 2; by_rows && parts <= STREAMED_CHUNKS && p->depth / parts >= THIN * p->rows; parts *= 2)
        chunk = td_min(chunk, td_ceil_div(p->depth, parts));
    if (p->depth <= chunk)
        return td_cut_into(p->depth, 1, 1);
    int64_t most = MOST_PARTIAL_SUMS / (count * p->rows * p->columns);
    return td_cut_into(p->depth, td_min(td_ceil_div(p->depth, chunk), most), TD_CACHE_LINE);
}

static void plan_tiles(td_product_plan *plan)
{
    const td_product *p = &plan->product;
    int64_t panel = plan->loops->panel, row_bytes = td_next_multiple(p->columns, panel) * plan->bytes;
    bool contiguous = p->b.column == 1, small = p->depth <= FIRST_LEVEL / row_bytes;
    /* With few rows, packing `b` would cost more than multiplying it. A few of its rows at a time stream well. */
    bool streams = contiguous && !small && p->rows <= STREAMED_ROWS && p->c.column == 1 && p->columns >= 8 * panel;
    /* Each step adds to every sum, so where there are many, it is better to take fewer steps. */
    int64_t at_once = p->rows <= 2 ? STREAMS : 2 * STREAMS;
    /* With a few more, reading `b` is still most of the work, and goes better in long rows. */
    int64_t shortest = contiguous && p->rows <= 2 * THIN && p->c.column == 1 ? SHORTEST_STEP / 4 : SHORTEST_STEP;
    int64_t longest = streams ? at_once : td_min(td_max(SECOND_LEVEL / row_bytes, shortest), LONGEST_STEP);
    plan->step = td_cut_into(plan->chunks.size, td_ceil_div(plan->chunks.size, longest), 1).size;
    plan->streams = streams;
    plan->packs_b = !streams && !(contiguous && small);
    int64_t room_for_sums = p->rows <= 2 ? 2 * FIRST_LEVEL : SECOND_LEVEL / 2;
    int64_t widest = (streams ? room_for_sums / p->rows : SECOND_LEVEL / td_max(plan->step, THIN)) / plan->bytes;
    widest = plan->symmetric ? td_min(widest, td_max(SYMMETRIC_WIDTH, p->columns / 8)) : widest;
    plan->columns = td_cut_into(p->columns, td_ceil_div(p->columns, widest), panel);
}

/* Cuts the rows, and then the columns further, until there are `wanted` pieces of each product's chunk. */
static void share_out(td_product_plan *plan, int64_t wanted)
{
    const td_product *p = &plan->product;
    int64_t unit = 2 * TD_TILE_ROWS, fewest = plan->method == TD_BY_TILES && plan->packs_b ? ROWS_WORTH_PACKING : unit;
    plan->rows = td_cut_into(p->rows, td_min(td_ceil_div(wanted, plan->columns.count), p->rows / fewest), unit);
    int64_t across = td_min(td_ceil_div(wanted, plan->rows.count), p->columns / (2 * plan->loops->panel));
    if (across > plan->columns.count)
        plan->columns = td_cut_into(p->columns, across, plan->loops->panel);
}

/* Bytes moved, and for arithmetic the bytes that could be moved in its time. */
static double cost_of(const td_product_plan *plan, int64_t rows, int64_t columns, int64_t depth)
{
    double m = (double)rows, n = (double)columns, k = (double)depth;
    return (m * k + k * n + m * n + m * n * k / 4) * plan->bytes;
}

static void plan_scratch(td_product_plan *plan)
{
    const td_product *p = &plan->product;
    bool tiles = plan->method == TD_BY_TILES;

    int64_t columns = tiles ? td_next_multiple(plan->columns.size, plan->loops->panel) : plan->packs_b;
    plan->b_bytes = td_round_up((size_t)(columns * plan->step * plan->bytes), TD_CACHE_LINE);
    if (p->a.column == 1 || (tiles && p->rows <= FIRST_LEVEL / plan->bytes / p->depth))
        return;
    /* An odd number of cache lines, so that the rows do not compete for the same sets. */
    int64_t pitch = td_ceil_div(plan->step * plan->bytes, TD_CACHE_LINE) | 1;
    int64_t strips = td_max(SECOND_LEVEL / 4 / TD_CACHE_LINE / pitch / TD_TILE_ROWS, 1);
    plan->packed_pitch = pitch * TD_CACHE_LINE / plan->bytes;
    plan->packed_rows = td_min((strips >= 8 ? strips / 8 * 8 : strips) * TD_TILE_ROWS, plan->rows.size);
    plan->a_bytes = (size_t)(plan->packed_rows * pitch * TD_CACHE_LINE);
}

static bool is_one_call(const td_product_plan *plan)
{
    return plan->rows.count == 1 && plan->columns.count == 1 && plan->step == plan->product.depth &&
           plan->packed_rows == 0 && !(plan->method == TD_BY_DOTS && plan->packs_b);
}

void td_plan_product(td_product_plan *plan, const td_product *product, const td_gemm_loops *loops, int threads)
{
    td_product *p = &plan->product;
    *p = *product;
    if (is_better_transposed(p))
        td_transpose_product(p);
    int64_t count = td_batch_count(p);
    plan->loops = loops;
    plan->bytes = td_dtype_bytes(p->dtype);
    plan->method = p->depth <= TD_TINY && p->columns <= TD_TINY ? TD_BY_TINY
                   : p->columns == 1                            ? TD_BY_DOTS
                                                                : TD_BY_TILES;
    plan->chunks = cut_depth(p, count);
    plan->rows = td_cut_into(p->rows, 1, 1);
    plan->columns = td_cut_into(p->columns, 1, 1);
    plan->step = td_min(p->depth, DOT_STEP);
    plan->streams = false;
    plan->packs_b = p->b.row != 1;
    plan->symmetric = is_symmetric(p);
    plan->packed_rows = plan->packed_pitch = 0;
    plan->b_bytes = plan->a_bytes = 0;
    if (plan->method == TD_BY_TILES)
        plan_tiles(plan);

    double worth = (double)count * cost_of(plan, p->rows, p->columns, p->depth) / TD_PARALLEL_COST;
    /* A stream that is cut by columns starts again at every row, at half the speed. */
    bool is_shared = plan->streams && count * plan->chunks.count * plan->columns.count >= threads;
    if (threads > 1 && worth >= 1 && !is_shared) {
        int64_t most = (int64_t)threads * PIECES_PER_THREAD,
                pieces = 2 * worth < (double)most ? 2 * (int64_t)worth : most;
        share_out(plan, td_ceil_div(pieces, count * plan->chunks.count));
    }
    if (plan->method != TD_BY_TINY)
        plan_scratch(plan);
    plan->in_series = p->rank > 0 && is_one_call(plan);
    double cost = cost_of(plan, plan->rows.size, plan->columns.size, plan->chunks.size);
    plan->cost = cost < TD_PARALLEL_COST ? (int64_t)cost : TD_PARALLEL_COST;
}
