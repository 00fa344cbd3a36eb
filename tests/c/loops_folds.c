/* Folds, scans and softmax, along rows and down columns, both short and long. */
#include "loops.h"

static const int64_t SHAPES[][2] = {{5, LONG_ROW}, {LONG_ROW, 3}, {19, 37}};

/* One row or column of a matrix. */
typedef struct line {
    double values[LONG_ROW];
    int64_t count, first, step, number;
} line;

static bool read_line(const tide_tensor *x, int dim, int64_t number, line *l)
{
    int64_t rows = tide_shape(x).items[0], columns = tide_shape(x).items[1];
    if (number >= (dim == 1 ? columns : rows))
        return false;
    *l = dim == 1 ? (line){.count = rows, number, columns, number}
                  : (line){.count = columns, number * columns, 1, number};
    for (int64_t i = 0; i < l->count; i++)
        l->values[i] = element(x, l->first + i * l->step);
    return true;
}

static double plain_fold(tide_reduction which, const double *values, int64_t count)
{
    double sum = 0, squares = 0, product = 1, exponentials = 0, deviations = 0;
    int64_t largest = 0, least = 0;
    for (int64_t i = 0; i < count; i++) {
        sum += values[i];
        squares += values[i] * values[i];
        product *= values[i];
        exponentials += which == TIDE_LOGSUMEXP ? exp(values[i]) : 0;
        largest = values[i] > values[largest] ? i : largest;
        least = values[i] < values[least] ? i : least;
    }
    for (int64_t i = 0; i < count; i++)
        deviations += (values[i] - sum / (double)count) * (values[i] - sum / (double)count);
    const double results[] = {[TIDE_SUM] = sum,
                              [TIDE_PROD] = product,
                              [TIDE_VAR] = deviations / (double)(count - 1),
                              [TIDE_MAX] = values[largest],
                              [TIDE_MIN] = values[least],
                              [TIDE_ARGMAX] = (double)largest + 1,
                              [TIDE_ARGMIN] = (double)least + 1,
                              [TIDE_LOGSUMEXP] = log(exponentials),
                              [TIDE_NORM] = sqrt(squares)};
    return results[which];
}

/* Ones, with a few threes, so that no product overflows. */
static tide_tensor *factors(tide_context *ctx, tide_list shape, tide_dtype dtype)
{
    tide_tensor *x = scattered(ctx, shape, dtype, 1, 1, 1);
    for (int64_t place = 0; x && place < tide_numel(x); place += 47)
        if (tide_encode_scalar(ctx, td_integer(3), dtype, (char *)tide_data(x) + place * td_dtype_bytes(dtype)))
            return NULL;
    return x;
}

static void check_fold(tide_context *ctx, tide_reduction which, const tide_tensor *x, int dim)
{
    tide_reduce_options options = TIDE_REDUCE_DEFAULTS;
    options.dims = &(tide_list){1, {dim}};
    tide_tensor *out;
    CHECK_OK(tide_reduce(ctx, which, x, &options, &out));
    for (line l = {.number = -1}; read_line(x, dim, l.number + 1, &l);)
        CHECK(holds(out, l.number, plain_fold(which, l.values, l.count), "a fold"));
}

static void check_scan(tide_context *ctx, bool multiplies, const tide_tensor *x, int dim)
{
    tide_tensor *out;
    CHECK_OK((multiplies ? tide_cumprod : tide_cumsum)(ctx, x, dim, TIDE_AUTO, &out));
    for (line l = {.number = -1}; read_line(x, dim, l.number + 1, &l);) {
        double total = multiplies;
        for (int64_t i = 0; i < l.count; i++) {
            total = multiplies ? total * l.values[i] : total + l.values[i];
            CHECK(holds(out, l.first + i * l.step, total, "a scan"));
        }
    }
}

static void check_softmax(tide_context *ctx, const tide_tensor *x, int dim)
{
    tide_tensor *shares, *logarithms;
    CHECK_OK(tide_softmax(ctx, x, dim, &shares));
    CHECK_OK(tide_log_softmax(ctx, x, dim, &logarithms));
    for (line l = {.number = -1}; read_line(x, dim, l.number + 1, &l);) {
        double whole = plain_fold(TIDE_LOGSUMEXP, l.values, l.count);
        for (int64_t i = 0; i < l.count; i++) {
            CHECK(holds(shares, l.first + i * l.step, exp(l.values[i] - whole), "softmax"));
            CHECK(holds(logarithms, l.first + i * l.step, l.values[i] - whole, "log_softmax"));
        }
    }
}

static void check_lines(tide_context *ctx, tide_list shape, tide_dtype dtype, int dim)
{
    static const tide_reduction any[] = {TIDE_SUM, TIDE_MAX, TIDE_MIN, TIDE_ARGMAX, TIDE_ARGMIN};
    static const tide_reduction of_floats[] = {TIDE_VAR, TIDE_NORM, TIDE_LOGSUMEXP};
    tide_tensor *x = scattered(ctx, shape, dtype, dim, -40, 40), *ones = factors(ctx, shape, dtype);
    CHECK(x && ones);
    for (int i = 0; i < TD_COUNT(any); i++)
        check_fold(ctx, any[i], x, dim);
    check_fold(ctx, TIDE_PROD, ones, dim);
    check_scan(ctx, false, x, dim);
    check_scan(ctx, true, ones, dim);
    for (int i = 0; td_is_float(dtype) && i < TD_COUNT(of_floats); i++)
        check_fold(ctx, of_floats[i], x, dim);
    if (td_is_float(dtype))
        check_softmax(ctx, x, dim);
}

static void folds_scans_and_softmax_agree_in_every_dtype(tide_context *ctx)
{
    for (tide_dtype dtype = TIDE_UINT8; dtype <= TIDE_FLOAT64; dtype++)
        for (int i = 0; i < 2 * TD_COUNT(SHAPES); i++)
            check_lines(ctx, (tide_list){2, {SHAPES[i / 2][0], SHAPES[i / 2][1]}}, dtype, 1 + i % 2);
}

const test fold_tests[] = {TEST(folds_scans_and_softmax_agree_in_every_dtype), {0}};
