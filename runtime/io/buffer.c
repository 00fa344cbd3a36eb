#include "io/buffer.h"

#include <string.h>

#include "core/context.h"

/* Up to SCRATCH bytes are working space like a kernel's, which the limit leaves out. */
enum { SMALLEST = 256, SCRATCH = 1 << 20 };

static size_t counted(size_t capacity)
{
    return capacity > SCRATCH ? capacity : 0;
}

tide_status td_buffer_reserve(tide_context *ctx, td_buffer *buffer, size_t capacity)
{
    if (buffer->bytes && capacity <= buffer->capacity)
        return TIDE_OK;
    size_t least = buffer->bytes ? 2 * buffer->capacity : SMALLEST;
    td_buffer larger = {.length = buffer->length, .capacity = capacity > least ? capacity : least};
    void *block;
    TD_TRY(td_allocate(ctx, larger.capacity, counted(larger.capacity), &block));
    larger.bytes = block;
    if (buffer->bytes)
        memcpy(larger.bytes, buffer->bytes, buffer->length);
    td_buffer_free(ctx, buffer);
    *buffer = larger;
    return TIDE_OK;
}

tide_status td_buffer_append(tide_context *ctx, td_buffer *buffer, const void *bytes, size_t length)
{
    TD_TRY(td_buffer_reserve(ctx, buffer, buffer->length + length));
    memcpy(buffer->bytes + buffer->length, bytes, length);
    buffer->length += length;
    return TIDE_OK;
}

void td_buffer_free(tide_context *ctx, td_buffer *buffer)
{
    if (buffer->bytes)
        td_deallocate(&ctx->allocator, buffer->bytes, buffer->capacity, counted(buffer->capacity));
    *buffer = (td_buffer){0};
}
