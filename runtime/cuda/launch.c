#include "cuda/launch.h"

#include <string.h>

#include "kernel/nest.h"

enum {
    PACK_BYTES = 16,
    MOST_RESULTS_A_THREAD = 4, /* folding down, each has a state in registers */
    MOST_LOCATED = 4,          /* in a pack that crosses rows, each element has offsets of its own in registers */
    ENOUGH_BLOCKS = 1024,      /* to fill the largest card */
    LEAST_STEPS = 32,          /* for each thread of a chunk, so that merging costs little beside folding */
    LARGEST_STATE = 32,
    BLOCK_BITS = 8
};

typedef struct planning {
    const td_kernel *kernel;
    td_nest nest;
    td_signature *signature;
    td_header *header;
} planning;

/* ---- Packs ---- */

static const td_operand *operand_at(const planning *p, int listed)
{
    return &p->kernel->operands[p->nest.operands[listed]];
}

static enum td_access access_for(const planning *p, int listed, int64_t pack, bool flat)
{
    const td_operand *operand = operand_at(p, listed);
    const int64_t *strides = p->nest.strides[p->nest.operands[listed]];
    if (!operand->data)
        return TD_OFFSET;
    bool packed = strides[0] == 1 && (uintptr_t)operand->data % (uintptr_t)(pack * td_dtype_bytes(operand->dtype)) == 0;
    bool same = strides[0] == 0;
    for (int axis = 1; axis < p->nest.rank; axis++) {
        packed &= flat ? strides[axis] == strides[axis - 1] * p->nest.sizes[axis - 1] : strides[axis] % pack == 0;
        same &= !flat || strides[axis] == 0;
    }
    return pack == 1 ? TD_EACH : packed ? TD_PACKED : same ? TD_SAME : TD_EACH;
}

/* The elements that make 16 bytes of the widest operand. */
static int64_t full_pack(const planning *p)
{
    int64_t bytes = 1;
    for (int i = 0; i < p->nest.body_count; i++)
        bytes = td_max(bytes, operand_at(p, i)->data ? td_dtype_bytes(operand_at(p, i)->dtype) : 1);
    return PACK_BYTES / bytes;
}

/* Packs pay only if the leading operand can be reached by them; otherwise neighbouring threads do better alone. */
static void choose_pack(const planning *p, int64_t pack, bool flat)
{
    if (p->nest.body_count == 0 || access_for(p, 0, pack, flat) != TD_PACKED)
        pack = 1;
    p->signature->pack = (uint8_t)pack;
    for (int i = 0; i < p->nest.body_count; i++)
        p->signature->access[p->nest.operands[i]] = (uint8_t)access_for(p, i, pack, flat);
}

/* Enough loads in flight to hide the memory's delay, unless the arithmetic hides it, or the registers would run out. */
static void choose_unroll(const planning *p, int elements)
{
    const td_signature *s = p->signature;
    bool long_program = s->finish > 16;
    for (int i = 0; i < s->finish; i++)
        long_program |=
            s->lines[i].code == TD_APPLY && (s->lines[i].what >= TD_OP_COUNT || td_ops[s->lines[i].what].costly);
    p->signature->unroll = (uint8_t)td_max(td_min((long_program ? 4 : elements) / s->pack, 4), 1);
}

/* ---- Maps ---- */

/* An axis along which some operand is contiguous while it takes long steps along axis 0, or -1. */
static int crossing_axis(const planning *p)
{
    const td_nest *nest = &p->nest;
    for (int i = 0; i < nest->operand_count && nest->sizes[0] >= TD_WARP / 2; i++) {
        int operand = nest->operands[i], own = td_fastest_axis(nest, operand, td_all_axes(nest->rank));
        if (operand_at(p, i)->data && own > 0 && nest->strides[operand][own] == 1 && nest->strides[operand][0] > 1 &&
            nest->sizes[own] >= TD_WARP / 2)
            return own;
    }
    return -1;
}

static int64_t plan_patches(planning *p)
{
    td_nest *nest = &p->nest;
    int64_t width = TD_PATCH_WIDTH(p->signature->pack);
    p->header->length = (uint64_t)nest->sizes[0];
    p->header->span = (uint64_t)nest->sizes[1];
    nest->sizes[0] = td_ceil_div(nest->sizes[0], 2 * width * p->signature->pack * p->signature->unroll);
    nest->sizes[1] = td_ceil_div(nest->sizes[1], 4 * (TD_WARP / width));
    return td_nest_count(nest, td_all_axes(nest->rank));
}

static int64_t plan_map(planning *p)
{
    td_nest *nest = &p->nest;
    td_signature *s = p->signature;
    int64_t pack = full_pack(p), count = td_nest_count(nest, td_all_axes(nest->rank));
    int crossing = crossing_axis(p), order[TIDE_MAX_DIMS];
    if (nest->rank > 1 && nest->sizes[0] % pack != 0)
        pack = td_min(pack, MOST_LOCATED);
    bool whole_rows = nest->rank > 1 && nest->sizes[0] % pack == 0;
    if (crossing > 0) {
        td_nest_group(nest, 1 | (td_axes)1 << crossing, order);
        td_nest_reorder(nest, order);
    }
    choose_pack(p, whole_rows || crossing < 0 ? pack : 1, !whole_rows);
    choose_unroll(p, 8);
    s->template_id = crossing > 0 ? TD_MAP_PATCHES : whole_rows || s->pack == 1 ? TD_MAP_ROWS : TD_MAP_FLAT;
    p->header->count = (uint64_t)count;
    if (crossing > 0)
        return plan_patches(p);
    return td_max(td_ceil_div(count / s->pack, (int64_t)TD_BLOCK_THREADS * s->unroll), 1);
}

/* ---- Folds ---- */

/* Shares a block's threads between results and the steps behind each. Gives how many blocks the results need. */
static int64_t arrange_threads(const td_signature *s, td_header *header, int64_t steps)
{
    int64_t results = (int64_t)header->count;
    int wanted = td_bits_for(steps / 4); /* for the threads of one result, so that each has a few steps */
    if (s->template_id == TD_ACROSS) {
        /* Up to a warp, they merge by shuffles alone. Beyond that, only if the card would otherwise be idle. */
        int to_fill = td_bits_for((int64_t)ENOUGH_BLOCKS * TD_BLOCK_THREADS / results);
        header->inner_bits = (uint64_t)td_min(td_min(wanted, td_max(to_fill, 5)), BLOCK_BITS);
        return td_ceil_div(results, TD_BLOCK_THREADS >> header->inner_bits);
    }
    /* Threads that the results leave over become lanes only if there are steps for them: an idle lane is merged too. */
    int64_t needed = td_min(td_bits_for(results / s->pack), BLOCK_BITS - td_min(wanted, 3));
    header->inner_bits = (uint64_t)td_max(needed, BLOCK_BITS - wanted);
    return td_ceil_div(results / s->pack, (int64_t)1 << header->inner_bits);
}

static int64_t plan_fold(planning *p, size_t *partial_bytes)
{
    td_nest *nest = &p->nest;
    td_signature *s = p->signature;
    td_header *header = p->header;
    bool across = td_has_axis(nest->folded, 0);
    int order[TIDE_MAX_DIMS];
    s->template_id = across ? TD_ACROSS : TD_DOWN;
    s->inner_rank = (uint8_t)td_nest_group(nest, across ? nest->folded : ~nest->folded, order);
    td_nest_reorder(nest, order);

    int64_t pack = across ? full_pack(p) : td_min(full_pack(p), MOST_RESULTS_A_THREAD);
    bool has_tail_loop = across && s->inner_rank == 1;
    choose_pack(p, nest->sizes[0] % pack == 0 || has_tail_loop ? pack : 1, false);
    choose_unroll(p, 16);

    int64_t results = td_nest_count(nest, ~nest->folded), length = td_nest_count(nest, nest->folded);
    int64_t steps = across ? length / s->pack : length;
    header->count = (uint64_t)results;
    header->length = (uint64_t)length;
    int64_t blocks = arrange_threads(s, header, steps);
    int64_t lanes = across ? (int64_t)1 << header->inner_bits : TD_BLOCK_THREADS >> header->inner_bits;
    int64_t chunks = td_max(td_min(ENOUGH_BLOCKS / blocks, steps / lanes / LEAST_STEPS), 1);
    int64_t round = lanes * s->unroll, span = td_ceil_div(td_ceil_div(steps, chunks), round) * round;
    header->span = (uint64_t)span;
    header->chunks = chunks > 1 ? (uint64_t)td_ceil_div(steps, span) : 1;
    for (int i = 0; header->chunks > 1 && i < s->finish; i++)
        *partial_bytes += s->lines[i].code == TD_FOLD ? header->chunks * header->count * LARGEST_STATE : 0;
    return blocks;
}

void td_plan_merge(td_launch *launch)
{
    td_header *header = &launch->parameters.header;
    header->merging = 1;
    launch->blocks = arrange_threads(&launch->signature, header, (int64_t)header->chunks);
}

/* ---- The program and the parameters ---- */

/* Copies the stage's instructions into the signature, and its constants into `constants`. */
static void copy_program(const td_kernel *kernel, const td_stage *stage, td_signature *s, uint64_t *constants)
{
    s->end = (uint8_t)(stage->end - stage->first);
    s->finish = td_stage_folds(stage) ? (uint8_t)(stage->finish - stage->first) : s->end;
    for (int i = 0; i < s->end; i++) {
        const td_instruction *instruction = &kernel->instructions[stage->first + i];
        struct td_line *line = &s->lines[i];
        *line = (struct td_line){instruction->code, instruction->dtype, instruction->what, {0}};
        for (int a = 0; instruction->code >= TD_CAST && a < TIDE_MAX_ARITY; a++)
            line->arguments[a] = (uint8_t)(instruction->arguments[a] - stage->first);
        if (instruction->code == TD_CONSTANT) {
            constants[s->constant_count] = instruction->constant;
            line->what = s->constant_count++;
        }
    }
    /* A kernel's arrays cannot be empty. */
    if (s->constant_count == 0)
        constants[s->constant_count++] = 0;
}

/* Whether a count or an offset needs more than 31 bits. */
static bool needs_wide_indices(const td_nest *nest)
{
    bool wide = td_nest_count(nest, nest->folded) > INT32_MAX / 2 || td_nest_count(nest, ~nest->folded) > INT32_MAX;
    for (int i = 0; i < nest->operand_count; i++) {
        int64_t reach = 0;
        for (int axis = 0; axis < nest->rank; axis++) {
            int64_t stride = nest->strides[nest->operands[i]][axis];
            reach += td_max(nest->sizes[axis] - 1, 0) * td_max(stride, -stride);
        }
        wide |= reach > INT32_MAX;
    }
    return wide;
}

/* Granlund and Montgomery's division by an invariant integer. */
td_axis td_divider_for(int64_t size, bool wide)
{
    uint64_t divisor = (uint64_t)td_max(size, 1), shift = (uint64_t)td_bits_for(size),
             excess = ((uint64_t)1 << shift) - divisor;
    __extension__ uint64_t quotient =
        wide ? (uint64_t)(((unsigned __int128)excess << 64) / divisor) : (excess << 32) / divisor;
    return (td_axis){divisor, quotient + 1, shift};
}

static void write_axes(const td_nest *nest, const td_signature *s, uint64_t *words)
{
    for (int axis = 0; axis < nest->rank; axis++, words += 3) {
        td_axis divider = td_divider_for(nest->sizes[axis], s->wide);
        memcpy(words, &divider, sizeof divider);
    }
    memset(words, 0, sizeof *words * s->rank * s->operand_count);
    for (int axis = 0; axis < nest->rank; axis++)
        for (int i = 0; i < nest->operand_count; i++)
            words[axis * s->operand_count + nest->operands[i]] = (uint64_t)nest->strides[nest->operands[i]][axis];
}

void td_plan_launch(const td_kernel *kernel, const td_stage *stage, td_launch *launch)
{
    td_signature *s = &launch->signature;
    planning p;
    p.kernel = kernel;
    p.signature = s;
    p.header = &launch->parameters.header;
    *p.header = (td_header){.chunks = 1};
    memset(s, 0, offsetof(td_signature, lines));
    td_nest_of_stage(kernel, stage, &p.nest);
    s->rank = (uint8_t)p.nest.rank;
    s->wide = needs_wide_indices(&p.nest);
    s->operand_count = (uint8_t)kernel->operand_count;

    uint64_t *words = launch->parameters.words;
    for (int operand = 0; operand < kernel->operand_count; operand++)
        *words++ = (uintptr_t)kernel->operands[operand].data;
    copy_program(kernel, stage, s, words);
    launch->partial_bytes = 0;
    launch->blocks = td_stage_folds(stage) ? plan_fold(&p, &launch->partial_bytes) : plan_map(&p);
    write_axes(&p.nest, s, words + s->constant_count);
}
