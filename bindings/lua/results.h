/* The results of a compiled function: those that it gave when traced make a pattern, which each call fills in. */
#ifndef TL_RESULTS_H
#define TL_RESULTS_H

#include "graph/function.h"
#include "tracing.h"

/* While tracing: fills a table with the pattern of the values from `first` to the top. The traced arguments are at
 * `arguments`. */
void tl_make_pattern(lua_State *L, tl_state *state, td_version *version, int pattern, int first, int arguments,
                     int count);

/* Where a call has, on the stack, what a pattern refers to: the first of each. */
typedef struct tl_fillings {
    int arguments, tensors, numbers;
} tl_fillings;

void tl_push_results(lua_State *L, const tl_state *state, int pattern, int count, tl_fillings fillings);

#endif
