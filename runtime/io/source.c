#include "io/source.h"

#include <errno.h>
#include <stdatomic.h>

#include "core/file.h"
#include "core/util.h"
#include "cpu/backend.h"
#include "io/message.h"

enum { SHARE = 2 << 20, SHRANK = -1 };

tide_status td_source_open(tide_context *ctx, const char *path, td_source *source)
{
    int64_t size;
    int descriptor = td_open_file(path, &size);
    if (descriptor < 0)
        return descriptor == TD_NOT_REGULAR ? td_refuse(ctx, "not a regular file") : td_refuse_errno(ctx, errno);
    *source = (td_source){ctx, descriptor, NULL, size};
    return TIDE_OK;
}

typedef struct reading {
    int descriptor;
    int64_t offset, bytes;
    char *buffer;
    atomic_int *problem; /* an errno, or SHRANK */
} reading;

static void read_shares(const void *argument, int64_t first, int64_t end, char *scratch)
{
    (void)scratch;
    const reading *r = argument;
    for (int64_t done = first * SHARE, last = td_min(end * SHARE, r->bytes); done < last;) {
        int64_t got = td_read_at(r->descriptor, r->buffer + done, last - done, r->offset + done);
        if (got <= 0) {
            atomic_store(r->problem, got == 0 ? SHRANK : errno);
            return;
        }
        done += got;
    }
}

/* A cached file is read at the speed of one core's page faults and copies, so a long read is shared among threads.
 * Mapping the file would save the copy, but would end the process if another cut the file short. */
tide_status td_source_read(const td_source *source, int64_t offset, void *buffer, int64_t bytes)
{
    tide_context *ctx = source->ctx;
    if (bytes == 0)
        return TIDE_OK;
    if (source->descriptor < 0) {
        memcpy(buffer, source->bytes + offset, (size_t)bytes);
        return TIDE_OK;
    }
    atomic_int problem = 0;
    reading r = {source->descriptor, offset, bytes, buffer, &problem};
    TD_TRY(td_cpu_spread((td_cpu *)ctx->devices[TIDE_CPU], ctx,
                         &(td_work){read_shares, &r, td_ceil_div(bytes, SHARE), SHARE, 0}));
    if (problem == SHRANK)
        return td_refuse(ctx, "the file was cut short while it was being read");
    return problem == 0 ? TIDE_OK : td_refuse_errno(ctx, problem);
}

static tide_status read_plain(td_stream *stream, void *buffer, int64_t wanted, int64_t *got)
{
    *got = td_min(wanted, stream->end - stream->position);
    return td_source_read(stream->source, stream->position, buffer, *got);
}

td_stream td_plain_stream(const td_source *source, int64_t start, int64_t end)
{
    return (td_stream){source, read_plain, start, end};
}

tide_status td_read_some(td_stream *stream, void *buffer, int64_t wanted, int64_t *got)
{
    *got = 0;
    for (int64_t part = 1; *got < wanted && part > 0; *got += part) {
        TD_TRY(stream->read(stream, (char *)buffer + *got, wanted - *got, &part));
        stream->position += part;
    }
    return TIDE_OK;
}

tide_status td_read_exactly(td_stream *stream, void *buffer, int64_t bytes, const char *part)
{
    int64_t got;
    TD_TRY(td_read_some(stream, buffer, bytes, &got));
    return got == bytes ? TIDE_OK
                        : td_refuse(stream->source->ctx, "the file is cut short: it ends within its %s", part);
}
