/* Elementwise ops, casts, compound loops, records and copies. */
#include <string.h>

#include "cpu/loops.h"
#include "kernel/scalar_math.h"
#include "loops.h"

static double logistic(double a)
{
    return 1 / (1 + exp(-a));
}

/* The last dtype that an op takes is FLOAT64, or INT64 if its first is marked WHOLE. Operands lie from `low` to 4. */
enum { WHOLE = 0x100 };
#define I(value) ((int64_t)(value))

/* clang-format off */
#define EACH_OP(X) \
    X(add, TIDE_BOOL, -4, a + b) X(sub, TIDE_UINT8, -4, a - b) X(mul, TIDE_BOOL, -4, a * b) \
    X(div, TIDE_FLOAT16, -4, a / b) X(floor_divide, TIDE_UINT8, 1, floor(a / b)) \
    X(remainder, TIDE_UINT8, 1, fmod(a, b)) X(pow, TIDE_UINT8, 0, pow(a, b)) \
    X(maximum, TIDE_BOOL, -4, fmax(a, b)) X(minimum, TIDE_BOOL, -4, fmin(a, b)) \
    X(atan2, TIDE_FLOAT16, -4, atan2(a, b)) X(hypot, TIDE_FLOAT16, -4, sqrt(a * a + b * b)) \
    X(eq, TIDE_BOOL, -4, a == b) X(ne, TIDE_BOOL, -4, a != b) X(lt, TIDE_BOOL, -4, a < b) \
    X(le, TIDE_BOOL, -4, a <= b) X(gt, TIDE_BOOL, -4, a > b) X(ge, TIDE_BOOL, -4, a >= b) \
    X(isnan, TIDE_BOOL, -4, isnan(a) != 0) X(isinf, TIDE_BOOL, -4, isinf(a) != 0) \
    X(isfinite, TIDE_BOOL, -4, isfinite(a) != 0) \
    X(logical_and, TIDE_BOOL, -1, a != 0 && b != 0) X(logical_or, TIDE_BOOL, -1, a != 0 || b != 0) \
    X(logical_xor, TIDE_BOOL, -1, (a != 0) != (b != 0)) X(logical_not, TIDE_BOOL, -1, a == 0) \
    X(bitwise_and, WHOLE | TIDE_BOOL, -4, I(a) & I(b)) X(bitwise_or, WHOLE | TIDE_BOOL, -4, I(a) | I(b)) \
    X(bitwise_xor, WHOLE | TIDE_BOOL, -4, I(a) ^ I(b)) X(bitwise_not, WHOLE | TIDE_UINT8, -4, ~I(a)) \
    X(bitwise_left_shift, WHOLE | TIDE_UINT8, 0, I(a) << I(b)) \
    X(bitwise_right_shift, WHOLE | TIDE_UINT8, 0, I(a) >> I(b)) \
    X(neg, TIDE_UINT8, -4, -a) X(abs, TIDE_UINT8, -4, fabs(a)) X(sign, TIDE_BOOL, -4, (a > 0) - (a < 0)) \
    X(square, TIDE_BOOL, -4, a * a) X(floor, TIDE_BOOL, -4, floor(a)) X(ceil, TIDE_BOOL, -4, ceil(a)) \
    X(round, TIDE_BOOL, -4, a - remainder(a, 1)) X(trunc, TIDE_BOOL, -4, trunc(a)) X(relu, TIDE_BOOL, -4, fmax(a, 0)) \
    X(sqrt, TIDE_FLOAT16, -1, sqrt(a)) X(rsqrt, TIDE_FLOAT16, 0, 1 / sqrt(a)) X(reciprocal, TIDE_FLOAT16, -4, 1 / a) \
    X(exp, TIDE_FLOAT16, -4, exp(a)) X(exp2, TIDE_FLOAT16, -4, pow(2, a)) X(expm1, TIDE_FLOAT16, -4, exp(a) - 1) \
    X(log, TIDE_FLOAT16, -1, log(a)) X(log2, TIDE_FLOAT16, -1, log(a) / log(2)) \
    X(log10, TIDE_FLOAT16, -1, log(a) / log(10)) X(log1p, TIDE_FLOAT16, -1, log(1 + a)) \
    X(sin, TIDE_FLOAT16, -4, sin(a)) X(cos, TIDE_FLOAT16, -4, cos(a)) X(tan, TIDE_FLOAT16, -4, tan(a)) \
    X(asin, TIDE_FLOAT16, -1, asin(a)) X(acos, TIDE_FLOAT16, -1, acos(a)) X(atan, TIDE_FLOAT16, -4, atan(a)) \
    X(sinh, TIDE_FLOAT16, -4, sinh(a)) X(cosh, TIDE_FLOAT16, -4, cosh(a)) X(tanh, TIDE_FLOAT16, -4, tanh(a)) \
    X(erf, TIDE_FLOAT16, -4, erf(a)) X(sigmoid, TIDE_FLOAT16, -4, logistic(a)) \
    X(silu, TIDE_FLOAT16, -4, a * logistic(a)) X(softplus, TIDE_FLOAT16, -4, log(1 + exp(a))) \
    X(gelu, TIDE_FLOAT16, -4, a / 2 * (1 + erf(a / sqrt(2)))) \
    X(gelu_tanh, TIDE_FLOAT16, -4, a / 2 * (1 + tanh(sqrt(2 / acos(-1)) * (a + 0.044715 * a * a * a)))) \
    X(clamp, TIDE_UINT8, -4, fmin(fmax(a, b), c)) X(lerp, TIDE_FLOAT16, -4, a + c * (b - a)) \
    X(nan_to_num, TIDE_FLOAT16, -4, isnan(a) ? b : isinf(a) ? (a > 0 ? c : d) : a) \
    X(where, TIDE_BOOL, -4, a != 0 ? b : c) X(masked_fill, TIDE_BOOL, -4, b != 0 ? c : a)
/* clang-format on */

#define X(name, first, low, expression)                                \
    static double plain_##name(double a, double b, double c, double d) \
    {                                                                  \
        (void)b, (void)c, (void)d;                                     \
        return (double)(expression);                                   \
    }
EACH_OP(X)
#undef X

typedef struct plain_op {
    const char *name;
    int first, low;
    double (*compute)(double, double, double, double);
} plain_op;

#define X(name, first, low, expression) {#name, first, low, plain_##name},
static const plain_op OPS[] = {EACH_OP(X)};
#undef X

/* Floats are quarters, and the ops that are about NaN and infinity get some. */
static tide_tensor *operand(tide_context *ctx, const plain_op *op, tide_dtype dtype, int position)
{
    dtype = position == td_condition_operand(tide_find_op(op->name)->rule) ? TIDE_BOOL : dtype;
    int parts = td_is_float(dtype) ? 4 : 1;
    bool special = position == 0 && (strncmp(op->name, "is", 2) == 0 || strcmp(op->name, "nan_to_num") == 0);
    tide_tensor *x = scattered(ctx, (tide_list){1, {LONG_ROW}}, dtype, position, parts * op->low, parts * 4);
    for (int64_t i = 0; x && parts > 1 && i < LONG_ROW; i++) {
        const double odd[] = {NAN, INFINITY, -INFINITY}, value = special && i % 7 < 3 ? odd[i % 7] : element(x, i) / 4;
        if (tide_set(ctx, x, &(tide_list){1, {i + 1}}, td_real(value)) != TIDE_OK)
            return NULL;
    }
    return x;
}

static void check_op(tide_context *ctx, const plain_op *op, tide_dtype dtype)
{
    const tide_op *found = tide_find_op(op->name);
    tide_value in[TIDE_MAX_ARITY] = {{0}};
    tide_tensor *out;
    for (int i = 0; i < tide_op_arity(found); i++)
        CHECK((in[i].tensor = operand(ctx, op, dtype, i)));
    CHECK_OK(tide_map(ctx, found, in, &out));
    for (int64_t place = 0; place < LONG_ROW; place++) {
        double v[TIDE_MAX_ARITY] = {0};
        for (int i = 0; i < tide_op_arity(found); i++)
            v[i] = element(in[i].tensor, place);
        CHECK(holds(out, place, op->compute(v[0], v[1], v[2], v[3]), op->name));
    }
}

static void the_listed_ops_agree_in_every_dtype(tide_context *ctx)
{
    for (const plain_op *op = OPS; op < OPS + TD_COUNT(OPS); op++)
        for (int dtype = op->first & ~WHOLE; dtype <= (op->first & WHOLE ? TIDE_INT64 : TIDE_FLOAT64); dtype++)
            check_op(ctx, op, (tide_dtype)dtype);
}

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wfloat-conversion" /* of conditions, in rows that are not used */
#define T double
#define F(name) name
#define NONE 0
#define OP(name, arity, rule, integers, floats, form) \
    static double scalar_##name(T a, T b, T c, T d)   \
    {                                                 \
        (void)a, (void)b, (void)c, (void)d;           \
        return (double)(floats);                      \
    }
#include "kernel/ops.def"
#undef OP
#pragma GCC diagnostic pop

/* So a new op needs no line above. The suite `elementwise` checks the expression itself. */
static void every_vector_form_agrees_with_its_rows_expression(tide_context *ctx)
{
    static const plain_op ROWS[] = {
#define OP(name, ...) {#name, TIDE_FLOAT32, -4, scalar_##name},
#include "kernel/ops.def"
#undef OP
    };
    for (int id = 0; id < TD_OP_COUNT; id++)
        for (tide_dtype dtype = TIDE_FLOAT32; td_ops[id].rule == TD_RULE_FLOAT && dtype <= TIDE_FLOAT64; dtype++)
            check_op(ctx, &ROWS[id], dtype);
}

static void every_cast_keeps_small_numbers(tide_context *ctx)
{
    for (tide_dtype from = TIDE_BOOL; from <= TIDE_FLOAT64; from++)
        for (tide_dtype to = TIDE_BOOL; to <= TIDE_FLOAT64; to++) {
            tide_tensor *x = scattered(ctx, (tide_list){1, {LONG_ROW}}, from, 1, to == TIDE_UINT8 ? 0 : -99, 99), *y;
            CHECK(x && tide_to(ctx, x, to, TIDE_CPU, &y) == TIDE_OK && tide_dtype_of(y) == to);
            for (int64_t place = 0; place < LONG_ROW; place++)
                CHECK(element(y, place) == (to == TIDE_BOOL ? element(x, place) != 0 : element(x, place)));
        }
}

/* ---- Only fused kernels reach compound loops and records, so these are called directly ---- */

static double linked(int link, double x, double y)
{
    const double results[TD_LINK_COUNT] = {
        [TD_LINK_none] = x,    [TD_LINK_add] = x + y, [TD_LINK_sub] = x - y,  [TD_LINK_from] = y - x,
        [TD_LINK_mul] = x * y, [TD_LINK_div] = x / y, [TD_LINK_over] = y / x, [TD_LINK_square] = x * x};
    return results[link];
}

typedef enum family { PAIR, BLEND, CHOICE } family;

/* `first` and `then` are links, or `first` is a comparison. Bit k of `ones` says that input k is one number. */
static double compound(family kind, int first, int then, int ones, tide_tensor *const *in, int64_t place)
{
    double v[4];
    for (int i = 0; i < 4; i++)
        v[i] = element(in[i], ones >> i & 1 ? 0 : place);
    const bool compared[] = {v[0] == v[1], v[0] != v[1], (v[0] < v[1]), v[0] <= v[1], (v[0] > v[1]), v[0] >= v[1]};
    return kind == PAIR    ? linked(then, linked(first, v[0], v[1]), v[2])
           : kind == BLEND ? linked(first, v[0] * v[1], v[2] * v[3])
                           : v[compared[first] ? 2 : 3];
}

static int compounds_tried;

static void check_compound(td_loop loop, family kind, int first, int then, int ones, tide_tensor *const *x)
{
    if (!loop)
        return;
    compounds_tried++;
    loop(tide_data(x[4]), (const void *[]){tide_data(x[0]), tide_data(x[1]), tide_data(x[2]), tide_data(x[3])},
         (size_t)tide_numel(x[4]));
    for (int64_t place = 0; place < tide_numel(x[4]); place++)
        CHECK(holds(x[4], place, compound(kind, first, then, ones, x, place), "a compound loop"));
}

static void every_compound_loop_agrees(tide_context *ctx)
{
    const td_loops *loops;
    CHECK_OK(td_choose_loops(ctx, &loops));
    compounds_tried = 0;
    for (int wide = 0; wide < 2; wide++) {
        const td_compound_loops *all = &loops->compounds[wide];
        tide_tensor *x[5];
        for (int i = 0; i < 5; i++)
            CHECK((x[i] = scattered(ctx, (tide_list){1, {83}}, wide ? TIDE_FLOAT64 : TIDE_FLOAT32, i, 1, 5)));
        for (int ones = 0; ones < 16; ones += 2) {
            int b = ones >> 1 & 1, c = ones >> 2 & 1, d = ones >> 3;
            for (int links = 0; !d && links < TD_LINK_COUNT * TD_LINK_COUNT; links++) {
                int first = links / TD_LINK_COUNT, then = links % TD_LINK_COUNT;
                check_compound(all->pairs[first][b][then][c], PAIR, first, then, ones, x);
            }
            for (int subtracts = 0; !c && subtracts < 2; subtracts++)
                check_compound(all->blends[subtracts][b][d], BLEND, subtracts ? TD_LINK_sub : TD_LINK_add, 0, ones, x);
            for (int comparison = 0; comparison < TD_COUNT(all->choices); comparison++)
                check_compound(all->choices[comparison][b][c][d], CHOICE, comparison, 0, ones, x);
        }
    }
    CHECK(compounds_tried >= 200);
}

static void records_are_split_into_fields_and_woven_back(tide_context *ctx)
{
    const td_loops *loops;
    CHECK_OK(td_choose_loops(ctx, &loops));
    for (int wide = 0; wide < 2; wide++)
        for (int width = 2; width <= TD_WIDEST_RECORD; width++) {
            tide_dtype dtype = wide ? TIDE_INT64 : TIDE_INT32;
            tide_tensor *records = scattered(ctx, (tide_list){2, {LONG_ROW, width}}, dtype, 1, 1, 9999);
            tide_tensor *woven = scattered(ctx, (tide_list){2, {LONG_ROW, width}}, dtype, 1, 0, 0);
            tide_tensor *split = scattered(ctx, (tide_list){2, {width, LONG_ROW}}, dtype, 1, 0, 0);
            CHECK(records && woven && split);
            void *fields[TD_WIDEST_RECORD] = {NULL};
            for (int field = 0; field < width; field++)
                fields[field] = (char *)tide_data(split) + field * LONG_ROW * td_dtype_bytes(dtype);
            loops->records[wide][width - 2][false](tide_data(records), fields, LONG_ROW);
            loops->records[wide][width - 2][true](tide_data(woven), fields, LONG_ROW);
            for (int64_t place = 0; place < LONG_ROW * width; place++) {
                CHECK(holds(split, place % width * LONG_ROW + place / width, element(records, place), "splitting"));
                CHECK(holds(woven, place, element(records, place), "weaving"));
            }
        }
}

static void transposes_agree_for_every_size_of_element(tide_context *ctx)
{
    static const int64_t shapes[][2] = {{67, 41}, {131, 2}, {131, 3}, {131, 4}, {2, 131}, {3, 131}, {4, 131}};
    for (tide_dtype dtype = TIDE_INT8; dtype <= TIDE_INT64; dtype++)
        for (int i = 0; i < TD_COUNT(shapes); i++) {
            int64_t rows = shapes[i][0], columns = shapes[i][1];
            tide_tensor *x = scattered(ctx, (tide_list){2, {rows, columns}}, dtype, i, -99, 99), *turned, *y;
            CHECK(x && tide_transpose(ctx, x, 1, 2, &turned) == TIDE_OK && tide_contiguous(ctx, turned, &y) == TIDE_OK);
            for (int64_t place = 0; place < rows * columns; place++)
                CHECK(holds(y, place % columns * rows + place / columns, element(x, place), "a transpose"));
        }
}

static void a_copy_past_the_cache_agrees_at_any_alignment(tide_context *ctx)
{
    const td_loops *loops;
    CHECK_OK(td_choose_loops(ctx, &loops));
    for (size_t offset = 0; offset < 64; offset += 9) {
        tide_tensor *x = scattered(ctx, (tide_list){1, {LONG_ROW}}, TIDE_UINT8, 1, 1, 255);
        char copy[64 + LONG_ROW] = {0};
        CHECK(x);
        loops->copies->stream(copy + offset, tide_data(x), LONG_ROW);
        loops->copies->fence();
        CHECK(memcmp(copy + offset, tide_data(x), LONG_ROW) == 0 && copy[offset + LONG_ROW] == 0);
    }
}

const test map_tests[] = {TEST(the_listed_ops_agree_in_every_dtype),
                          TEST(every_vector_form_agrees_with_its_rows_expression),
                          TEST(every_cast_keeps_small_numbers),
                          TEST(every_compound_loop_agrees),
                          TEST(records_are_split_into_fields_and_woven_back),
                          TEST(transposes_agree_for_every_size_of_element),
                          TEST(a_copy_past_the_cache_agrees_at_any_alignment),
                          {0}};
