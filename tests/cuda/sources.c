/*
 * Compiles the source of every op, dtype and template with the real NVRTC, which needs no GPU. It fails on a warning,
 * and on a register spill. Given a folder, it leaves the contiguous kernels there for sass.lua to read.
 * With HALF, 0 or 1, it compiles only every other kernel, but for those and the routines.
 * With TIDE_TEST_LIGHT=1, each case takes float32 and a quarter of the other dtypes, and the routines are halved too.
 * usage: cuda_sources ARCHITECTURE [FOLDER [HALF]]
 *
 * The kernels come from real calls, on a device whose back end compiles what it is asked to run and has no memory.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../c/check.h"
#include "core/context.h"
#include "cuda/compile.h"
#include "cuda/source.h"
#include "kernel/lines.h"

enum { MOST_KERNELS = 4096, TEMPLATES = TD_DOWN + 1 };
static const tide_device GPU = TIDE_CUDA(0);

static td_nvrtc nvrtc;
static int architecture, half, kernel_count, compiled_count, faults;
static uint64_t seen[MOST_KERNELS];
static bool used[TEMPLATES][2], is_light;
static const char *folder, *keep_as;

static void keep(td_bytes cubin)
{
    char path[1024];
    (void)snprintf(path, sizeof path, "%s/%s.sm_%d.cubin", folder, keep_as, architecture);
    FILE *file = fopen(path, "wb");
    faults += !file || fwrite(cubin.data, 1, cubin.size, file) != cubin.size;
    faults += file && fclose(file) != 0;
}

/* Frees the source. */
static void compile(tide_context *ctx, char *source)
{
    td_bytes cubin = {0}, log = {0};
    compiled_count++;
    const char *fault = NULL;
    if (td_compile(ctx, &nvrtc, architecture, source, &cubin, &log) != TIDE_OK)
        fault = tide_error(ctx);
    else if (!log.data)
        fault = "NVRTC gave no log";
    else if (strstr(log.data, "warning") || !strstr(log.data, " 0 bytes spill stores, 0 bytes spill loads"))
        fault = log.data;
    if (fault && faults++ < 3)
        printf("%s\n%.100s\n", fault, strstr(source, strstr(source, "int SETTINGS") ? "int SETTINGS" : "int TEMPLATE"));
    if (!fault && folder && keep_as)
        keep(cubin);
    td_free(cubin.data);
    td_free(log.data);
    td_free(source);
}

static tide_status compile_stages(td_backend *self, tide_context *ctx, const td_kernel *kernel)
{
    (void)self;
    for (int i = 0; i < kernel->stage_count; i++) {
        td_launch launch;
        td_plan_launch(kernel, &kernel->stages[i], &launch);
        uint64_t hash = td_hash(&launch.signature, td_signature_size(&launch.signature));
        int place = 0;
        while (place < kernel_count && seen[place] != hash)
            place++;
        if (place == kernel_count && kernel_count < MOST_KERNELS)
            seen[kernel_count++] = hash;
        else if (!keep_as)
            continue;
        used[launch.signature.template_id][launch.signature.wide] = true;
        if (keep_as || place % 2 == half || half < 0)
            compile(ctx, td_print_source(ctx, &launch.signature));
    }
    return TIDE_OK;
}

static tide_status make_up_address(td_backend *self, tide_context *ctx, size_t bytes, void **block)
{
    (void)self, (void)ctx, (void)bytes;
    *block = (void *)((uintptr_t)1 << 40); /* NOLINT(performance-no-int-to-ptr): nothing follows it */
    return TIDE_OK;
}

static void forget(td_backend *self, void *block)
{
    (void)self, (void)block;
}

static void stay_open(td_backend *self)
{
    (void)self;
}

static tide_status give_zeros(td_backend *self, tide_context *ctx, void *to, const void *from, size_t bytes)
{
    (void)self, (void)ctx, (void)from;
    memset(to, 0, bytes);
    return TIDE_OK;
}

static tide_tensor *on_gpu(tide_context *ctx, tide_dtype dtype, tide_list shape)
{
    static td_backend backend = {.run = compile_stages,
                                 .close = stay_open,
                                 .allocate = make_up_address,
                                 .deallocate = forget,
                                 .download = give_zeros,
                                 .usage.limit = INT64_MAX};
    ctx->devices[GPU] = &backend;
    ctx->last_device = GPU;
    tide_tensor *x = NULL;
    const char *name = keep_as;
    keep_as = NULL;
    faults += tide_empty(ctx, &shape, dtype, GPU, &x) != TIDE_OK;
    keep_as = name;
    return x;
}

static tide_tensor *line(tide_context *ctx, tide_dtype dtype)
{
    return on_gpu(ctx, dtype, (tide_list){1, {1001}});
}

/* Ends a test: it must have compiled something, and all of it cleanly. */
static void conclude(int kernels_before)
{
    int found = faults;
    faults = 0;
    keep_as = NULL;
    CHECK(found == 0 && kernel_count > kernels_before && kernel_count < MOST_KERNELS);
}

static tide_status map(tide_context *ctx, const tide_op *op, const tide_tensor *x, const tide_tensor *y,
                       const tide_tensor *mask)
{
    tide_value operands[TIDE_MAX_ARITY] = {{.tensor = x}, {.tensor = y}, {.tensor = y}, {.tensor = y}};
    if (td_condition_operand(op->rule) >= 0)
        operands[td_condition_operand(op->rule)].tensor = mask;
    tide_tensor *result;
    return tide_map(ctx, op, operands, &result);
}

static tide_status reduce(tide_context *ctx, tide_reduction which, const tide_tensor *x, tide_list dims, double p)
{
    tide_reduce_options options = TIDE_REDUCE_DEFAULTS;
    tide_tensor *results[2];
    options.dims = &dims;
    options.p = p;
    return tide_reduce(ctx, which, x, &options, results);
}

#define EACH_DTYPE(dtype) for (tide_dtype dtype = TIDE_BOOL; (dtype) <= TIDE_FLOAT64; (dtype)++)

static bool has_its_turn(tide_dtype dtype, int turn)
{
    return !is_light || dtype == TIDE_FLOAT32 || ((int)dtype + turn) % 4 == 0;
}

static void every_op_compiles_in_every_dtype(tide_context *ctx)
{
    int before = kernel_count;
    EACH_DTYPE (dtype)
        for (int position = 1; tide_op_at(position); position++) {
            if (!has_its_turn(dtype, position))
                continue;
            tide_status status =
                map(ctx, tide_op_at(position), line(ctx, dtype), line(ctx, dtype), line(ctx, TIDE_BOOL));
            CHECK(status == TIDE_OK || status == TIDE_BAD_DTYPE);
        }
    conclude(before);
}

static void every_cast_compiles(tide_context *ctx)
{
    int before = kernel_count;
    EACH_DTYPE (from)
        EACH_DTYPE (to)
            if (has_its_turn(to, (int)from))
                CHECK_OK(tide_copy(ctx, line(ctx, to), (tide_value){.tensor = line(ctx, from)}));
    conclude(before);
}

static void every_reduction_compiles_across_and_down_in_every_dtype(tide_context *ctx)
{
    int before = kernel_count;
    EACH_DTYPE (dtype)
        for (int64_t dim = 1; dim <= 2; dim++) {
            const tide_tensor *x = on_gpu(ctx, dtype, (tide_list){2, {64, 64}});
            for (tide_reduction which = TIDE_SUM; which <= TIDE_NANSTD; which++)
                if (has_its_turn(dtype, (int)which + (int)dim))
                    CHECK_OK(reduce(ctx, which, x, (tide_list){1, {dim}}, 2));
            if (dtype >= TIDE_FLOAT32)
                CHECK_OK(reduce(ctx, TIDE_NORM, x, (tide_list){1, {dim}}, 3));
        }
    conclude(before);
}

static void every_way_to_make_a_tensor_compiles_in_every_dtype(tide_context *ctx)
{
    int before = kernel_count;
    tide_tensor *made;
    bool answer;
    EACH_DTYPE (dtype) {
        if (!has_its_turn(dtype, 3))
            continue;
        tide_tensor *x = line(ctx, dtype);
        CHECK_OK(tide_eye(ctx, 9, 9, dtype, GPU, &made));
        CHECK_OK(tide_range(ctx, td_integer(1), td_integer(9), td_integer(1), dtype, GPU, &made));
        CHECK_OK(tide_linspace(ctx, 0, 9, 10, dtype, GPU, &made));
        CHECK_OK(tide_randperm(ctx, NULL, 1, dtype, GPU, &made));
        CHECK_OK(tide_fill_integers(ctx, NULL, x, 0, 1));
        CHECK_OK(tide_bernoulli(ctx, NULL, x, TIDE_AUTO, &made));
        CHECK_OK(tide_allclose(ctx, (tide_value){.tensor = x}, (tide_value){.tensor = x}, 0, 0, true, &answer));
        CHECK(!td_is_float(dtype) || tide_fill_uniform(ctx, NULL, x, 1, 2) == TIDE_OK);
        CHECK(!td_is_float(dtype) || tide_fill_normal(ctx, NULL, x, 1, 2) == TIDE_OK);
    }
    conclude(before);
}

static void try_layouts(tide_context *ctx, tide_dtype dtype, int64_t outer)
{
    const tide_op *add = tide_find_op("add");
    const tide_tensor *cube = on_gpu(ctx, dtype, (tide_list){3, {outer, 64, 64}});
    const tide_tensor *seven = on_gpu(ctx, dtype, (tide_list){7, {outer, 3, 5, 7, 3, 5, 7}});
    tide_tensor *crossed;
    CHECK_OK(tide_transpose(ctx, cube, 2, 3, &crossed));
    CHECK_OK(map(ctx, add, cube, crossed, NULL));
    CHECK_OK(map(ctx, add, cube, on_gpu(ctx, dtype, (tide_list){2, {64, 1}}), NULL));
    CHECK_OK(map(ctx, add, seven, on_gpu(ctx, dtype, (tide_list){6, {3, 1, 7, 1, 5, 1}}), NULL));
    CHECK_OK(reduce(ctx, TIDE_VAR, seven, (tide_list){3, {2, 4, 5}}, 2));
    CHECK_OK(reduce(ctx, TIDE_SUM, seven, (tide_list){4, {1, 3, 5, 7}}, 2));
    CHECK_OK(reduce(ctx, TIDE_ARGMAX, cube, (tide_list){1, {2}}, 2));
}

static void every_template_compiles_with_both_widths_of_index(tide_context *ctx)
{
    int before = kernel_count;
    EACH_DTYPE (dtype) {
        if (has_its_turn(dtype, 2))
            try_layouts(ctx, dtype, 2);
        if (has_its_turn(dtype, 1))
            try_layouts(ctx, dtype, (int64_t)1 << 21);
    }
    for (int template = 0; template <TEMPLATES; template ++)
        CHECK(used[template][0] && used[template][1]);
    conclude(before);
}

static void the_contiguous_kernels_compile(tide_context *ctx)
{
    int before = kernel_count;
    for (int wide = 0; wide < 2; wide++) {
        tide_list shape = {2, {wide ? 1 << 20 : 4096, 4096}};
        const tide_tensor *x = on_gpu(ctx, TIDE_FLOAT32, shape), *mask = on_gpu(ctx, TIDE_BOOL, shape);
        const tide_tensor *bias = on_gpu(ctx, TIDE_FLOAT32, (tide_list){1, {4096}}),
                          *doubles = on_gpu(ctx, TIDE_FLOAT64, shape);
#define KEEP(name, call) (keep_as = wide ? name "_wide" : name, faults += (call) != TIDE_OK)
        KEEP("map_add", map(ctx, tide_find_op("add"), x, x, NULL));
        KEEP("map_add_float64", map(ctx, tide_find_op("add"), doubles, doubles, NULL));
        KEEP("map_add_bias", map(ctx, tide_find_op("add"), x, bias, NULL));
        KEEP("map_where", map(ctx, tide_find_op("where"), x, x, mask));
        KEEP("map_exp", map(ctx, tide_find_op("exp"), x, x, NULL));
        KEEP("fold_sum_all", reduce(ctx, TIDE_SUM, x, (tide_list){2, {1, 2}}, 2));
        KEEP("fold_sum_rows", reduce(ctx, TIDE_SUM, x, (tide_list){1, {2}}, 2));
        KEEP("fold_sum_columns", reduce(ctx, TIDE_SUM, x, (tide_list){1, {1}}, 2));
        KEEP("fold_var_rows", reduce(ctx, TIDE_VAR, x, (tide_list){1, {2}}, 2));
        KEEP("fold_var_columns", reduce(ctx, TIDE_VAR, x, (tide_list){1, {1}}, 2));
        KEEP("fold_max_rows", reduce(ctx, TIDE_MAX, x, (tide_list){1, {2}}, 2));
        KEEP("fold_argmax_rows", reduce(ctx, TIDE_ARGMAX, x, (tide_list){1, {2}}, 2));
    }
    conclude(before);
}

/* As fusion makes them: the body stores what it folds, over an operand that it loads. */
static void a_fold_whose_body_stores_compiles(tide_context *ctx)
{
    int before = kernel_count;
    for (int axis = 0; axis < 4; axis++) {
        const tide_tensor *x = on_gpu(ctx, TIDE_FLOAT32, (tide_list){2, {64, axis < 2 ? 64 : 63}});
        td_axes folded = (td_axes)1 << axis % 2;
        td_kernel k;
        td_kernel_start(&k, td_tensor_dims(x), GPU);
        int operand = td_add_operand(&k, x);
        td_value raised = TD_EMIT(&k, exp, td_emit_load(&k, operand)), sum = td_emit_fold(&k, TD_FOLD_sum, raised);
        td_emit_store(&k, operand, raised);
        td_start_finish(&k, folded);
        td_emit_store(&k, td_add_reduced_operand(&k, on_gpu(ctx, TIDE_FLOAT32, (tide_list){1, {64}}), folded),
                      td_emit_result(&k, sum, 0));
        CHECK_OK(compile_stages(NULL, ctx, &k));
    }
    conclude(before);
}

static void compile_routine(tide_context *ctx, td_routine routine)
{
    if (!is_light || half < 0 || (kernel_count + kernel_count / 2) % 2 == half)
        compile(ctx, td_print_routine(ctx->heap, &routine));
    kernel_count++;
}

static void every_routine_compiles(tide_context *ctx)
{
    int before = kernel_count;
    EACH_DTYPE (dtype) {
        uint8_t d = (uint8_t)dtype;
        bool works = td_working_dtype(dtype) == dtype,
             copies = td_kind(dtype) == TIDE_KIND_INTEGER && dtype != TIDE_INT8;
        for (uint8_t on = 0; on < 2; on++) {
            compile_routine(ctx, (td_routine){"product", d, {on, on != d % 2}});
            if (works)
                compile_routine(ctx, (td_routine){"sort", d, {on}});
            if (works && dtype != TIDE_INT32)
                compile_routine(ctx, (td_routine){"scan", d, {on}});
            if (works)
                compile_routine(ctx, (td_routine){"move", d, {on ? 5 : 1, 1, on, true}});
            if (copies)
                compile_routine(ctx,
                                (td_routine){"move", d, {on ? 5 : 2, dtype == TIDE_INT64 ? 2 - on : 1, on, false}});
        }
        if (works)
            compile_routine(ctx, (td_routine){"search", d, {0}});
        if (works && td_is_float(dtype))
            compile_routine(ctx, (td_routine){"softmax", d, {0}});
        for (uint8_t n = 0; works && td_is_float(dtype) && n < 6; n++)
            compile_routine(ctx, (td_routine){"convolve", d, {n / 2, n % 2, (n / 2 + d) % 3 == 0}});
        for (uint8_t n = 0; works && td_is_float(dtype) && n < 4; n++)
            compile_routine(ctx, (td_routine){"pool", d, {n / 2, n % 2}});
        if (copies)
            compile_routine(ctx, (td_routine){"compact", d, {0}});
    }
    conclude(before);
}

/* For sass.lua to show that it would notice one. */
static void a_control_with_a_division_compiles(tide_context *ctx)
{
    td_bytes cubin;
    CHECK_OK(td_compile(ctx, &nvrtc, architecture, "__global__ void divide(unsigned long long *x) { x[0] /= x[1]; }",
                        &cubin, NULL));
    keep_as = "control";
    if (folder)
        keep(cubin);
    td_free(cubin.data);
    conclude(0);
}

int main(int count, char **words)
{
    tide_context *ctx;
    architecture = count > 1 ? (int)strtol(words[1], NULL, 10) : 0;
    folder = count > 2 ? words[2] : NULL;
    half = count > 3 ? (int)strtol(words[3], NULL, 10) : -1;
    is_light = is_light_run();
    bool loaded = tide_open(&ctx) == TIDE_OK && td_load_nvrtc(ctx, INT32_MAX, &nvrtc) == TIDE_OK;
    if (!loaded)
        printf("skipped: %s\n0 passed, 0 failed, 1 skipped\n", tide_error(ctx));
    tide_close(ctx);
    if (!loaded)
        return 0;
    run_tests((const test[]){TEST(the_contiguous_kernels_compile),
                             TEST(a_control_with_a_division_compiles),
                             TEST(every_routine_compiles),
                             TEST(a_fold_whose_body_stores_compiles),
                             TEST(every_template_compiles_with_both_widths_of_index),
                             TEST(every_op_compiles_in_every_dtype),
                             TEST(every_cast_compiles),
                             TEST(every_reduction_compiles_across_and_down_in_every_dtype),
                             TEST(every_way_to_make_a_tensor_compiles_in_every_dtype),
                             {0}});
    printf("NVRTC %d.%d compiled %d kernels for sm_%d\n", nvrtc.major, nvrtc.minor, compiled_count, architecture);
    return report_tests();
}
