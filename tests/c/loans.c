/* Memory that is lent to Tide, and by it. tests/hosted tries every op on the first, and NumPy and PyTorch on both. */
#include "check.h"
#include "core/dtype.h"
#include "core/thread.h"
#include "engine.h"

typedef struct body {
    int32_t id;
    float position[2];
    char tag;
} body;

static void count_call(void *count)
{
    ++*(int *)count;
}

static tide_status wrap_positions(tide_context *ctx, body *bodies, int *releases, tide_tensor **out)
{
    tide_list strides = {2, {sizeof(body), sizeof(float)}};
    tide_wrap_options options = TIDE_WRAP_DEFAULTS;
    options.byte_strides = &strides;
    options.release = count_call;
    options.user = releases;
    return tide_wrap(ctx, bodies->position, TIDE_FLOAT32, &(tide_list){2, {2, 2}}, &options, out);
}

static void a_field_of_structs_is_written_in_place_and_released_with_its_last_view(tide_context *ctx)
{
    body bodies[] = {{7, {1, 2}, 'a'}, {8, {3, 4}, 'b'}};
    int releases = 0;
    tide_tensor *x, *column;
    CHECK_OK(wrap_positions(ctx, bodies, &releases, &x));
    CHECK_OK(tide_select(ctx, x, 2, 2, &column));
    CHECK_OK(tide_map_into(ctx, tide_find_op("square"), &(tide_value){.tensor = column}, column));
    CHECK(bodies[0].position[1] == 4 && bodies[1].position[1] == 16 && bodies[1].position[0] == 3);
    CHECK(bodies[0].tag == 'a' && bodies[1].id == 8 && tide_memory(ctx, TIDE_CPU, TIDE_MEMORY_LIVE) == 0);
    tide_release(ctx, x);
    CHECK(releases == 0);
    tide_release(ctx, column);
    CHECK(releases == 1);
}

static void revoking_releases_at_once_and_only_once(tide_context *ctx)
{
    body bodies[2] = {{0}};
    int releases = 0;
    tide_tensor *x, *row, *sum;
    CHECK_OK(wrap_positions(ctx, bodies, &releases, &x));
    CHECK_OK(tide_select(ctx, x, 1, 2, &row));
    CHECK_OK(tide_revoke(ctx, row));
    CHECK_OK(tide_revoke(ctx, x));
    CHECK(releases == 1 && !tide_data(x) && !tide_data(row));
    CHECK_FAILS(tide_reduce(ctx, TIDE_SUM, x, NULL, &sum), "taken back");
    struct DLManagedTensorVersioned *shared;
    CHECK_FAILS(tide_to_dlpack(ctx, x, &shared), "taken back");
    tide_release(ctx, x);
    tide_release(ctx, row);
    CHECK(releases == 1);
    CHECK_FAILS(tide_revoke(ctx, counting(ctx, (tide_list){1, {2}})), "only wrapped memory");
}

static void closing_releases_what_is_still_wrapped(tide_context *unused)
{
    (void)unused;
    body bodies[2] = {{0}};
    int releases = 0;
    tide_context *ctx;
    tide_tensor *x;
    CHECK_OK(tide_open(&ctx));
    CHECK_OK(wrap_positions(ctx, bodies, &releases, &x));
    tide_close(ctx);
    CHECK(releases == 1);
}

static void a_bad_wrap_is_refused_and_releases_nothing(tide_context *ctx)
{
    double cells[4];
    int releases = 0;
    tide_tensor *x;
    tide_list shape = {1, {2}}, strides = {1, {4}};
    tide_wrap_options options = {sizeof options, .release = count_call, .user = &releases};
    CHECK_FAILS(tide_wrap(ctx, NULL, TIDE_FLOAT64, &shape, &options, &x), "NULL");
    CHECK_FAILS(tide_wrap(ctx, (char *)cells + 4, TIDE_FLOAT64, &shape, &options, &x), "not aligned");
    CHECK_FAILS(tide_wrap(ctx, cells, (tide_dtype)99, &shape, &options, &x), "dtype");
    CHECK_FAILS(tide_wrap(ctx, cells, TIDE_FLOAT64, &shape, &(tide_wrap_options){0}, &x), "TIDE_WRAP_DEFAULTS");
    options.byte_strides = &strides;
    CHECK_FAILS(tide_wrap(ctx, cells, TIDE_FLOAT64, &shape, &options, &x), "must be 0, 8, 16");
    strides.items[0] = INT64_MAX - 7;
    CHECK_FAILS(tide_wrap(ctx, cells, TIDE_FLOAT64, &shape, &options, &x), "more memory than any machine");
    strides.count = 2;
    CHECK_FAILS(tide_wrap(ctx, cells, TIDE_FLOAT64, &shape, &options, &x), "2 byte strides");
    CHECK(releases == 0);
    CHECK_OK(tide_wrap(ctx, NULL, TIDE_FLOAT64, &(tide_list){2, {3, 0}}, NULL, &x));
    CHECK(tide_numel(x) == 0);
}

/* ---- DLPack ---- */

/* How its versioned struct begins. */
typedef struct managed {
    uint32_t major, minor;
    void *manager;
    void (*deleter)(void *self);
    uint64_t flags;
    double *data;
    int32_t device_type, device_id, rank;
    uint8_t code, bits;
} managed;

static void delete_managed(void *self)
{
    ((managed *)self)->deleter(self);
}

static void an_export_outlives_its_context_and_may_be_deleted_on_any_thread(tide_context *unused)
{
    (void)unused;
    engine e = {0};
    tide_context_options options = engine_options(&e);
    tide_context *ctx;
    struct DLManagedTensorVersioned *early, *late;
    td_thread thread;
    CHECK_OK(tide_open_with(&options, &ctx));
    tide_tensor *x = counting(ctx, (tide_list){1, {1000}}), *y = counting(ctx, (tide_list){1, {1000}});
    CHECK_OK(tide_to_dlpack(ctx, x, &early));
    CHECK_OK(tide_to_dlpack(ctx, y, &late));
    tide_release(ctx, x);
    CHECK(td_start_thread(&thread, delete_managed, early));
    tide_close(ctx);
    td_join_thread(&thread);
    CHECK(((managed *)late)->data[999] == 1000 && e.bytes > 0);
    delete_managed(late);
    CHECK(e.bytes == 0);
}

static void an_export_of_an_export_frees_both_after_closing(tide_context *unused)
{
    (void)unused;
    engine e = {0};
    tide_context_options options = engine_options(&e);
    tide_context *ctx;
    tide_tensor *back;
    struct DLManagedTensorVersioned *first, *second;
    CHECK_OK(tide_open_with(&options, &ctx));
    CHECK_OK(tide_to_dlpack(ctx, counting(ctx, (tide_list){1, {1000}}), &first));
    CHECK_OK(tide_from_dlpack(ctx, first, &back));
    CHECK_OK(tide_to_dlpack(ctx, back, &second));
    tide_close(ctx);
    delete_managed(second);
    CHECK(e.bytes == 0);
}

static void a_deleted_export_gives_its_memory_back(tide_context *ctx)
{
    struct DLManagedTensorVersioned *shared;
    tide_tensor *x = counting(ctx, (tide_list){1, {1000}});
    CHECK_OK(tide_to_dlpack(ctx, x, &shared));
    tide_release(ctx, x);
    CHECK(tide_memory(ctx, TIDE_CPU, TIDE_MEMORY_LIVE) == 8000);
    delete_managed(shared);
    CHECK(tide_memory(ctx, TIDE_CPU, TIDE_MEMORY_LIVE) == 0);
}

static void two_contexts_share_a_view_and_its_read_only_mark(tide_context *ctx)
{
    double cells[] = {1, 2, 3, 4, 5, 6};
    int releases = 0;
    tide_wrap_options options = {sizeof options, .readonly = true, .release = count_call, .user = &releases};
    tide_context *other;
    tide_tensor *x, *column, *taken, *sum;
    struct DLManagedTensorVersioned *shared;
    struct DLManagedTensor *unversioned;
    CHECK_OK(tide_open(&other));
    CHECK_OK(tide_wrap(other, cells, TIDE_FLOAT64, &(tide_list){2, {2, 3}}, &options, &x));
    CHECK_OK(tide_select(other, x, 2, 2, &column));
    CHECK(tide_to_dlpack_unversioned(other, column, &unversioned) == TIDE_BAD_ARGUMENT);
    CHECK_OK(tide_to_dlpack(other, column, &shared));
    tide_close(other);
    CHECK_OK(tide_from_dlpack(ctx, shared, &taken));
    CHECK_OK(tide_reduce(ctx, TIDE_SUM, taken, NULL, &sum));
    CHECK(number_in(ctx, sum) == 7 && tide_data(taken) == &cells[1] && tide_is_readonly(taken) && releases == 0);
    tide_release(ctx, taken);
    CHECK(releases == 1);
}

static void a_foreign_tensor_that_is_refused_stays_the_callers(tide_context *ctx)
{
    struct DLManagedTensorVersioned *shared;
    tide_tensor *x;
    CHECK_OK(tide_to_dlpack(ctx, counting(ctx, (tide_list){1, {2}}), &shared));
    managed *m = (managed *)shared;
    m->device_type = 7;
    CHECK_FAILS(tide_from_dlpack(ctx, shared, &x), "device 0 of type 7");
    m->code = 5;
    CHECK_FAILS(tide_from_dlpack(ctx, shared, &x), "type code 5 with 64 bits");
    m->rank = 17;
    CHECK_FAILS(tide_from_dlpack(ctx, shared, &x), "16");
    m->major = 2;
    CHECK_FAILS(tide_from_dlpack(ctx, shared, &x), "DLPack 2");
    delete_managed(shared);
}

const test loan_tests[] = {TEST(a_field_of_structs_is_written_in_place_and_released_with_its_last_view),
                           TEST(revoking_releases_at_once_and_only_once),
                           TEST(closing_releases_what_is_still_wrapped),
                           TEST(a_bad_wrap_is_refused_and_releases_nothing),
                           TEST(an_export_outlives_its_context_and_may_be_deleted_on_any_thread),
                           TEST(an_export_of_an_export_frees_both_after_closing),
                           TEST(a_deleted_export_gives_its_memory_back),
                           TEST(two_contexts_share_a_view_and_its_read_only_mark),
                           TEST(a_foreign_tensor_that_is_refused_stays_the_callers),
                           {0}};
