/* Loading: checks the options, opens the source, and calls the format's reader. */
#include "core/dtype.h"
#include "core/environment.h"
#include "core/file.h"
#include "core/tensor.h"
#include "io/csv.h"
#include "io/formats.h"
#include "io/message.h"

static tide_status take_options(tide_context *ctx, const td_format *format, const tide_load_options *given,
                                tide_load_options *o)
{
    TD_TRY(td_require_no_trace(ctx));
    *o = (tide_load_options)TIDE_LOAD_DEFAULTS;
    TD_TRY(td_take_options(ctx, o, given, "TIDE_LOAD_DEFAULTS"));
    const char *of_text = o->columns ? "columns" : o->delimiter ? "delimiter" : o->decimal ? "decimal" : "header";
    if (!format->delimiter && (o->columns || o->delimiter || o->decimal || o->header != TIDE_HEADER_AUTO))
        return td_fail(ctx, TIDE_BAD_ARGUMENT, "the option %s is for csv and tsv, not %s", of_text, format->name);
    if ((unsigned)o->header > TIDE_HEADER_ABSENT)
        return td_fail(ctx, TIDE_BAD_ARGUMENT, "%d is not a tide_header", (int)o->header);
    if (o->decimal && o->decimal != '.' && o->decimal != ',')
        return td_fail(ctx, TIDE_BAD_ARGUMENT, "decimal is %s, but must be '.' or ','", td_quote(&o->decimal, 1).chars);
    tide_dtype dtype = o->dtype;
    TD_TRY(td_check_delimiter(ctx, o->delimiter));
    TD_TRY(td_choose_dtype(ctx, &dtype, TIDE_FLOAT64));
    return tide_open_device(ctx, o->device);
}

static tide_status read_source(const td_source *source, const td_format *format, const tide_load_options *options,
                               tide_contents **out)
{
    tide_contents *contents;
    TD_TRY(tide_contents_new(source->ctx, &contents));
    td_environment host = td_enter_environment();
    tide_status status = format->read(source, options, contents);
    td_leave_environment(&host);
    if (status == TIDE_OK)
        *out = contents;
    else
        tide_contents_free(source->ctx, contents);
    return status;
}

static tide_status read_file(tide_context *ctx, const char *path, const td_format *format,
                             const tide_load_options *options, tide_contents **out)
{
    td_source source;
    tide_load_options o;
    TD_TRY(take_options(ctx, format, options, &o));
    TD_TRY(td_source_open(ctx, path, &source));
    tide_status status = read_source(&source, format, &o, out);
    td_close_file(source.descriptor);
    return status;
}

tide_status tide_load(tide_context *ctx, const char *path, tide_format format, const tide_load_options *options,
                      tide_contents **out)
{
    const td_format *row;
    TD_TRY(td_choose_format(ctx, format, path, &row));
    return td_in_file(ctx, path, read_file(ctx, path, row, options, out));
}

tide_status tide_decode(tide_context *ctx, const void *bytes, size_t length, tide_format format,
                        const tide_load_options *options, tide_contents **out)
{
    const td_format *row;
    tide_load_options o;
    TD_TRY(td_choose_format(ctx, format, NULL, &row));
    TD_TRY(take_options(ctx, row, options, &o));
    return read_source(&(td_source){ctx, -1, bytes, (int64_t)length}, row, &o, out);
}

tide_status tide_load_idx(tide_context *ctx, const char *path, tide_tensor **out)
{
    tide_contents *contents;
    TD_TRY(tide_load(ctx, path, TIDE_FORMAT_IDX, NULL, &contents));
    *out = tide_retain(tide_contents_tensor(contents, 1));
    tide_contents_free(ctx, contents);
    return TIDE_OK;
}
