/* Where bytes come from: a file or memory, read at any offset or as a stream. */
#ifndef TD_SOURCE_H
#define TD_SOURCE_H

#include "core/status.h"

/* No deflated stream grows by more than this, so a header that claims more is wrong. */
enum { TD_BEST_DEFLATE_RATIO = 1032 };

typedef struct td_source {
    tide_context *ctx;
    int descriptor; /* -1 for memory */
    const char *bytes;
    int64_t size;
} td_source;

/* Opens a regular file. After success the caller closes its descriptor. */
tide_status td_source_open(tide_context *ctx, const char *path, td_source *source);
/* Reads bytes that lie within the source. */
tide_status td_source_read(const td_source *source, int64_t offset, void *buffer, int64_t bytes);

/* Bytes in order. A stream that decompresses starts a larger struct with this one. */
typedef struct td_stream td_stream;
struct td_stream {
    const td_source *source;
    /* Reads up to `wanted` > 0 bytes; none means the end, by when any checksum has been verified. */
    tide_status (*read)(td_stream *stream, void *buffer, int64_t wanted, int64_t *got);
    int64_t position;
    int64_t end; /* the stream cannot go past this position, and a plain one ends exactly there */
};

/* The bytes of a source from one offset up to another. */
td_stream td_plain_stream(const td_source *source, int64_t start, int64_t end);
/* Reads `wanted` bytes, or fewer if the stream ends first. */
tide_status td_read_some(td_stream *stream, void *buffer, int64_t wanted, int64_t *got);
/* Reads bytes that must be there. `part` names them in the error, as in "header". */
tide_status td_read_exactly(td_stream *stream, void *buffer, int64_t bytes, const char *part);

static inline uint64_t td_little_endian(const unsigned char *bytes, int size)
{
    uint64_t value = 0;
    while (size-- > 0)
        value = value << 8 | bytes[size];
    return value;
}

#endif
