/* A context's settings and its last error. */
#include "core/context.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "core/dtype.h"

void td_set_error(tide_context *ctx, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(ctx->error, sizeof ctx->error, format, arguments);
    va_end(arguments);
}

const char *tide_error(const tide_context *ctx)
{
    return ctx ? ctx->error : "out of memory";
}

tide_status tide_set_num_threads(tide_context *ctx, int64_t count)
{
    if (count < 1 || count > TIDE_MAX_THREADS)
        return td_fail(ctx, TIDE_BAD_ARGUMENT, "the count is %" PRId64 ", but must be from 1 to %d", count,
                       TIDE_MAX_THREADS);
    ctx->threads = (int)count;
    return TIDE_OK;
}

int tide_get_num_threads(const tide_context *ctx)
{
    return ctx->threads;
}

tide_status tide_set_default_dtype(tide_context *ctx, tide_dtype dtype)
{
    TD_TRY(td_choose_dtype(ctx, &dtype, TIDE_FLOAT32));
    if (!td_is_float(dtype))
        return td_fail(ctx, TIDE_BAD_DTYPE, "the default dtype must be a float, not %s", tide_dtype_name(dtype));
    ctx->default_dtype = dtype;
    return TIDE_OK;
}

tide_dtype tide_get_default_dtype(const tide_context *ctx)
{
    return ctx->default_dtype;
}
