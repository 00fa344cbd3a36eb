/* Planning a stage for a GPU: which kernel it needs, and with what parameters and grid. */
#ifndef TD_CUDA_LAUNCH_H
#define TD_CUDA_LAUNCH_H

#include "cuda/parameters.h"
#include "kernel/kernel.h"

/*
 * All that a kernel's source depends on: its program, its rank and its class of layout, but no size and no constant's
 * value. It is all bytes, so that it can be hashed and compared.
 */
typedef struct td_signature {
    uint8_t template_id, wide; /* `wide` is for 64-bit indices */
    uint8_t rank, inner_rank;
    uint8_t pack, unroll; /* elements in a pack, and packs that a thread has in flight */
    uint8_t operand_count, constant_count;
    uint8_t finish, end; /* as in td_stage, but counted from the stage's first instruction */
    uint8_t access[TD_MAX_OPERANDS];
    struct td_line {
        uint8_t code, dtype;
        uint8_t what; /* for a constant, its place among the parameters */
        uint8_t arguments[TIDE_MAX_ARITY];
    } lines[TD_MAX_INSTRUCTIONS];
} td_signature;

static inline size_t td_signature_size(const td_signature *signature)
{
    return offsetof(td_signature, lines) + signature->end * sizeof(struct td_line);
}

typedef struct td_launch {
    td_signature signature;
    int64_t blocks;       /* along x; the chunks go along y */
    size_t partial_bytes; /* for the chunks' states, or 0 when one pass does it all */
    struct {
        td_header header;
        uint64_t words[TD_MAX_OPERANDS + TD_MAX_INSTRUCTIONS + TIDE_MAX_DIMS * (3 + TD_MAX_OPERANDS)];
    } parameters;
} td_launch;

/* For a stage that has results. It depends on shapes, strides and alignment alone, never on the card. */
void td_plan_launch(const td_kernel *kernel, const td_stage *stage, td_launch *launch);
/* Turns the first pass of a fold into the second. */
void td_plan_merge(td_launch *launch);

/* What a kernel needs to divide indices of 32 bits, or if `wide` of 64, by a size. */
td_axis td_divider_for(int64_t size, bool wide);

#endif
