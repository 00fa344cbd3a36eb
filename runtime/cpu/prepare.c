/* From instructions to turns: which loops run, how each operand is reached, and which values share a register. */
#include <string.h>

#include "cpu/compound.h"
#include "cpu/program.h"

enum {
    FAR_BYTES = 4 << 20, /* a smaller operand is likely in some cache, and asking for it costs more than it saves */
    WORTH_CARE = 512,    /* elements in a tile, below which an eager op would spend more on choices than they save */
    COSTLY_PIECES = 8
};

/* The arrays go by instruction. */
typedef struct preparing {
    td_program *program;
    const td_kernel *kernel;
    const td_tile *whole;
    td_usage usages[TD_MAX_INSTRUCTIONS];
    td_turn turns[TD_MAX_INSTRUCTIONS];
    uint8_t last_use[TD_MAX_INSTRUCTIONS]; /* a fold uses its argument after the last instruction */
    bool is_needed_whole[TD_MAX_INSTRUCTIONS];
} preparing;

static const int64_t *strides_of(const preparing *p, int i)
{
    return p->program->nest->strides[p->kernel->instructions[i].what];
}

static bool is_same_memory(const td_kernel *kernel, const td_instruction *a, const td_instruction *b)
{
    return kernel->operands[a->what].data == kernel->operands[b->what].data;
}

/* The first instruction that stores over what a load reads, or the end. Stores come last. */
static int overwritten_at(const td_program *program, const td_kernel *kernel, const td_instruction *load)
{
    int found = program->end;
    for (int i = program->end - 1; i >= program->first && kernel->instructions[i].code == TD_STORE; i--)
        found = is_same_memory(kernel, &kernel->instructions[i], load) ? i : found;
    return found;
}

/* ---- Loops ---- */

static uint8_t count_inputs(const td_instruction *at)
{
    if (at->code != TD_APPLY)
        return at->code >= TD_CAST && at->code != TD_RESULT;
    return td_is_square(at) ? 1 : (uint8_t)td_op_of(at)->arity;
}

static void find_loops(preparing *p)
{
    td_program *program = p->program;
    const td_instruction *all = p->kernel->instructions;
    for (int i = program->first; i < program->end; i++) {
        const td_instruction *at = &all[i];
        td_usage *usage = &p->usages[i];
        *usage = (td_usage){.loop = td_loop_for(program->loops, all, at)};
        memcpy(usage->inputs, at->arguments, sizeof usage->inputs);
        usage->input_count = count_inputs(at);
        usage->is_uniform =
            at->code == TD_CONSTANT || (at->code == TD_LOAD && td_tile_is_uniform(p->whole, strides_of(p, i)));
        for (int a = 0; a < usage->input_count; a++)
            p->usages[usage->inputs[a]].users++;
        p->turns[i] = (td_turn){.value = (uint8_t)i, .operand = at->what};
        p->last_use[i] = 0;
        p->is_needed_whole[i] = false;
    }
    for (int i = program->first; i < program->end; i++)
        td_find_compound(program->loops, all, p->usages, i);
    for (int i = program->first; i < program->end; i++) {
        const td_usage *usage = &p->usages[i];
        for (int a = 0; !usage->is_absorbed && a < usage->input_count; a++) {
            uint8_t input = usage->inputs[a];
            p->last_use[input] = (uint8_t)td_max(p->last_use[input], all[i].code == TD_FOLD ? program->end : i);
            p->is_needed_whole[input] |= !(usage->single_inputs >> a & 1);
        }
    }
}

/* ---- Operands ---- */

static bool is_panel(const preparing *p, int load)
{
    const td_nest *nest = p->program->nest;
    const int64_t *strides = strides_of(p, load);
    int64_t extent = p->whole->extent[0];
    bool is_row = p->whole->rank > 1 && strides[0] != 0 && strides[0] != 1 && extent == p->program->capacity &&
                  nest->sizes[0] > extent && nest->sizes[0] <= TD_MOST_PANEL_TILES * extent;
    for (int axis = 1; is_row && axis < p->whole->rank; axis++)
        is_row = strides[axis] == 0;
    return is_row;
}

/* The instruction like `first` whose operand lies `field` elements on from that one's, or -1. */
static int find_field(const preparing *p, int first, int field)
{
    const td_instruction *all = p->kernel->instructions;
    uintptr_t wanted = (uintptr_t)p->kernel->operands[all[first].what].data +
                       (uintptr_t)(field * td_dtype_bytes((tide_dtype)all[first].dtype));
    for (int i = p->program->first; i < p->program->end; i++)
        if (p->turns[i].action == p->turns[first].action && all[i].dtype == all[first].dtype &&
            (uintptr_t)p->kernel->operands[all[i].what].data == wanted &&
            memcmp(strides_of(p, i), strides_of(p, first), (size_t)p->whole->rank * sizeof(int64_t)) == 0)
            return i;
    return -1;
}

/* Moves some neighbouring fields all at once: at the first of their loads, or the last of their stores. */
static void join_fields(preparing *p, const uint8_t *fields, int count)
{
    const td_turn *first = &p->turns[fields[0]];
    bool stores = first->action == TD_DO_WRITE;
    td_turn joined = {NULL, stores ? TD_DO_WEAVE : TD_DO_SPLIT, fields[0], first->operand, {0}, (uint8_t)count};
    for (int field = 0; field < count; field++) {
        int i = joined.inputs[field] = fields[field];
        joined.value = (uint8_t)(stores ? td_max(joined.value, i) : td_min(joined.value, i));
        p->turns[i].action = TD_DO_NOTHING;
        if (stores)
            p->last_use[p->usages[i].inputs[0]] = (uint8_t)p->program->end;
    }
    p->turns[joined.value] = joined;
}

/* Joins the fields of records, such as points or a host's structs, if a run of them starts at `first`. */
static void join_run(preparing *p, int first)
{
    int64_t pitch = p->whole->rank > 0 ? strides_of(p, first)[0] : 0;
    int bytes = td_dtype_bytes(td_value_dtype(p->kernel, first)), count = 0;
    if (pitch < 2 || bytes < 4 || !td_tile_is_dense(p->whole, strides_of(p, first), pitch) ||
        find_field(p, first, -1) >= 0)
        return;
    uint8_t fields[TD_MAX_INSTRUCTIONS];
    for (int i = first; i >= 0 && count < pitch; i = find_field(p, first, count))
        fields[count++] = (uint8_t)i;
    if (bytes > 4 && (count < pitch || count > TD_WIDEST_RECORD)) /* only whole records have loops */
        return;
    for (int done = 0, some; count - done >= 2; done += some) {
        some = count - done == TD_WIDEST_RECORD + 1 ? 3 : (int)td_min(count - done, TD_WIDEST_RECORD);
        join_fields(p, fields + done, some);
    }
}

/* Whether a value may go to its store's memory as it is computed: nothing after that needs what was there. */
static bool may_deliver(const preparing *p, int value, const td_instruction *store)
{
    const td_instruction *all = p->kernel->instructions;
    for (int i = p->program->first; i < p->program->end; i++)
        if (all[i].code == TD_LOAD && p->last_use[i] > value && is_same_memory(p->kernel, &all[i], store))
            return false;
    return p->turns[value].action == TD_DO_COMPUTE;
}

static td_action action_for(const preparing *p, int i)
{
    switch ((td_code)p->kernel->instructions[i].code) {
    case TD_LOAD:
        return p->usages[i].is_uniform && !p->is_needed_whole[i] ? TD_DO_POINT
               : p->kernel->is_fused && is_panel(p, i)           ? TD_DO_PANEL
                                                                 : TD_DO_READ;
    case TD_INDEX:
        return TD_DO_INDEX;
    case TD_CAST:
    case TD_APPLY:
        return p->usages[i].is_absorbed ? TD_DO_NOTHING : TD_DO_COMPUTE;
    case TD_STORE:
        return TD_DO_WRITE;
    default:
        return TD_DO_NOTHING;
    }
}

static void choose_actions(preparing *p)
{
    const td_program *program = p->program;
    const td_kernel *kernel = p->kernel;
    for (int i = program->first; i < program->end; i++) {
        td_turn *turn = &p->turns[i];
        turn->action = (uint8_t)action_for(p, i);
        turn->loop = p->usages[i].loop;
        turn->count = 1;
        memcpy(turn->inputs, p->usages[i].inputs, sizeof turn->inputs);
    }
    for (int i = program->first; kernel->is_fused && i < program->end; i++)
        if (p->turns[i].action == TD_DO_READ || p->turns[i].action == TD_DO_WRITE)
            join_run(p, i);
    for (int i = program->first; i < program->end; i++) {
        const td_instruction *at = &kernel->instructions[i];
        td_turn *turn = &p->turns[i];
        if ((turn->action == TD_DO_READ || turn->action == TD_DO_POINT) &&
            p->last_use[i] > overwritten_at(program, kernel, at))
            turn->action = TD_DO_PACK;
        if (turn->action == TD_DO_WRITE && may_deliver(p, at->arguments[0], at)) {
            p->turns[at->arguments[0]].action = TD_DO_DELIVER;
            p->turns[at->arguments[0]].operand = at->what;
        }
    }
}

/* ---- Registers ---- */

/* The spare line keeps registers from lying a multiple of 4 KB apart, which stalls loads behind stores. */
static uint32_t add_register(td_program *program, int64_t bytes)
{
    size_t place = program->register_bytes;
    program->register_bytes += td_round_up((size_t)bytes, TD_CACHE_LINE) + TD_CACHE_LINE;
    return (uint32_t)place;
}

/* A constant or a load keeps its register from tile to tile. A loop may write over an argument of its own width. */
static void place_values(preparing *p)
{
    td_program *program = p->program;
    struct shared {
        uint32_t place;
        uint8_t width, busy_until;
    } shared[TD_MAX_INSTRUCTIONS], *end = shared;
    for (int i = program->first; i < program->end; i++) {
        const td_instruction *at = &p->kernel->instructions[i];
        td_action action = (td_action)p->turns[i].action;
        int width = td_dtype_bytes((tide_dtype)at->dtype);
        program->places[i] = TD_NO_PLACE;
        if (at->code == TD_CONSTANT ? p->is_needed_whole[i] : at->code == TD_LOAD && action != TD_DO_POINT) {
            program->places[i] =
                add_register(program, (action == TD_DO_PANEL ? program->nest->sizes[0] : program->capacity) * width);
        } else if (action == TD_DO_INDEX || action == TD_DO_COMPUTE || action == TD_DO_DELIVER) {
            struct shared *r = shared;
            while (r < end && (r->width != width || r->busy_until > i - (at->code != TD_APPLY)))
                r++;
            if (r == end)
                *end++ = (struct shared){add_register(program, program->capacity * width), (uint8_t)width, 0};
            r->busy_until = p->last_use[i];
            program->places[i] = r->place;
        }
    }
}

/* A turn and a register for each instruction. Only the last stores over a load, so the one before may deliver. */
static void prepare_plainly(td_program *program, const td_kernel *kernel)
{
    static const uint8_t actions[] = {[TD_LOAD] = TD_DO_READ,
                                      [TD_INDEX] = TD_DO_INDEX,
                                      [TD_CAST] = TD_DO_COMPUTE,
                                      [TD_APPLY] = TD_DO_COMPUTE,
                                      [TD_STORE] = TD_DO_WRITE};
    td_turn *turn = program->turns;
    for (int i = program->first; i < program->end; i++) {
        const td_instruction *at = &kernel->instructions[i];
        if (at->code <= TD_APPLY)
            program->places[i] = add_register(program, program->capacity * td_dtype_bytes((tide_dtype)at->dtype));
        if (at->code == TD_CONSTANT)
            program->constants[program->constant_count++] = (uint8_t)i;
        if (actions[at->code] == TD_DO_NOTHING)
            continue;
        *turn = (td_turn){
            td_loop_for(program->loops, kernel->instructions, at), actions[at->code], (uint8_t)i, at->what, {0}, 1};
        memcpy(turn++->inputs, at->arguments, sizeof at->arguments);
    }
    program->turn_count = (int)(turn - program->turns);
    if (program->turn_count > 1 && turn[-1].action == TD_DO_WRITE && turn[-2].action == TD_DO_COMPUTE &&
        turn[-1].inputs[0] == turn[-2].value) {
        turn[-2].action = TD_DO_DELIVER;
        turn[-2].operand = turn[-1].operand;
    }
}

static void prepare_with_care(td_program *program, const td_kernel *kernel, const td_tile *whole)
{
    preparing p;
    p.program = program;
    p.kernel = kernel;
    p.whole = whole;
    find_loops(&p);
    choose_actions(&p);
    place_values(&p);
    for (int i = program->first; i < program->end; i++) {
        if (p.turns[i].action != TD_DO_NOTHING)
            program->turns[program->turn_count++] = p.turns[i];
        if (kernel->instructions[i].code == TD_CONSTANT && p.last_use[i] > 0)
            program->constants[program->constant_count++] = (uint8_t)i;
    }
}

static bool is_costly(const td_instruction *at)
{
    return at->code == TD_APPLY && td_op_of(at)->costly;
}

void td_program_prepare(td_program *program, const td_kernel *kernel, const td_tile *whole)
{
    program->capacity = whole ? td_tile_elements(whole, 0, whole->rank) : 0;
    program->cost = 0;
    program->register_bytes = 0;
    program->bypasses_cache = false;
    program->stream_count = program->turn_count = program->constant_count = 0;
    for (const td_instruction *at = kernel->instructions + program->first; at < kernel->instructions + program->end;
         at++)
        program->cost += td_dtype_bytes((tide_dtype)at->dtype) * (is_costly(at) ? TD_COSTLY : 1);
    if (whole && (kernel->is_fused || program->capacity >= WORTH_CARE))
        prepare_with_care(program, kernel, whole);
    else if (whole)
        prepare_plainly(program, kernel);
}

/* ---- Traffic ---- */

/* What is updated in place has just been read, and what is handed on is about to be, so those belong in the cache. */
static bool would_sweep_cache(const td_program *program, const td_kernel *kernel, int64_t count, int64_t cache_bytes)
{
    if (program->turn_count == 0)
        return false;
    const td_instruction *last = &kernel->instructions[program->end - 1];
    bool sweeps = last->code == TD_STORE && count > cache_bytes / 2 / td_dtype_bytes(last->dtype) / kernel->blocks;
    for (const td_instruction *at = kernel->instructions + program->first; sweeps && at <= last; at++)
        sweeps = at->code == TD_LOAD ? overwritten_at(program, kernel, at) == program->end
                                     : at->code != TD_STORE || !kernel->operands[at->what].is_scratch;
    return sweeps;
}

/* The bytes for each position of an operand that goes on through far memory from tile to tile, or 0. */
static int streamed_bytes(const td_program *program, const td_kernel *kernel, const td_tile *whole, const td_turn *turn)
{
    bool loads = turn->action == TD_DO_READ || turn->action == TD_DO_PACK || turn->action == TD_DO_SPLIT;
    if (!loads && turn->action != TD_DO_WEAVE && (turn->action != TD_DO_WRITE || program->bypasses_cache))
        return 0;
    const td_operand *operand = &kernel->operands[turn->operand];
    const int64_t *strides = program->nest->strides[turn->operand];
    int64_t bytes = turn->count * td_dtype_bytes(operand->dtype), touched = bytes * kernel->blocks;
    for (int axis = 0; axis < whole->rank; axis++)
        touched = td_min(touched, FAR_BYTES) * (strides[axis] != 0 ? td_min(program->nest->sizes[axis], FAR_BYTES) : 1);
    for (const struct td_stream *s = program->streams; s < program->streams + program->stream_count; s++)
        touched = kernel->operands[s->operand].data == operand->data ? 0 : touched;
    return touched >= FAR_BYTES && !operand->is_scratch && td_tile_is_dense(whole, strides, turn->count) ? (int)bytes
                                                                                                         : 0;
}

/* Only the first loop to use an operand would wait for memory, and the rest leave it idle, so all share the asking. */
static void plan_fetches(td_program *program, const td_kernel *kernel, const td_tile *whole)
{
    /* Stores ask for their own tile and loads for the next; but in a block, an earlier stage has read that already. */
    int64_t lead = kernel->blocks > 1 ? td_nest_count(program->nest, td_all_axes(whole->rank)) : program->capacity;
    int pieces = 0;
    for (td_turn *turn = program->turns; turn < program->turns + program->turn_count; turn++)
        if (turn->action == TD_DO_COMPUTE || turn->action == TD_DO_DELIVER)
            pieces += turn->count = is_costly(&kernel->instructions[turn->value]) ? COSTLY_PIECES : 1;
    for (const td_turn *turn = program->turns; pieces > 1 && turn < program->turns + program->turn_count; turn++) {
        int bytes = streamed_bytes(program, kernel, whole, turn);
        size_t share = td_round_up((size_t)td_ceil_div(program->capacity * bytes, pieces), TD_CACHE_LINE);
        if (bytes > 0 && program->stream_count < TD_MOST_STREAMS)
            program->streams[program->stream_count++] =
                (struct td_stream){turn->operand, (uint8_t)bytes, (uint32_t)share,
                                   (uint32_t)(turn->action < TD_DO_WRITE ? lead * bytes : 0)};
    }
}

void td_program_plan_traffic(td_program *program, const td_kernel *kernel, const td_tile *whole, int64_t count,
                             int64_t cache_bytes)
{
    program->bypasses_cache = would_sweep_cache(program, kernel, count, cache_bytes);
    if (kernel->is_fused)
        plan_fetches(program, kernel, whole);
}
