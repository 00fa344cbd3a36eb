#include "io/gzip.h"

#include "core/util.h"
#include "io/message.h"

tide_status td_is_gzip(const td_source *source, int64_t offset, bool *answer)
{
    unsigned char start[2] = {0};
    TD_TRY(td_source_read(source, offset, start, td_min(sizeof start, source->size - offset)));
    *answer = start[0] == 0x1f && start[1] == 0x8b;
    return TIDE_OK;
}

#ifdef TD_ZLIB
enum { INPUT_BYTES = 128 << 10, LONGEST_READ = 1 << 30, GZIP_WINDOW = 16 + MAX_WBITS };

static tide_status refill(td_gzip *gzip)
{
    int64_t got;
    TD_TRY(td_read_some(&gzip->packed, gzip->input.bytes, INPUT_BYTES, &got));
    gzip->inflater.next_in = (Bytef *)gzip->input.bytes;
    gzip->inflater.avail_in = (uInt)got;
    return TIDE_OK;
}

/* As for gzip itself, streams one after another are one file, and any other bytes at the end are padding. */
static tide_status start_next(td_gzip *gzip)
{
    bool more;
    TD_TRY(td_is_gzip(gzip->stream.source, gzip->packed.position - gzip->inflater.avail_in, &more));
    gzip->ended = !more || inflateReset(&gzip->inflater) != Z_OK;
    return TIDE_OK;
}

static tide_status read_inflated(td_stream *stream, void *buffer, int64_t wanted, int64_t *got)
{
    td_gzip *gzip = (td_gzip *)stream;
    z_stream *z = &gzip->inflater;
    z->next_out = buffer;
    z->avail_out = (uInt)td_min(wanted, LONGEST_READ);
    while (z->next_out == buffer && !gzip->ended) {
        if (z->avail_in == 0)
            TD_TRY(refill(gzip));
        int code = inflate(z, Z_NO_FLUSH);
        if (code == Z_MEM_ERROR)
            return td_fail_memory(stream->source->ctx);
        if (code != Z_OK && code != Z_STREAM_END)
            return td_refuse(stream->source->ctx, "the file is damaged or cut short (%s)",
                             z->msg ? z->msg : "unexpected end of file");
        if (code == Z_STREAM_END)
            TD_TRY(start_next(gzip));
    }
    *got = z->next_out - (Bytef *)buffer;
    return TIDE_OK;
}

tide_status td_gzip_open(const td_source *source, td_gzip *gzip)
{
    int64_t most = td_min(source->size, INT64_MAX / TD_BEST_DEFLATE_RATIO) * TD_BEST_DEFLATE_RATIO;
    *gzip = (td_gzip){.stream = {source, read_inflated, 0, most}, .packed = td_plain_stream(source, 0, source->size)};
    TD_TRY(td_buffer_reserve(source->ctx, &gzip->input, INPUT_BYTES));
    return inflateInit2(&gzip->inflater, GZIP_WINDOW) == Z_OK ? TIDE_OK : td_fail_memory(source->ctx);
}

void td_gzip_close(td_gzip *gzip)
{
    inflateEnd(&gzip->inflater);
    td_buffer_free(gzip->stream.source->ctx, &gzip->input);
}
#else
tide_status td_gzip_open(const td_source *source, td_gzip *gzip)
{
    (void)gzip;
    return td_refuse_without(source->ctx, "zlib", "gzipped");
}

void td_gzip_close(td_gzip *gzip)
{
    (void)gzip;
}
#endif
