/*
 * Runs a small stage as one tile, an instruction at a time, where a plan would cost more than it could save. The
 * tile's order is row-major, but for a fold, whose rows run along the folded axes or else along the kept ones.
 */
#include <stdalign.h>

#include "cpu/backend.h"
#include "cpu/program.h"

enum {
    MOST_PACKED = 512, /* elements; a larger stage must find its operands in the tile's order already */
    MOST_ELEMENTS = TD_LONGEST_RUN,
    LONG_ROW = 24,
    REGISTER_BYTES = 16384
};

typedef struct small {
    const td_kernel *kernel;
    const td_loops *loops;
    int axes[TIDE_MAX_DIMS]; /* the kernel's, innermost first */
    td_tile tile;
    size_t count, inputs, results;
    bool across;
    char *free; /* the next register */
    char *values[TD_MAX_INSTRUCTIONS];
} small;

static void add_axes(small *s, td_axes axes)
{
    for (int axis = s->kernel->rank - 1; axis >= 0; axis--)
        if (td_has_axis(axes, axis) && s->kernel->sizes[axis] > 1) {
            s->axes[s->tile.rank] = axis;
            s->tile.start[s->tile.rank] = 0;
            s->tile.extent[s->tile.rank++] = s->kernel->sizes[axis];
        }
}

/* Fills in `strides`, which the share then points to. */
static td_share share_of(const small *s, const td_instruction *at, int64_t *strides)
{
    const td_operand *operand = &s->kernel->operands[at->what];
    for (int i = 0; i < s->tile.rank; i++)
        strides[i] = operand->strides[s->axes[i]];
    return (td_share){&s->tile, operand->data, strides, td_dtype_bytes(operand->dtype)};
}

static bool is_flat(const td_share *share)
{
    return td_tile_is_flat(share->tile, share->strides);
}

static size_t pitch_of(const small *s)
{
    return td_round_up(s->results * sizeof(int64_t), TD_CACHE_LINE);
}

static const td_fold_loops *loops_of(const small *s, const td_instruction *fold)
{
    return &s->loops->folds[fold->dtype][fold->what];
}

/* The last value of a stage goes straight to its store if it can. */
static char *place_for(small *s, td_value value, int end)
{
    const td_instruction *at = &s->kernel->instructions[value];
    if (value + 2 == end && at[1].code == TD_STORE && at[1].arguments[0] == value) {
        int64_t strides[TIDE_MAX_DIMS];
        td_share share = share_of(s, at + 1, strides);
        if (is_flat(&share))
            return share.data;
    }
    char *place = s->free;
    s->free += td_round_up(s->count * (size_t)td_dtype_bytes(at->dtype), TD_CACHE_LINE);
    return place;
}

static char *fold(small *s, const td_instruction *at)
{
    const td_fold_loops *loops = loops_of(s, at);
    td_lanes lanes = {s->free, pitch_of(s), 0};
    size_t rows = s->across ? s->results : s->inputs, width = s->across ? s->inputs : s->results;
    s->free += (size_t)loops->fields * lanes.pitch;
    loops->start(lanes, s->results, 0);
    (s->across ? loops->across
               : loops->down)(lanes, &(td_block){s->values[at->arguments[0]], rows, width, width, 0, 1, false});
    if (loops->finish)
        loops->finish(lanes, s->results);
    return lanes.base;
}

static void run(small *s, int first, int end)
{
    const td_copy_loops *copies = s->loops->copies;
    char **values = s->values;
    for (td_value i = first; i < end; i++) {
        const td_instruction *at = &s->kernel->instructions[i];
        const uint8_t *arguments = at->arguments;
        int64_t strides[TIDE_MAX_DIMS];
        td_share share;
        switch ((td_code)at->code) {
        case TD_LOAD:
            share = share_of(s, at, strides);
            if (is_flat(&share))
                values[i] = share.data;
            else
                td_pack(copies, &share, values[i] = place_for(s, i, end));
            break;
        case TD_INDEX:
            values[i] = place_for(s, i, end);
            td_pack_offsets(copies, &s->tile, share_of(s, at, strides).strides, (int64_t *)values[i]);
            break;
        case TD_CONSTANT:
            td_fill(copies, values[i] = place_for(s, i, end), at, (int64_t)s->count);
            break;
        case TD_CAST:
        case TD_APPLY:
            values[i] = place_for(s, i, end);
            td_loop_for(s->loops, s->kernel->instructions,
                        at)(values[i],
                            (const void *[]){values[arguments[0]], values[arguments[1]], values[arguments[2]],
                                             values[arguments[3]]},
                            s->count);
            break;
        case TD_FOLD:
            values[i] = fold(s, at);
            break;
        case TD_RESULT:
            values[i] = values[arguments[0]] + at->what * pitch_of(s);
            break;
        case TD_STORE:
            share = share_of(s, at, strides);
            if (share.data != values[arguments[0]] || !is_flat(&share))
                td_unpack(copies, &share, values[arguments[0]], false);
            break;
        }
    }
}

/* Whether the registers fit, the work is not worth a second thread, and no order would read memory better. */
static bool is_small(small *s, const td_stage *stage)
{
    size_t bytes = 0, cost = 0;
    for (td_value i = stage->first; i < stage->end; i++) {
        const td_instruction *at = &s->kernel->instructions[i];
        size_t own = (i < stage->finish ? s->count : s->results) * (size_t)td_dtype_bytes(at->dtype);
        bool is_applied = at->code == TD_APPLY, takes_room = at->code <= TD_APPLY;
        if (is_applied && at->what >= TD_OP_COUNT) /* the host's */
            return false;
        cost += is_applied && td_ops[at->what].costly ? own * TD_COSTLY : own;
        if (s->count > MOST_PACKED && i < stage->finish && (at->code == TD_LOAD || at->code == TD_STORE)) {
            int64_t strides[TIDE_MAX_DIMS];
            td_share share = share_of(s, at, strides);
            takes_room = !is_flat(&share);
            if (takes_room && !td_tile_is_uniform(&s->tile, share.strides))
                return false;
        }
        bytes += at->code == TD_FOLD ? (size_t)loops_of(s, at)->fields * pitch_of(s)
                 : takes_room        ? td_round_up(own, TD_CACHE_LINE)
                                     : 0;
    }
    return bytes <= REGISTER_BYTES && cost < TD_PARALLEL_COST;
}

bool td_cpu_run_small(const td_cpu *cpu, const td_kernel *kernel, const td_stage *stage)
{
    small s;
    s.inputs = s.results = 1;
    for (int axis = 0; axis < kernel->rank; axis++) {
        if (kernel->sizes[axis] == 0 || kernel->sizes[axis] > MOST_ELEMENTS || s.inputs * s.results > MOST_ELEMENTS)
            return false;
        *(td_has_axis(stage->folded, axis) ? &s.inputs : &s.results) *= (size_t)kernel->sizes[axis];
    }
    s.kernel = kernel;
    s.loops = cpu->loops;
    s.count = s.inputs * s.results;
    s.across = s.inputs >= s.results || s.inputs >= LONG_ROW;
    s.tile.rank = 0;
    add_axes(&s, s.across ? stage->folded : ~stage->folded);
    add_axes(&s, s.across ? ~stage->folded : stage->folded);
    if (s.count > MOST_ELEMENTS || !is_small(&s, stage))
        return false;

    alignas(TD_CACHE_LINE) char registers[REGISTER_BYTES];
    s.free = registers;
    run(&s, stage->first, td_stage_folds(stage) ? stage->finish : stage->end);
    if (td_stage_folds(stage)) {
        s.tile.rank = 0;
        s.count = s.results;
        add_axes(&s, ~stage->folded);
        run(&s, stage->finish, stage->end);
    }
    return true;
}
