/* JPEG through libjpeg, which reports an error by a longjmp. All that must be freed is therefore in the decoder. */
#include "io/image.h"
#include "io/message.h"

#ifdef TD_LIBJPEG
#include <setjmp.h>
#include <stdio.h> /* which jpeglib.h needs */

#include <jerror.h>
#include <jpeglib.h>

#include "core/context.h"
#include "core/util.h"

/* Each scan is a pass over the whole image and may be a few bytes long. Encoders write about ten. */
enum { MOST_SCANS = 100, INPUT_BYTES = 8 << 10, INKS = 4 };

typedef struct decoder {
    struct jpeg_decompress_struct jpeg; /* first, so that callbacks find the rest */
    struct jpeg_error_mgr errors;
    struct jpeg_source_mgr input;
    struct jpeg_progress_mgr progress;
    td_stream *stream;
    tide_context *ctx;
    tide_status failure;
    jmp_buf escape;
    JOCTET buffer[INPUT_BYTES];
} decoder;

static _Noreturn void escape(decoder *d, tide_status status)
{
    d->failure = status;
    longjmp(d->escape, 1);
}

static void on_error(j_common_ptr jpeg)
{
    decoder *d = (decoder *)jpeg;
    char message[JMSG_LENGTH_MAX];
    d->errors.format_message(jpeg, message);
    if (d->errors.msg_code == JERR_OUT_OF_MEMORY)
        escape(d, td_fail_memory(d->ctx));
    escape(d, td_refuse(d->ctx, "the file is damaged, or a kind of JPEG that libjpeg lacks (%s)", message));
}

/* After most warnings libjpeg makes pixels up. These few are about headers that cameras get wrong. */
static void on_message(j_common_ptr jpeg, int level)
{
    const decoder *d = (decoder *)jpeg;
    int code = d->errors.msg_code;
    bool harmless = code == JWRN_JFIF_MAJOR || code == JWRN_ADOBE_XFORM || code == JWRN_NOT_SEQUENTIAL ||
                    (code == JWRN_EXTRANEOUS_DATA && d->jpeg.input_scan_number == 0);
    if (level < 0 && !harmless)
        on_error(jpeg);
}

static void on_progress(j_common_ptr jpeg)
{
    decoder *d = (decoder *)jpeg;
    if (d->jpeg.input_scan_number > MOST_SCANS)
        escape(d, td_refuse(d->ctx, "it has too many scans: the limit is %d", MOST_SCANS));
}

static boolean fill_input(j_decompress_ptr jpeg)
{
    decoder *d = (decoder *)jpeg;
    int64_t length = td_max(td_min(INPUT_BYTES, d->stream->end - d->stream->position), 1);
    tide_status status = td_read_exactly(d->stream, d->buffer, length, "image");
    if (status != TIDE_OK)
        escape(d, status);
    d->input.next_input_byte = d->buffer;
    d->input.bytes_in_buffer = (size_t)length;
    return TRUE;
}

static void skip_input(j_decompress_ptr jpeg, long count)
{
    decoder *d = (decoder *)jpeg;
    int64_t skipped = td_max(count, 0), buffered = td_min(skipped, (int64_t)d->input.bytes_in_buffer);
    d->input.next_input_byte += buffered;
    d->input.bytes_in_buffer -= (size_t)buffered;
    d->stream->position = td_min(d->stream->position + skipped - buffered, d->stream->end);
}

static void do_nothing(j_decompress_ptr jpeg)
{
    (void)jpeg;
}

static tide_status make_pixels(decoder *d, tide_tensor **pixels)
{
    struct jpeg_decompress_struct *jpeg = &d->jpeg;
    int64_t blocks = 0;
    for (int i = 0; i < jpeg->num_components; i++)
        blocks += (int64_t)jpeg->comp_info[i].width_in_blocks * jpeg->comp_info[i].height_in_blocks;
    /* With Huffman codes, every block takes a bit at least. */
    TD_TRY(td_check_image(d->stream->source, jpeg->image_height, jpeg->image_width,
                          jpeg->arith_code ? 0 : (double)blocks / 8));
    if (jpeg->out_color_space == JCS_UNKNOWN)
        return td_refuse(d->ctx, "its %d channels are not grey, RGB or CMYK", jpeg->num_components);
    tide_list shape = {3, {jpeg->image_height, jpeg->image_width, jpeg->out_color_space == JCS_GRAYSCALE ? 1 : 3}};
    /* Between scans, libjpeg keeps every coefficient. */
    int64_t kept = jpeg_has_multiple_scans(jpeg) ? blocks * (int64_t)sizeof(JBLOCK) : 0;
    TD_TRY(td_require_room(d->ctx, TIDE_CPU, &d->ctx->allocator.usage,
                           (size_t)(kept + shape.items[0] * shape.items[1] * shape.items[2])));
    return tide_empty(d->ctx, &shape, TIDE_UINT8, TIDE_CPU, pixels);
}

/* The inks are stored inverted, as Adobe's programs began to: 255 is none. */
static void inks_to_rgb(const JSAMPLE *inks, JSAMPLE *rgb, JDIMENSION width)
{
    for (; width > 0; width--, inks += INKS)
        for (int channel = 0; channel < 3; channel++)
            *rgb++ = (JSAMPLE)((inks[channel] * inks[3] + 127) / 255);
}

static tide_status read_image(decoder *d, tide_tensor **pixels)
{
    struct jpeg_decompress_struct *jpeg = &d->jpeg;
    jpeg_create_decompress(jpeg);
    jpeg->src = &d->input;
    jpeg->progress = &d->progress;
    jpeg_read_header(jpeg, TRUE);
    TD_TRY(make_pixels(d, pixels));
    jpeg_start_decompress(jpeg);
    JSAMPARRAY inks = jpeg->output_components == INKS
                          ? jpeg->mem->alloc_sarray((j_common_ptr)jpeg, JPOOL_IMAGE, jpeg->output_width * INKS, 1)
                          : NULL;
    while (jpeg->output_scanline < jpeg->output_height) {
        JSAMPROW row = (JSAMPROW)(*pixels)->data + jpeg->output_scanline * (*pixels)->strides[0];
        jpeg_read_scanlines(jpeg, inks ? inks : &row, 1);
        if (inks)
            inks_to_rgb(inks[0], row, jpeg->output_width);
    }
    jpeg_finish_decompress(jpeg);
    return TIDE_OK;
}

static tide_status catch_errors(decoder *d, tide_tensor **pixels)
{
    if (setjmp(d->escape))
        return d->failure;
    return read_image(d, pixels);
}

tide_status td_decode_jpeg(td_stream *stream, tide_tensor **pixels)
{
    decoder d = {.input = {NULL, 0, do_nothing, fill_input, skip_input, jpeg_resync_to_restart, do_nothing},
                 .progress.progress_monitor = on_progress,
                 .stream = stream,
                 .ctx = stream->source->ctx};
    d.jpeg.err = jpeg_std_error(&d.errors);
    d.errors.error_exit = on_error;
    d.errors.emit_message = on_message;
    tide_status status = catch_errors(&d, pixels);
    jpeg_destroy_decompress(&d.jpeg);
    return status;
}
#else
tide_status td_decode_jpeg(td_stream *stream, tide_tensor **pixels)
{
    (void)pixels;
    return td_refuse_without(stream->source->ctx, "libjpeg", "JPEG");
}
#endif
