/* Saving: checks that the format can hold the contents, opens the sink, and calls the format's writer. */
#include <inttypes.h>

#include "core/environment.h"
#include "core/tensor.h"
#include "io/csv.h"
#include "io/formats.h"
#include "io/message.h"
#include "io/replace.h"
#include "io/stored.h"

#define refuse(ctx, ...) td_fail(ctx, TIDE_BAD_ARGUMENT, __VA_ARGS__)

static tide_status take_options(tide_context *ctx, const td_format *format, const tide_save_options *given,
                                tide_save_options *options)
{
    TD_TRY(td_require_no_trace(ctx));
    *options = (tide_save_options)TIDE_SAVE_DEFAULTS;
    TD_TRY(td_take_options(ctx, options, given, "TIDE_SAVE_DEFAULTS"));
    if (!format->write)
        return refuse(ctx, "%s files only load; Tide writes npy, npz, safetensors, csv, tsv and png", format->name);
    if (TD_BIG_ENDIAN_HOST && !format->delimiter)
        return td_fail(ctx, TIDE_UNAVAILABLE, "Tide writes %s only on little-endian machines", format->name);
    if (options->compress && format->write != td_write_npz)
        return refuse(ctx, "the option compress is for npz, not %s", format->name);
    if (options->delimiter && !format->delimiter)
        return refuse(ctx, "the option delimiter is for csv and tsv, not %s", format->name);
    return td_check_delimiter(ctx, options->delimiter);
}

/* What a format has no place for is an error, so that nothing is lost unseen. */
static tide_status check_contents(tide_context *ctx, const td_format *format, const tide_contents *contents)
{
    int64_t tensors = tide_contents_count(contents, TIDE_SECTION_TENSORS);
    if (!format->has_names && tensors != 1)
        return refuse(ctx, "%s holds one tensor, not %" PRId64 "; npz and safetensors hold any number", format->name,
                      tensors);
    if (tide_contents_count(contents, TIDE_SECTION_COLUMNS) > 0 && !format->delimiter)
        return refuse(ctx, "names of columns are for csv and tsv, not %s", format->name);
    if (tide_contents_count(contents, TIDE_SECTION_METADATA) > 0 && format->write != td_write_safetensors)
        return refuse(ctx, "metadata is for safetensors, not %s", format->name);
    return TIDE_OK;
}

static tide_status write_sink(td_sink *sink, const td_format *format, const tide_contents *contents,
                              tide_save_options options)
{
    if (!options.delimiter)
        options.delimiter = format->delimiter;
    td_environment host = td_enter_environment();
    tide_status status = format->write(sink, contents, &options);
    td_leave_environment(&host);
    return status == TIDE_OK ? td_seek(sink, sink->size) : status;
}

static tide_status write_file(tide_context *ctx, const char *path, const td_format *format,
                              const tide_contents *contents, const tide_save_options *options)
{
    td_replacement replacement;
    tide_save_options o;
    TD_TRY(take_options(ctx, format, options, &o));
    TD_TRY(check_contents(ctx, format, contents));
    TD_TRY(td_replacement_start(ctx, path, &replacement));
    td_sink sink = {.ctx = ctx, .descriptor = replacement.descriptor};
    tide_status status = write_sink(&sink, format, contents, o);
    tide_release(ctx, sink.memory);
    return td_replacement_finish(ctx, &replacement, status);
}

tide_status tide_save(tide_context *ctx, const char *path, tide_format format, const tide_contents *contents,
                      const tide_save_options *options)
{
    const td_format *row;
    TD_TRY(td_choose_format(ctx, format, path, &row));
    return td_in_file(ctx, path, write_file(ctx, path, row, contents, options));
}

tide_status tide_encode(tide_context *ctx, tide_format format, const tide_contents *contents,
                        const tide_save_options *options, tide_tensor **out)
{
    const td_format *row;
    tide_save_options o;
    TD_TRY(td_choose_format(ctx, format, NULL, &row));
    TD_TRY(take_options(ctx, row, options, &o));
    TD_TRY(check_contents(ctx, row, contents));
    td_sink sink = {.ctx = ctx, .descriptor = -1};
    TD_TRY(td_expect(&sink, 0));
    tide_status status = write_sink(&sink, row, contents, o);
    if (status == TIDE_OK)
        status = tide_slice(ctx, sink.memory, 1, 1, sink.size, 1, out);
    tide_release(ctx, sink.memory);
    return status;
}
