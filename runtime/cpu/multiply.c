/* Products on the CPU: the walk over the pieces of a plan, and the packing that feeds the loops. */
#include <string.h>

#include "cpu/algebra.h"
#include "cpu/product_plan.h"

typedef struct multiplication {
    td_product_plan plan;
    const tide_context *ctx;
    void (*copy)(const td_plane *plane);
    char *sums;         /* `c`, or a tensor like it for each chunk */
    int64_t chunk_step; /* from one of those to the next */
} multiplication;

/* ---- One piece ---- */

static void pack_panels(const multiplication *m, const td_gemm *g, char *panels)
{
    int64_t panel = m->plan.loops->panel, bytes = m->plan.bytes;
    if (g->b_column == 1)
        m->plan.loops->pack(g, panels);
    for (int64_t j = 0; g->b_column != 1 && j < g->columns; j += panel) {
        int64_t width = td_min(g->columns - j, panel);
        char *to = panels + j * g->depth * bytes;
        if (width < panel) /* what was left there could be subnormal, and slow */
            memset(to, 0, (size_t)(panel * g->depth * bytes));
        m->copy(&(td_plane){to, g->b + j * g->b_column * bytes, g->depth, width, panel, 1, g->b_row, g->b_column});
    }
}

static void point_at_panels(const multiplication *m, td_gemm *g, const char *panels)
{
    g->b = panels;
    g->b_row = m->plan.loops->panel;
    g->b_column = g->b_row * g->depth;
}

/* How many of the last columns of `b` to pack. The loop reads a quarter, a half or the whole of a panel. */
static int64_t columns_to_pack(const td_product_plan *plan, int64_t columns)
{
    int64_t rest = columns & (plan->loops->panel - 1);
    return plan->packs_b ? columns : rest == plan->loops->lanes || 2 * rest == plan->loops->panel ? 0 : rest;
}

/* How many rows a loop is given at a time. A few tiles of them pay for bringing each panel near. */
static int64_t rows_in_stretch(const multiplication *m, const td_gemm *g)
{
    int64_t least = 4 * TD_TILE_ROWS;
    if (g->rows <= least)
        return g->rows;
    return td_next_multiple(td_items_in_stretch(m->ctx, g->depth * td_max(g->columns / 16, 1) * m->plan.bytes), least);
}

/* Runs a loop on all the rows, packing them a few at a time if the plan says so. */
static void sweep_rows(const multiplication *m, void (*loop)(const td_gemm *), const td_gemm *g, char *scratch)
{
    const td_product_plan *plan = &m->plan;
    char *packed = plan->packed_rows > 0 ? scratch + plan->b_bytes : NULL;
    int64_t most = td_min(rows_in_stretch(m, g), packed ? plan->packed_rows : g->rows);
    td_gemm part = *g;
    part.a_row = packed ? plan->packed_pitch : g->a_row;
    part.a_column = packed ? 1 : g->a_column;
    for (int64_t row = 0; row < g->rows && td_carry_on(m->ctx); row += part.rows) {
        const char *a = g->a + row * g->a_row * plan->bytes;
        part.rows = td_min(g->rows - row, most);
        part.a = packed ? packed : a;
        part.c = g->c + row * g->c_row * plan->bytes;
        if (packed)
            m->copy(&(td_plane){packed, a, part.rows, g->depth, part.a_row, 1, g->a_row, g->a_column});
        loop(&part);
    }
}

static void sweep_tiny(const multiplication *m, td_gemm g)
{
    int64_t left = g.rows, most = td_items_in_stretch(m->ctx, 4 * TD_TINY * m->plan.bytes);
    for (; left > 0 && td_carry_on(m->ctx); left -= g.rows) {
        g.rows = td_min(left, most);
        m->plan.loops->tiny(&g, 1, (td_starts){0});
        g.a += g.rows * g.a_row * m->plan.bytes;
        g.c += g.rows * g.c_row * m->plan.bytes;
    }
}

static void step_by_tiles(const multiplication *m, td_gemm g, char *scratch)
{
    const td_gemm_loops *loops = m->plan.loops;
    int64_t ragged = columns_to_pack(&m->plan, g.columns);
    if (ragged < g.columns) {
        td_gemm in_place = g;
        in_place.columns -= ragged;
        in_place.b_column = loops->panel;
        sweep_rows(m, loops->tiles, &in_place, scratch);
        if (ragged == 0)
            return;
        g.b += in_place.columns * m->plan.bytes;
        g.c += in_place.columns * g.c_column * m->plan.bytes;
        g.columns = ragged;
    }
    pack_panels(m, &g, scratch);
    point_at_panels(m, &g, scratch);
    sweep_rows(m, loops->tiles, &g, scratch);
}

static void step_by_dots(const multiplication *m, td_gemm g, char *scratch)
{
    if (m->plan.packs_b) {
        m->copy(&(td_plane){scratch, g.b, 1, g.depth, 0, 1, 0, g.b_row});
        g.b = scratch;
    }
    sweep_rows(m, m->plan.loops->dots, &g, scratch);
}

static void run_steps(const multiplication *m, const td_gemm *piece, char *scratch)
{
    td_gemm g = *piece;
    int64_t steps = td_ceil_div(piece->depth, m->plan.step), gap = m->plan.streams ? steps : 1;
    g.a_column *= gap;
    g.b_row *= gap;
    for (int64_t k = 0; steps > 0 && !td_has_stopped(m->ctx);
         steps--, k += m->plan.streams ? 1 : g.depth, g.adds = true) {
        g.depth = td_min(td_ceil_div(piece->depth - k, gap), m->plan.step);
        g.a = piece->a + k * piece->a_column * m->plan.bytes;
        g.b = piece->b + k * piece->b_row * m->plan.bytes;
        (m->plan.method == TD_BY_DOTS ? step_by_dots : step_by_tiles)(m, g, scratch);
    }
}

/* ---- All the pieces ---- */

/* `*lead` is by how much its first column exceeds its first row. */
static td_gemm find_piece(const multiplication *m, int64_t number, int64_t *lead)
{
    const td_product_plan *plan = &m->plan;
    const td_product *p = &plan->product;
    int64_t column = td_take_digit(&number, plan->columns) * plan->columns.size;
    int64_t row = td_take_digit(&number, plan->rows) * plan->rows.size;
    int64_t chunk = td_take_digit(&number, plan->chunks), k = chunk * plan->chunks.size;
    td_starts at = td_locate_product(p, number);
    *lead = column - row;
    return (td_gemm){
        .a = p->a.data + (at.a + row * p->a.row + k * p->a.column) * plan->bytes,
        .b = p->b.data + (at.b + k * p->b.row + column * p->b.column) * plan->bytes,
        .c = m->sums + (at.c + row * p->c.row + column * p->c.column + chunk * m->chunk_step) * plan->bytes,
        .rows = td_min(p->rows - row, plan->rows.size),
        .columns = td_min(p->columns - column, plan->columns.size),
        .depth = td_min(p->depth - k, plan->chunks.size),
        .a_row = p->a.row,
        .a_column = p->a.column,
        .b_row = p->b.row,
        .b_column = p->b.column,
        .c_row = p->c.row,
        .c_column = p->c.column,
    };
}

/* Computes the rows down to the block on the diagonal, and copies those above that block to their mirror image. */
static void run_symmetric(const multiplication *m, td_gemm *piece, int64_t lead, char *scratch)
{
    piece->rows = td_min(piece->rows, lead + piece->columns);
    if (piece->rows <= 0)
        return;
    run_steps(m, piece, scratch);
    if (lead <= 0)
        return;
    int64_t rows = td_min(piece->rows, lead), most = td_items_in_stretch(m->ctx, 4 * piece->columns * m->plan.bytes);
    most = td_next_multiple(most, TD_CACHE_LINE);
    char *image = piece->c + lead * (piece->c_row - piece->c_column) * m->plan.bytes;
    for (int64_t row = 0; row < rows && td_carry_on(m->ctx); row += most)
        m->copy(&(td_plane){image + row * piece->c_column * m->plan.bytes,
                            piece->c + row * piece->c_row * m->plan.bytes, td_min(rows - row, most), piece->columns,
                            piece->c_column, piece->c_row, piece->c_row, piece->c_column});
}

static void run_pieces(const void *argument, int64_t first, int64_t end, char *scratch)
{
    const multiplication *m = argument;
    for (int64_t number = first, lead; number < end; number++) {
        td_gemm piece = find_piece(m, number, &lead);
        if (m->plan.symmetric)
            run_symmetric(m, &piece, lead, scratch);
        else if (m->plan.method == TD_BY_TINY)
            sweep_tiny(m, piece);
        else
            run_steps(m, &piece, scratch);
    }
}

/* Computes `count` products that are `step` apart, each by one call to its loop. */
static void run_series(const multiplication *m, td_gemm *source, int64_t count, td_starts step, char *scratch)
{
    const td_product_plan *plan = &m->plan;
    bool tiles = plan->method == TD_BY_TILES, packs = tiles && columns_to_pack(plan, source->columns) > 0;
    td_gemm g = *source;
    const char *a = g.a, *b = g.b;
    g.b_column = plan->loops->panel;
    if (packs)
        point_at_panels(m, &g, scratch);
    for (int64_t i = 0; i < count; i++) {
        source->b = b + i * step.b * plan->bytes;
        g.a = a + i * step.a * plan->bytes;
        g.b = packs ? scratch : source->b;
        g.c = source->c + i * step.c * plan->bytes;
        if (packs && (i == 0 || step.b != 0))
            pack_panels(m, source, scratch);
        (tiles ? plan->loops->tiles : plan->loops->dots)(&g);
    }
}

/* Finding a small product would take longer than computing it, so only the first of a row of the batch is found. */
static void run_whole_products(const void *argument, int64_t first, int64_t end, char *scratch)
{
    const multiplication *m = argument;
    const td_product *p = &m->plan.product;
    int last = p->rank - 1;
    td_starts step = {p->a.strides[last], p->b.strides[last], p->c.strides[last]};
    for (int64_t count, lead; first < end; first += count) {
        td_gemm piece = find_piece(m, first, &lead);
        count = td_min(end - first, p->sizes[last] - first % p->sizes[last]);
        if (m->plan.method == TD_BY_TINY)
            m->plan.loops->tiny(&piece, count, step);
        else
            run_series(m, &piece, count, step, scratch);
    }
}

tide_status td_cpu_multiply(td_backend *self, tide_context *ctx, const td_product *product)
{
    td_cpu *cpu = (td_cpu *)self;
    multiplication m;
    m.ctx = ctx;
    td_plan_product(&m.plan, product, cpu->loops->products->by_dtype[product->dtype], ctx->threads);
    m.copy = cpu->loops->copies->plane[m.plan.bytes == 8 ? 3 : 2];
    m.chunk_step = td_batch_count(product) * product->rows * product->columns;
    const td_product_plan *plan = &m.plan;
    int64_t pieces = td_batch_count(product) * plan->chunks.count * plan->rows.count * plan->columns.count;
    bool in_series = plan->in_series && plan->cost < TD_PARALLEL_COST; /* a larger one must be able to stop */
    td_work work = {in_series ? run_whole_products : run_pieces, &m, pieces, plan->cost, plan->b_bytes + plan->a_bytes};
    td_chunks chunks = {product->dtype, plan->chunks.count, m.chunk_step, product->c.data};
    return td_cpu_sum_chunks(cpu, ctx, &work, chunks, &m.sums);
}
