#include "cpu/program.h"

#include "kernel/registers.h"

enum { MOST_FETCHED = 4, FETCHING_PIECE = 128, FAR_RESULTS = 1 << 18 /* more than the nearer caches hold */ };

/* The spare line keeps registers from lying a multiple of 4 KB apart, which stalls loads behind stores. */
static size_t add_register(td_program *program, int64_t width)
{
    size_t place = program->register_bytes;
    program->register_bytes +=
        td_round_up((size_t)(width > 0 ? program->capacity * width : td_min(program->capacity * 8, TD_UNIFORM_BYTES)),
                    TD_CACHE_LINE) +
        TD_CACHE_LINE;
    return place;
}

/* The first instruction that stores over what a load reads, or the end. */
static int overwritten_at(const td_program *program, const td_instruction *load)
{
    const td_kernel *kernel = program->kernel;
    int i = program->first;
    while (i < program->end &&
           (kernel->instructions[i].code != TD_STORE ||
            kernel->operands[kernel->instructions[i].what].data != kernel->operands[load->what].data))
        i++;
    return i;
}

static void choose_pair(td_program *program, const td_registers *registers, int i)
{
    const td_instruction *at = &program->kernel->instructions[i], *inner = at;
    int side = registers->is_paired[at->arguments[1]], then = TD_THEN_alone;
    if (registers->is_paired[at->arguments[side]]) {
        inner = &program->kernel->instructions[at->arguments[side]];
        then = at->what == TD_OP_add   ? TD_THEN_add
               : at->what == TD_OP_mul ? TD_THEN_mul
               : side                  ? TD_THEN_from
                                       : TD_THEN_sub;
    }
    struct td_turn *step = &program->steps[i];
    step->pair = program->loops->pairs[at->dtype == TIDE_FLOAT64][inner->what][then];
    step->inputs[0] = inner->arguments[0];
    step->inputs[1] = inner->arguments[1];
    step->inputs[2] = at->arguments[!side];
}

static void share_registers(td_program *program)
{
    td_registers registers;
    size_t places[TD_MAX_INSTRUCTIONS];
    td_assign_registers(program->kernel, program->first, program->end, &registers);
    for (int r = 0; r < registers.count; r++)
        places[r] = add_register(program, registers.widths[r]);
    for (int i = program->first; i < program->end; i++) {
        const td_instruction *instruction = &program->kernel->instructions[i];
        program->steps[i].is_idle = registers.of[i] == TD_NO_REGISTER && instruction->code <= TD_APPLY;
        program->steps[i].may_be_short = !registers.is_whole[i];
        program->steps[i].reg = registers.of[i] == TD_NO_REGISTER ? 0 : places[registers.of[i]];
        program->steps[i].copies =
            instruction->code == TD_LOAD && registers.last_use[i] > overwritten_at(program, instruction);
        if (td_has_pair_loop(instruction))
            choose_pair(program, &registers, i);
    }
}

void td_program_prepare(td_program *program, int64_t capacity)
{
    const td_kernel *kernel = program->kernel;
    program->capacity = capacity;
    program->cost = 0;
    program->register_bytes = 0;
    program->stream = false;
    program->fetching = -1;
    for (int i = program->first; i < program->end; i++) {
        const td_instruction *instruction = &kernel->instructions[i];
        struct td_turn *step = &program->steps[i];
        int64_t bytes = td_dtype_bytes(instruction->dtype);
        program->cost += bytes * (instruction->code == TD_APPLY && td_ops[instruction->what].costly ? TD_COSTLY : 1);
        step->loop = td_loop_for(program->loops, kernel->instructions, instruction);
        step->pair = NULL;
        step->is_idle = step->may_be_short = step->copies = false;
        step->reg = instruction->code <= TD_APPLY && !kernel->is_fused ? add_register(program, bytes) : 0;
    }
    if (kernel->is_fused)
        share_registers(program);
}

void td_program_consider_streaming(td_program *program, int64_t results, int64_t cache_bytes)
{
    const td_kernel *kernel = program->kernel;
    const td_instruction *store = &kernel->instructions[program->end - 1];
    program->stream = results > cache_bytes / 2 / td_dtype_bytes(store->dtype) / kernel->blocks;
    for (int i = program->first; kernel->is_fused && results * kernel->blocks > FAR_RESULTS && i < program->end; i++)
        if (kernel->instructions[i].code == TD_APPLY && td_ops[kernel->instructions[i].what].costly)
            program->fetching = i;
    /* What is updated in place has just been read, so it is in cache anyway. */
    for (int i = program->first; program->stream && i < program->end; i++) {
        const td_instruction *at = &kernel->instructions[i];
        if (at->code == TD_LOAD ? overwritten_at(program, at) < program->end
                                : at->code == TD_STORE && kernel->operands[at->what].is_scratch)
            program->stream = false;
    }
}

/* Fills value `i` with one element, as far as its users need. */
static const void *fill(const td_program *program, td_frame *frame, int i, const void *element)
{
    int64_t bytes = td_dtype_bytes(program->kernel->instructions[i].dtype);
    frame->is_uniform[i] = program->steps[i].may_be_short;
    int64_t count = frame->is_uniform[i] ? td_min(TD_UNIFORM_BYTES / bytes, program->capacity) : program->capacity;
    td_plane plane = {frame->registers + program->steps[i].reg, element, 1, count, 0, 1, 0, 0};
    program->loops->copies->plane[__builtin_ctz((unsigned)bytes)](&plane);
    return plane.to;
}

void td_frame_start(td_frame *frame, const td_program *program, char *registers)
{
    frame->registers = registers;
    for (int i = program->first; i < program->end; i++) {
        const td_instruction *instruction = &program->kernel->instructions[i];
        frame->packed[i].source = NULL;
        frame->is_uniform[i] = false;
        if (instruction->code == TD_CONSTANT && !program->steps[i].is_idle)
            frame->values[i] = fill(program, frame, i, &instruction->constant);
    }
}

static inline td_share share_of(const td_program *program, int operand, const td_tile *tile)
{
    const td_operand *view = &program->kernel->operands[operand];
    const int64_t *strides = program->nest->strides[operand];
    int bytes = td_dtype_bytes(view->dtype);
    return (td_share){tile, view->data + td_tile_offset(tile, strides) * bytes, strides, bytes};
}

static const void *load(const td_program *program, td_frame *frame, int i, const td_tile *tile)
{
    td_share share = share_of(program, program->kernel->instructions[i].what, tile);
    if (td_tile_is_flat(tile, share.strides) && !program->steps[i].copies) {
        frame->is_uniform[i] = false;
        return share.data;
    }
    char *reg = frame->registers + program->steps[i].reg;
    struct td_packed *packed = &frame->packed[i];
    if (packed->source != share.data || packed->clipped != tile->clipped) {
        packed->is_short = program->steps[i].may_be_short && td_tile_is_uniform(tile, share.strides);
        if (packed->is_short)
            fill(program, frame, i, share.data);
        else
            td_pack(program->loops->copies, &share, reg);
        packed->source = share.data;
        packed->clipped = tile->clipped;
    }
    frame->is_uniform[i] = packed->is_short;
    return reg;
}

/* The operand's own memory, when instruction `i` makes the program's last value and can write it there; else NULL. */
static void *final_destination(const td_program *program, int i, const td_tile *tile)
{
    const td_instruction *next = &program->kernel->instructions[i + 1];
    if (i + 2 != program->end || next->code != TD_STORE || next->arguments[0] != i || program->stream)
        return NULL;
    td_share share = share_of(program, next->what, tile);
    return td_tile_is_flat(tile, share.strides) ? share.data : NULL;
}

static inline void compute(const struct td_turn *step, const td_frame *frame, const uint8_t *arguments, void *out,
                           size_t count)
{
    const void *const *values = frame->values;
    const uint8_t *in = step->inputs;
    const bool *uniform = frame->is_uniform;
    if (step->pair)
        step->pair(out, (const void *[]){values[in[0]], values[in[1]], values[in[2]]},
                   uniform[in[0]] + 2u * uniform[in[1]] + 4u * uniform[in[2]], count);
    else
        step->loop(
            out,
            (const void *[]){values[arguments[0]], values[arguments[1]], values[arguments[2]], values[arguments[3]]},
            count);
}

/* Where the memory that the program needs next starts: the loads' next tile, and the stores' share of this one. */
static int find_upcoming(const td_program *program, const td_tile *tile, size_t count, td_share *upcoming)
{
    int found = 0;
    for (int i = program->first; i < program->end && found < MOST_FETCHED; i++) {
        const td_instruction *at = &program->kernel->instructions[i];
        if (at->code != TD_LOAD && (at->code != TD_STORE || program->stream))
            continue;
        upcoming[found] = share_of(program, at->what, tile);
        upcoming[found].data += at->code == TD_LOAD ? count * (size_t)upcoming[found].element_bytes : 0;
        found += td_tile_is_flat(tile, upcoming[found].strides);
    }
    return found;
}

/* A costly op would leave the memory idle, so it goes in pieces, with requests for what comes next between them. */
static void compute_and_fetch(const td_program *program, const td_frame *frame, int i, const td_tile *tile, char *out,
                              size_t count)
{
    const td_instruction *at = &program->kernel->instructions[i];
    td_share upcoming[MOST_FETCHED];
    int streams = find_upcoming(program, tile, count, upcoming);
    size_t bytes = (size_t)td_dtype_bytes(at->dtype);
    for (size_t done = 0; done < count; done += FETCHING_PIECE) {
        size_t piece = count - done < FETCHING_PIECE ? count - done : FETCHING_PIECE;
        for (const td_share *s = upcoming; s < upcoming + streams; s++)
            for (size_t byte = 0; byte < piece * (size_t)s->element_bytes; byte += TD_CACHE_LINE)
                __builtin_prefetch(s->data + done * (size_t)s->element_bytes + byte, 0, 2);
        const void *in[TIDE_MAX_ARITY];
        for (int a = 0; a < TIDE_MAX_ARITY; a++)
            in[a] = (const char *)frame->values[at->arguments[a]] + done * bytes;
        program->steps[i].loop(out + done * bytes, in, piece);
    }
}

void td_program_run(const td_program *program, td_frame *frame, const td_tile *tile)
{
    const td_copy_loops *copies = program->loops->copies;
    size_t count = (size_t)td_tile_elements(tile, 0, tile->rank);
    for (int i = program->first; i < program->end; i++) {
        const td_instruction *instruction = &program->kernel->instructions[i];
        const uint8_t *arguments = instruction->arguments;
        void *reg = frame->registers + program->steps[i].reg;
        switch ((td_code)instruction->code) {
        case TD_LOAD:
            frame->values[i] = load(program, frame, i, tile);
            break;
        case TD_INDEX:
            td_pack_offsets(copies, tile, program->nest->strides[instruction->what], reg);
            frame->values[i] = reg;
            break;
        case TD_CAST:
        case TD_APPLY: {
            if (program->steps[i].is_idle)
                break;
            void *destination = final_destination(program, i, tile);
            if (i == program->fetching)
                compute_and_fetch(program, frame, i, tile, destination ? destination : reg, count);
            else
                compute(&program->steps[i], frame, arguments, destination ? destination : reg, count);
            if (destination)
                return;
            frame->values[i] = reg;
            break;
        }
        case TD_STORE: {
            td_share share = share_of(program, instruction->what, tile);
            if (share.data != frame->values[arguments[0]])
                td_unpack(copies, &share, frame->values[arguments[0]], program->stream);
            break;
        }
        case TD_CONSTANT:
        case TD_FOLD:
        case TD_RESULT:
            break;
        }
    }
}
