/* The C interface, where it differs from what Lua shows. */
#include <string.h>

#include "check.h"

static void dims_count_from_one_as_in_lua(tide_context *ctx)
{
    tide_tensor *x = counting(ctx, (tide_list){2, {2, 3}}), *sums;
    tide_reduce_options options = TIDE_REDUCE_DEFAULTS;
    options.dims = &(tide_list){1, {1}};
    CHECK_OK(tide_reduce(ctx, TIDE_SUM, x, &options, &sums));
    const double *totals = tide_data(sums);
    CHECK(tide_numel(sums) == 3 && totals[0] == 5 && totals[1] == 7 && totals[2] == 9);
    options.dims = &(tide_list){1, {0}};
    CHECK(tide_reduce(ctx, TIDE_SUM, x, &options, &sums) == TIDE_BAD_INDEX);
}

static void a_failed_call_leaves_its_output_alone(tide_context *ctx)
{
    tide_tensor *x = counting(ctx, (tide_list){1, {2}}), *y = counting(ctx, (tide_list){1, {3}}), *out = x;
    CHECK(tide_map(ctx, tide_find_op("add"), (tide_value[]){{.tensor = x}, {.tensor = y}}, &out) == TIDE_BAD_SHAPE);
    CHECK(out == x);
    CHECK(strcmp(tide_error(ctx), "cannot broadcast [2] with [3]: dim -1 is 2 and 3") == 0);
}

static void values_outside_their_enums_are_errors(tide_context *ctx)
{
    tide_tensor *x = counting(ctx, (tide_list){1, {2}}), *out;
    CHECK(tide_to(ctx, x, (tide_dtype)15, TIDE_CPU, &out) == TIDE_BAD_DTYPE);
    CHECK(tide_reduce(ctx, (tide_reduction)30, x, NULL, &out) == TIDE_BAD_ARGUMENT);
    CHECK(tide_reduce(ctx, TIDE_SUM, x, &(tide_reduce_options){0}, &out) == TIDE_BAD_ARGUMENT);
    CHECK(tide_empty(ctx, &(tide_list){.count = TIDE_MAX_DIMS + 1}, TIDE_AUTO, TIDE_CPU, &out) == TIDE_BAD_SHAPE);
    CHECK(tide_map(ctx, tide_find_op("no_such_op"), (tide_value[]){{.tensor = x}}, &out) == TIDE_BAD_ARGUMENT);
    CHECK_FAILS(tide_pad(ctx, x, 1, 1, 1, (tide_pad_mode)7, (tide_scalar){0}, &out), "7 is not a way to pad");
    CHECK_FAILS(tide_set_memory_limit(ctx, TIDE_CPU, -1), "cannot be negative");
}

static void a_tensor_tells_its_strides_and_its_kind(tide_context *ctx)
{
    const tide_tensor *x = counting(ctx, (tide_list){3, {2, 3, 4}});
    int64_t stride;
    CHECK(tide_stride(ctx, x, 1, &stride) == TIDE_OK && stride == 12);
    CHECK(tide_stride(ctx, x, -2, &stride) == TIDE_OK && stride == 4);
    CHECK(tide_stride(ctx, x, 4, &stride) == TIDE_BAD_INDEX);
    CHECK(tide_dtype_kind(tide_dtype_of(x)) == TIDE_KIND_FLOAT && tide_dtype_kind(TIDE_UINT8) == TIDE_KIND_INTEGER);
}

static void an_unversioned_export_shares_its_elements_until_it_comes_back(tide_context *ctx)
{
    tide_tensor *x = counting(ctx, (tide_list){1, {4}}), *third, *back;
    struct DLManagedTensor *parcel;
    CHECK_OK(tide_select(ctx, x, 1, 3, &third));
    CHECK_OK(tide_to_dlpack_unversioned(ctx, third, &parcel));
    CHECK_OK(tide_from_dlpack_unversioned(ctx, parcel, &back));
    CHECK(tide_data(back) == tide_data(third));
    tide_release(ctx, third);
    tide_release(ctx, x);
    CHECK(number_in(ctx, back) == 3);
    tide_release(ctx, back);
    tide_empty_cache(ctx, TIDE_CPU);
    CHECK(tide_memory(ctx, TIDE_CPU, TIDE_MEMORY_LIVE) == 0);
}

static void internal_ops_have_no_public_name(tide_context *ctx)
{
    (void)ctx;
    CHECK(tide_find_op("random_bits") == NULL && tide_op_at(0) == NULL);
    CHECK(tide_op_arity(tide_find_op("where")) == 3);
}

static void a_view_outlives_the_tensor_that_it_was_made_from(tide_context *ctx)
{
    tide_tensor *x = counting(ctx, (tide_list){1, {4}}), *third;
    CHECK_OK(tide_select(ctx, x, 1, 3, &third));
    tide_release(ctx, x);
    CHECK(counting(ctx, (tide_list){1, {2}}) != NULL);
    CHECK(number_in(ctx, third) == 3);
}

static void a_convolution_has_gradients_without_a_tape(tide_context *ctx)
{
    const tide_list sequence = {2, {1, 5}}, filter = {3, {1, 1, 2}};
    tide_tensor *x = counting(ctx, sequence), *weight = counting(ctx, filter), *by_x, *by_weight;
    tide_tensor *g = counting(ctx, (tide_list){2, {1, 2}});
    tide_conv_options options = TIDE_CONV_DEFAULTS;
    options.stride[0] = 2;
    CHECK_OK(tide_conv_input_gradient(ctx, g, weight, &sequence, &options, &by_x));
    CHECK_OK(tide_conv_weight_gradient(ctx, g, x, &filter, &options, &by_weight));
    const double *dx = tide_data(by_x), *dw = tide_data(by_weight);
    CHECK(dx[0] == 1 && dx[1] == 2 && dx[2] == 2 && dx[3] == 4 && dx[4] == 0 && dw[0] == 7 && dw[1] == 10);
    CHECK(tide_conv_input_gradient(ctx, g, weight, &sequence, NULL, &by_x) == TIDE_BAD_SHAPE);
    CHECK(strcmp(tide_error(ctx), "the gradient is [1, 2], but the result that it is by is [1, 4]") == 0);
    CHECK(tide_conv1d(ctx, x, weight, NULL, &(tide_conv_options){0}, &by_x) == TIDE_BAD_ARGUMENT);
}

const test api_tests[] = {TEST(a_convolution_has_gradients_without_a_tape),
                          TEST(dims_count_from_one_as_in_lua),
                          TEST(a_failed_call_leaves_its_output_alone),
                          TEST(values_outside_their_enums_are_errors),
                          TEST(a_tensor_tells_its_strides_and_its_kind),
                          TEST(an_unversioned_export_shares_its_elements_until_it_comes_back),
                          TEST(internal_ops_have_no_public_name),
                          TEST(a_view_outlives_the_tensor_that_it_was_made_from),
                          {0}};
