#include "cpu/program.h"

#include "cpu/fields.h"

/* A program at work on one tile. */
typedef struct running {
    const td_program *program;
    td_frame *frame;
    const td_tile *tile;
    size_t count;
    struct upcoming {
        uintptr_t next, end; /* not pointers, since they may lie past the operand's end */
    } upcoming[TD_MOST_STREAMS];
} running;

void td_frame_start(td_frame *frame, const td_program *program, const td_kernel *kernel, char *registers)
{
    frame->kernel = kernel;
    frame->registers = registers;
    for (int i = program->first; i < program->end; i++)
        frame->packed[i] = (struct td_packed){NULL, 0};
    for (const uint8_t *i = program->constants; i < program->constants + program->constant_count; i++) {
        const td_instruction *at = &kernel->instructions[*i];
        frame->values[*i] = &at->constant;
        if (program->places[*i] == TD_NO_PLACE)
            continue;
        td_fill(program->loops->copies, registers + program->places[*i], at, program->capacity);
        frame->values[*i] = registers + program->places[*i];
    }
}

static inline td_share share_of(const running *r, int operand)
{
    const td_operand *view = &r->frame->kernel->operands[operand];
    const int64_t *strides = r->program->nest->strides[operand];
    int bytes = td_dtype_bytes(view->dtype);
    return (td_share){r->tile, view->data + td_tile_offset(r->tile, strides) * bytes, strides, bytes};
}

static inline char *register_of(const running *r, int value)
{
    return r->frame->registers + r->program->places[value];
}

/* ---- Loads and stores ---- */

static void pack(const running *r, int load, const td_share *share)
{
    struct td_packed *packed = &r->frame->packed[load];
    r->frame->values[load] = register_of(r, load);
    if (packed->source != share->data || packed->tiles != r->tile->clipped)
        td_pack(r->program->loops->copies, share, register_of(r, load));
    *packed = (struct td_packed){share->data, r->tile->clipped};
}

static void pack_panel(const running *r, int load, const td_share *share)
{
    uint64_t *tiles = &r->frame->packed[load].tiles, bit = (uint64_t)1 << r->tile->start[0] / r->program->capacity;
    char *part = register_of(r, load) + r->tile->start[0] * share->element_bytes;
    if (!(*tiles & bit))
        td_pack(r->program->loops->copies, share, part);
    *tiles |= bit;
    r->frame->values[load] = part;
}

/* Fields that were side by side when the program was prepared may have been so by chance. */
static bool has_records(const running *r, const td_turn *turn, const td_share *share)
{
    const td_kernel *kernel = r->frame->kernel;
    bool has = td_tile_is_dense(r->tile, share->strides, share->strides[0]);
    for (int field = 0; field < turn->count; field++)
        has &= (uintptr_t)kernel->operands[kernel->instructions[turn->inputs[field]].what].data ==
               (uintptr_t)kernel->operands[turn->operand].data + (uintptr_t)(field * share->element_bytes);
    return has;
}

static void move_records(const running *r, const td_turn *turn)
{
    td_share share = share_of(r, turn->operand);
    bool stores = turn->action == TD_DO_WEAVE, at_once = has_records(r, turn, &share);
    void *fields[TD_WIDEST_RECORD];
    for (int field = 0; field < turn->count; field++) {
        int i = turn->inputs[field];
        const td_instruction *at = &r->frame->kernel->instructions[i];
        fields[field] = stores ? (void *)r->frame->values[at->arguments[0]] : register_of(r, i);
        r->frame->values[i] = fields[field];
        if (at_once)
            continue;
        td_share own = share_of(r, at->what);
        if (stores)
            td_unpack(r->program->loops->copies, &own, fields[field], false);
        else
            td_pack(r->program->loops->copies, &own, fields[field]);
    }
    if (at_once && share.strides[0] == turn->count)
        r->program->loops->records[share.element_bytes == 8][turn->count - 2][stores](share.data, fields, r->count);
    else if (at_once)
        (stores ? td_weave_fields : td_split_fields)(share.data, fields, r->count, (size_t)share.strides[0],
                                                     turn->count);
}

static void move(const running *r, const td_turn *turn)
{
    const void **values = r->frame->values;
    td_share share = share_of(r, turn->operand);
    if (turn->action == TD_DO_WRITE) {
        const td_instruction *stored = &r->frame->kernel->instructions[turn->inputs[0]];
        if (stored->code == TD_CONSTANT && !r->program->bypasses_cache && td_tile_is_flat(r->tile, share.strides))
            td_fill(r->program->loops->copies, share.data, stored, (int64_t)r->count); /* its register is not read */
        else if (share.data != values[turn->inputs[0]])
            td_unpack(r->program->loops->copies, &share, values[turn->inputs[0]], r->program->bypasses_cache);
    } else if (turn->action == TD_DO_POINT || (turn->action == TD_DO_READ && td_tile_is_flat(r->tile, share.strides))) {
        values[turn->value] = share.data;
    } else {
        (turn->action == TD_DO_PANEL ? pack_panel : pack)(r, turn->value, &share);
    }
}

/* ---- Loops ---- */

static void find_upcoming(running *r)
{
    for (int s = 0; s < r->program->stream_count; s++) {
        const struct td_stream *stream = &r->program->streams[s];
        uintptr_t bytes = r->count * stream->bytes;
        uintptr_t start = (uintptr_t)share_of(r, stream->operand).data + stream->ahead;
        r->upcoming[s] = (struct upcoming){start, start + bytes};
    }
}

static void fetch_a_share(running *r)
{
    for (int s = 0; s < r->program->stream_count; s++) {
        struct upcoming *u = &r->upcoming[s];
        uintptr_t line = u->next, end = line + r->program->streams[s].share;
        u->next = end = end < u->end ? end : u->end;
        for (; line < end; line += TD_CACHE_LINE)
            __builtin_prefetch((const void *)line, 0, 2); /* NOLINT(performance-no-int-to-ptr) */
    }
}

/* Only a costly op goes in several pieces, and its inputs are all whole and of its own dtype. */
static void compute_and_fetch(running *r, const td_turn *turn, char *out, const void **in)
{
    size_t piece = td_round_up((r->count + turn->count - 1) / turn->count, TD_CACHE_LINE), left = r->count;
    size_t bytes = piece * (size_t)td_dtype_bytes(td_value_dtype(r->frame->kernel, turn->value));
    for (; left > piece; left -= piece, out += bytes) {
        fetch_a_share(r);
        turn->loop(out, in, piece);
        for (int a = 0; a < TIDE_MAX_ARITY; a++)
            in[a] = (const char *)in[a] + bytes;
    }
    fetch_a_share(r);
    turn->loop(out, in, left);
}

static void call_host(running *r, const td_instruction *at, char *out, const void **in)
{
    const td_host_op *host = td_as_host_op(td_op_of(at));
    fetch_a_share(r);
    host->loops[at->dtype == TIDE_FLOAT64](host->user, out, in, r->count);
}

static inline void compute(running *r, const td_turn *turn)
{
    const void **values = r->frame->values;
    const void *in[] = {values[turn->inputs[0]], values[turn->inputs[1]], values[turn->inputs[2]],
                        values[turn->inputs[3]]};
    char *out = register_of(r, turn->value);
    if (turn->action == TD_DO_DELIVER && !r->program->bypasses_cache) {
        td_share share = share_of(r, turn->operand);
        out = td_tile_is_flat(r->tile, share.strides) ? share.data : out;
    }
    values[turn->value] = out;
    if (!turn->loop)
        call_host(r, &r->frame->kernel->instructions[turn->value], out, in);
    else if (r->program->stream_count > 0)
        compute_and_fetch(r, turn, out, in);
    else
        turn->loop(out, in, r->count);
}

void td_program_run(const td_program *program, td_frame *frame, const td_tile *tile)
{
    running r;
    r.program = program;
    r.frame = frame;
    r.tile = tile;
    r.count = (size_t)td_tile_elements(tile, 0, tile->rank);
    find_upcoming(&r);
    for (const td_turn *turn = program->turns; turn < program->turns + program->turn_count; turn++) {
        if (turn->action == TD_DO_COMPUTE || turn->action == TD_DO_DELIVER) {
            compute(&r, turn);
        } else if (turn->action == TD_DO_SPLIT || turn->action == TD_DO_WEAVE) {
            move_records(&r, turn);
        } else if (turn->action == TD_DO_INDEX) {
            frame->values[turn->value] = register_of(&r, turn->value);
            td_pack_offsets(program->loops->copies, tile, program->nest->strides[turn->operand],
                            (int64_t *)register_of(&r, turn->value));
        } else {
            move(&r, turn);
        }
    }
}
