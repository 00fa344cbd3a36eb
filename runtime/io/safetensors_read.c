/* Reading safetensors. The whole header is checked before any tensor is allocated. */
#include "io/formats.h"
#include "io/message.h"

#ifdef TD_JANSSON
#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>

#include "core/context.h"
#include "io/array.h"
#include "io/buffer.h"
#include "io/safetensors.h"

/* A header for some 400,000 tensors has this many values. Jansson takes up to VALUE_BYTES for each. */
enum { MOST_VALUES = 1 << 22, VALUE_BYTES = 256, SCRATCH = 1 << 20 };

typedef struct member {
    const char *name;
    td_array array;
    int64_t start, end; /* from the end of the header */
} member;

static tide_status read_length(td_stream *stream, int64_t *length)
{
    tide_context *ctx = stream->source->ctx;
    unsigned char start[TD_SAFETENSORS_PREFIX];
    TD_TRY(td_read_exactly(stream, start, sizeof start, "header"));
    uint64_t claimed = td_little_endian(start, sizeof start);
    if (memcmp(start, "version ", sizeof start) == 0)
        return td_refuse(ctx, "not a safetensors file, but it seems a Git LFS pointer to one; run git lfs pull");
    if (claimed > TD_SAFETENSORS_LONGEST_HEADER)
        return td_refuse(ctx, "not a safetensors file: its header claims %" PRIu64 " bytes, but the limit is 100 MB",
                         claimed);
    *length = (int64_t)claimed;
    if (*length > stream->end - stream->position)
        return td_refuse(ctx, "the file is cut short: it ends within its header");
    return TIDE_OK;
}

/* Jansson's allocator belongs to the process, so what it will take is judged beforehand. */
static tide_status check_cost(tide_context *ctx, const char *text, int64_t length)
{
    int64_t values = 0;
    bool in_string = false;
    for (int64_t i = 0; i < length; i++) {
        in_string ^= text[i] == '"';
        values += !in_string && (text[i] == ',' || text[i] == '[' || text[i] == '{');
        i += text[i] == '\\';
    }
    if (values > MOST_VALUES)
        return td_refuse(ctx, "its header has %" PRId64 " values, but the limit is %d", values, MOST_VALUES);
    int64_t cost = values * VALUE_BYTES + 3 * length;
    return td_require_room(ctx, TIDE_CPU, &ctx->allocator.usage, cost > SCRATCH ? (size_t)cost : 0);
}

static tide_status parse_header(td_stream *stream, char *text, int64_t length, json_t **header)
{
    tide_context *ctx = stream->source->ctx;
    TD_TRY(td_read_exactly(stream, text, length, "header"));
    TD_TRY(check_cost(ctx, text, length));
    json_error_t error;
    *header = json_loadb(text, (size_t)length, JSON_REJECT_DUPLICATES, &error);
    if (!*header && (!error.text[0] || json_error_code(&error) == json_error_out_of_memory))
        return td_fail_memory(ctx);
    if (!*header)
        return td_refuse(ctx, "its header is damaged at byte %d: %s", error.position, td_quote_name(error.text).chars);
    return json_is_object(*header) ? TIDE_OK : td_refuse(ctx, "its header is damaged: it is not a JSON object");
}

static tide_status read_counts(tide_context *ctx, const json_t *entry, const char *key, tide_list *list)
{
    const json_t *array = json_object_get(entry, key);
    if (!json_is_array(array))
        return td_refuse(ctx, "its header has no list '%s'", key);
    if (json_array_size(array) > TIDE_MAX_DIMS)
        return td_refuse(ctx, "its %s has %zu entries, but a tensor has at most %d dims", key, json_array_size(array),
                         TIDE_MAX_DIMS);
    list->count = (int)json_array_size(array);
    for (int i = 0; i < list->count; i++) {
        const json_t *item = json_array_get(array, (size_t)i);
        list->items[i] = json_is_integer(item) ? json_integer_value(item) : -1;
        if (list->items[i] < 0)
            return td_refuse(ctx, "entry %d of its %s is not a whole number from 0 up", i + 1, key);
    }
    return TIDE_OK;
}

static tide_status describe(tide_context *ctx, const json_t *entry, member *m)
{
    const char *dtype = json_string_value(json_object_get(entry, "dtype"));
    if (!dtype)
        return td_refuse(ctx, "its header has no string 'dtype'");
    m->array.type = td_find_safetensors_type(dtype);
    if (!m->array.type)
        return td_fail(ctx, TIDE_BAD_DTYPE, "its dtype is %s%s, which Tide does not have", td_quote_name(dtype).chars,
                       strcmp(dtype, "C64") == 0 ? " (complex)" : "");
    tide_list offsets;
    TD_TRY(read_counts(ctx, entry, "shape", &m->array.shape));
    TD_TRY(read_counts(ctx, entry, "data_offsets", &offsets));
    if (offsets.count != 2 || offsets.items[1] - offsets.items[0] != td_stored_bytes(&m->array))
        return td_refuse(ctx, "its data_offsets %s do not span %s of %s", td_list_text(&offsets).chars,
                         td_list_text(&m->array.shape).chars, dtype);
    m->start = offsets.items[0];
    m->end = offsets.items[1];
    return TIDE_OK;
}

static tide_status add_metadata(tide_context *ctx, json_t *metadata, tide_contents *contents)
{
    if (!json_is_object(metadata) && !json_is_null(metadata))
        return td_refuse(ctx, "its metadata is not a JSON object");
    for (void *at = json_object_iter(metadata); at; at = json_object_iter_next(metadata, at)) {
        const char *name = json_object_iter_key(at), *text = json_string_value(json_object_iter_value(at));
        if (!text)
            return td_refuse(ctx, "its metadata %s is not a string", td_quote_name(name).chars);
        TD_TRY(tide_contents_add_metadata(ctx, contents, name, text));
    }
    return TIDE_OK;
}

static tide_status list_members(tide_context *ctx, json_t *header, td_buffer *members, tide_contents *contents)
{
    TD_TRY(td_buffer_reserve(ctx, members, 0));
    for (void *at = json_object_iter(header); at; at = json_object_iter_next(header, at)) {
        member m = {.name = json_object_iter_key(at)};
        if (strcmp(m.name, TD_SAFETENSORS_METADATA) == 0) {
            TD_TRY(add_metadata(ctx, json_object_iter_value(at), contents));
            continue;
        }
        TD_TRY(td_in_member(ctx, m.name, describe(ctx, json_object_iter_value(at), &m)));
        TD_TRY(td_buffer_append(ctx, members, &m, sizeof m));
    }
    return TIDE_OK;
}

static int by_offset(const void *first, const void *second)
{
    const member *a = first, *b = second;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    return a->end != b->end ? (a->end < b->end ? -1 : 1) : strcmp(a->name, b->name);
}

/* With no overlap, the tensors together are no larger than the file. */
static tide_status check_tiling(tide_context *ctx, const member *members, int64_t count, int64_t size)
{
    int64_t end = 0;
    for (int64_t i = 0; i < count; end = members[i++].end) {
        const char *name = members[i].name;
        if (members[i].start < end)
            return td_refuse(ctx, "the file is damaged: %s overlaps %s", td_quote_name(name).chars,
                             td_quote_name(members[i - 1].name).chars);
        if (members[i].start > end)
            return td_refuse(ctx, "the file is damaged: there is a gap before %s", td_quote_name(name).chars);
        if (members[i].end > size)
            return td_refuse(ctx, "the file is cut short: it ends within %s", td_quote_name(name).chars);
    }
    return end == size ? TIDE_OK : td_refuse(ctx, "there are more bytes than its header calls for");
}

static tide_status read_members(const td_stream *rest, member *members, int64_t count, const tide_load_options *options,
                                tide_contents *contents)
{
    tide_context *ctx = rest->source->ctx;
    qsort(members, (size_t)count, sizeof *members, by_offset);
    TD_TRY(check_tiling(ctx, members, count, rest->end - rest->position));
    for (int64_t i = 0, total = 0; i < count; i++)
        TD_TRY(td_budget(ctx, &members[i].array, options, &total));
    for (const member *m = members; m < members + count; m++) {
        td_stream stream = td_plain_stream(rest->source, rest->position + m->start, rest->position + m->end);
        TD_TRY(td_in_member(ctx, m->name, td_read_array(&stream, &m->array, m->name, options, contents)));
    }
    return TIDE_OK;
}

tide_status td_read_safetensors(const td_source *source, const tide_load_options *options, tide_contents *contents)
{
    tide_context *ctx = source->ctx;
    td_stream stream = td_plain_stream(source, 0, source->size);
    td_buffer text = {0}, members = {0};
    json_t *header = NULL;
    int64_t length;
    TD_TRY(read_length(&stream, &length));
    TD_TRY(td_buffer_reserve(ctx, &text, (size_t)length));
    tide_status status = parse_header(&stream, text.bytes, length, &header);
    td_buffer_free(ctx, &text);
    if (status == TIDE_OK)
        status = list_members(ctx, header, &members, contents);
    if (status == TIDE_OK)
        status = read_members(&stream, (member *)members.bytes, TD_ITEMS(&members, member), options, contents);
    td_buffer_free(ctx, &members);
    json_decref(header);
    return status;
}
#else
tide_status td_read_safetensors(const td_source *source, const tide_load_options *options, tide_contents *contents)
{
    (void)options, (void)contents;
    return td_refuse_without(source->ctx, "Jansson", "safetensors");
}
#endif
