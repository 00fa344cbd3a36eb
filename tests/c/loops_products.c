/* Matrix products, convolutions with their gradients, and pooling. */
#include <string.h>

#include "loops.h"

enum { MOST = 1 << 14 };

/* The elements of each operand, and then what plain C makes of them. */
static double given[3][MOST], wanted[3][MOST];

static tide_tensor *operand(tide_context *ctx, tide_list shape, tide_dtype dtype, int position)
{
    tide_tensor *x = scattered(ctx, shape, dtype, position, -3, 3);
    if (!x || tide_numel(x) > MOST)
        return NULL;
    for (int64_t place = 0; place < tide_numel(x); place++)
        given[position][place] = element(x, place);
    memset(wanted, 0, sizeof wanted);
    return x;
}

static bool holds_all(const tide_tensor *x, const double *values, const char *what)
{
    for (int64_t place = 0; place < tide_numel(x); place++)
        if (!holds(x, place, values[place], what))
            return false;
    return true;
}

static void check_product(tide_context *ctx, tide_dtype dtype, const int64_t *sizes)
{
    int64_t batch = sizes[0], rows = sizes[1], depth = sizes[2], columns = sizes[3];
    tide_tensor *a = operand(ctx, (tide_list){3, {batch, rows, depth}}, dtype, 0), *c;
    tide_tensor *b = operand(ctx, (tide_list){3, {batch, depth, columns}}, dtype, 1);
    CHECK(a && b && tide_matmul(ctx, a, b, &c) == TIDE_OK && tide_numel(c) == batch * rows * columns);
    for (int64_t row = 0; row < batch * rows; row++)
        for (int64_t k = 0; k < depth; k++)
            for (int64_t j = 0; j < columns; j++)
                wanted[0][row * columns + j] +=
                    given[0][row * depth + k] * given[1][(row / rows * depth + k) * columns + j];
    CHECK(holds_all(c, wanted[0], "a product"));
}

static void products_agree_in_tiles_in_dots_and_when_tiny(tide_context *ctx)
{
    static const int64_t sizes[][4] = {{1, 31, 45, 83}, {1, 1, 70, 83}, {1, 37, 131, 1}, {1, 50, 9, 5},
                                       {50, 3, 3, 3},   {50, 4, 4, 4},  {1, 99, 2, 2}};
    for (tide_dtype dtype = TIDE_INT32; dtype <= TIDE_FLOAT64; dtype++)
        for (int i = 0; i < TD_COUNT(sizes); i++)
            check_product(ctx, dtype, sizes[i]);
}

/* Of square images, with a padding of taps / 2. */
typedef struct windows {
    int64_t channels, filters, side, taps, stride, outputs;
} windows;

/* Where a tap of a window is in its image, or -1 in the padding. */
static int64_t tap_place(const windows *w, int64_t output, int64_t tap)
{
    int64_t row = output / w->outputs * w->stride + tap / w->taps - w->taps / 2;
    int64_t column = output % w->outputs * w->stride + tap % w->taps - w->taps / 2;
    return td_min(row, column) < 0 || td_max(row, column) >= w->side ? -1 : row * w->side + column;
}

static void convolve_plainly(const windows *w)
{
    int64_t taps = w->taps * w->taps, outputs = w->outputs * w->outputs;
    for (int64_t window = 0; window < outputs * taps; window++) {
        int64_t place = tap_place(w, window / taps, window % taps);
        for (int64_t filter = 0; place >= 0 && filter < w->filters; filter++)
            for (int64_t channel = 0; channel < w->channels; channel++) {
                int64_t x = channel * w->side * w->side + place, y = filter * outputs + window / taps;
                int64_t weight = (filter * w->channels + channel) * taps + window % taps;
                wanted[0][x] += given[1][weight] * given[2][y];
                wanted[1][weight] += given[0][x] * given[2][y];
                wanted[2][y] += given[0][x] * given[1][weight];
            }
    }
}

static void check_convolution(tide_context *ctx, tide_dtype dtype, const windows *w)
{
    const tide_list images = {4, {1, w->channels, w->side, w->side}};
    const tide_list filters = {4, {w->filters, w->channels, w->taps, w->taps}};
    tide_tensor *x = operand(ctx, images, dtype, 0), *weight = operand(ctx, filters, dtype, 1), *y, *by_x, *by_weight;
    tide_tensor *gradient = operand(ctx, (tide_list){4, {1, w->filters, w->outputs, w->outputs}}, dtype, 2);
    tide_conv_options options = TIDE_CONV_DEFAULTS;
    options.stride[0] = options.stride[1] = w->stride;
    options.padding[0] = options.padding[1] = w->taps / 2;
    CHECK(x && weight && gradient);
    CHECK_OK(tide_conv2d(ctx, x, weight, NULL, &options, &y));
    CHECK_OK(tide_conv_input_gradient(ctx, gradient, weight, &images, &options, &by_x));
    CHECK_OK(tide_conv_weight_gradient(ctx, gradient, x, &filters, &options, &by_weight));
    convolve_plainly(w);
    CHECK(holds_all(y, wanted[2], "a convolution"));
    CHECK(holds_all(by_x, wanted[0], "its input's gradient") && holds_all(by_weight, wanted[1], "its weight's"));
}

static void convolutions_and_their_gradients_agree(tide_context *ctx)
{
    static const windows cases[] = {{3, 7, 19, 3, 1, 19}, {5, 9, 21, 3, 2, 11}, {9, 7, 9, 1, 1, 9}, {8, 8, 4, 5, 2, 2}};
    for (tide_dtype dtype = TIDE_FLOAT32; dtype <= TIDE_FLOAT64; dtype++)
        for (int i = 0; i < TD_COUNT(cases); i++)
            check_convolution(ctx, dtype, &cases[i]);
}

static void convolutions_with_channels_enough_for_winograds_method_agree(tide_context *ctx)
{
    check_convolution(ctx, TIDE_FLOAT32, &(windows){17, 18, 14, 3, 1, 14});
    check_convolution(ctx, TIDE_FLOAT32, &(windows){16, 17, 14, 5, 1, 14});
}

static void check_pooling(tide_context *ctx, tide_dtype dtype, const windows *w)
{
    tide_tensor *x = operand(ctx, (tide_list){3, {1, w->side, w->side}}, dtype, 0), *largest, *means;
    tide_pool_options options = TIDE_POOL_DEFAULTS(w->taps, w->taps);
    options.stride[0] = options.stride[1] = w->stride;
    options.padding[0] = options.padding[1] = w->taps / 2;
    CHECK(x && tide_max_pool2d(ctx, x, &options, &largest) == TIDE_OK);
    CHECK(tide_avg_pool2d(ctx, x, &options, &means) == TIDE_OK && tide_numel(means) == w->outputs * w->outputs);
    for (int64_t output = 0; output < w->outputs * w->outputs; output++) {
        double most = -INFINITY, sum = 0;
        for (int64_t tap = 0; tap < w->taps * w->taps; tap++) {
            int64_t place = tap_place(w, output, tap);
            most = place < 0 ? most : fmax(most, given[0][place]);
            sum += place < 0 ? 0 : given[0][place];
        }
        CHECK(holds(largest, output, most, "max_pool2d"));
        CHECK(holds(means, output, sum / (double)(w->taps * w->taps), "avg_pool2d"));
    }
}

static void poolings_agree(tide_context *ctx)
{
    static const windows cases[] = {{1, 1, 41, 3, 1, 41}, {1, 1, 41, 3, 2, 21}, {1, 1, 40, 2, 2, 21}};
    for (tide_dtype dtype = TIDE_FLOAT32; dtype <= TIDE_FLOAT64; dtype++)
        for (int i = 0; i < TD_COUNT(cases); i++)
            check_pooling(ctx, dtype, &cases[i]);
}

const test product_tests[] = {TEST(products_agree_in_tiles_in_dots_and_when_tiny),
                              TEST(convolutions_and_their_gradients_agree),
                              TEST(convolutions_with_channels_enough_for_winograds_method_agree),
                              TEST(poolings_agree),
                              {0}};
