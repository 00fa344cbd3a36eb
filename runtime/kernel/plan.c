#include "kernel/plan.h"

enum {
    OWN_TILE_ROW = 512, /* a fused row this long pays for a tile of its own, over which a number needs no register */
    /* Maps */
    CROSS_RUN_BYTES = 256,    /* where orders disagree, the unbroken run of each operand within a tile */
    CROSS_TILE_BYTES = 65536, /* such a tile lives in the second level of cache */
    /* Folds */
    FOLD_REGISTER_BYTES = 16384,
    DIRECT_TILE = TD_LONGEST_RUN,
    LEAST_DIRECT_TILE = 256, /* many smaller ones cost more to visit than to pack together */
    MOST_ROWS_ACROSS = 1024,
    MOST_PACKED_COLUMNS = 512,
    MOST_FUSED_COLUMNS = 1024,
    MOST_COLUMNS = 4096,
    LONG_ROW = 24,     /* from here on, a row fills enough vectors to be folded across */
    NARROW_ROW = 4,    /* up to here, dense rows have loops of their own */
    WIDE_ROW = 64,     /* from here on, a row fills enough vectors to be folded down alone */
    ROWS_DOWN = 8,     /* folding down takes this many rows for each visit to the states */
    ENOUGH_TASKS = 64, /* to keep any machine's cores busy */
    LEAST_CHUNK = 32768,
    LEAST_CHUNK_ROWS = 256 /* so that merging chunks costs little beside folding them */
};

int64_t td_tile_count(const td_plan *plan, td_axes axes)
{
    int64_t count = 1;
    for (int axis = 0; axis < plan->nest.rank; axis++)
        if (td_has_axis(axes, axis))
            count *= plan->tile[axis];
    return count;
}

int64_t td_tiles_along(const td_plan *plan, td_axes axes)
{
    int64_t count = 1;
    for (int axis = 0; axis < plan->nest.rank; axis++)
        if (td_has_axis(axes, axis))
            count *=
                plan->nest.sizes[axis] == plan->tile[axis] ? 1 : td_ceil_div(plan->nest.sizes[axis], plan->tile[axis]);
    return count;
}

/* The extent that cuts `size` into the fewest even parts of at most `room`, on vector boundaries where it can. */
static int64_t even_extent(int64_t size, int64_t room)
{
    if (size <= room)
        return td_max(size, 1);
    int64_t unit = room >= 256 ? 64 : room >= 32 ? 16 : 1;
    int64_t parts = td_ceil_div(size, room / unit * unit);
    return td_ceil_div(td_ceil_div(size, parts), unit) * unit;
}

/* Grows the tile over `axes`, innermost first, to at most `room` elements. Only its last axis is cut short. */
static void fill_tile(td_plan *plan, td_axes axes, int64_t room)
{
    for (int axis = 0; axis < plan->nest.rank && room > 1; axis++) {
        if (!td_has_axis(axes, axis))
            continue;
        plan->tile[axis] = even_extent(plan->nest.sizes[axis], room);
        room = plan->tile[axis] < plan->nest.sizes[axis] ? 1 : room / plan->tile[axis];
    }
}

static int widest_value(const td_kernel *kernel, int first, int end)
{
    int bytes = 1;
    for (td_value value = first; value < end; value++)
        bytes = (int)td_max(bytes, td_dtype_bytes(td_value_dtype(kernel, value)));
    return bytes;
}

/* ---- Maps ---- */

/* Widens the tile along the operand's own order until it takes `run` of its elements at a stretch, room allowing. */
static bool widen_for(td_plan *plan, int operand, int64_t run, int64_t room)
{
    const td_nest *nest = &plan->nest;
    bool widened = false;
    for (td_axes rest = td_all_axes(nest->rank); run > 1;) {
        int axis = td_fastest_axis(nest, operand, rest);
        if (axis < 0)
            break;
        rest &= ~((td_axes)1 << axis);
        int64_t most = room / td_tile_count(plan, ~((td_axes)1 << axis));
        int64_t extent = td_min(td_min(nest->sizes[axis], run), most);
        widened |= extent > plan->tile[axis];
        plan->tile[axis] = td_max(plan->tile[axis], extent);
        run = plan->tile[axis] < nest->sizes[axis] ? 1 : td_ceil_div(run, plan->tile[axis]);
    }
    return widened;
}

/* Whether the tile leaves much of each cache line of some operand unread, for a far later tile to fetch again. */
static bool orders_disagree(const td_kernel *kernel, const td_plan *plan)
{
    const td_nest *nest = &plan->nest;
    for (int i = 0; i < nest->operand_count; i++) {
        const td_operand *operand = &kernel->operands[nest->operands[i]];
        const int64_t *strides = nest->strides[nest->operands[i]];
        int64_t line = TD_CACHE_LINE / td_dtype_bytes(operand->dtype);
        int own = td_fastest_axis(nest, nest->operands[i], td_all_axes(nest->rank));
        for (int axis = 0; operand->data && axis < nest->rank; axis++) {
            bool cut_short =
                plan->tile[axis] < nest->sizes[axis] && strides[axis] > 0 && plan->tile[axis] * strides[axis] < line;
            if (cut_short && (strides[0] > strides[axis] || own != 0) && strides[0] != 0)
                return true;
        }
    }
    return false;
}

static bool is_in_place(const td_kernel *kernel, int first, td_value store)
{
    const char *data = kernel->operands[kernel->instructions[store].what].data;
    for (const td_instruction *at = kernel->instructions + first; at < kernel->instructions + store; at++)
        if (at->code == TD_LOAD && kernel->operands[at->what].data == data)
            return true;
    return false;
}

/* The most bytes of one element that a long body has in use at once. Operands are in use all through. */
static int64_t live_bytes(const td_kernel *kernel, int first, int end)
{
    bool is_live[TD_MAX_INSTRUCTIONS] = {false};
    int64_t operands = 0, computed = 0, most = 0;
    for (td_value value = end - 1; value >= first; value--) {
        const td_instruction *at = &kernel->instructions[value];
        bool takes_room = at->code == TD_LOAD || (at->code == TD_STORE && !is_in_place(kernel, first, value));
        operands += takes_room ? td_dtype_bytes(td_value_dtype(kernel, value)) : 0;
        computed -= is_live[value] ? td_dtype_bytes(td_value_dtype(kernel, value)) : 0;
        for (int a = 0; at->code >= TD_CAST && a < TIDE_MAX_ARITY; a++) {
            const td_instruction *used = &kernel->instructions[at->arguments[a]];
            if (is_live[at->arguments[a]] || used->code == TD_LOAD || used->code == TD_CONSTANT)
                continue;
            is_live[at->arguments[a]] = true;
            computed += td_dtype_bytes((tide_dtype)used->dtype);
        }
        most = td_max(most, computed);
    }
    return operands + most;
}

/* The most elements, as a power of two, for which all the values of a body fit in the registers. */
static int64_t register_room(const td_kernel *kernel, int first, int end)
{
    int64_t bytes = kernel->is_fused ? live_bytes(kernel, first, end) : 0, room = TD_REGISTER_BYTES / 4;
    for (td_value value = first; !kernel->is_fused && value < end; value++)
        bytes += kernel->instructions[value].code == TD_STORE ? 0 : td_dtype_bytes(td_value_dtype(kernel, value));
    while (room * bytes > TD_REGISTER_BYTES)
        room /= 2;
    return room;
}

static void plan_map(const td_kernel *kernel, const td_stage *stage, td_plan *plan)
{
    const td_nest *nest = &plan->nest;
    td_axes all = td_all_axes(nest->rank);
    int width = widest_value(kernel, stage->first, stage->end);
    int64_t room = register_room(kernel, stage->first, stage->end);
    /* A long row has a tile to itself, so that an operand with gaps between its rows needs no packing. */
    fill_tile(plan, nest->sizes[0] < (kernel->is_fused ? td_min(room / 4, OWN_TILE_ROW) : room / 4) ? all : 1, room);
    if (nest->rank == 1 || !orders_disagree(kernel, plan))
        return;

    for (int axis = 0; axis < nest->rank; axis++)
        plan->tile[axis] = 1;
    fill_tile(plan, all, CROSS_TILE_BYTES / CROSS_RUN_BYTES);
    for (int i = 0; i < nest->operand_count; i++)
        if (kernel->operands[nest->operands[i]].data)
            widen_for(plan, nest->operands[i], CROSS_RUN_BYTES / width, CROSS_TILE_BYTES / width);
    /* When the other operands' runs are short, as in [3, N] beside its transpose, there is room left over. */
    widen_for(plan, nest->operands[0], room, 2 * room);
}

/* ---- Folds ---- */

/* Whether the body only hands loaded elements to folds, and they lie side by side along the innermost axis. */
static bool can_fold_in_place(const td_kernel *kernel, const td_stage *stage, const td_nest *nest)
{
    for (int i = stage->first; i < stage->finish; i++) {
        const td_instruction *instruction = &kernel->instructions[i];
        if (instruction->code != TD_FOLD && (instruction->code != TD_LOAD || nest->strides[instruction->what][0] != 1))
            return false;
    }
    return true;
}

/* Whether axis 1 is of the other sort than axis 0, and follows on from it with no gap in the leading operand. */
static bool rows_are_dense(const td_nest *nest)
{
    const int64_t *strides = nest->strides[nest->operands[0]];
    return nest->rank > 1 && nest->body_count > 0 && td_has_axis(nest->folded, 0) != td_has_axis(nest->folded, 1) &&
           strides[1] == strides[0] * nest->sizes[0];
}

static td_axes innermost(td_axes axes)
{
    return axes & (0u - axes);
}

static void tile_across(td_plan *plan, td_axes kept, int64_t room, bool is_fused)
{
    td_axes folded = plan->nest.folded;
    plan->pattern = TD_FOLD_ACROSS;
    fill_tile(plan, plan->direct ? innermost(folded) : folded, room);
    if (!is_fused || plan->tile[0] < OWN_TILE_ROW)
        fill_tile(plan, plan->direct ? innermost(kept) : kept,
                  td_min(room / td_tile_count(plan, folded), MOST_ROWS_ACROSS));
}

static void tile_down(td_plan *plan, td_axes kept, int64_t room, bool is_fused)
{
    const td_nest *nest = &plan->nest;
    td_axes folded = nest->folded;
    plan->pattern = TD_FOLD_DOWN;
    if (plan->direct) {
        fill_tile(plan, 1, MOST_COLUMNS);
        fill_tile(plan, innermost(folded), td_max(room / plan->tile[0], 4 * (int64_t)ROWS_DOWN));
    } else if (is_fused && !td_has_axis(folded, 0) && nest->sizes[0] >= WIDE_ROW) {
        /* Packing each operand would cost more than visiting the states more often, so the tile has no gaps. */
        fill_tile(plan, 1, td_min(room, MOST_FUSED_COLUMNS));
        if (plan->tile[0] == nest->sizes[0] && rows_are_dense(nest))
            fill_tile(plan, innermost(folded), room / plan->tile[0]);
    } else {
        /* Short inner axes go into the tile whole, whatever their sort, so that it reads whole cache lines. */
        int64_t rows = td_has_axis(folded, 0) ? td_max(nest->sizes[0], ROWS_DOWN) : ROWS_DOWN;
        int64_t columns = room / td_max(td_min(rows, td_nest_count(nest, folded)), 1);
        bool long_dense =
            !td_has_axis(folded, 0) && rows_are_dense(nest) && nest->sizes[0] * nest->sizes[1] >= room / 4;
        fill_tile(plan, long_dense ? 1 : kept, td_min(columns, MOST_PACKED_COLUMNS));
        fill_tile(plan, folded, room / td_tile_count(plan, kept));
    }

    int64_t width = td_tile_count(plan, kept), rows = td_tile_count(plan, folded);
    if (plan->direct && !(rows_are_dense(nest) && nest->body_count == 1))
        return;
    while (plan->copies * width < WIDE_ROW && 2 * plan->copies * ROWS_DOWN <= rows)
        plan->copies *= 2;
}

/* The most elements in a tile that has one axis of each sort. */
static int64_t direct_tile_count(const td_nest *nest, td_axes kept)
{
    return td_nest_count(nest, innermost(kept) | innermost(nest->folded));
}

static void choose_pattern(const td_kernel *kernel, const td_stage *stage, td_plan *plan, td_axes kept)
{
    const td_nest *nest = &plan->nest;
    int64_t row = nest->sizes[0], results = td_nest_count(nest, kept), inputs = td_nest_count(nest, nest->folded);
    bool in_place = can_fold_in_place(kernel, stage, nest), dense = rows_are_dense(nest), across;
    if (td_has_axis(nest->folded, 0)) {
        bool narrow = row <= NARROW_ROW && dense && nest->sizes[1] >= LONG_ROW && (in_place || inputs == row);
        bool few_results = results < ROWS_DOWN;
        across = row >= LONG_ROW || narrow || few_results;
        plan->direct = in_place && (row >= LONG_ROW || narrow || (few_results && inputs == row));
    } else {
        across = false;
        bool many_rows = dense && row * nest->sizes[1] >= 8 * (int64_t)WIDE_ROW;
        plan->direct =
            in_place && (row >= LONG_ROW || many_rows || (nest->rank <= 2 && inputs <= WIDE_ROW && results == row));
    }
    plan->direct &= nest->rank <= 2 || direct_tile_count(nest, kept) >= LEAST_DIRECT_TILE;
    int64_t room = plan->direct ? DIRECT_TILE : FOLD_REGISTER_BYTES / widest_value(kernel, stage->first, stage->finish);
    bool is_fused = kernel->is_fused && !plan->direct;
    if (is_fused)
        room = td_min(room, register_room(kernel, stage->first, stage->finish));
    (across ? tile_across : tile_down)(plan, kept, room, is_fused);
}

/* Moves the axes of the rows' sort inside, keeping the order within each sort. */
static void group_axes(td_plan *plan, td_axes inner)
{
    int order[TIDE_MAX_DIMS];
    plan->inner_rank = td_nest_group(&plan->nest, inner, order);
    td_reorder(plan->tile, order, plan->nest.rank);
    td_nest_reorder(&plan->nest, order);
}

static void plan_fold(const td_kernel *kernel, const td_stage *stage, td_plan *plan)
{
    const td_nest *nest = &plan->nest;
    td_axes kept = td_all_axes(nest->rank) & ~nest->folded;
    choose_pattern(kernel, stage, plan, kept);

    int64_t inputs = td_nest_count(nest, nest->folded);
    int64_t least_rows = kernel->is_fused && !plan->direct ? LEAST_CHUNK_ROWS / 4 : LEAST_CHUNK_ROWS;
    if (inputs >= 2 * least_rows) {
        int64_t rows = td_max(LEAST_CHUNK / td_tile_count(plan, kept), least_rows);
        int64_t most = td_min(inputs / rows, td_tiles_along(plan, nest->folded));
        plan->chunks = td_max(td_min(ENOUGH_TASKS / td_max(td_tiles_along(plan, kept), 1), most), 1);
    }
    group_axes(plan, plan->pattern == TD_FOLD_ACROSS ? nest->folded : kept);
}

void td_plan_stage(const td_kernel *kernel, const td_stage *stage, td_plan *plan)
{
    td_nest_of_stage(kernel, stage, &plan->nest);
    for (int axis = 0; axis < plan->nest.rank; axis++)
        plan->tile[axis] = 1;
    plan->pattern = TD_MAP;
    plan->inner_rank = plan->nest.rank;
    plan->direct = false;
    plan->copies = plan->chunks = 1;
    (td_stage_folds(stage) ? plan_fold : plan_map)(kernel, stage, plan);
}
