/* The first half of the loop planner: a stage's index space as the fewest loops, in the order of memory. */
#ifndef TD_NEST_H
#define TD_NEST_H

#include "kernel/kernel.h"

/* Axis 0 is the innermost. There is always at least one axis. */
typedef struct td_nest {
    int rank;
    td_axes folded;
    int operand_count;
    int operands[TD_MAX_OPERANDS]; /* those that the stage uses, with the most say in the order of axes first */
    int body_count;                /* how many of them the body uses; they come first */
    int64_t sizes[TIDE_MAX_DIMS];
    int64_t strides[TD_MAX_OPERANDS][TIDE_MAX_DIMS]; /* by the kernel's operand number */
} td_nest;

/* Drops axes of size 1, sorts the rest by stride, and merges those that are contiguous in every operand. */
void td_nest_of_stage(const td_kernel *kernel, const td_stage *stage, td_nest *nest);
/* Puts the axes in a new order: `order` lists the old axes, innermost first. */
void td_nest_reorder(td_nest *nest, const int *order);
/* The same, for any one value per axis. */
void td_reorder(int64_t *values, const int *order, int rank);
/* Lists the axes with those of `inner` first, keeping the order within each group. Gives how many those are. */
int td_nest_group(const td_nest *nest, td_axes inner, int *order);
/* Of `axes`, the one along which the operand moves least without standing still, or -1. */
int td_fastest_axis(const td_nest *nest, int operand, td_axes axes);
/* The product of the sizes of some axes. */
int64_t td_nest_count(const td_nest *nest, td_axes axes);

#endif
