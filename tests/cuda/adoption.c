/* A host that has a CUDA context, a stream and memory of its own. Another of Tide's contexts plays that host. */
#include "simulated.h"

/* The driver's, which the simulator is. */
int cuDevicePrimaryCtxRetain(void **context, int device);
int cuDevicePrimaryCtxRelease_v2(int device);

static void work_goes_on_the_hosts_stream_which_outlives_tide(tide_context *host)
{
    tide_context *ctx;
    void *context;
    tide_tensor *lent = counting_on_gpu(host, (tide_list){1, {100}}), *x;
    void *stream = tide_cuda_stream(host, GPU);
    CHECK(lent && stream && cuDevicePrimaryCtxRetain(&context, 0) == 0);
    tide_simulator_counters before = counters();

    CHECK_OK(tide_open(&ctx));
    CHECK(!tide_cuda_stream(ctx, GPU));
    CHECK_OK(tide_adopt_cuda(ctx, GPU, context, stream));
    CHECK(tide_cuda_stream(ctx, GPU) == stream);
    CHECK(counters().streams == before.streams && counters().context_retains == before.context_retains);
    CHECK_FAILS(tide_adopt_cuda(ctx, GPU, context, stream), "already in use");
    CHECK_FAILS(tide_adopt_cuda(ctx, TIDE_CPU, context, stream), "not a GPU");
    CHECK_FAILS(tide_adopt_cuda(ctx, OTHER_GPU, context, NULL), "not one of cuda:1");

    tide_wrap_options options = {sizeof options, .device = GPU};
    CHECK_OK(tide_wrap(ctx, tide_data(lent), TIDE_FLOAT64, &(tide_list){1, {100}}, &options, &x));
    CHECK_OK(tide_map_into(ctx, tide_find_op("neg"), &(tide_value){.tensor = x}, x));
    int64_t waits = counters().synchronizations;
    CHECK_OK(tide_revoke(ctx, x));
    CHECK(counters().synchronizations > waits);
    tide_close(ctx);

    CHECK(counters().streams == before.streams && counters().context_retains == before.context_retains);
    CHECK(holds_steps(host, lent, -1, -1) && cuDevicePrimaryCtxRelease_v2(0) == 0);
}

static void a_tensor_on_a_gpu_goes_through_dlpack_and_outlives_its_context(tide_context *ctx)
{
    tide_context *other;
    struct DLManagedTensorVersioned *shared;
    tide_tensor *x;
    CHECK_OK(tide_open(&other));
    CHECK_OK(tide_to_dlpack(other, counting_on_gpu(other, (tide_list){1, {100}}), &shared));
    tide_close(other);
    CHECK_OK(tide_from_dlpack(ctx, shared, &x));
    CHECK(tide_device_of(x) == GPU && holds_steps(ctx, x, 1, 1));
}

const test adoption_tests[] = {TEST(work_goes_on_the_hosts_stream_which_outlives_tide),
                               TEST(a_tensor_on_a_gpu_goes_through_dlpack_and_outlives_its_context),
                               {0}};
