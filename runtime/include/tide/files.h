/* Files. A part of tide.h, which is the header to include. */
#ifndef TIDE_FILES_H
#define TIDE_FILES_H

/* Reads an IDX file, plain or gzipped, to the CPU. */
tide_status tide_load_idx(tide_context *ctx, const char *path, tide_tensor **out);

#endif
