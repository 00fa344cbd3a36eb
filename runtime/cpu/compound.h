/* Finding the instructions of a program that one compound loop does together. */
#ifndef TD_COMPOUND_H
#define TD_COMPOUND_H

#include "cpu/loops.h"
#include "kernel/kernel.h"

/* What is known of a value while its program is being prepared. */
typedef struct td_usage {
    td_loop loop;                   /* that makes it */
    uint8_t inputs[TIDE_MAX_ARITY]; /* of that loop, or the argument of a store or a fold; unused ones repeat one */
    uint8_t input_count;
    uint8_t single_inputs; /* a bit for each of which the loop reads only one element */
    uint8_t users;
    bool is_uniform;  /* it is the same all over a tile */
    bool is_compound; /* its loop does another instruction on the way */
    bool is_absorbed; /* it is that other */
} td_usage;

/* Gives instruction `i` a compound loop if there is one. Those before it have had their turn. */
void td_find_compound(const td_loops *loops, const td_instruction *instructions, td_usage *usages, int i);

#endif
