/* The kernel IR and the planner, driven directly. */
#include "check.h"
#include "core/context.h"
#include "kernel/plan.h"

static void a_later_stage_maps_over_what_an_earlier_one_folded(tide_context *ctx)
{
    tide_tensor *x = counting(ctx, (tide_list){2, {2, 3}}), *sums = counting(ctx, (tide_list){1, {2}});
    tide_tensor *shares = counting(ctx, (tide_list){2, {2, 3}}), *rests = counting(ctx, (tide_list){2, {2, 3}});
    td_kernel kernel, *k = &kernel;
    td_kernel_start(k, td_tensor_dims(x), TIDE_CPU);
    int input = td_add_operand(k, x), kept = td_add_reduced_operand(k, sums, 2);
    td_value fold = td_emit_fold(k, TD_FOLD_sum, td_emit_load(k, input));
    td_start_finish(k, 2);
    td_emit_store(k, kept, td_emit_result(k, fold, 0));
    td_start_stage(k);
    td_value element = td_emit_load(k, input), sum = td_emit_load(k, kept);
    td_emit_store(k, td_add_operand(k, shares), TD_EMIT(k, div, element, sum));
    td_emit_store(k, td_add_operand(k, rests), TD_EMIT(k, sub, sum, element));
    CHECK_OK(ctx->devices[TIDE_CPU]->run(ctx->devices[TIDE_CPU], ctx, k));
    const double *share = tide_data(shares), *rest = tide_data(rests);
    CHECK(share[2] == 0.5 && share[4] == 5.0 / 15 && rest[0] == 5 && rest[5] == 9);
}

/* Plans a sum over a contiguous float32 space. Planning reads no element, so the space needs no memory. */
static td_plan plan_sum(tide_list sizes, td_axes folded)
{
    td_kernel kernel = {.rank = sizes.count, .operand_count = 2};
    int64_t in = 1, out = 1;
    for (int axis = sizes.count - 1; axis >= 0; in *= sizes.items[axis--]) {
        kernel.sizes[axis] = sizes.items[axis];
        kernel.operands[0].strides[axis] = in;
        kernel.operands[1].strides[axis] = td_has_axis(folded, axis) ? 0 : out;
        out *= td_has_axis(folded, axis) ? 1 : sizes.items[axis];
    }
    kernel.operands[0].dtype = kernel.operands[1].dtype = TIDE_FLOAT32;
    td_start_stage(&kernel);
    td_value fold = td_emit_fold(&kernel, TD_FOLD_sum, td_emit_load(&kernel, 0));
    td_start_finish(&kernel, folded);
    td_emit_store(&kernel, 1, td_emit_result(&kernel, fold, 0));
    td_plan plan;
    td_plan_stage(&kernel, &kernel.stages[0], &plan);
    return plan;
}

static void neighbouring_axes_of_one_sort_merge(tide_context *ctx)
{
    (void)ctx;
    td_plan plan = plan_sum((tide_list){6, {5, 1, 6, 7, 8, 9}}, 1 << 2 | 1 << 3);
    CHECK(plan.nest.rank == 3 && plan.nest.sizes[0] == 72 && plan.nest.sizes[1] == 5 && plan.nest.sizes[2] == 42);
}

static void each_class_of_layout_is_folded_where_it_lies(tide_context *ctx)
{
    (void)ctx;
    td_plan rows = plan_sum((tide_list){2, {900, 700}}, 2), columns = plan_sum((tide_list){2, {900, 700}}, 1);
    td_plan points = plan_sum((tide_list){2, {90000, 3}}, 1), lengths = plan_sum((tide_list){2, {90000, 3}}, 2);
    CHECK(rows.direct && rows.pattern == TD_FOLD_ACROSS && rows.chunks == 1);
    CHECK(columns.direct && columns.pattern == TD_FOLD_DOWN && columns.copies == 1 && columns.chunks > 1);
    CHECK(points.direct && points.pattern == TD_FOLD_DOWN && points.copies > 1);
    CHECK(lengths.direct && lengths.pattern == TD_FOLD_ACROSS);
}

const test kernel_tests[] = {TEST(a_later_stage_maps_over_what_an_earlier_one_folded),
                             TEST(neighbouring_axes_of_one_sort_merge),
                             TEST(each_class_of_layout_is_folded_where_it_lies),
                             {0}};
