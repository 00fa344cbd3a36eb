/* Using a generator: at once in an eager call, and in a trace at each call of it. */
#ifndef TD_DRAWS_H
#define TD_DRAWS_H

#include "record/apply.h"

/* A stretch of a generator's stream. Its key and first counter are numbers, or in a trace 0-d tensors. */
typedef struct td_draws {
    tide_value key, counter;
    tide_generator *generator;
    uint64_t count;
} td_draws;

/* Takes `each` draws for every element of a shape. A NULL generator is the context's own. */
tide_status td_start_draws(tide_context *ctx, tide_generator *generator, td_dims dims, int each, td_draws *draws);
/* Moves the generator on if `status`, which it passes on, is good. */
tide_status td_end_draws(tide_context *ctx, td_draws *draws, tide_status status);

/* As tide_seed(), but it can be traced. */
tide_status td_seed(tide_context *ctx, tide_generator *generator, int64_t seed);

#endif
