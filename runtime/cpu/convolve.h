/* What the walks over a convolution's blocks have in common. */
#ifndef TD_CPU_CONVOLVE_H
#define TD_CPU_CONVOLVE_H

#include "cpu/convolution_plan.h"

/* Which of `length` places, a stride apart from `*start` on, are in the input. It moves `*start` to the first. */
td_stretch td_clip(const td_slide *s, int64_t *start, int64_t length);

/* Unfolds a block's terms into scratch, and runs the loop that finds the unknown on each of its groups. */
void td_run_terms(const td_convolution_plan *plan, const td_convolution_block *b, char *weights, bool adds,
                  char *scratch);
/* Finds a block's sums, from all the terms. If the plan stages them, they follow the planes in scratch. */
void td_sum_block(const td_convolution_plan *plan, td_convolution_block *b, char *scratch);
/* Copies a block's sums between the output and scratch. */
void td_copy_sums(const td_convolution_plan *plan, const td_convolution_block *b, char *staged, bool outwards);

/* The output may have any strides, and the weight negative ones. Its groups are `weight_group` apart. */
tide_status td_find_output(td_cpu *cpu, tide_context *ctx, const td_convolution *c, int64_t weight_group);
tide_status td_find_input(td_cpu *cpu, tide_context *ctx, const td_convolution *c);

#endif
