/*
 * A radix sort from the top digit down. Each digit is fitted to the range that its keys really span and to their
 * number, so a few passes serve for keys of any width. Buckets that hold nothing wanted are left unsorted, which makes
 * a top-k or a median a selection.
 */
#include <string.h>

#include "cpu/library.h"
#include "kernel/keys.h"

#define INLINE static inline __attribute__((always_inline))

enum {
    FEW = 24, /* items that insertion sorts best */
    DIGIT_BITS = 11,
    MOST_BUCKETS = 1 << DIGIT_BITS,
    NESTED_BUCKETS = (64 / DIGIT_BITS + 2) * MOST_BUCKETS, /* in all the passes that one key can be inside */
    MOST_PICKED = 32,
    GLANCE = 16,
    LEAST_PIECE = 16384,
    MOST_PIECES = 64,
    ITEM_COST = 128,
    STRETCH = 2048 /* places */
};

typedef struct sorter {
    td_sorting sorting;
    const tide_context *ctx;
} sorter;

/*
 * A loop may stop wherever it reaches a multiple of STRETCH, so a run of short buckets stops as readily as a long one.
 * What it leaves must then not be used to find an address.
 */
/* clang-format off */
#define EACH_STRETCH(from, to, s, first, end)                                                           \
    for (int64_t from = (first), last = (end), to; (to = td_min((from | (STRETCH - 1)) + 1, last)) > from && \
         (to % STRETCH != 0 || td_carry_on((s)->ctx)); from = to)
#define EACH_PLACE(i, s, first, end) EACH_STRETCH(i##_from, i##_to, s, first, end) for (int64_t i = i##_from; i < i##_to; i++)
/* clang-format on */

typedef struct key_range {
    uint64_t least, most;
} key_range;

static const key_range NO_KEYS = {UINT64_MAX, 0};

INLINE key_range widen(key_range range, uint64_t least, uint64_t most)
{
    return (key_range){least < range.least ? least : range.least, most > range.most ? most : range.most};
}

/* A key's bucket is (key - least) >> shift. */
typedef struct digit {
    uint64_t least;
    int shift;
    int64_t buckets;
} digit;

static digit digit_for(key_range range, int64_t count)
{
    uint64_t span = range.most - range.least;
    int shift = (int)td_max(64 - __builtin_clzll(span | 1) - td_min(td_bits_for(count) + 1, DIGIT_BITS), 0);
    return (digit){range.least, shift, (int64_t)(span >> shift) + 1};
}

/* The pieces' counts are MOST_BUCKETS apart. Within a bucket the pieces come in order. Gives the end. */
INLINE int64_t count_to_starts(int64_t *counts, int64_t buckets, int64_t pieces, int64_t start)
{
    for (int64_t bucket = 0; bucket < buckets; bucket++)
        for (int64_t piece = 0; piece < pieces; piece++) {
            int64_t count = counts[piece * MOST_BUCKETS + bucket];
            counts[piece * MOST_BUCKETS + bucket] = start;
            start += count;
        }
    return start;
}

typedef struct sort_loops {
    size_t item_bytes;
    key_range (*encode)(const sorter *s, int64_t row, int64_t first, int64_t end, void *items);
    void (*emit)(const sorter *s, int64_t row, int64_t first, int64_t end, const void *items);
    void (*count)(const sorter *s, const void *items, int64_t first, int64_t end, digit d, int64_t *counts);
    void (*deal)(const sorter *s, const void *items, int64_t first, int64_t end, digit d, int64_t *places, void *dealt);
    void (*order)(const sorter *s, void *items, void *spare, int64_t first, int64_t end, int64_t *ends);
    void (*pick)(const sorter *s, int64_t row, void *items);
} sort_loops;

#define NAMED(name) name##_32
#define WORD uint32_t
#define ITEM uint64_t
#define MAKE_ITEM(key, place) ((uint64_t)(key) << 32 | (uint64_t)(place))
#define KEY(item) ((item) >> 32)
#define PLACE(item) ((int64_t)(uint32_t)(item))
#include "cpu/sort_template.h"

typedef struct wide_item {
    uint64_t key;
    int64_t place;
} wide_item;

#define NAMED(name) name##_64
#define WORD uint64_t
#define ITEM wide_item
#define MAKE_ITEM(key, place) ((wide_item){key, place})
#define KEY(item) ((item).key)
#define PLACE(item) ((item).place)
#include "cpu/sort_template.h"

static const sort_loops *loops_for(const td_sorting *s)
{
    return td_dtype_bytes(s->dtype) == 4 ? &loops_32 : &loops_64;
}

static size_t row_bytes(const td_sorting *s)
{
    return td_round_up((size_t)s->length * loops_for(s)->item_bytes, TD_CACHE_LINE);
}

/* ---- A row to each thread ---- */

static bool is_picked(const td_sorting *s)
{
    return s->length <= FEW || s->first + s->count <= td_min(MOST_PICKED, s->length / 8);
}

static void sort_rows(const void *argument, int64_t first, int64_t end, char *scratch)
{
    const sorter *job = argument;
    const td_sorting *s = &job->sorting;
    const sort_loops *loops = loops_for(s);
    for (int64_t row = first; row < end; row++) {
        if (is_picked(s)) {
            loops->pick(job, row, scratch);
        } else {
            loops->encode(job, row, 0, s->length, scratch);
            if (!td_has_stopped(job->ctx))
                loops->order(job, scratch, scratch + row_bytes(s), 0, s->length,
                             (int64_t *)(scratch + 2 * row_bytes(s)));
        }
        if (!td_has_stopped(job->ctx))
            loops->emit(job, row, 0, s->length, scratch);
    }
}

/* ---- One row among threads: they deal its pieces by the first digit, and then share out the buckets ---- */

typedef struct long_row {
    const sorter *s;
    int64_t row, pieces;
    enum { ENCODE, COUNT, DEAL, FINISH } step;
    key_range *ranges;
    digit d;
    int64_t *places;
    char *items, *dealt;
} long_row;

/* A piece takes the buckets that start within it. */
static void finish_piece(const long_row *job, int64_t first, int64_t end, int64_t *scratch)
{
    const td_sorting *s = &job->s->sorting;
    const int64_t *ends = job->places + (job->pieces - 1) * MOST_BUCKETS;
    for (int64_t bucket = 0, start = 0; bucket < job->d.buckets && start < end; start = ends[bucket++])
        if (start >= first && ends[bucket] > s->first && start < s->first + s->count) {
            loops_for(s)->order(job->s, job->dealt, job->items, start, ends[bucket], scratch);
            if (td_has_stopped(job->s->ctx))
                return;
            loops_for(s)->emit(job->s, job->row, start, ends[bucket], job->dealt);
        }
}

static void step_pieces(const void *argument, int64_t first_piece, int64_t end_piece, char *scratch)
{
    const long_row *job = argument;
    const sort_loops *loops = loops_for(&job->s->sorting);
    int64_t length = job->s->sorting.length;
    for (int64_t size = td_ceil_div(length, job->pieces), piece = first_piece; piece < end_piece; piece++) {
        int64_t first = piece * size, end = td_min(first + size, length);
        if (job->step == ENCODE)
            job->ranges[piece] = loops->encode(job->s, job->row, first, end, job->items);
        else if (job->step == COUNT)
            loops->count(job->s, job->items, first, end, job->d, job->places + piece * MOST_BUCKETS);
        else if (job->step == DEAL)
            loops->deal(job->s, job->items, first, end, job->d, job->places + piece * MOST_BUCKETS, job->dealt);
        else
            finish_piece(job, first, end, (int64_t *)scratch);
    }
}

static tide_status find_starts(tide_context *ctx, const long_row *job)
{
    for (int64_t bucket = 0, start = 0, some = STRETCH / MOST_PIECES; bucket < job->d.buckets; bucket += some) {
        TD_TRY(td_check_in(ctx));
        start = count_to_starts(job->places + bucket, td_min(job->d.buckets - bucket, some), job->pieces, start);
    }
    return TIDE_OK;
}

static tide_status sort_long_row(td_cpu *cpu, tide_context *ctx, long_row *job)
{
    td_work work = {step_pieces, job, job->pieces, TD_PARALLEL_COST, NESTED_BUCKETS * sizeof(int64_t)};
    for (job->step = ENCODE; job->step <= FINISH; job->step++) {
        TD_TRY(td_cpu_spread(cpu, ctx, &work));
        key_range range = NO_KEYS;
        for (int64_t piece = 0; job->step == ENCODE && piece < job->pieces; piece++)
            range = widen(range, job->ranges[piece].least, job->ranges[piece].most);
        if (job->step == ENCODE)
            job->d = digit_for(range, job->s->sorting.length);
        else if (job->step == COUNT)
            TD_TRY(find_starts(ctx, job));
    }
    return TIDE_OK;
}

static tide_status sort_long_rows(td_cpu *cpu, tide_context *ctx, const td_sorting *s)
{
    key_range ranges[MOST_PIECES] = {{0}};
    long_row job = {&(sorter){*s, ctx}, .ranges = ranges};
    job.pieces = td_min(td_min(s->length / LEAST_PIECE, 8 * (int64_t)ctx->threads), MOST_PIECES);
    size_t bytes = 2 * row_bytes(s) + (size_t)job.pieces * MOST_BUCKETS * sizeof(int64_t);
    void *block;
    TD_TRY(td_allocate(ctx, bytes, 2 * row_bytes(s), &block));
    job.items = block;
    job.dealt = job.items + row_bytes(s);
    job.places = (int64_t *)(job.dealt + row_bytes(s));
    tide_status status = TIDE_OK;
    for (; status == TIDE_OK && job.row < s->rows; job.row++)
        status = sort_long_row(cpu, ctx, &job);
    td_deallocate(&ctx->allocator, block, bytes, 2 * row_bytes(s));
    return status;
}

tide_status td_cpu_sort(td_backend *self, tide_context *ctx, const td_sorting *s)
{
    sorter job = {*s, ctx};
    int64_t cost = td_min(s->length, INT32_MAX) * ITEM_COST;
    if (is_picked(s))
        return td_cpu_spread((td_cpu *)self, ctx,
                             &(td_work){sort_rows, &job, s->rows, cost / 4, MOST_PICKED * sizeof(wide_item)});
    /* Beyond some length, a row to each thread would also take too much scratch memory. */
    if (s->length >= 2 * (int64_t)LEAST_PIECE &&
        (s->rows < 2 * (int64_t)ctx->threads || s->length >= MOST_PIECES * (int64_t)LEAST_PIECE))
        return sort_long_rows((td_cpu *)self, ctx, s);
    return td_cpu_spread(
        (td_cpu *)self, ctx,
        &(td_work){sort_rows, &job, s->rows, cost, 2 * row_bytes(s) + NESTED_BUCKETS * sizeof(int64_t)});
}
