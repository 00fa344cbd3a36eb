/* An array that grows, for what a file's size decides. All zeros is an empty one. */
#ifndef TD_BUFFER_H
#define TD_BUFFER_H

#include "core/status.h"

typedef struct td_buffer {
    char *bytes;
    size_t length, capacity;
} td_buffer;

/* The number of items of a type in a buffer. */
#define TD_ITEMS(buffer, type) ((int64_t)((buffer)->length / sizeof(type)))

/* Makes the capacity at least this. A large buffer counts against the memory limit. */
tide_status td_buffer_reserve(tide_context *ctx, td_buffer *buffer, size_t capacity);
tide_status td_buffer_append(tide_context *ctx, td_buffer *buffer, const void *bytes, size_t length);
void td_buffer_free(tide_context *ctx, td_buffer *buffer);

#endif
