/* Registering a host's own ops, and calling them from C. tests/hosted has them as scripts do. */
#include <stdio.h>

#include "check.h"
#include "core/dtype.h"

static void scale(void *user, void *out, const void *const *in, size_t count)
{
    for (size_t i = 0; i < count; i++)
        ((double *)out)[i] = *(const double *)user * ((const double *)in[0])[i];
}

static const char *count_rows(void *user, const tide_tensor *const *inputs, const tide_tensor *const *results)
{
    (void)user;
    *(int64_t *)tide_data(results[0]) = tide_shape(inputs[0]).items[0];
    return NULL;
}

static tide_status add_scalar(tide_context *ctx, const char *name, int arity, tide_loop *loop, const tide_op **op)
{
    static double factor = 2.5;
    return tide_register_scalar_op(
        ctx, &(tide_scalar_op_options){sizeof(tide_scalar_op_options), name, arity, NULL, loop, &factor, NULL}, op);
}

static tide_status add_tensor(tide_context *ctx, const char *signature, const tide_tensor_op **op)
{
    return tide_register_tensor_op(
        ctx, &(tide_tensor_op_options){sizeof(tide_tensor_op_options), "rows", signature, count_rows, NULL, false}, op);
}

static void a_scalar_op_runs_on_threads_in_the_dtype_of_its_loop(tide_context *ctx)
{
    enum { MANY = 1 << 18 };
    const tide_op *op;
    tide_tensor *x = counting(ctx, (tide_list){1, {MANY}}), *y, *sum;
    CHECK_OK(tide_set_num_threads(ctx, 3));
    CHECK_OK(add_scalar(ctx, "scale", 1, scale, &op));
    CHECK_OK(tide_map(ctx, op, &(tide_value){.tensor = x}, &y));
    CHECK_OK(tide_reduce(ctx, TIDE_SUM, y, NULL, &sum));
    CHECK(number_in(ctx, sum) == 1.25 * MANY * (MANY + 1));
    CHECK_OK(tide_to(ctx, x, TIDE_FLOAT32, TIDE_CPU, &y));
    CHECK_FAILS(tide_map(ctx, op, &(tide_value){.tensor = y}, &sum), "float32");
}

static void a_bad_scalar_op_is_refused(tide_context *ctx)
{
    const tide_op *op;
    CHECK_FAILS(add_scalar(ctx, NULL, 1, scale, &op), "identifier");
    CHECK_FAILS(add_scalar(ctx, "2x", 1, scale, &op), "identifier");
    CHECK_FAILS(add_scalar(ctx, "a b", 1, scale, &op), "identifier");
    CHECK_FAILS(add_scalar(ctx, "add", 1, scale, &op), "already an op named add");
    CHECK_FAILS(add_scalar(ctx, "wide", 5, scale, &op), "from 1 to 4");
    CHECK_FAILS(add_scalar(ctx, "idle", 1, NULL, &op), "needs a loop");
    CHECK_FAILS(tide_register_scalar_op(ctx, &(tide_scalar_op_options){0}, &op), "TIDE_SCALAR_OP_DEFAULTS");
    char name[16] = "first";
    for (int i = 0; add_scalar(ctx, name, 1, scale, &op) == TIDE_OK; i++)
        CHECK(snprintf(name, sizeof name, "op%d", i) > 0 && i < 100000);
    CHECK(strstr(tide_error(ctx), "has room for"));
    CHECK_FAILS(add_scalar(ctx, "first", 1, scale, &op), "already an op named first");
}

static void a_tensor_op_checks_its_inputs_against_its_signature(tide_context *ctx)
{
    const tide_tensor_op *op;
    tide_tensor *rows;
    CHECK_OK(add_tensor(ctx, " float32[n,2] ,float64[ n ]->int64[] ", &op));
    const tide_tensor *inputs[] = {counting(ctx, (tide_list){2, {3, 2}}), counting(ctx, (tide_list){1, {3}})};
    CHECK_OK(tide_call_tensor_op(ctx, op, inputs, &rows));
    CHECK(tide_ndim(rows) == 0 && tide_dtype_of(rows) == TIDE_INT64 && number_in(ctx, rows) == 3);
    inputs[1] = counting(ctx, (tide_list){1, {4}});
    CHECK_FAILS(tide_call_tensor_op(ctx, op, inputs, &rows), "input 2 is [4]");
}

static void a_bad_signature_is_refused_at_the_place_of_its_fault(tide_context *ctx)
{
    static const char *const CASES[][2] = {
        {NULL, "needs a signature"},
        {"", "a dtype at ''"},
        {"float[n] -> bool[]", "a dtype at 'float[n]"},
        {"bool -> bool[]", "[ at '->"},
        {"bool[n m] -> bool[]", "a comma or ] at 'm]"},
        {"bool[-1] -> bool[]", "a size at '-1"},
        {"bool[3x] -> bool[]", "a size at '3x"},
        {"bool[99999999999999999999] -> bool[]", "a size"},
        {"bool[n]", "-> at ''"},
        {"bool[n] -> bool[m]", "a name that an input has at 'm]"},
        {"bool[] -> bool[] x", "to end at 'x'"},
        {"bool[], bool[], bool[], bool[], bool[] -> bool[]", "at most 4 inputs"},
        {"bool[] -> bool[], bool[], bool[], bool[]", "at most 3 results"},
        {"bool[1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1] -> bool[]", "at most 16 dims"},
        {"bool[a,b,c,d,e,f,g,h,i], bool[j,k,l,m,n,o,p,q] -> bool[]", "at most 16 names"},
    };
    const tide_tensor_op *op;
    for (size_t i = 0; i < sizeof CASES / sizeof *CASES; i++)
        CHECK_FAILS(add_tensor(ctx, CASES[i][0], &op), CASES[i][1]);
}

const test host_op_tests[] = {TEST(a_scalar_op_runs_on_threads_in_the_dtype_of_its_loop),
                              TEST(a_bad_scalar_op_is_refused),
                              TEST(a_tensor_op_checks_its_inputs_against_its_signature),
                              TEST(a_bad_signature_is_refused_at_the_place_of_its_fault),
                              {0}};
