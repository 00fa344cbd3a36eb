/*
 * Gathers and scatters. Axis 0 is a row that one index serves whole, and may be of one element; the indices along axis
 * 1 are turned into offsets a batch at a time. Threads share out only axes along which no two points collide, so the
 * writes to any one element come in row-major order.
 */
#include <stdatomic.h>
#include <string.h>

#include "cpu/library.h"
#include "cpu/row_loops.h"

enum {
    BATCH = 256,
    SHORT_AXIS = 16,
    LONGEST_PIECE = 64 << 10, /* bytes of a row that one task takes */
    LEAST_PIECE = 256,        /* and the fewest, when a scatter has nothing else to share out */
    LONG_ROW = 64,            /* bytes from which a call for each pays */
    STREAMED_ROW = 256,
    FETCH_AHEAD = 2048 /* bytes of rows that are asked for before they are copied */
};

typedef struct moving {
    td_moves moves;
    const td_copy_loops *copies;
    td_row_loop loop;
    td_loop add;
    int64_t bytes, piece; /* of an element, and the elements of a row that a task takes */
    int64_t batch;        /* the indices that are taken at a time */
    int64_t stretch;      /* in batches */
    const tide_context *ctx;
    td_axes shared; /* the axes that are shared out among tasks */
    bool streams;
    atomic_bool *failed;
    int64_t *culprit; /* where the first bad index goes, when one thread does it all */
} moving;

/* The processor cannot guess where the next row is, so it is told. */
static void fetch_row(const char *row, int64_t size)
{
    for (int64_t at = 0; at < td_min(size, FETCH_AHEAD); at += TD_CACHE_LINE)
        __builtin_prefetch(row + at);
}

/* Copies or adds rows that are contiguous on both sides. */
static void move_long_rows(const moving *job, const td_rows *r)
{
    int64_t size = r->width * job->bytes, ahead = td_ceil_div(FETCH_AHEAD, size), step = r->other_row * job->bytes;
    for (int64_t i = 0; i < r->count; i++) {
        char *table = r->table + r->offsets[i] * job->bytes, *other = r->other + i * step;
        if (i + ahead < r->count)
            fetch_row(r->table + r->offsets[i + ahead] * job->bytes, size);
        if (i + ahead < r->count && job->moves.how != TD_GATHER && step > size)
            fetch_row(other + ahead * step, size);
        if (job->moves.how == TD_ADD)
            job->add(table, (const void *const[]){table, other, other, other}, (size_t)r->width);
        else if (job->moves.how == TD_PUT)
            memcpy(table, other, (size_t)size);
        else if (job->streams && size >= STREAMED_ROW)
            job->copies->stream(other, table, (size_t)size);
        else
            memcpy(other, table, (size_t)size);
    }
}

static int64_t step_of(const moving *job, int axis)
{
    return axis == 0 ? job->piece : axis == 1 ? job->batch : 1;
}

static int64_t count_steps(const moving *job, td_axes axes)
{
    int64_t count = 1;
    for (int axis = 0; axis < job->moves.rank; axis++)
        if (td_has_axis(axes, axis))
            count *= td_ceil_div(job->moves.axes[axis].size, step_of(job, axis));
    return count;
}

/* Moves to step `number` along `axes`. */
static void seek(const moving *job, td_axes axes, int64_t number, int64_t *start)
{
    for (int axis = 0; axis < job->moves.rank; axis++)
        if (td_has_axis(axes, axis)) {
            int64_t steps = td_ceil_div(job->moves.axes[axis].size, step_of(job, axis));
            start[axis] = number % steps * step_of(job, axis);
            number /= steps;
        }
}

/* Moves to the next step along `axes`. False once it has been round. */
static bool advance(const moving *job, td_axes axes, int64_t *start)
{
    for (int axis = 0; axis < job->moves.rank; axis++) {
        if (!td_has_axis(axes, axis))
            continue;
        if ((start[axis] += step_of(job, axis)) < job->moves.axes[axis].size)
            return true;
        start[axis] = 0;
    }
    return false;
}

static bool move_batch(const moving *job, const int64_t *start)
{
    const td_moves *m = &job->moves;
    const td_move_axis *row = &m->axes[0], *line = &m->axes[1];
    int64_t offsets[BATCH], table = 0, index = 0, other = 0, count = td_min(line->size - start[1], job->batch);
    for (int axis = 0; axis < m->rank; axis++) {
        table += start[axis] * m->axes[axis].table;
        index += start[axis] * m->axes[axis].index;
        other += start[axis] * m->axes[axis].other;
    }
    int64_t unwanted;
    if (!td_find_offsets(m, index, count, offsets, job->culprit ? job->culprit : &unwanted))
        return false;
    if (m->how == TD_CHECK)
        return true;
    td_rows r = {m->table + table * job->bytes,
                 m->other + other * job->bytes,
                 offsets,
                 count,
                 td_min(row->size - start[0], job->piece),
                 row->table,
                 row->other,
                 line->other};
    if (m->how <= TD_ADD && row->table == 1 && row->other == 1 && r.width * job->bytes >= LONG_ROW)
        move_long_rows(job, &r);
    else
        job->loop(&r);
    return true;
}

static void move_tasks(const void *argument, int64_t first, int64_t end, char *scratch)
{
    (void)scratch;
    const moving *job = argument;
    int64_t start[TIDE_MAX_DIMS + 1] = {0};
    bool good = true;
    seek(job, job->shared, first, start);
    for (int64_t task = first; good && task < end; task++, advance(job, job->shared, start)) {
        int64_t batches = 0;
        do
            good = move_batch(job, start);
        while (good && advance(job, ~job->shared, start) && (++batches % job->stretch != 0 || td_carry_on(job->ctx)));
    }
    if (!good)
        atomic_store(job->failed, true);
    if (job->streams)
        job->copies->fence();
}

/* Makes axis 0 a row, and axis 1 long if that changes the order of no writes that collide. */
static void arrange(td_moves *m)
{
    td_move_axis *axes = m->axes;
    if (axes[0].index != 0 || m->rank == 1) {
        int at = axes[0].index == 0;
        memmove(&axes[at + 1], &axes[at], (size_t)(m->rank++ - at) * sizeof *axes);
        axes[at] = (td_move_axis){.size = 1};
    }
    bool in_order = m->how >= TD_PUT && td_may_collide(&axes[1]) && td_may_collide(&axes[2]);
    if (m->rank > 2 && axes[1].size < SHORT_AXIS && axes[2].size > axes[1].size && !in_order) {
        td_move_axis inner = axes[1];
        axes[1] = axes[2];
        axes[2] = inner;
    }
}

static void plan(moving *job, const td_cpu *cpu, int threads)
{
    td_moves *m = &job->moves;
    arrange(m);
    job->copies = cpu->loops->copies;
    job->loop = td_row_loop_for(m->how, m->dtype);
    job->add = m->how == TD_ADD ? cpu->loops->ops[m->dtype][TD_OP_add] : NULL;
    job->bytes = td_dtype_bytes(m->dtype);
    job->piece = LONGEST_PIECE / job->bytes;
    int64_t index_cost = 2 * job->bytes * td_min(m->axes[0].size, job->piece) + TD_CACHE_LINE;
    job->batch = td_min(td_items_in_stretch(job->ctx, index_cost), BATCH);
    job->stretch = td_items_in_stretch(job->ctx, index_cost * job->batch);
    job->streams = m->how == TD_GATHER && td_count_moves(m) > cpu->cache_bytes / 2 / job->bytes;
    for (int axis = 0; axis < m->rank; axis++)
        job->shared |= (td_axes)(m->how < TD_PUT || m->distinct || !td_may_collide(&m->axes[axis])) << axis;
    if (m->how >= TD_PUT && count_steps(job, job->shared) < threads) {
        int64_t least = LEAST_PIECE / job->bytes;
        job->piece = td_min(td_ceil_div(m->axes[0].size, threads * least) * least, job->piece);
    }
}

static tide_status run(td_cpu *cpu, tide_context *ctx, const td_moves *moves)
{
    atomic_bool failed = false;
    moving job = {.moves = *moves, .ctx = ctx, .failed = &failed};
    plan(&job, cpu, ctx->threads);
    int64_t tasks = count_steps(&job, job.shared), points = td_min(td_count_moves(moves) / tasks, INT32_MAX);
    int64_t cost = points * 2 * job.bytes + points / td_min(job.moves.axes[0].size, job.piece) * 16;
    TD_TRY(td_cpu_spread(cpu, ctx, &(td_work){move_tasks, &job, tasks, cost, 0}));
    if (!failed)
        return TIDE_OK;
    /* Again on one thread, so that the message does not depend on which found a bad index first. */
    int64_t culprit = 0;
    job.culprit = &culprit;
    job.stretch = INT64_MAX;
    move_tasks(&job, 0, tasks, NULL);
    return td_fail_index(ctx, "", culprit, moves->limit, moves->wraps);
}

tide_status td_cpu_move(td_backend *self, tide_context *ctx, const td_moves *moves)
{
    if (moves->how >= TD_PUT) { /* so that a scatter that fails has written nothing */
        td_moves check = td_check_of(moves);
        TD_TRY(run((td_cpu *)self, ctx, &check));
    }
    return run((td_cpu *)self, ctx, moves);
}
