/* Where bytes go: a file or memory. */
#ifndef TD_SINK_H
#define TD_SINK_H

#include "core/status.h"

typedef struct td_sink {
    tide_context *ctx;
    int descriptor;      /* -1 for memory */
    tide_tensor *memory; /* NULL at first; all the bytes, or for a file those that are yet to be written */
    int64_t start;       /* the offset of the first byte in `memory` */
    int64_t position;    /* the offset of the next write, which td_seek() may put back */
    int64_t size;
} td_sink;

/* Says how many bytes there will be at least, so that memory is found for them at once. */
tide_status td_expect(td_sink *sink, int64_t bytes);
tide_status td_write(td_sink *sink, const void *bytes, int64_t length);
/* Moves to an offset from 0 to the size. A file has all its bytes after this. */
tide_status td_seek(td_sink *sink, int64_t position);

#endif
