#include "io/array.h"

#include <inttypes.h>

#include "core/context.h"
#include "core/layout.h"
#include "core/util.h"
#include "io/contents.h"
#include "io/message.h"
#include "ops/operands.h"

/* What must be converted or moved goes through this many bytes at a time, so that it is never in memory twice. */
enum { PIECE_BYTES = 1 << 20 };
static const int64_t LARGEST_FILE = (int64_t)1 << 60;

static int64_t bytes_of(const tide_list *shape, int size)
{
    int64_t bytes = size;
    for (int axis = 0; axis < shape->count; axis++)
        if (__builtin_mul_overflow(bytes, shape->items[axis], &bytes))
            bytes = INT64_MAX;
    return bytes;
}

static tide_dtype loaded_dtype(const td_array *array, const tide_load_options *options)
{
    return options->dtype == TIDE_AUTO ? array->type->dtype : options->dtype;
}

int64_t td_stored_bytes(const td_array *array)
{
    return bytes_of(&array->shape, array->type->size);
}

tide_status td_require_in_stream(const td_stream *stream, const td_array *array)
{
    if (td_stored_bytes(array) <= stream->end - stream->position)
        return TIDE_OK;
    return td_refuse(stream->source->ctx,
                     "the file is damaged or cut short: its %" PRId64 " bytes cannot hold %s of %s",
                     stream->source->size, td_list_text(&array->shape).chars, tide_dtype_name(array->type->dtype));
}

tide_status td_budget(tide_context *ctx, const td_array *array, const tide_load_options *options, int64_t *total)
{
    *total += td_min(bytes_of(&array->shape, td_dtype_bytes(loaded_dtype(array, options))), INT64_MAX - *total);
    return td_require_room(ctx, options->device, td_usage_of(ctx, options->device), (size_t)*total);
}

/* Reads elements into memory that has room for them once they are widened. */
static tide_status read_run(td_stream *stream, const td_array *array, char *elements, int64_t count)
{
    const td_stored *type = array->type;
    TD_TRY(td_read_exactly(stream, elements, count * type->size, "elements"));
    if (array->big_endian != TD_BIG_ENDIAN_HOST)
        td_swap_bytes(elements, count, type->size);
    if (type->widen && !type->widen(elements, count))
        return td_fail(stream->source->ctx, TIDE_BAD_DTYPE, "a uint64 value is too large for int64");
    return TIDE_OK;
}

/* A 1-d view of `count` elements of a tensor that has no gaps, in their order in memory. */
static tide_status view_run(tide_context *ctx, const tide_tensor *x, int64_t first, int64_t count, tide_tensor **out)
{
    td_dim size = td_dim_of(count);
    return td_tensor_view(ctx, x, (td_dims){1, &size}, &(td_placement){first, {1}}, out);
}

static tide_status place_piece(tide_context *ctx, const tide_tensor *piece, const tide_tensor *x, int64_t first)
{
    int size = td_dtype_bytes(x->dtype);
    if (piece->dtype == x->dtype)
        return td_upload(ctx, x->device, x->data + first * size, piece->data, (size_t)(piece->count * size));
    tide_tensor *place;
    TD_TRY(view_run(ctx, x, first, piece->count, &place));
    tide_status status = tide_copy(ctx, place, td_tensor_value(piece));
    tide_release(ctx, place);
    return status;
}

static tide_status read_piece(td_stream *stream, const td_array *array, const tide_tensor *x, int64_t first,
                              int64_t count)
{
    tide_context *ctx = stream->source->ctx;
    tide_tensor *piece;
    TD_TRY(tide_empty(ctx, &(tide_list){1, {count}}, array->type->dtype, TIDE_CPU, &piece));
    tide_status status = read_run(stream, array, piece->data, count);
    if (status == TIDE_OK)
        status = place_piece(ctx, piece, x, first);
    tide_release(ctx, piece);
    return status;
}

static tide_status read_elements(td_stream *stream, const td_array *array, const tide_tensor *x)
{
    if (x->device == TIDE_CPU && x->dtype == array->type->dtype)
        return read_run(stream, array, x->data, x->count);
    int64_t most = PIECE_BYTES / td_dtype_bytes(array->type->dtype);
    for (int64_t first = 0; first < x->count; first += most)
        TD_TRY(read_piece(stream, array, x, first, td_min(most, x->count - first)));
    return TIDE_OK;
}

/* Reading on also makes a compressed stream verify its checksum. */
static tide_status require_end(td_stream *stream, const td_array *array)
{
    char extra;
    int64_t got;
    TD_TRY(td_read_some(stream, &extra, 1, &got));
    if (got > 0)
        return td_refuse(stream->source->ctx, "there are more bytes than its shape %s calls for",
                         td_list_text(&array->shape).chars);
    return TIDE_OK;
}

tide_status td_read_array(td_stream *stream, const td_array *array, const char *name, const tide_load_options *options,
                          tide_contents *contents)
{
    tide_context *ctx = stream->source->ctx;
    td_spec spec = {.dtype = loaded_dtype(array, options), .device = options->device};
    int reversed[TIDE_MAX_DIMS];
    for (int place = 0; place < array->shape.count; place++)
        reversed[place] = array->shape.count - 1 - place;
    tide_tensor *x;
    TD_TRY(td_require_in_stream(stream, array));
    TD_TRY(td_list_to_shape(ctx, &array->shape, &spec.shape));
    TD_TRY(td_tensor_new(ctx, &spec, array->column_major ? reversed : NULL, &x));
    tide_status status = read_elements(stream, array, x);
    return td_hand_over(ctx, status == TIDE_OK ? require_end(stream, array) : status, x, name, options, contents);
}

/* A view of at most `most` elements that starts at offset `first`: whole inner axes, and a range of the next one. */
static tide_status view_block(tide_context *ctx, const tide_tensor *x, int64_t first, int64_t most, tide_tensor **out)
{
    int cut = x->rank - 1;
    int64_t inner = 1;
    for (; cut > 0 && inner * td_size(x, cut) <= most; cut--)
        inner *= td_size(x, cut);
    td_shape shape;
    td_placement placement = {0};
    td_shape_set(&shape, (td_dims){x->rank - cut, x->sizes + cut});
    memcpy(placement.strides, x->strides + cut, (size_t)shape.rank * sizeof *x->strides);
    int64_t rest = first / inner;
    shape.at[0] = td_dim_of(td_min(most / inner, td_size(x, cut) - rest % td_size(x, cut)));
    for (int axis = cut; axis >= 0; rest /= td_size(x, axis), axis--)
        placement.offset += rest % td_size(x, axis) * x->strides[axis];
    return td_tensor_view(ctx, x, td_shape_dims(&shape), &placement, out);
}

tide_status td_take_piece(tide_context *ctx, const tide_tensor *x, tide_dtype dtype, int64_t first, tide_tensor **out)
{
    TD_TRY(td_require_readable(ctx, x));
    if (x->device == TIDE_CPU && x->dtype == dtype && tide_is_contiguous(x))
        return view_run(ctx, x, first, x->count - first, out);
    tide_tensor *block, *dense = NULL;
    TD_TRY(x->rank == 0 ? view_run(ctx, x, 0, 1, &block)
                        : view_block(ctx, x, first, PIECE_BYTES / td_dtype_bytes(dtype), &block));
    tide_status status = td_on_host(ctx, block, &dense);
    if (status == TIDE_OK)
        status = tide_to(ctx, dense, dtype, TIDE_CPU, out);
    tide_release(ctx, dense);
    tide_release(ctx, block);
    return status;
}

tide_status td_saved_bytes(tide_context *ctx, const tide_tensor *x, tide_dtype dtype, int64_t *total)
{
    if (x->count > (LARGEST_FILE - *total) / td_dtype_bytes(dtype))
        return td_fail(ctx, TIDE_BAD_SHAPE, "the shape %s is too large for a file", td_shape_text(x).chars);
    *total += x->count * td_dtype_bytes(dtype);
    return TIDE_OK;
}

tide_status td_write_elements(td_sink *sink, const tide_tensor *x, tide_dtype dtype)
{
    for (int64_t first = 0; first < x->count;) {
        tide_tensor *piece;
        TD_TRY(td_take_piece(sink->ctx, x, dtype, first, &piece));
        tide_status status = td_write(sink, piece->data, piece->count * td_dtype_bytes(dtype));
        first += piece->count;
        tide_release(sink->ctx, piece);
        TD_TRY(status);
    }
    return TIDE_OK;
}
