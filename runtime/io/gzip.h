/* A gzipped source as a stream of the bytes that it stands for. */
#ifndef TD_GZIP_H
#define TD_GZIP_H

#ifdef TD_ZLIB
#include <zlib.h>
#endif

#include "io/buffer.h"
#include "io/source.h"

typedef struct td_gzip {
    td_stream stream, packed;
#ifdef TD_ZLIB
    z_stream inflater;
#endif
    td_buffer input;
    bool ended;
} td_gzip;

/* Whether the bytes at an offset start a gzip stream. */
tide_status td_is_gzip(const td_source *source, int64_t offset, bool *answer);
/* It must be closed, also after a failure, and may not move until then. */
tide_status td_gzip_open(const td_source *source, td_gzip *gzip);
void td_gzip_close(td_gzip *gzip);

#endif
