/* Which values of a body or a finish can share a register, so that a long program still has long tiles. */
#ifndef TD_REGISTERS_H
#define TD_REGISTERS_H

#include "kernel/kernel.h"

enum { TD_NO_REGISTER = UINT8_MAX };

typedef struct td_registers {
    int count, bytes; /* of one element of each, together */
    uint8_t widths[TD_MAX_INSTRUCTIONS];
    uint8_t of[TD_MAX_INSTRUCTIONS];       /* by value; one that nothing uses has none */
    uint8_t last_use[TD_MAX_INSTRUCTIONS]; /* a fold uses its argument after the last instruction */
} td_registers;

void td_assign_registers(const td_kernel *kernel, int first, int end, td_registers *registers);

#endif
