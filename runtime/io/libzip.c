#include "io/message.h"

#ifdef TD_LIBZIP
#include "core/util.h"
#include "io/libzip.h"

static tide_status bind(tide_context *ctx, td_zip *zip)
{
    static const td_symbol symbols[] = {
#define X(name) {"zip_" #name, offsetof(td_zip, name)},
        TD_ZIP_FUNCTIONS(X)
#undef X
    };
    void *library = td_open_library(TD_LIBZIP);
    if (!library)
        return td_fail(ctx, TIDE_UNAVAILABLE, "this machine has no libzip, which npz files need (%s)",
                       td_library_error().chars);
    const char *missing = td_bind_library(library, symbols, TD_COUNT(symbols), zip);
    return missing ? td_fail(ctx, TIDE_UNAVAILABLE, "libzip has no %s; npz files need 1.6 or later", missing) : TIDE_OK;
}

tide_status td_zip_refuse(td_zip *zip, zip_error_t *error)
{
    if (zip->failure != TIDE_OK)
        return zip->failure;
    if (error->zip_err == ZIP_ER_MEMORY)
        return td_fail_memory(zip->ctx);
    if (error->zip_err == ZIP_ER_NOZIP)
        return td_refuse(zip->ctx, "not an npz file, or one that is cut short: it has no zip directory at its end");
    return td_refuse(zip->ctx, "the file is damaged or cut short (%s)", zip->error_strerror(error));
}

tide_status td_zip_open(tide_context *ctx, td_zip *zip, zip_source_callback serve, void *state, int flags)
{
    *zip = (td_zip){.ctx = ctx};
    TD_TRY(bind(ctx, zip));
    zip_error_t error = {0};
    zip_source_t *source = zip->source_function_create(serve, state, &error);
    zip->archive = source ? zip->open_from_source(source, flags, &error) : NULL;
    if (zip->archive)
        return TIDE_OK;
    tide_status status = td_zip_refuse(zip, &error);
    zip->error_fini(&error);
    zip->source_free(source);
    return status;
}

zip_int64_t td_zip_answer(td_zip *zip, tide_status status, zip_int64_t answer)
{
    if (status == TIDE_OK)
        return answer;
    zip->failure = status;
    return -1;
}

zip_int64_t td_zip_serve_usual(td_zip *zip, void *data, zip_source_cmd_t command, int64_t size)
{
    if (command == ZIP_SOURCE_STAT) {
        zip_stat_t *facts = data;
        zip->stat_init(facts);
        facts->valid = ZIP_STAT_SIZE;
        facts->size = (zip_uint64_t)size;
        return sizeof *facts;
    }
    if (command == ZIP_SOURCE_ERROR) {
        const int codes[] = {ZIP_ER_INCONS, 0}; /* but for a `failure`, only a seek out of bounds fails */
        memcpy(data, codes, sizeof codes);
        return sizeof codes;
    }
    return 0;
}
#endif
