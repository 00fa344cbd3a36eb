#include "cpu/program.h"

void td_program_prepare(td_program *program, int64_t capacity)
{
    const td_kernel *kernel = program->kernel;
    program->capacity = capacity;
    program->cost = 0;
    program->register_bytes = 0;
    program->stream = false;
    for (int i = program->first; i < program->end; i++) {
        const td_instruction *instruction = &kernel->instructions[i];
        struct td_step *step = &program->steps[i];
        int64_t bytes = td_dtype_bytes(instruction->dtype);
        program->cost += bytes * (instruction->code == TD_APPLY && td_ops[instruction->what].costly ? TD_COSTLY : 1);
        if (instruction->code == TD_CAST)
            step->loop = program->loops->casts[td_value_dtype(kernel, instruction->arguments[0])][instruction->dtype];
        else if (instruction->code == TD_APPLY)
            step->loop = program->loops->ops[td_apply_dtype(kernel, instruction)][instruction->what];
        step->reg = program->register_bytes;
        /* The spare line keeps registers from lying a multiple of 4 KB apart, which stalls loads behind stores. */
        if (instruction->code <= TD_APPLY)
            program->register_bytes += td_round_up((size_t)(capacity * bytes), TD_CACHE_LINE) + TD_CACHE_LINE;
    }
}

void td_program_consider_streaming(td_program *program, int64_t results, int64_t cache_bytes)
{
    const td_kernel *kernel = program->kernel;
    const td_instruction *store = &kernel->instructions[program->end - 1];
    program->stream = results > cache_bytes / 2 / td_dtype_bytes(store->dtype);
    /* What is updated in place has just been read, so it is in cache anyway. */
    for (int i = program->first; i < program->end; i++)
        if (kernel->instructions[i].code == TD_LOAD &&
            kernel->operands[kernel->instructions[i].what].data == kernel->operands[store->what].data)
            program->stream = false;
}

void td_frame_start(td_frame *frame, const td_program *program, char *registers)
{
    frame->registers = registers;
    for (int i = program->first; i < program->end; i++) {
        const td_instruction *instruction = &program->kernel->instructions[i];
        frame->packed[i].source = NULL;
        if (instruction->code != TD_CONSTANT)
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
    if (td_tile_is_flat(tile, share.strides))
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
