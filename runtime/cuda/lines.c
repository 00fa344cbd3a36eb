/* Launching the routines that work along one dim. Their grids depend on shapes alone, so their bits do too. */
#include "cuda/routines/lines.h"

#include "cuda/library.h"

enum {
    BLOCK_BITS = 8,
    ENOUGH_THREADS = 1 << 17, /* to keep the largest card's memory busy */
    LEAST_ROUNDS = 4,         /* in a chunk, for its second pass to pay */
    COMPACT_ROUND = 16 * TD_BLOCK_THREADS
};

static tide_status run(td_backend *self, tide_context *ctx, td_routine routine, int64_t threads, void *parameters)
{
    td_gpu *gpu = (td_gpu *)self;
    TD_TRY(td_gpu_enter(gpu, ctx, "launching a kernel"));
    return td_gpu_leave_with(
        gpu, td_gpu_run_routine(gpu, ctx, &routine, td_ceil_div(threads, TD_BLOCK_THREADS), parameters));
}

/* Runs a routine to find `count` totals, and again to use them. The two flags are among its parameters. */
static tide_status run_twice(td_gpu *gpu, tide_context *ctx, td_routine routine, int64_t threads, void *parameters,
                             int64_t count, uint64_t *totals, uint64_t *totalling)
{
    td_address block;
    TD_TRY(td_gpu_enter(gpu, ctx, "launching a kernel"));
    tide_status status = td_gpu_borrow(gpu, ctx, (size_t)count * sizeof(uint64_t), &block);
    if (status != TIDE_OK)
        return td_gpu_leave_with(gpu, status);
    *totals = block;
    for (int pass = 0; status == TIDE_OK && pass < 2; pass++) {
        *totalling = pass == 0;
        status = td_gpu_run_routine(gpu, ctx, &routine, td_ceil_div(threads, TD_BLOCK_THREADS), parameters);
    }
    td_gpu_give_back(gpu, block);
    return td_gpu_leave_with(gpu, status);
}

static td_line_parameters describe(const td_lines *lines, int64_t bits)
{
    bool aligned = ((uintptr_t)lines->in | (uintptr_t)lines->out) % 16 == 0;
    return (td_line_parameters){(uintptr_t)lines->in,
                                (uintptr_t)lines->out,
                                .lines = (uint64_t)(lines->outer * lines->inner),
                                .length = (uint64_t)lines->length,
                                .inner = (uint64_t)lines->inner,
                                .bits = (uint64_t)bits,
                                .packed = aligned && lines->inner == 1 && lines->length % TD_RUN == 0};
}

tide_status td_gpu_scan(td_backend *self, tide_context *ctx, const td_lines *lines, bool multiplies)
{
    /* A later part of a float product may overflow when the whole, with a 0 in it, does not. So it goes in order. */
    bool in_order = multiplies && td_is_float(lines->dtype);
    int64_t count = lines->outer * lines->inner, runs = td_ceil_div(lines->length, TD_RUN);
    /* Lines that lie side by side get a thread each. A row gets a warp, or more if the card would be idle. */
    int64_t most = td_min(td_max(td_bits_for(ENOUGH_THREADS / count), 5), BLOCK_BITS);
    int64_t bits = in_order || lines->inner >= TD_WARP / 2 ? 0 : td_min(td_bits_for(runs), most);
    int64_t rounds = td_ceil_div(runs, (int64_t)1 << bits);
    int64_t chunks =
        in_order ? 1 : td_min(td_min((ENOUGH_THREADS >> bits) / count, rounds / LEAST_ROUNDS), TD_MOST_CHUNKS);
    int64_t span = td_ceil_div(rounds, chunks > 2 ? chunks : 1) * TD_RUN << bits;
    chunks = td_ceil_div(lines->length, span);

    td_line_parameters p = describe(lines, bits);
    td_routine routine = {"scan", (uint8_t)lines->dtype, {multiplies}};
    p.chunks = (uint64_t)chunks;
    p.span = (uint64_t)span;
    if (chunks == 1)
        return run(self, ctx, routine, count << bits, &p);
    return run_twice((td_gpu *)self, ctx, routine, count * chunks << bits, &p, count * chunks, &p.totals, &p.totalling);
}

tide_status td_gpu_softmax(td_backend *self, tide_context *ctx, const td_lines *lines, bool logarithm)
{
    int64_t bits = td_min(td_bits_for(td_ceil_div(lines->length, (int64_t)TD_SOFTMAX_RUNS * TD_RUN)), BLOCK_BITS);
    td_line_parameters p = describe(lines, bits);
    p.logarithm = logarithm;
    return run(self, ctx, (td_routine){"softmax", (uint8_t)lines->dtype, {0}}, lines->outer << bits, &p);
}

tide_status td_gpu_compact(td_backend *self, tide_context *ctx, const td_compaction *c)
{
    static const tide_dtype by_size[] = {TIDE_UINT8, TIDE_INT16, TIDE_INT32, TIDE_INT64};
    int64_t span = td_ceil_div(c->length, 2 * (int64_t)TD_MOST_CHUNKS * COMPACT_ROUND) * COMPACT_ROUND;
    int64_t blocks = td_ceil_div(c->length, span);
    td_compact_parameters p = {(uintptr_t)c->mask, (uintptr_t)c->in, (uintptr_t)c->out, .length = (uint64_t)c->length,
                               .span = (uint64_t)span};
    td_routine routine = {"compact", (uint8_t)by_size[td_bits_for(td_dtype_bytes(c->dtype))], {0}};
    if (blocks == 1)
        return run(self, ctx, routine, TD_BLOCK_THREADS, &p);
    return run_twice((td_gpu *)self, ctx, routine, blocks * TD_BLOCK_THREADS, &p, blocks, &p.totals, &p.totalling);
}

tide_status td_gpu_search(td_backend *self, tide_context *ctx, const td_search *s)
{
    td_search_parameters p = {(uintptr_t)s->sorted,
                              (uintptr_t)s->values,
                              (uintptr_t)s->places,
                              (uint64_t)(s->rows * s->count),
                              (uint64_t)s->count,
                              (uint64_t)s->length,
                              s->right};
    return run(self, ctx, (td_routine){"search", (uint8_t)s->dtype, {0}}, s->rows * s->count, &p);
}

/* The passes go to and fro between two buffers of items, and the last writes the results. */
static tide_status sort_long_rows(td_gpu *gpu, tide_context *ctx, td_routine routine, td_sort_parameters *p,
                                  size_t item_bytes)
{
    td_address block;
    size_t bytes = p->rows * p->length * item_bytes;
    TD_TRY(td_gpu_borrow(gpu, ctx, 2 * bytes, &block));
    p->to = block;
    tide_status status = td_gpu_run_routine(gpu, ctx, &routine, (int64_t)(p->rows * p->tiles), p);
    routine.settings[0] = 1;
    for (; status == TIDE_OK && p->to; p->bits++) {
        p->from = p->to;
        p->to = (uint64_t)2 << p->bits >= p->length ? 0 : p->from == block ? block + bytes : block;
        status = td_gpu_run_routine(gpu, ctx, &routine, (int64_t)(p->rows * p->tiles), p);
    }
    td_gpu_give_back(gpu, block);
    return status;
}

tide_status td_gpu_sort(td_backend *self, tide_context *ctx, const td_sorting *s)
{
    td_gpu *gpu = (td_gpu *)self;
    td_routine routine = {"sort", (uint8_t)s->dtype, {0}};
    int bits = td_bits_for(td_min(td_max(s->length, TD_SORT_RUN), TD_SORT_TILE));
    td_sort_parameters p = {(uintptr_t)s->in,
                            (uintptr_t)s->values,
                            (uintptr_t)s->places,
                            .rows = (uint64_t)s->rows,
                            .length = (uint64_t)s->length,
                            .first = (uint64_t)s->first,
                            .count = (uint64_t)s->count,
                            .descending = s->descending,
                            .bits = (uint64_t)bits,
                            .tiles = (uint64_t)td_ceil_div(s->length, TD_SORT_TILE)};
    if (p.tiles == 1)
        return run(self, ctx, routine, td_ceil_div(s->rows, TD_SORT_TILE >> bits) * TD_BLOCK_THREADS, &p);
    TD_TRY(td_gpu_enter(gpu, ctx, "launching a kernel"));
    return td_gpu_leave_with(gpu, sort_long_rows(gpu, ctx, routine, &p, 2 * (size_t)td_dtype_bytes(s->dtype)));
}
