/* Writing safetensors. */
#include "io/formats.h"
#include "io/message.h"

#ifdef TD_JANSSON
#include <jansson.h>
#include <stdlib.h>

#include "core/util.h"
#include "io/array.h"
#include "io/contents.h"
#include "io/safetensors.h"

enum { ALIGNMENT = 8 };

/* The widest elements come first, so that every tensor is aligned for a reader that maps the file. */
static int by_width(const void *first, const void *second)
{
    const td_member *a = first, *b = second;
    int order = td_dtype_bytes(b->tensor->dtype) - td_dtype_bytes(a->tensor->dtype);
    return order != 0 ? order : strcmp(a->name, b->name);
}

/* These two give NULL when memory runs out, which whatever takes their result passes on. */
static json_t *make_shape(const tide_tensor *x)
{
    json_t *shape = json_array();
    for (int axis = 0; axis < x->rank; axis++)
        if (json_array_append_new(shape, json_integer(td_size(x, axis))) != 0) {
            json_decref(shape);
            return NULL;
        }
    return shape;
}

static json_t *make_metadata(const td_buffer *metadata)
{
    const td_member *list = (const td_member *)metadata->bytes;
    json_t *object = json_object();
    for (int64_t i = 0; i < TD_ITEMS(metadata, td_member); i++)
        if (json_object_set_new(object, list[i].name, json_string(list[i].text)) != 0) {
            json_decref(object);
            return NULL;
        }
    return object;
}

static tide_status describe(tide_context *ctx, json_t *header, const td_member *member, int64_t *offset)
{
    const tide_tensor *x = member->tensor;
    if (strcmp(member->name, TD_SAFETENSORS_METADATA) == 0)
        return td_fail(ctx, TIDE_BAD_ARGUMENT, "the format keeps this name for the option metadata");
    json_int_t start = *offset;
    TD_TRY(td_saved_bytes(ctx, x, x->dtype, offset));
    json_t *entry = json_pack("{s:s, s:o, s:[I, I]}", "dtype", td_stored_type(x->dtype)->safetensors, "shape",
                              make_shape(x), "data_offsets", start, (json_int_t)*offset);
    return json_object_set_new(header, member->name, entry) == 0 ? TIDE_OK : td_fail_memory(ctx);
}

static tide_status write_header(td_sink *sink, const json_t *header, int64_t element_bytes)
{
    size_t length = json_dumpb(header, NULL, 0, JSON_COMPACT), padded = td_round_up(length, ALIGNMENT);
    if (padded > TD_SAFETENSORS_LONGEST_HEADER)
        return td_fail(sink->ctx, TIDE_BAD_ARGUMENT, "the header would pass the format's limit of 100 MB");
    td_buffer text = {0};
    uint64_t prefix = padded;
    TD_TRY(td_expect(sink, TD_SAFETENSORS_PREFIX + (int64_t)padded + element_bytes));
    TD_TRY(td_write(sink, &prefix, sizeof prefix));
    TD_TRY(td_buffer_reserve(sink->ctx, &text, padded));
    memset(text.bytes, ' ', padded);
    bool dumped = length > 0 && json_dumpb(header, text.bytes, length, JSON_COMPACT) == length;
    tide_status status = dumped ? td_write(sink, text.bytes, (int64_t)padded) : td_fail_memory(sink->ctx);
    td_buffer_free(sink->ctx, &text);
    return status;
}

static tide_status write_all(td_sink *sink, json_t *header, td_buffer *tensors, const td_buffer *metadata)
{
    td_member *list = (td_member *)tensors->bytes;
    int64_t count = TD_ITEMS(tensors, td_member), offset = 0;
    if (!header ||
        (metadata->length > 0 && json_object_set_new(header, TD_SAFETENSORS_METADATA, make_metadata(metadata)) != 0))
        return td_fail_memory(sink->ctx);
    qsort(list, (size_t)count, sizeof *list, by_width);
    for (int64_t i = 0; i < count; i++)
        TD_TRY(td_in_member(sink->ctx, list[i].name, describe(sink->ctx, header, &list[i], &offset)));
    TD_TRY(write_header(sink, header, offset));
    for (int64_t i = 0; i < count; i++)
        TD_TRY(td_write_elements(sink, list[i].tensor, list[i].tensor->dtype));
    return TIDE_OK;
}

tide_status td_write_safetensors(td_sink *sink, const tide_contents *contents, const tide_save_options *options)
{
    (void)options;
    td_buffer tensors = {0}, metadata = {0};
    json_t *header = json_object();
    tide_status status = td_list_members(sink->ctx, contents, TIDE_SECTION_TENSORS, &tensors);
    if (status == TIDE_OK)
        status = td_list_members(sink->ctx, contents, TIDE_SECTION_METADATA, &metadata);
    if (status == TIDE_OK)
        status = write_all(sink, header, &tensors, &metadata);
    json_decref(header);
    td_buffer_free(sink->ctx, &metadata);
    td_buffer_free(sink->ctx, &tensors);
    return status;
}
#else
tide_status td_write_safetensors(td_sink *sink, const tide_contents *contents, const tide_save_options *options)
{
    (void)contents, (void)options;
    return td_refuse_without(sink->ctx, "Jansson", "safetensors");
}
#endif
