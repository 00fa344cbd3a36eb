/* Writes PNG with zlib alone: a header, the rows deflated as they are, and an end. */
#include "core/tensor.h"
#include "io/formats.h"
#include "io/message.h"

#ifdef TD_ZLIB
#define ZLIB_CONST
#include <zlib.h>

enum { CHUNK_BYTES = 8192, MOST_SIDE = 1 << 24 };

static void put_word(uint8_t *bytes, uint64_t word)
{
    for (int i = 0; i < 4; i++)
        bytes[i] = (uint8_t)(word >> (24 - 8 * i));
}

static tide_status write_chunk(td_sink *sink, const char *type, const uint8_t *bytes, uInt length)
{
    uint8_t head[8], tail[4];
    put_word(head, length);
    memcpy(head + 4, type, 4);
    put_word(tail, crc32(crc32(0, head + 4, 4), bytes, length));
    TD_TRY(td_write(sink, head, sizeof head));
    TD_TRY(td_write(sink, bytes, length));
    return td_write(sink, tail, sizeof tail);
}

static tide_status write_deflated(td_sink *sink, z_stream *stream, const uint8_t *bytes, int64_t length, int flush)
{
    uint8_t chunk[CHUNK_BYTES];
    stream->next_in = bytes;
    stream->avail_in = (uInt)length;
    do {
        stream->next_out = chunk;
        stream->avail_out = sizeof chunk;
        (void)deflate(stream, flush); /* it allocates nothing, and its one complaint is that it had nothing to do */
        if (stream->avail_out < sizeof chunk)
            TD_TRY(write_chunk(sink, "IDAT", chunk, CHUNK_BYTES - stream->avail_out));
    } while (stream->avail_out == 0);
    return TIDE_OK;
}

static tide_status write_image(td_sink *sink, z_stream *stream, const uint8_t *pixels, const int64_t *shape)
{
    static const uint8_t COLOUR_TYPES[] = {0, 4, 2, 6}, NO_FILTER = 0;
    uint8_t header[13] = {[8] = 8, [9] = COLOUR_TYPES[shape[2] - 1]};
    put_word(header, (uint64_t)shape[1]);
    put_word(header + 4, (uint64_t)shape[0]);
    TD_TRY(td_write(sink, "\x89PNG\r\n\x1a\n", 8));
    TD_TRY(write_chunk(sink, "IHDR", header, sizeof header));
    for (int64_t row = 0, bytes = shape[1] * shape[2]; row < shape[0]; row++) {
        TD_TRY(write_deflated(sink, stream, &NO_FILTER, 1, Z_NO_FLUSH));
        TD_TRY(write_deflated(sink, stream, pixels + row * bytes, bytes, row + 1 < shape[0] ? Z_NO_FLUSH : Z_FINISH));
    }
    return write_chunk(sink, "IEND", header, 0);
}

static tide_status read_shape(tide_context *ctx, const tide_tensor *x, tide_list *shape)
{
    *shape = tide_shape(x);
    if (x->rank == 2)
        shape->items[2] = 1;
    bool fits = (x->rank == 2 || x->rank == 3) && shape->items[2] <= 4;
    for (int axis = 0; fits && axis < 3; axis++)
        fits = shape->items[axis] >= 1 && shape->items[axis] <= MOST_SIDE;
    if (!fits)
        return td_fail(ctx, TIDE_BAD_SHAPE,
                       "png holds [height, width] or [height, width, 1 to 4 channels], with sides of 1 to 2^24, not %s",
                       td_shape_text(x).chars);
    if (x->dtype != TIDE_UINT8)
        return td_fail(ctx, TIDE_BAD_DTYPE, "png holds uint8, not %s; scale to 0 to 255 and convert, or use plot.image",
                       tide_dtype_name(x->dtype));
    return TIDE_OK;
}

tide_status td_write_png(td_sink *sink, const tide_contents *contents, const tide_save_options *options)
{
    (void)options;
    tide_context *ctx = sink->ctx;
    const tide_tensor *x = tide_contents_tensor(contents, 1);
    tide_list shape;
    tide_tensor *near, *dense;
    TD_TRY(read_shape(ctx, x, &shape));
    TD_TRY(tide_to(ctx, x, TIDE_AUTO, TIDE_CPU, &near));
    tide_status status = tide_contiguous(ctx, near, &dense);
    tide_release(ctx, near);
    TD_TRY(status);
    z_stream stream = {0};
    status = deflateInit(&stream, Z_DEFAULT_COMPRESSION) == Z_OK
                 ? write_image(sink, &stream, tide_data(dense), shape.items)
                 : td_fail_memory(ctx);
    (void)deflateEnd(&stream);
    tide_release(ctx, dense);
    return status;
}
#else
tide_status td_write_png(td_sink *sink, const tide_contents *contents, const tide_save_options *options)
{
    (void)contents, (void)options;
    return td_refuse_without(sink->ctx, "zlib", "new PNG");
}
#endif
