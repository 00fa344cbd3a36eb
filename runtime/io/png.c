/* PNG through libpng, which reports an error by a longjmp. All that must be freed is therefore in the decoder. */
#include "io/image.h"
#include "io/message.h"

#ifdef TD_LIBPNG
#include <png.h>

#include "core/context.h"

typedef struct decoder {
    td_stream *stream;
    png_structp png;
    png_infop info;
    tide_status failure; /* set before the jump */
    bool starved;
} decoder;

static void on_error(png_structp png, png_const_charp message)
{
    decoder *d = png_get_error_ptr(png);
    tide_context *ctx = d->stream->source->ctx;
    d->failure = d->starved ? td_fail_memory(ctx) : td_refuse(ctx, "the file is damaged (%s)", message);
    png_longjmp(png, 1);
}

static void on_warning(png_structp png, png_const_charp message)
{
    (void)png, (void)message;
}

/* It also tells a lack of memory from damage, which libpng reports alike. */
static png_voidp allocate(png_structp png, png_alloc_size_t size)
{
    decoder *d = png_get_mem_ptr(png);
    void *block = td_malloc(d->stream->source->ctx->heap, size);
    d->starved |= !block;
    return block;
}

static void deallocate(png_structp png, png_voidp block)
{
    (void)png;
    td_free(block);
}

static void read_bytes(png_structp png, png_bytep buffer, size_t length)
{
    decoder *d = png_get_io_ptr(png);
    d->failure = td_read_exactly(d->stream, buffer, (int64_t)length, "chunks");
    if (d->failure != TIDE_OK)
        png_longjmp(png, 1);
}

static tide_status read_header(decoder *d)
{
    png_set_read_fn(d->png, d, read_bytes);
    png_set_user_limits(d->png, PNG_UINT_31_MAX, PNG_UINT_31_MAX); /* td_check_image() names the cause */
    /* Text and colour profiles are compressed too, and could be bombs. This skips all but the pixels' own chunks. */
    png_set_keep_unknown_chunks(d->png, PNG_HANDLE_CHUNK_NEVER, NULL, -1);
    png_read_info(d->png, d->info);
    int64_t height = png_get_image_height(d->png, d->info), width = png_get_image_width(d->png, d->info);
    double bytes = (double)height * (double)png_get_rowbytes(d->png, d->info);
    return td_check_image(d->stream->source, height, width, bytes / TD_BEST_DEFLATE_RATIO);
}

static tide_status read_image(decoder *d, tide_tensor **pixels)
{
    TD_TRY(read_header(d));
    png_set_expand(d->png); /* palettes, transparent colours, and fewer bits than 8 */
    png_set_scale_16(d->png);
    int passes = png_set_interlace_handling(d->png);
    png_read_update_info(d->png, d->info);
    tide_list shape = {3,
                       {png_get_image_height(d->png, d->info), png_get_image_width(d->png, d->info),
                        png_get_channels(d->png, d->info)}};
    TD_TRY(tide_empty(d->stream->source->ctx, &shape, TIDE_UINT8, TIDE_CPU, pixels));
    for (int pass = 0; pass < passes; pass++)
        for (int64_t row = 0; row < shape.items[0]; row++)
            png_read_row(d->png, (png_bytep)(*pixels)->data + row * (*pixels)->strides[0], NULL);
    png_read_end(d->png, NULL);
    return TIDE_OK;
}

static tide_status catch_errors(decoder *d, tide_tensor **pixels)
{
    if (setjmp(png_jmpbuf(d->png)))
        return d->failure;
    return read_image(d, pixels);
}

tide_status td_decode_png(td_stream *stream, tide_tensor **pixels)
{
    decoder d = {.stream = stream};
    d.png = png_create_read_struct_2(PNG_LIBPNG_VER_STRING, &d, on_error, on_warning, &d, allocate, deallocate);
    d.info = png_create_info_struct(d.png);
    tide_status status = d.info ? catch_errors(&d, pixels) : td_fail_memory(stream->source->ctx);
    png_destroy_read_struct(&d.png, &d.info, NULL);
    return status;
}
#else
tide_status td_decode_png(td_stream *stream, tide_tensor **pixels)
{
    (void)pixels;
    return td_refuse_without(stream->source->ctx, "libpng", "PNG");
}
#endif
