/* multinomial. Its choices depend on each other, so the host makes them, wherever the weights are. */
#include <inttypes.h>
#include <stdlib.h>

#include "core/context.h"
#include "kernel/scalar_math.h"
#include "ops/create.h"
#include "ops/operands.h"

typedef struct sampling {
    td_spec spec;
    tide_generator *stream; /* a copy, so that a failed call leaves the real one as it was */
    bool replacement;
} sampling;

/* In [0, 1). */
static double next_fraction(tide_generator *stream)
{
    return (double)(td_threefry(stream->counter++, stream->key) >> 11) * 0x1p-53;
}

typedef struct candidate {
    double key;
    int64_t index;
} candidate;

static int by_key(const void *a, const void *b)
{
    const candidate *x = a, *y = b;
    return x->key != y->key ? (x->key > y->key ? 1 : -1) : (x->index > y->index) - (x->index < y->index);
}

/* Each key is its weight, and becomes the running total, in which a draw is looked up. */
static void draw_replacing(tide_generator *stream, candidate *pool, int64_t size, int64_t *chosen, int64_t count)
{
    double largest = 0, total = 0;
    for (int64_t i = 0; i < size; i++)
        largest = fmax(largest, pool[i].key);
    for (int64_t i = 0; i < size; i++)
        pool[i].key = total += pool[i].key / largest;
    for (int64_t n = 0; n < count; n++) {
        double target = next_fraction(stream) * total;
        int64_t low = 0, high = size - 1;
        while (low < high) {
            int64_t middle = low + (high - low) / 2;
            if (pool[middle].key > target)
                high = middle;
            else
                low = middle + 1;
        }
        chosen[n] = pool[low].index;
    }
}

/* A race in which each runs for an exponential time at its weight's rate: the order of arrival is the sample. */
static void draw_distinct(tide_generator *stream, candidate *pool, int64_t size, int64_t *chosen, int64_t count)
{
    for (int64_t i = 0; i < size; i++)
        pool[i].key = log(-log1p(-next_fraction(stream))) - log(pool[i].key);
    qsort(pool, (size_t)size, sizeof *pool, by_key);
    for (int64_t n = 0; n < count; n++)
        chosen[n] = pool[n].index;
}

static tide_status choose_in_row(tide_context *ctx, const sampling *how, const tide_tensor *weights, int64_t row,
                                 candidate *pool, const tide_tensor *result)
{
    int64_t width = td_size(weights, weights->rank - 1), count = td_size(result, result->rank - 1), size = 0;
    for (int64_t i = 0; i < width; i++) {
        const char *element = weights->data + (row * width + i) * td_dtype_bytes(weights->dtype);
        double weight = td_as_real(tide_decode_scalar(weights->dtype, element));
        if (!(weight >= 0 && isfinite(weight)))
            return td_fail(ctx, TIDE_BAD_ARGUMENT, "a weight is %g, but all must be finite, and 0 or more", weight);
        if (weight > 0)
            pool[size++] = (candidate){weight, i + 1};
    }
    if (size < (how->replacement ? 1 : count))
        return td_fail(ctx, TIDE_BAD_ARGUMENT, "cannot draw %" PRId64 " from %" PRId64 " positive weights%s", count,
                       size, size > 0 ? " without replacement = true" : "");
    (how->replacement || count == 1 ? draw_replacing : draw_distinct)(how->stream, pool, size,
                                                                      (int64_t *)result->data + row * count, count);
    return TIDE_OK;
}

static tide_status choose(tide_context *ctx, const td_node *node, const tide_tensor *const *results)
{
    const tide_tensor *weights = node->inputs[0].tensor, *result = results[0];
    if (result->count == 0)
        return TIDE_OK;
    void *pool;
    size_t bytes = ((size_t)td_size(weights, weights->rank - 1) + 1) * sizeof(candidate);
    TD_TRY(td_allocate(ctx, bytes, bytes, &pool));
    tide_status status = TIDE_OK;
    for (int64_t row = 0; status == TIDE_OK && row < result->count / td_size(result, result->rank - 1); row++)
        status = choose_in_row(ctx, node->attributes, weights, row, pool, result);
    td_deallocate(&ctx->allocator, pool, bytes, bytes);
    return status;
}

static const td_primitive CHOOSE = {"choose", td_infer_given, .run = choose};

tide_status tide_multinomial(tide_context *ctx, tide_generator *generator, const tide_tensor *weights, int64_t count,
                             bool replacement, tide_tensor **out)
{
    if (weights->rank == 0)
        return td_fail(ctx, TIDE_BAD_SHAPE, "the weights are 0-d, but need a last dim to choose along");
    generator = td_generator_or_own(ctx, generator);
    tide_generator stream = *generator;
    sampling how = {.spec.dtype = TIDE_INT64, .stream = &stream, .replacement = replacement};
    td_shape_set(&how.spec.shape, td_tensor_dims(weights));
    TD_TRY(td_size_to_dim(ctx, "count", count, &how.spec.shape.at[weights->rank - 1]));
    tide_tensor *rows, *chosen = NULL;
    TD_TRY(td_on_host(ctx, weights, &rows));
    tide_status status = td_apply(ctx, &(td_node){&CHOOSE, &(tide_value){.tensor = rows}, 1, 1, &how}, NULL, &chosen);
    tide_release(ctx, rows);
    if (status == TIDE_OK)
        status = tide_to(ctx, chosen, TIDE_AUTO, weights->device, out);
    tide_release(ctx, chosen);
    if (status == TIDE_OK)
        generator->counter = stream.counter;
    return status;
}
