/* NumPy's npy: a magic string, a version, the length of a header that is a Python dict, and the elements. */
#include "io/npy.h"

#include <inttypes.h>
#include <stdio.h>

#include "core/util.h"
#include "io/buffer.h"
#include "io/formats.h"
#include "io/message.h"

enum { MAGIC_SIZE = 6, PREAMBLE_SIZE = 10, ALIGNMENT = 64, LONGEST_HEADER = 1 << 20 };
static const char MAGIC[] = "\x93NUMPY";

static tide_status read_preamble(td_stream *stream, int64_t *header_length)
{
    tide_context *ctx = stream->source->ctx;
    unsigned char start[MAGIC_SIZE + 2], length[4] = {0};
    TD_TRY(td_read_exactly(stream, start, sizeof start, "header"));
    if (memcmp(start, MAGIC, MAGIC_SIZE) != 0)
        return td_refuse(ctx, "not an npy file: it starts with %s", td_quote((const char *)start, sizeof start).chars);
    int major = start[MAGIC_SIZE], minor = start[MAGIC_SIZE + 1];
    if (major < 1 || major > 3 || minor != 0)
        return td_refuse(ctx, "it is npy version %d.%d, but Tide reads 1.0, 2.0 and 3.0", major, minor);
    TD_TRY(td_read_exactly(stream, length, major == 1 ? 2 : 4, "header"));
    *header_length = (int64_t)td_little_endian(length, 4);
    if (*header_length > LONGEST_HEADER)
        return td_refuse(ctx, "its header claims %" PRId64 " bytes, but the limit is 1 MiB", *header_length);
    if (*header_length > stream->end - stream->position)
        return td_refuse(ctx, "the file is cut short: it ends within its header");
    return TIDE_OK;
}

static tide_status read_dict(td_stream *stream, char *text, int64_t length, td_array *array)
{
    TD_TRY(td_read_exactly(stream, text, length, "header"));
    text[length] = '\0';
    return td_parse_npy_dict(stream->source->ctx, text, array);
}

tide_status td_read_npy_header(td_stream *stream, td_array *array)
{
    tide_context *ctx = stream->source->ctx;
    int64_t length;
    td_buffer text = {0};
    TD_TRY(read_preamble(stream, &length));
    TD_TRY(td_buffer_reserve(ctx, &text, (size_t)length + 1));
    tide_status status = read_dict(stream, text.bytes, length, array);
    td_buffer_free(ctx, &text);
    return status == TIDE_OK ? td_require_in_stream(stream, array) : status;
}

tide_status td_read_npy(const td_source *source, const tide_load_options *options, tide_contents *contents)
{
    td_stream stream = td_plain_stream(source, 0, source->size);
    td_array array;
    TD_TRY(td_read_npy_header(&stream, &array));
    return td_read_array(&stream, &array, "", options, contents);
}

td_npy_header td_make_npy_header(const tide_tensor *x)
{
    td_npy_header header = {.dtype = x->dtype == TIDE_BFLOAT16 ? TIDE_FLOAT32 : x->dtype};
    const td_stored *type = td_stored_type(header.dtype);
    td_text shape = td_shape_text(x);
    int end = PREAMBLE_SIZE + snprintf(header.bytes + PREAMBLE_SIZE, sizeof header.bytes - PREAMBLE_SIZE,
                                       "{'descr': '%c%s', 'fortran_order': False, 'shape': (%.*s%s), }",
                                       type->size == 1 ? '|' : '<', type->npy, (int)strlen(shape.chars) - 2,
                                       shape.chars + 1, x->rank == 1 ? "," : "");
    header.length = (int)td_round_up((size_t)end + 1, ALIGNMENT);
    memset(header.bytes + end, ' ', (size_t)(header.length - end));
    header.bytes[header.length - 1] = '\n';
    int length = header.length - PREAMBLE_SIZE;
    memcpy(header.bytes, MAGIC, MAGIC_SIZE);
    memcpy(header.bytes + MAGIC_SIZE, (uint8_t[]){1, 0, (uint8_t)length, (uint8_t)(length >> 8)}, 4);
    return header;
}

tide_status td_write_npy(td_sink *sink, const tide_contents *contents, const tide_save_options *options)
{
    (void)options;
    const tide_tensor *x = tide_contents_tensor(contents, 1);
    td_npy_header header = td_make_npy_header(x);
    int64_t size = header.length;
    TD_TRY(td_saved_bytes(sink->ctx, x, header.dtype, &size));
    TD_TRY(td_expect(sink, size));
    TD_TRY(td_write(sink, header.bytes, header.length));
    return td_write_elements(sink, x, header.dtype);
}
