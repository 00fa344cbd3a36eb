/*
 * Runs a stage that folds. A task takes one tile of the kept axes through one chunk of the folded ones, with a lane of
 * state for each result. When there are several chunks, their states wait in memory and are merged in order.
 */
#include <string.h>

#include "cpu/backend.h"
#include "cpu/program.h"

enum {
    FIELD_BYTES = 8,
    SWEEP_BYTES = 8 << 20 /* not the machine's own cache size, since it changes the order of sums */
};

typedef struct folding {
    td_plan plan;
    td_program body, finish;
    td_axes kept;
    int64_t folded_tiles;
    bool streaming;
    int undecided; /* for `any` or `all` across rows, the state of a lane that has more to read; otherwise -1 */
    int count;
    struct fold {
        const td_fold_loops *loops;
        td_value instruction, input;
        size_t element_bytes;
        size_t offset; /* of its fields within a task's states */
    } folds[TD_MAX_FOLDS];
    size_t pitch, state_bytes;
} folding;

typedef struct job {
    const folding *f;
    const td_kernel *kernel;
    char *waiting; /* every task's states, when there are several chunks */
    const tide_context *ctx;
    int64_t stretch;  /* in tiles */
    bool *is_decided; /* by the first tile of every result */
} job;

static td_lanes lanes_of(const folding *f, char *states, int fold, size_t first)
{
    return (td_lanes){states + f->folds[fold].offset, f->pitch, first};
}

static size_t lane_count(const folding *f, const td_tile *tile)
{
    int inner = f->plan.inner_rank;
    return (size_t)(f->plan.pattern == TD_FOLD_DOWN ? td_tile_elements(tile, 0, inner)
                                                    : td_tile_elements(tile, inner, tile->rank));
}

/* The row-major position of the tile's first element along the folded axes. */
static int64_t position_of(const td_nest *nest, const td_tile *tile)
{
    int64_t position = 0;
    for (int axis = nest->rank - 1; axis >= 0; axis--)
        if (td_has_axis(nest->folded, axis))
            position = position * nest->sizes[axis] + tile->start[axis];
    return position;
}

static td_block block_of(const folding *f, const td_frame *frame, td_value input, const td_tile *tile)
{
    const td_plan *plan = &f->plan;
    size_t width = (size_t)td_tile_elements(tile, 0, plan->inner_rank);
    size_t rows = (size_t)td_tile_elements(tile, plan->inner_rank, tile->rank);
    td_block block = {NULL, rows, width, width, position_of(&plan->nest, tile), 1, f->streaming};
    if (!plan->direct) {
        block.data = frame->values[input];
        return block;
    }
    const td_instruction *load = &frame->kernel->instructions[input];
    const int64_t *strides = plan->nest.strides[load->what];
    block.data = frame->kernel->operands[load->what].data + td_tile_offset(tile, strides) * td_dtype_bytes(load->dtype);
    if (rows > 1)
        block.row_stride = (size_t)strides[plan->inner_rank];
    return block;
}

/* Folds `copies` dense rows at a time as one wide row, and then the rows left over as one shorter row. */
static void fold_down_side_by_side(const folding *f, int fold, td_lanes lanes, td_block block)
{
    size_t copies = (size_t)f->plan.copies, whole = block.rows / copies, rest = block.rows % copies;
    size_t width = block.width, bytes = f->folds[fold].element_bytes;
    block.rows = whole;
    block.width = block.row_stride = width * copies;
    block.row_step = f->plan.copies;
    if (whole > 0)
        f->folds[fold].loops->down(lanes, &block);
    block.data = (const char *)block.data + whole * block.width * bytes;
    block.position += (int64_t)(whole * copies);
    block.rows = 1;
    block.width = rest * width;
    if (rest > 0)
        f->folds[fold].loops->down(lanes, &block);
}

static void fold_tile(const folding *f, td_frame *frame, const td_tile *tile, char *states)
{
    if (!f->plan.direct)
        td_program_run(&f->body, frame, tile);
    for (int i = 0; i < f->count; i++) {
        td_block block = block_of(f, frame, f->folds[i].input, tile);
        td_lanes lanes = lanes_of(f, states, i, 0);
        if (f->plan.pattern == TD_FOLD_ACROSS)
            f->folds[i].loops->across(lanes, &block);
        else if (f->plan.copies == 1)
            f->folds[i].loops->down(lanes, &block);
        else
            fold_down_side_by_side(f, i, lanes, block);
    }
}

/* The first folded tile of a chunk. */
static int64_t chunk_start(const folding *f, int64_t chunk)
{
    int64_t chunks = f->plan.chunks;
    return f->folded_tiles / chunks * chunk + td_min(f->folded_tiles % chunks, chunk);
}

static bool is_decided(const folding *f, const char *states, size_t lanes)
{
    return f->undecided >= 0 && !memchr(states, f->undecided, lanes);
}

/* Starts the states, and takes them through folded tiles [first, end). */
static void fold_tiles(const job *j, td_frame *frame, td_tile *tile, int64_t first, int64_t end, char *states)
{
    const folding *f = j->f;
    const td_plan *plan = &f->plan;
    td_tile_seek(tile, plan, plan->nest.folded, first);
    size_t lanes = lane_count(f, tile);
    for (int i = 0; i < f->count; i++)
        f->folds[i].loops->start(lanes_of(f, states, i, 0), lanes * (size_t)plan->copies,
                                 position_of(&plan->nest, tile));
    for (int64_t number = first, next_stretch = first + j->stretch; number < end && !is_decided(f, states, lanes);
         number++) {
        if (number == next_stretch && !td_carry_on(j->ctx))
            break;
        next_stretch += number == next_stretch ? j->stretch : 0;
        fold_tile(f, frame, tile, states);
        td_tile_advance(tile, plan, plan->nest.folded);
    }
    for (int i = 0; i < f->count; i++)
        for (size_t half = (size_t)plan->copies / 2; half > 0; half /= 2)
            f->folds[i].loops->merge(lanes_of(f, states, i, 0), lanes_of(f, states, i, half * lanes), half * lanes,
                                     (int64_t)half);
}

/* Shrinks the tile to its kept axes, and runs the finish over it. */
static void finish_tile(const folding *f, td_frame *frame, td_tile *tile, char *states)
{
    for (int axis = 0; axis < tile->rank; axis++)
        if (!td_has_axis(f->kept, axis)) {
            tile->start[axis] = 0;
            tile->extent[axis] = 1;
        }
    tile->clipped &= f->kept;
    for (int i = 0; i < f->count; i++) {
        td_lanes lanes = lanes_of(f, states, i, 0);
        if (f->folds[i].loops->finish)
            f->folds[i].loops->finish(lanes, lane_count(f, tile));
        for (td_value value = f->finish.first; value < f->finish.end; value++) {
            const td_instruction *instruction = &frame->kernel->instructions[value];
            if (instruction->code == TD_RESULT && instruction->arguments[0] == f->folds[i].instruction)
                frame->values[value] = lanes.base + instruction->what * lanes.pitch;
        }
    }
    td_program_run(&f->finish, frame, tile);
}

/* Scratch holds the finish's registers, one task's states, and the body's registers. */
static char *start_frame(const job *j, td_frame *frame, char *scratch)
{
    const folding *f = j->f;
    char *states = scratch + f->finish.register_bytes;
    td_frame_start(&frame[0], &f->body, j->kernel, states + f->state_bytes);
    td_frame_start(&frame[1], &f->finish, j->kernel, scratch);
    return states;
}

/* Item n is kept tile n, through all its chunks when they wait in memory, and from start to finish otherwise. */
static void finish_tiles(const void *argument, int64_t first, int64_t end, char *scratch)
{
    const job *j = argument;
    const folding *f = j->f;
    td_frame frames[2];
    char *states = start_frame(j, frames, scratch);
    td_tile tile = {.rank = f->plan.nest.rank};
    td_tile_seek(&tile, &f->plan, f->kept, first);
    for (int64_t number = first; number < end; number++) {
        if (j->waiting)
            states = j->waiting + (size_t)(number * f->plan.chunks) * f->state_bytes;
        else
            fold_tiles(j, &frames[0], &tile, 0, f->folded_tiles, states);
        for (size_t chunk = 1; j->waiting && chunk < (size_t)f->plan.chunks; chunk++)
            for (int i = 0; i < f->count; i++)
                f->folds[i].loops->merge(lanes_of(f, states, i, 0), lanes_of(f, states + chunk * f->state_bytes, i, 0),
                                         lane_count(f, &tile), 0);
        finish_tile(f, &frames[1], &tile, states);
        td_tile_advance(&tile, &f->plan, f->kept);
    }
    if (f->finish.bypasses_cache)
        f->finish.loops->copies->fence();
}

/* Item n is one chunk of one kept tile, whose states then wait in memory. */
static void fold_chunks(const void *argument, int64_t first, int64_t end, char *scratch)
{
    const job *j = argument;
    const folding *f = j->f;
    td_frame frames[2];
    char *states = start_frame(j, frames, scratch);
    td_tile tile = {.rank = f->plan.nest.rank};
    for (int64_t number = first; number < end; number++) {
        td_tile_seek(&tile, &f->plan, f->kept, number / f->plan.chunks);
        int64_t chunk = number % f->plan.chunks;
        fold_tiles(j, &frames[0], &tile, chunk_start(f, chunk), chunk_start(f, chunk + 1), states);
        memcpy(j->waiting + (size_t)number * f->state_bytes, states, f->state_bytes);
    }
}

/* Item n is the first folded tile of kept tile n. */
static void try_to_decide(const void *argument, int64_t first, int64_t end, char *scratch)
{
    const job *j = argument;
    td_frame frames[2];
    char *states = start_frame(j, frames, scratch);
    td_tile tile = {.rank = j->f->plan.nest.rank};
    for (int64_t number = first; number < end && *j->is_decided; number++) {
        td_tile_seek(&tile, &j->f->plan, j->f->kept, number);
        fold_tiles(j, &frames[0], &tile, 0, 1, states);
        *j->is_decided = is_decided(j->f, states, lane_count(j->f, &tile));
    }
}

static void list_folds(folding *f, const td_kernel *kernel, int64_t lanes)
{
    f->count = 0;
    f->state_bytes = 0;
    f->pitch = td_round_up((size_t)(lanes * f->plan.copies) * FIELD_BYTES, TD_CACHE_LINE) + TD_CACHE_LINE;
    for (td_value value = f->body.first; value < f->body.end; value++) {
        const td_instruction *instruction = &kernel->instructions[value];
        if (instruction->code != TD_FOLD)
            continue;
        const td_fold_loops *loops = &f->body.loops->folds[instruction->dtype][instruction->what];
        f->folds[f->count++] = (struct fold){loops, value, instruction->arguments[0],
                                             (size_t)td_dtype_bytes(instruction->dtype), f->state_bytes};
        f->state_bytes += (size_t)loops->fields * f->pitch;
    }
}

/* A body that also stores, or feeds another fold, must see every element. */
static int undecided_state(const folding *f, const td_kernel *kernel)
{
    if (f->count != 1 || f->plan.pattern != TD_FOLD_ACROSS)
        return -1;
    for (td_value value = f->body.first; value < f->body.end; value++)
        if (kernel->instructions[value].code == TD_STORE)
            return -1;
    const td_instruction *fold = &kernel->instructions[f->folds[0].instruction];
    bool chooses_truth = fold->dtype == TIDE_BOOL && td_fold_state((td_fold)fold->what) == TD_STATE_ELEMENT;
    return chooses_truth ? fold->what == TD_FOLD_min : -1;
}

/* Whether the folds sweep one dense stretch of memory that is too large to be near at hand. */
static bool sweeps_memory(const folding *f, const td_kernel *kernel)
{
    const td_nest *nest = &f->plan.nest;
    if (!f->plan.direct || f->plan.pattern != TD_FOLD_ACROSS)
        return false;
    int inner = f->plan.inner_rank, operand = nest->operands[0];
    bool dense = inner == nest->rank || nest->strides[operand][inner] == nest->sizes[0];
    int64_t stretch = nest->sizes[0] * (dense && inner < nest->rank ? nest->sizes[inner] : 1);
    return stretch > SWEEP_BYTES / td_dtype_bytes(kernel->operands[operand].dtype);
}

static void prepare(folding *f, const td_crew *crew, const td_kernel *kernel, const td_stage *stage)
{
    const td_cpu *cpu = crew->cpu;
    td_plan *plan = &f->plan;
    td_plan_stage(kernel, stage, plan);
    plan->chunks = crew->ctx ? plan->chunks : 1;
    td_axes all = td_all_axes(plan->nest.rank);
    f->kept = all & ~plan->nest.folded;
    f->folded_tiles = td_tiles_along(plan, plan->nest.folded);
    td_tile whole;
    td_tile_start(&whole, plan, all);
    td_program_start(&f->body, &plan->nest, cpu->loops, stage->first, stage->finish);
    td_program_prepare(&f->body, kernel, plan->direct ? NULL : &whole);
    td_program_plan_traffic(&f->body, kernel, &whole, 0, cpu->cache_bytes);
    td_tile_start(&whole, plan, f->kept);
    td_program_start(&f->finish, &plan->nest, cpu->loops, stage->finish, stage->end);
    td_program_prepare(&f->finish, kernel, &whole);
    td_program_plan_traffic(&f->finish, kernel, &whole, td_nest_count(&plan->nest, f->kept), cpu->cache_bytes);
    f->streaming = sweeps_memory(f, kernel);
    list_folds(f, kernel, f->finish.capacity);
    f->undecided = undecided_state(f, kernel);
}

tide_status td_cpu_fold(td_crew *crew, const td_kernel *kernel, const td_stage *stage)
{
    bool is_new;
    folding local, *f = td_cpu_recall(crew, kernel, &local, sizeof local, &is_new);
    if (is_new)
        prepare(f, crew, kernel, stage);
    const td_plan *plan = &f->plan;
    int64_t inputs = td_min(td_nest_count(&plan->nest, plan->nest.folded) / plan->chunks, INT32_MAX);
    int64_t kept_tiles = td_tiles_along(plan, f->kept),
            cost = f->finish.capacity * (inputs * f->body.cost + f->finish.cost);
    size_t scratch_bytes = f->finish.register_bytes + f->state_bytes + f->body.register_bytes;
    bool decided = f->undecided >= 0;
    job j = {f, kernel, NULL, crew->cpu->ctx, 1, &decided};
    if (f->folded_tiles > 1)
        j.stretch = td_items_in_stretch(j.ctx, f->body.cost * td_tile_count(plan, td_all_axes(plan->nest.rank)));
    td_work work = {finish_tiles, &j, kept_tiles, cost, scratch_bytes};
    tide_context *ctx = crew->ctx;
    if (!ctx || plan->chunks == 1)
        return td_cpu_give(crew, &work);

    /* A cost of nothing keeps this on one thread. There are few results, or there would be no chunks. */
    if (decided && !ctx->is_rehearsing) {
        TD_TRY(td_cpu_spread(crew->cpu, ctx, &(td_work){try_to_decide, &j, kept_tiles, 0, scratch_bytes}));
        if (decided)
            return td_cpu_spread(crew->cpu, ctx, &(td_work){finish_tiles, &j, kept_tiles, 0, scratch_bytes});
    }
    void *waiting;
    size_t waiting_bytes =
        td_steady_size(&ctx->allocator, TD_PARTIAL_RESULTS, (size_t)(kept_tiles * plan->chunks) * f->state_bytes);
    TD_TRY(td_allocate(ctx, waiting_bytes, 0, &waiting));
    j.waiting = waiting;
    tide_status status =
        td_cpu_spread(crew->cpu, ctx, &(td_work){fold_chunks, &j, kept_tiles * plan->chunks, cost, scratch_bytes});
    work.cost = plan->chunks * (int64_t)f->state_bytes;
    if (status == TIDE_OK)
        status = td_cpu_spread(crew->cpu, ctx, &work);
    td_deallocate(&ctx->allocator, waiting, waiting_bytes, 0);
    return status;
}
