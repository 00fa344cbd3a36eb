/* The mock engine's own ops. */
#include "ops.h"

#include <math.h>

#include "core/status.h"

#define MIX(name, T)                                                             \
    static void name(void *user, void *out, const void *const *in, size_t count) \
    {                                                                            \
        (void)user;                                                              \
        const T *a = in[0], *b = in[1], *t = in[2];                              \
        for (size_t i = 0; i < count; i++)                                       \
            ((T *)out)[i] = a[i] + (b[i] - a[i]) * t[i];                         \
    }
MIX(mix_floats, float)
MIX(mix_doubles, double)

static void halve(void *user, void *out, const void *const *in, size_t count)
{
    (void)user;
    for (size_t i = 0; i < count; i++)
        ((float *)out)[i] = ((const float *)in[0])[i] / 2;
}

static const char *nearest(void *user, const tide_tensor *const *inputs, const tide_tensor *const *results)
{
    (void)user;
    const float *points = tide_data(inputs[0]), *place = tide_data(inputs[1]);
    float *distances = tide_data(results[1]);
    int64_t best = 0, count = tide_numel(results[1]);
    for (int64_t i = 0; i < count; i++) {
        distances[i] = hypotf(points[2 * i] - place[0], points[2 * i + 1] - place[1]);
        best = distances[i] < distances[best] ? i : best;
    }
    *(int64_t *)tide_data(results[0]) = best + 1;
    return count > 0 ? NULL : "there are no points";
}

tide_status add_ops(struct lua_State *L)
{
    const tide_scalar_op_options scalars[] = {
        {sizeof scalars[0], "mix", 3, mix_floats, mix_doubles, NULL, "a + (b - a) * c"},
        {sizeof scalars[0], "halve", 1, halve, NULL, NULL, NULL},
    };
    const tide_tensor_op_options search = {sizeof search, "nearest", "float32[n, 2], float32[2] -> int64[], float32[n]",
                                           nearest,       NULL,      false};
    tide_context *ctx = tide_lua_context(L);
    const tide_op *op;
    const tide_tensor_op *tensor_op;
    for (int i = 0; i < 2; i++) {
        TD_TRY(tide_register_scalar_op(ctx, &scalars[i], &op));
        TD_TRY(tide_lua_add_scalar_op(L, op));
    }
    TD_TRY(tide_register_tensor_op(ctx, &search, &tensor_op));
    return tide_lua_add_tensor_op(L, tensor_op);
}
