#include "io/contents.h"

#include <stdlib.h>

#include "core/context.h"
#include "io/message.h"

enum { SECTIONS = TIDE_SECTION_METADATA + 1 };

typedef struct entry {
    size_t name, text; /* offsets among the strings, which move as they grow */
    tide_tensor *tensor;
} entry;

struct tide_contents {
    td_buffer strings, entries[SECTIONS];
};

tide_status tide_contents_new(tide_context *ctx, tide_contents **out)
{
    void *block;
    TD_TRY(td_allocate(ctx, sizeof **out, 0, &block));
    *out = memset(block, 0, sizeof **out);
    return TIDE_OK;
}

int64_t tide_contents_count(const tide_contents *contents, tide_section section)
{
    return (unsigned)section < SECTIONS ? TD_ITEMS(&contents->entries[section], entry) : 0;
}

static const entry *entry_at(const tide_contents *contents, tide_section section, int64_t position)
{
    bool exists = position >= 1 && position <= tide_contents_count(contents, section);
    return exists ? (const entry *)contents->entries[section].bytes + (position - 1) : NULL;
}

const char *tide_contents_name(const tide_contents *contents, tide_section section, int64_t position)
{
    const entry *found = entry_at(contents, section, position);
    return found ? contents->strings.bytes + found->name : NULL;
}

const tide_tensor *tide_contents_tensor(const tide_contents *contents, int64_t position)
{
    const entry *found = entry_at(contents, TIDE_SECTION_TENSORS, position);
    return found ? found->tensor : NULL;
}

const char *tide_contents_metadata(const tide_contents *contents, int64_t position)
{
    const entry *found = entry_at(contents, TIDE_SECTION_METADATA, position);
    return found ? contents->strings.bytes + found->text : NULL;
}

void tide_contents_free(tide_context *ctx, tide_contents *contents)
{
    if (!contents)
        return;
    for (int64_t i = tide_contents_count(contents, TIDE_SECTION_TENSORS); i > 0; i--)
        tide_release(ctx, (tide_tensor *)tide_contents_tensor(contents, i));
    for (int section = 0; section < SECTIONS; section++)
        td_buffer_free(ctx, &contents->entries[section]);
    td_buffer_free(ctx, &contents->strings);
    td_deallocate(&ctx->allocator, contents, sizeof *contents, 0);
}

/* The caller's strings may be the contents' own, so the block that they were in is freed last. */
static tide_status add_strings(tide_context *ctx, td_buffer *strings, const char *name, const char *text)
{
    size_t name_size = strlen(name) + 1, text_size = strlen(text) + 1, length = strings->length + name_size + text_size;
    td_buffer old = {0};
    if (length > strings->capacity) {
        td_buffer larger = {0};
        TD_TRY(td_buffer_reserve(ctx, &larger, 2 * length));
        old = *strings;
        *strings = larger;
        if (old.bytes)
            memcpy(strings->bytes, old.bytes, old.length);
    }
    memcpy(strings->bytes + length - text_size - name_size, name, name_size);
    memcpy(strings->bytes + length - text_size, text, text_size);
    strings->length = length;
    td_buffer_free(ctx, &old);
    return TIDE_OK;
}

static tide_status add(tide_context *ctx, tide_contents *contents, tide_section section, td_member member)
{
    if (!member.name || !member.text)
        return td_fail(ctx, TIDE_BAD_ARGUMENT, "a name or a text is NULL");
    size_t start = contents->strings.length;
    entry added = {start, start + strlen(member.name) + 1, (tide_tensor *)member.tensor};
    TD_TRY(add_strings(ctx, &contents->strings, member.name, member.text));
    return td_buffer_append(ctx, &contents->entries[section], &added, sizeof added);
}

tide_status tide_contents_add_tensor(tide_context *ctx, tide_contents *contents, const char *name, const tide_tensor *x)
{
    if (!x)
        return td_fail(ctx, TIDE_BAD_ARGUMENT, "the tensor is NULL");
    TD_TRY(add(ctx, contents, TIDE_SECTION_TENSORS, (td_member){name ? name : "", x, ""}));
    tide_retain(x);
    return TIDE_OK;
}

tide_status tide_contents_add_column(tide_context *ctx, tide_contents *contents, const char *name)
{
    return add(ctx, contents, TIDE_SECTION_COLUMNS, (td_member){name, NULL, ""});
}

tide_status tide_contents_add_metadata(tide_context *ctx, tide_contents *contents, const char *name, const char *text)
{
    return add(ctx, contents, TIDE_SECTION_METADATA, (td_member){name, NULL, text});
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const td_member *)a)->name, ((const td_member *)b)->name);
}

tide_status td_list_members(tide_context *ctx, const tide_contents *contents, tide_section section, td_buffer *members)
{
    size_t count = (size_t)tide_contents_count(contents, section);
    TD_TRY(td_buffer_reserve(ctx, members, count * sizeof(td_member)));
    members->length = count * sizeof(td_member);
    td_member *list = (td_member *)members->bytes;
    const entry *entries = (const entry *)contents->entries[section].bytes;
    for (size_t i = 0; i < count; i++) {
        const char *strings = contents->strings.bytes;
        list[i] = (td_member){strings + entries[i].name, entries[i].tensor, strings + entries[i].text};
        TD_TRY(td_require_utf8(ctx, list[i].name));
        TD_TRY(td_require_utf8(ctx, list[i].text));
    }
    qsort(list, count, sizeof *list, by_name);
    for (size_t i = 1; i < count; i++)
        if (by_name(&list[i - 1], &list[i]) == 0)
            return td_fail(ctx, TIDE_BAD_ARGUMENT, "the name %s comes twice", td_quote_name(list[i].name).chars);
    return TIDE_OK;
}

tide_status td_hand_over(tide_context *ctx, tide_status status, tide_tensor *x, const char *name,
                         const tide_load_options *options, tide_contents *contents)
{
    tide_tensor *placed = NULL;
    if (status == TIDE_OK)
        status = tide_to(ctx, x, options->dtype, options->device, &placed);
    if (status == TIDE_OK)
        status = tide_contents_add_tensor(ctx, contents, name, placed);
    tide_release(ctx, placed);
    tide_release(ctx, x);
    return status;
}
