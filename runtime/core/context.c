/* A context's settings and its last error. */
#include "core/context.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "core/dtype.h"

void td_set_error(tide_context *ctx, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(ctx->error, sizeof ctx->error, format, arguments);
    va_end(arguments);
}

bool td_overlay_options(void *options, const void *given)
{
    size_t size = *(size_t *)options, known = given ? *(const size_t *)given : size;
    if (known <= sizeof(size_t))
        return false;
    if (given)
        memcpy(options, given, known < size ? known : size);
    return true;
}

tide_status td_take_options(tide_context *ctx, void *options, const void *given, const char *defaults)
{
    if (!td_overlay_options(options, given))
        return td_fail(ctx, TIDE_BAD_ARGUMENT, "the options must start from %s", defaults);
    return TIDE_OK;
}

const char *td_fault_in_options(const tide_context_options *given)
{
    tide_context_options o = TIDE_CONTEXT_DEFAULTS;
    return !td_overlay_options(&o, given)                          ? "the options must start from TIDE_CONTEXT_DEFAULTS"
           : !o.allocate != !o.deallocate                          ? "allocate and deallocate must be given together"
           : o.memory_cap < 0                                      ? "memory_cap cannot be negative"
           : o.max_threads < 0 || o.max_threads > TIDE_MAX_THREADS ? "max_threads must be from 0 to 1024"
                                                                   : NULL;
}

const char *tide_error(const tide_context *ctx)
{
    return ctx ? ctx->error : "out of memory";
}

tide_status tide_set_num_threads(tide_context *ctx, int64_t count)
{
    int hosts = ctx->heap->host.max_threads, most = hosts > 0 ? hosts : TIDE_MAX_THREADS;
    if (count < 1 || count > most)
        return td_fail(ctx, TIDE_BAD_ARGUMENT, "the count is %" PRId64 ", but must be from 1 to %d%s", count, most,
                       hosts > 0 ? ", which is all that the host allows" : "");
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
