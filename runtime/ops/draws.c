#include "ops/draws.h"

#include "core/context.h"
#include "ops/create.h"
#include "record/trace.h"

typedef struct use {
    tide_generator *generator; /* the trace is an owner */
    int64_t number;            /* of draws for each element, or the seed */
} use;

static tide_status infer_draws(tide_context *ctx, const td_node *node, td_spec *results)
{
    (void)ctx, (void)node;
    results[0] = results[1] = (td_spec){.dtype = TIDE_INT64};
    return TIDE_OK;
}

/* Its input is the count of elements. As an attribute, that would give each count a schedule of its own. */
static tide_status run_draws(tide_context *ctx, const td_node *node, const tide_tensor *const *results)
{
    (void)ctx;
    const use *u = node->attributes;
    *(uint64_t *)results[0]->data = u->generator->key;
    *(uint64_t *)results[1]->data = u->generator->counter;
    int64_t count = node->inputs->tensor ? *(const int64_t *)node->inputs->tensor->data : node->inputs->number.integer;
    u->generator->counter += (uint64_t)count * (uint64_t)u->number;
    return TIDE_OK;
}

static const td_primitive DRAWS = {"draws", infer_draws, .run = run_draws, .has_effect = true, TD_PLAIN(use)};

tide_status td_start_draws(tide_context *ctx, tide_generator *generator, td_dims dims, int each, td_draws *draws)
{
    use u = {td_generator_or_own(ctx, generator), .number = each};
    td_dim count;
    TD_TRY(td_dims_count(ctx, dims, &count));
    *draws = (td_draws){{.number = td_integer((int64_t)u.generator->key)},
                        {.number = td_integer((int64_t)u.generator->counter)},
                        u.generator,
                        0};
    if (!ctx->trace) {
        draws->count = (uint64_t)td_dim_value(count) * (uint64_t)each;
        return TIDE_OK;
    }
    tide_tensor *made[2], *symbolic = NULL;
    TD_TRY(td_trace_generator(ctx, u.generator));
    if (td_is_symbolic(count))
        TD_TRY(td_trace_number(ctx, count, &symbolic));
    tide_value input = {symbolic, .number = td_integer(td_dim_value(count))};
    tide_status status = td_apply(ctx, &(td_node){&DRAWS, &input, 1, 2, &u}, NULL, made);
    tide_release(ctx, symbolic);
    TD_TRY(status);
    draws->key.tensor = made[0];
    draws->counter.tensor = made[1];
    return TIDE_OK;
}

tide_status td_end_draws(tide_context *ctx, td_draws *draws, tide_status status)
{
    draws->generator->counter += status == TIDE_OK ? draws->count : 0;
    tide_release(ctx, (tide_tensor *)draws->key.tensor);
    tide_release(ctx, (tide_tensor *)draws->counter.tensor);
    return status;
}

static tide_status run_seed(tide_context *ctx, const td_node *node, const tide_tensor *const *results)
{
    (void)results;
    const use *u = node->attributes;
    tide_seed(ctx, u->generator, u->number);
    return TIDE_OK;
}

static const td_primitive SEED = {"seed", td_infer_nothing, .run = run_seed, .has_effect = true, TD_PLAIN(use)};

tide_status td_seed(tide_context *ctx, tide_generator *generator, int64_t seed)
{
    use u = {td_generator_or_own(ctx, generator), .number = seed};
    if (ctx->trace)
        TD_TRY(td_trace_generator(ctx, u.generator));
    return td_apply(ctx, &(td_node){&SEED, NULL, 0, 0, &u}, NULL, NULL);
}
