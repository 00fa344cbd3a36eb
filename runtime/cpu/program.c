#include "cpu/program.h"

#include "kernel/registers.h"

/* The spare line keeps registers from lying a multiple of 4 KB apart, which stalls loads behind stores. */
static size_t add_register(td_program *program, int64_t width)
{
    size_t place = program->register_bytes;
    program->register_bytes += td_round_up((size_t)(program->capacity * width), TD_CACHE_LINE) + TD_CACHE_LINE;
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

static void share_registers(td_program *program)
{
    td_registers registers;
    size_t places[TD_MAX_INSTRUCTIONS];
    td_assign_registers(program->kernel, program->first, program->end, &registers);
    for (int r = 0; r < registers.count; r++)
        places[r] = add_register(program, registers.widths[r]);
    for (int i = program->first; i < program->end; i++) {
        const td_instruction *instruction = &program->kernel->instructions[i];
        program->steps[i].is_idle = registers.of[i] == TD_NO_REGISTER;
        program->steps[i].reg = program->steps[i].is_idle ? 0 : places[registers.of[i]];
        program->steps[i].copies =
            instruction->code == TD_LOAD && registers.last_use[i] > overwritten_at(program, instruction);
    }
}

void td_program_prepare(td_program *program, int64_t capacity)
{
    const td_kernel *kernel = program->kernel;
    program->capacity = capacity;
    program->cost = 0;
    program->register_bytes = 0;
    program->stream = false;
    for (int i = program->first; i < program->end; i++) {
        const td_instruction *instruction = &kernel->instructions[i];
        struct td_turn *step = &program->steps[i];
        int64_t bytes = td_dtype_bytes(instruction->dtype);
        program->cost += bytes * (instruction->code == TD_APPLY && td_ops[instruction->what].costly ? TD_COSTLY : 1);
        step->loop = td_loop_for(program->loops, kernel->instructions, instruction);
        step->is_idle = step->copies = false;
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
    /* What is updated in place has just been read, so it is in cache anyway. */
    for (int i = program->first; program->stream && i < program->end; i++) {
        const td_instruction *at = &kernel->instructions[i];
        if (at->code == TD_LOAD ? overwritten_at(program, at) < program->end
                                : at->code == TD_STORE && kernel->operands[at->what].is_scratch)
            program->stream = false;
    }
}

void td_frame_start(td_frame *frame, const td_program *program, char *registers)
{
    frame->registers = registers;
    for (int i = program->first; i < program->end; i++) {
        const td_instruction *instruction = &program->kernel->instructions[i];
        frame->packed[i].source = NULL;
        if (instruction->code != TD_CONSTANT || program->steps[i].is_idle)
            continue;
        char *reg = registers + program->steps[i].reg;
        td_plane fill = {reg, (const char *)&instruction->constant, 1, program->capacity, 0, 1, 0, 0};
        program->loops->copies->plane[__builtin_ctz((unsigned)td_dtype_bytes(instruction->dtype))](&fill);
        frame->values[i] = reg;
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
    if (td_tile_is_flat(tile, share.strides) && !program->steps[i].copies)
        return share.data;
    char *reg = frame->registers + program->steps[i].reg;
    struct td_packed *packed = &frame->packed[i];
    if (packed->source != share.data || packed->clipped != tile->clipped) {
        td_pack(program->loops->copies, &share, reg);
        *packed = (struct td_packed){share.data, tile->clipped};
    }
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
            const void *in[TIDE_MAX_ARITY] = {frame->values[arguments[0]], frame->values[arguments[1]],
                                              frame->values[arguments[2]], frame->values[arguments[3]]};
            void *destination = final_destination(program, i, tile);
            program->steps[i].loop(destination ? destination : reg, in, count);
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
