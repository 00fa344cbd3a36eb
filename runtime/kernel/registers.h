/* How a processor runs a long program: which instructions go in pairs, and which values share a register. */
#ifndef TD_REGISTERS_H
#define TD_REGISTERS_H

#include "kernel/kernel.h"

enum { TD_NO_REGISTER = UINT8_MAX };

typedef struct td_registers {
    int count, bytes;                    /* of one element of each that is as long as a tile, together */
    uint8_t widths[TD_MAX_INSTRUCTIONS]; /* 0 for a short one, which holds a constant for pair loops */
    /* By value */
    uint8_t of[TD_MAX_INSTRUCTIONS];       /* one that nothing needs in memory has none */
    uint8_t last_use[TD_MAX_INSTRUCTIONS]; /* a fold uses its argument after the last instruction */
    bool is_paired[TD_MAX_INSTRUCTIONS];   /* its one user computes it on the way */
    bool is_whole[TD_MAX_INSTRUCTIONS];    /* something other than a pair loop uses it */
} td_registers;

/* The first three rows of ops.def, on floats, have pair loops. */
static inline bool td_has_pair_loop(const td_instruction *at)
{
    return at->code == TD_APPLY && at->what <= TD_OP_mul && td_is_float((tide_dtype)at->dtype);
}

void td_assign_registers(const td_kernel *kernel, int first, int end, td_registers *registers);

#endif
