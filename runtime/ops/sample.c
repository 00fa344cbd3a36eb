/* multinomial, composed from scans, searches and sorts so that it runs where its weights are. */
#include <inttypes.h>
#include <math.h>

#include "core/context.h"
#include "ops/chain.h"
#include "ops/create.h"
#include "ops/operands.h"
#include "record/trace.h"

/* ---- Fractions in [0, 1): each is the draw that its input numbers, from 1 ---- */

typedef struct draws {
    td_spec spec;
    uint64_t key, counter;
} draws;

static tide_status lower_fractions(tide_context *ctx, const td_node *node, td_lowering *lowering)
{
    (void)ctx;
    const draws *d = node->attributes;
    td_kernel *k = td_start_lowering(lowering, td_shape_dims(&d->spec.shape));
    td_value number = td_emit_value(k, node->inputs[0], TIDE_INT64),
             counter = TD_EMIT(k, add, number, td_emit_integer(k, (int64_t)(d->counter - 1)));
    td_value bits = TD_EMIT(k, random_bits, counter, td_emit_integer(k, (int64_t)d->key));
    bits = TD_EMIT(k, bitwise_right_shift, bits, td_emit_integer(k, 11));
    td_value whole =
        td_emit_cast(k, TD_EMIT(k, bitwise_and, bits, td_emit_integer(k, ((int64_t)1 << 53) - 1)), TIDE_FLOAT64);
    td_store_result(lowering, 0, 0, TD_EMIT(k, mul, whole, td_emit_like(k, whole, 0x1p-53)));
    return TIDE_OK;
}

static const td_primitive FRACTIONS = {"fractions", td_infer_given, .lower = lower_fractions};

static tide_status draw(tide_context *ctx, const tide_generator *stream, const tide_tensor *numbers,
                        const tide_list *shape, tide_tensor **out)
{
    draws d = {td_spec_like(numbers, TIDE_FLOAT64, numbers->device), stream->key, stream->counter};
    td_chain c = TD_CHAIN(ctx);
    const tide_tensor *flat =
        TD_STEP(&c, td_apply, (&(td_node){&FRACTIONS, &(tide_value)TD_TENSOR(numbers), 1, 1, &d}), NULL);
    return td_end_chain(&c, TD_STEP(&c, tide_reshape, flat, shape), out);
}

/* ---- Sampling ---- */

/* Each draw is looked up among the running totals. Scaling by the largest weight keeps those finite. */
static const tide_tensor *draw_replacing(td_chain *c, const tide_generator *stream, const tide_tensor *weights,
                                         const tide_list *shape, int64_t total)
{
    const tide_tensor *largest = TD_STEP(c, td_reduce_axes, TIDE_MAX, weights, (td_axes)1 << (weights->rank - 1));
    const tide_tensor *scaled = TD_MAP(c, div, TD_TENSOR(weights), TD_TENSOR(largest)),
                      *totals = TD_STEP(c, tide_cumsum, scaled, -1, TIDE_AUTO);
    const tide_tensor *numbers =
        TD_STEP(c, tide_range, td_integer(1), td_integer(total), td_integer(1), TIDE_INT64, weights->device);
    const tide_tensor *fractions = TD_STEP(c, draw, stream, numbers, shape),
                      *last = TD_STEP(c, tide_narrow, totals, -1, -1, 1);
    const tide_tensor *targets = TD_MAP(c, mul, TD_TENSOR(fractions), TD_TENSOR(last));
    return TD_STEP(c, tide_searchsorted, totals, td_tensor_value(targets), true);
}

/* A race in which each runs for an exponential time at its weight's rate: the order of arrival is the sample. */
static const tide_tensor *draw_distinct(td_chain *c, const tide_generator *stream, const tide_tensor *weights,
                                        const tide_tensor *positive, int64_t count)
{
    tide_list shape = tide_shape(weights);
    const tide_tensor *flat = TD_STEP(c, tide_flatten, positive, 1, -1),
                      *numbers = TD_STEP(c, tide_cumsum, flat, 1, TIDE_AUTO);
    const tide_tensor *times = TD_STEP(c, draw, stream, numbers, &shape);
    static const td_op steps[] = {TD_OP_neg, TD_OP_log1p, TD_OP_neg, TD_OP_log};
    for (int i = 0; i < TD_COUNT(steps); i++)
        TD_DO(c, tide_map_into, &td_ops[steps[i]], &(tide_value)TD_TENSOR(times), times);
    const tide_tensor *rates = TD_MAP(c, log, TD_TENSOR(weights));
    times = TD_MAP(c, sub, TD_TENSOR(times), TD_TENSOR(rates));
    (void)TD_STEP(c, tide_topk, times, count, -1, false);
    return td_second_result(c);
}

static tide_status require_weights(tide_context *ctx, const tide_tensor *weights)
{
    for (int i = 0; i < 2 && weights->count > 0; i++) {
        tide_scalar extreme;
        TD_TRY(td_read_reduced(ctx, i == 0 ? TIDE_MIN : TIDE_MAX, weights, &extreme));
        if (!(extreme.real >= 0 && isfinite(extreme.real)))
            return td_fail(ctx, TIDE_BAD_ARGUMENT, "a weight is %g, but all must be finite, and 0 or more",
                           isnan(extreme.real) ? (double)NAN : extreme.real);
    }
    return TIDE_OK;
}

/* Gives how many draws it has taken. */
static int64_t sample(td_chain *c, const tide_generator *stream, const tide_tensor *weights, const tide_list *shape,
                      int64_t total, bool replacement, const tide_tensor **chosen)
{
    int64_t count = shape->items[shape->count - 1];
    tide_scalar fewest = td_integer(0), taken = td_integer(total);
    weights = TD_STEP(c, td_dense, weights, TIDE_FLOAT64, weights->device);
    TD_DO(c, require_weights, weights);
    const tide_tensor *positive = TD_MAP(c, gt, TD_TENSOR(weights), TD_INTEGER(0)),
                      *counts = TD_STEP(c, td_reduce_axes, TIDE_SUM, positive, (td_axes)1 << (positive->rank - 1));
    TD_DO(c, td_read_reduced, TIDE_MIN, counts, &fewest);
    if (c->status == TIDE_OK && fewest.integer < (replacement ? 1 : count))
        c->status = td_fail(c->ctx, TIDE_BAD_ARGUMENT, "cannot draw %" PRId64 " from %" PRId64 " positive weights%s",
                            count, fewest.integer, fewest.integer > 0 ? " without replacement = true" : "");
    if (c->status != TIDE_OK)
        return 0;
    if (replacement || count == 1) {
        *chosen = draw_replacing(c, stream, weights, shape, total);
    } else {
        *chosen = draw_distinct(c, stream, weights, positive, count);
        TD_DO(c, td_read_reduced, TIDE_SUM, counts, &taken);
    }
    return taken.integer;
}

typedef struct sampling {
    td_spec spec;
    tide_generator *generator;
    bool replacement;
} sampling;

/* How many draws it takes depends on the weights, so a trace cannot take them for it beforehand. */
static tide_status run_multinomial(tide_context *ctx, const td_node *node, const tide_tensor *const *results)
{
    const sampling *how = node->attributes;
    if (results[0]->count == 0)
        return TIDE_OK;
    tide_list shape = tide_shape(results[0]);
    td_chain c = TD_CHAIN(ctx);
    const tide_tensor *chosen = NULL;
    int64_t taken =
        sample(&c, how->generator, node->inputs[0].tensor, &shape, results[0]->count, how->replacement, &chosen);
    TD_DO(&c, tide_copy, results[0], td_tensor_value(chosen));
    how->generator->counter += c.status == TIDE_OK ? (uint64_t)taken : 0;
    return td_end_chain(&c, NULL, NULL);
}

static const td_primitive MULTINOMIAL = {"multinomial", td_infer_given, .run = run_multinomial, .has_effect = true,
                                         TD_SHAPED(sampling, spec.shape)};

tide_status tide_multinomial(tide_context *ctx, tide_generator *generator, const tide_tensor *weights, int64_t count,
                             bool replacement, tide_tensor **out)
{
    if (weights->rank == 0)
        return td_fail(ctx, TIDE_BAD_SHAPE, "the weights are 0-d, but need a last dim to choose along");
    sampling how = {td_spec_like(weights, TIDE_INT64, weights->device), td_generator_or_own(ctx, generator),
                    replacement};
    TD_TRY(td_size_to_dim(ctx, "count", count, &how.spec.shape.at[weights->rank - 1]));
    if (ctx->trace)
        TD_TRY(td_trace_generator(ctx, how.generator));
    return td_apply(ctx, &(td_node){&MULTINOMIAL, &(tide_value)TD_TENSOR(weights), 1, 1, &how}, NULL, out);
}
