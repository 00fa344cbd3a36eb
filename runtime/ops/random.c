/*
 * Random numbers that fill a tensor. The element at row-major position i takes draws `counter + i * draws` and on, so
 * its value depends on neither the thread count nor the layout.
 */
#include <inttypes.h>
#include <math.h>

#include "core/context.h"
#include "kernel/scalar_math.h"
#include "ops/chain.h"
#include "ops/create.h"
#include "ops/draws.h"
#include "ops/operands.h"

typedef enum distribution { UNIFORM, NORMAL, INTEGERS, BERNOULLI, SHUFFLE } distribution;

typedef struct draw {
    td_spec spec;
    distribution which;
    tide_scalar a, b; /* the ends, or the mean and the deviation */
} draw;

/* Its inputs are the generator's key and counter, and then any probabilities. */
enum { KEY, COUNTER, PROBABILITIES };

static int draws_per_element(const draw *d)
{
    return d->which == INTEGERS || (d->which == NORMAL && d->spec.dtype == TIDE_FLOAT64) ? 2 : 1;
}

static td_value integer(td_kernel *k, uint64_t bits)
{
    return td_emit_integer(k, (int64_t)bits);
}

/* The values of the key, and of an element's first draw. */
typedef struct stream {
    td_value key, counter;
} stream;

static td_value emit_bits(td_kernel *k, stream s, uint64_t number)
{
    return TD_EMIT(k, random_bits, number == 0 ? s.counter : TD_EMIT(k, add, s.counter, integer(k, number)), s.key);
}

/* The low `precision` bits as a fraction in [0, 1). */
static td_value emit_fraction(td_kernel *k, td_value bits, int precision, tide_dtype dtype)
{
    bits = td_emit_cast(k, bits, precision < 32 ? TIDE_INT32 : TIDE_INT64);
    td_value mask = td_emit_constant(k, td_integer(((int64_t)1 << precision) - 1), td_value_dtype(k, bits));
    td_value whole = td_emit_cast(k, TD_EMIT(k, bitwise_and, bits, mask), dtype);
    return TD_EMIT(k, mul, whole, td_emit_like(k, whole, ldexp(1, -precision)));
}

static td_value emit_affine(td_kernel *k, td_value x, double scale, double shift)
{
    x = scale == 1 ? x : TD_EMIT(k, mul, x, td_emit_like(k, x, scale));
    return shift == 0 ? x : TD_EMIT(k, add, x, td_emit_like(k, x, shift));
}

/* The largest value of a float dtype that is below `limit` rounded to it. */
static double just_below(tide_dtype dtype, double limit)
{
    double rounded = td_round_to(dtype, td_real(limit)).real, below = rounded;
    double step = fmax(ldexp(fabs(rounded), -td_dtype_precision(dtype) - 1), 0x1p-1074);
    for (int doublings = 0; below == rounded; doublings++)
        below = td_round_to(dtype, td_real(rounded - ldexp(step, doublings))).real;
    return below;
}

static td_value emit_uniform(td_kernel *k, const draw *d, stream s)
{
    tide_dtype dtype = d->spec.dtype;
    double low = d->a.real, high = d->b.real;
    td_value x = emit_fraction(k, emit_bits(k, s, 0), td_dtype_precision(dtype), td_arithmetic_dtype(dtype));
    if (low == 0 && high == 1)
        return x;
    /* Rounding may reach the upper end, which is not part of the range. */
    x = emit_affine(k, x, high - low, low);
    return TD_EMIT(k, minimum, x, td_emit_like(k, x, fmax(just_below(dtype, high), low)));
}

/* Box and Muller's method. In float32 the two halves of one draw are enough. */
static td_value emit_normal(td_kernel *k, const draw *d, stream s)
{
    tide_dtype dtype = td_arithmetic_dtype(d->spec.dtype);
    int precision = dtype == TIDE_FLOAT64 ? 53 : 31;
    td_value first = emit_bits(k, s, 0);
    td_value second =
        dtype == TIDE_FLOAT64 ? emit_bits(k, s, 1) : TD_EMIT(k, bitwise_right_shift, first, integer(k, 32));
    td_value above_zero = emit_affine(k, emit_fraction(k, first, precision, dtype), 1, ldexp(1, -precision));
    td_value radius = TD_EMIT(k, sqrt, emit_affine(k, TD_EMIT(k, log, above_zero), -2, 0));
    td_value angle = emit_affine(k, emit_fraction(k, second, precision, dtype), 6.283185307179586, 0);
    return emit_affine(k, TD_EMIT(k, mul, radius, TD_EMIT(k, cos, angle)), d->b.real, d->a.real);
}

static td_value emit_integers(td_kernel *k, const draw *d, stream s)
{
    td_value high = emit_bits(k, s, 0), low = emit_bits(k, s, 1);
    td_value offset =
        TD_EMIT(k, scale_bits, high, low, integer(k, (uint64_t)d->b.integer - (uint64_t)d->a.integer + 1));
    return TD_EMIT(k, add, offset, integer(k, (uint64_t)d->a.integer));
}

static td_value emit_shuffle(td_kernel *k, const tide_value *inputs, td_value place)
{
    /* With fewer bits than this, a Feistel network is measurably far from uniform. */
    uint64_t count = (uint64_t)k->sizes[0], bits = 8;
    while (count > (uint64_t)1 << bits)
        bits++;
    td_value key;
    if (inputs[KEY].tensor)
        key = emit_bits(
            k, (stream){td_emit_value(k, inputs[KEY], TIDE_INT64), td_emit_value(k, inputs[COUNTER], TIDE_INT64)}, 0);
    else
        key = integer(k, td_threefry((uint64_t)inputs[COUNTER].number.integer, (uint64_t)inputs[KEY].number.integer));
    td_value size = integer(k, count), width = integer(k, bits);
    td_value offset = TD_EMIT(k, shuffled, place, size, key, width);
    return TD_EMIT(k, add, offset, integer(k, 1));
}

static td_value emit_bernoulli(td_kernel *k, stream s, tide_value p)
{
    tide_dtype dtype = p.tensor->dtype == TIDE_FLOAT64 ? TIDE_FLOAT64 : TIDE_FLOAT32;
    td_value x = emit_fraction(k, emit_bits(k, s, 0), td_dtype_precision(dtype), dtype);
    return TD_EMIT(k, lt, x, td_emit_value(k, p, dtype));
}

static tide_status lower_random(tide_context *ctx, const td_node *node, td_lowering *lowering)
{
    const draw *d = node->attributes;
    td_kernel *k = td_start_lowering(lowering, td_shape_dims(&d->spec.shape));
    td_value place = td_emit_index(k, NULL);
    if (d->which == SHUFFLE) {
        TD_TRY(td_require_counts(ctx, d->spec.dtype, 1, k->sizes[0]));
        td_store_result(lowering, 0, 0, emit_shuffle(k, node->inputs, place));
        return TIDE_OK;
    }
    if (draws_per_element(d) == 2)
        place = TD_EMIT(k, add, place, place);
    stream s = {td_emit_value(k, node->inputs[KEY], TIDE_INT64), 0};
    s.counter = TD_EMIT(k, add, place, td_emit_value(k, node->inputs[COUNTER], TIDE_INT64));
    td_value value = d->which == UNIFORM    ? emit_uniform(k, d, s)
                     : d->which == NORMAL   ? emit_normal(k, d, s)
                     : d->which == INTEGERS ? emit_integers(k, d, s)
                                            : emit_bernoulli(k, s, node->inputs[PROBABILITIES]);
    td_store_result(lowering, 0, 0, value);
    return TIDE_OK;
}

static const td_primitive RANDOM = {"random", td_infer_given, .lower = lower_random, .is_flat = true,
                                    TD_SHAPED(draw, spec.shape)};

/* Draws a tensor of the shape of `x`: over it, or with `out`, from its probabilities. */
static tide_status run_draw(tide_context *ctx, tide_generator *generator, draw *d, const tide_tensor *x,
                            tide_tensor **out)
{
    td_shape_set(&d->spec.shape, td_tensor_dims(x));
    d->spec.device = x->device;
    td_draws draws;
    TD_TRY(td_start_draws(ctx, generator, td_tensor_dims(x), draws_per_element(d), &draws));
    const tide_value inputs[] = {draws.key, draws.counter, td_tensor_value(x)};
    return td_end_draws(ctx, &draws,
                        td_apply(ctx, &(td_node){&RANDOM, inputs, out ? 3 : 2, 1, d}, out ? NULL : &x, out));
}

static tide_status require_float(tide_context *ctx, tide_dtype dtype)
{
    if (!td_is_float(dtype))
        return td_fail(ctx, TIDE_BAD_DTYPE, "it draws floats, not %s; randint draws integers", tide_dtype_name(dtype));
    return TIDE_OK;
}

static bool is_finite_in(tide_dtype dtype, double number)
{
    return isfinite(td_round_to(dtype, td_real(number)).real);
}

tide_status tide_fill_uniform(tide_context *ctx, tide_generator *generator, const tide_tensor *x, double low,
                              double high)
{
    TD_TRY(require_float(ctx, x->dtype));
    if (!(low <= high) || !is_finite_in(x->dtype, low) || !is_finite_in(x->dtype, high) ||
        !is_finite_in(td_arithmetic_dtype(x->dtype), high - low))
        return td_fail(ctx, TIDE_BAD_ARGUMENT, "the range from %g to %g must be in order, and finite in %s", low, high,
                       tide_dtype_name(x->dtype));
    return run_draw(ctx, generator,
                    &(draw){.spec.dtype = x->dtype, .which = UNIFORM, .a = td_real(low), .b = td_real(high)}, x, NULL);
}

tide_status tide_fill_normal(tide_context *ctx, tide_generator *generator, const tide_tensor *x, double mean,
                             double std)
{
    TD_TRY(require_float(ctx, x->dtype));
    if (!isfinite(mean) || !isfinite(std) || std < 0)
        return td_fail(ctx, TIDE_BAD_ARGUMENT, "the mean is %g and std %g, but both must be finite, and std 0 or more",
                       mean, std);
    return run_draw(ctx, generator,
                    &(draw){.spec.dtype = x->dtype, .which = NORMAL, .a = td_real(mean), .b = td_real(std)}, x, NULL);
}

tide_status tide_fill_integers(tide_context *ctx, tide_generator *generator, const tide_tensor *x, int64_t low,
                               int64_t high)
{
    if (low > high)
        return td_fail(ctx, TIDE_BAD_ARGUMENT, "the low end, %" PRId64 ", is above the high end, %" PRId64, low, high);
    TD_TRY(td_require_counts(ctx, x->dtype, low, high));
    return run_draw(ctx, generator,
                    &(draw){.spec.dtype = x->dtype, .which = INTEGERS, .a = td_integer(low), .b = td_integer(high)}, x,
                    NULL);
}

tide_status tide_randperm(tide_context *ctx, tide_generator *generator, int64_t count, tide_dtype dtype,
                          tide_device device, tide_tensor **out)
{
    TD_TRY(td_choose_dtype(ctx, &dtype, TIDE_INT64));
    td_dim symbolic;
    if (!td_decode_dim(ctx, count, &symbolic))
        TD_TRY(td_require_counts(ctx, dtype, 1, count));
    tide_tensor *order;
    TD_TRY(tide_empty(ctx, &(tide_list){1, {count}}, dtype, device, &order));
    return td_deliver(ctx, run_draw(ctx, generator, &(draw){.spec.dtype = dtype, .which = SHUFFLE}, order, NULL), order,
                      out);
}

static tide_status require_probabilities(tide_context *ctx, const tide_tensor *p, tide_reduction extreme)
{
    tide_scalar scalar;
    TD_TRY(td_read_reduced(ctx, extreme, p, &scalar));
    double value = td_as_real(scalar);
    if (!(value >= 0 && value <= 1))
        return td_fail(ctx, TIDE_BAD_ARGUMENT, "a probability is %g, but all must be from 0 to 1",
                       isnan(value) ? (double)NAN : value);
    return TIDE_OK;
}

static tide_status run_probabilities(tide_context *ctx, const td_node *node, const tide_tensor *const *results)
{
    (void)results;
    const tide_tensor *p = node->inputs[0].tensor;
    for (tide_reduction extreme = TIDE_MIN; p->count > 0 && extreme >= TIDE_MAX; extreme--)
        TD_TRY(require_probabilities(ctx, p, extreme));
    return TIDE_OK;
}

static const td_primitive ARE_PROBABILITIES = {"probabilities", td_infer_nothing, .run = run_probabilities,
                                               .has_effect = true};

tide_status tide_bernoulli(tide_context *ctx, tide_generator *generator, const tide_tensor *p, tide_dtype dtype,
                           tide_tensor **out)
{
    TD_TRY(td_choose_dtype(ctx, &dtype, p->dtype));
    /* The draw comes first, so that a result too large to hold is refused before all of `p` has been read. */
    generator = td_generator_or_own(ctx, generator);
    uint64_t counter = generator->counter;
    tide_tensor *drawn;
    TD_TRY(run_draw(ctx, generator, &(draw){.spec.dtype = dtype, .which = BERNOULLI}, p, &drawn));
    tide_status status =
        td_apply(ctx, &(td_node){&ARE_PROBABILITIES, &(tide_value){.tensor = p}, 1, 0, NULL}, NULL, NULL);
    generator->counter = status == TIDE_OK ? generator->counter : counter;
    return td_deliver(ctx, status, drawn, out);
}
