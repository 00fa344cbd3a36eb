/*
 * IDX, the format of MNIST and its kin: two zero bytes, a type, the number of dims, each size in four bytes, and the
 * elements. All is big-endian, and the whole may be gzipped.
 */
#include "core/util.h"
#include "io/array.h"
#include "io/formats.h"
#include "io/gzip.h"
#include "io/message.h"

static tide_status read_header(td_stream *stream, td_array *array)
{
    static const tide_dtype types[] = {[0x08] = TIDE_UINT8, [0x09] = TIDE_INT8,    [0x0b] = TIDE_INT16,
                                       [0x0c] = TIDE_INT32, [0x0d] = TIDE_FLOAT32, [0x0e] = TIDE_FLOAT64};
    tide_context *ctx = stream->source->ctx;
    unsigned char word[4];
    TD_TRY(td_read_exactly(stream, word, sizeof word, "header"));
    if (word[0] != 0 || word[1] != 0 || word[2] >= TD_COUNT(types) || types[word[2]] == TIDE_AUTO)
        return td_refuse(ctx, "not an IDX file: it starts with the bytes %02x %02x %02x %02x", word[0], word[1],
                         word[2], word[3]);
    if (word[3] > TIDE_MAX_DIMS)
        return td_refuse(ctx, "it has %d dims, but a tensor has at most %d", word[3], TIDE_MAX_DIMS);
    *array = (td_array){td_stored_type(types[word[2]]), .big_endian = true, .shape.count = word[3]};
    for (int axis = 0; axis < array->shape.count; axis++) {
        TD_TRY(td_read_exactly(stream, word, sizeof word, "header"));
        array->shape.items[axis] = (int64_t)word[0] << 24 | word[1] << 16 | word[2] << 8 | word[3];
    }
    return TIDE_OK;
}

static tide_status read_stream(td_stream *stream, const tide_load_options *options, tide_contents *contents)
{
    td_array array;
    TD_TRY(read_header(stream, &array));
    return td_read_array(stream, &array, "", options, contents);
}

tide_status td_read_idx(const td_source *source, const tide_load_options *options, tide_contents *contents)
{
    bool gzipped;
    td_stream plain = td_plain_stream(source, 0, source->size);
    TD_TRY(td_is_gzip(source, 0, &gzipped));
    if (!gzipped)
        return read_stream(&plain, options, contents);
    td_gzip gzip;
    tide_status status = td_gzip_open(source, &gzip);
    if (status == TIDE_OK)
        status = read_stream(&gzip.stream, options, contents);
    td_gzip_close(&gzip);
    return status;
}
