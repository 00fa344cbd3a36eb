/* Reading npz, a zip archive of npy files. Every header is checked before any tensor is allocated. */
#include "io/formats.h"
#include "io/message.h"

#ifdef TD_LIBZIP
#include <inttypes.h>

#include "core/util.h"
#include "io/contents.h"
#include "io/libzip.h"
#include "io/npy.h"

enum { LONGEST_READ = 1 << 30 };

typedef struct reader {
    td_zip zip;
    td_stream bytes; /* of the archive */
    const tide_load_options *options;
    tide_contents *contents;
    int64_t packed, loaded; /* the bytes of the members so far, in the file and as tensors */
} reader;

typedef struct member {
    td_stream stream;
    td_zip *zip;
    zip_file_t *file;
} member;

static zip_int64_t serve_archive(void *state, void *data, zip_uint64_t length, zip_source_cmd_t command)
{
    reader *r = state;
    int64_t got = 0;
    if (command == ZIP_SOURCE_READ) {
        tide_status status = td_read_some(&r->bytes, data, (int64_t)length, &got);
        return td_zip_answer(&r->zip, status, got);
    }
    if (command == ZIP_SOURCE_SEEK) {
        got = r->zip.source_seek_compute_offset((zip_uint64_t)r->bytes.position, (zip_uint64_t)r->bytes.end, data,
                                                length, NULL);
        r->bytes.position = got < 0 ? r->bytes.position : got;
        return got < 0 ? -1 : 0;
    }
    if (command == ZIP_SOURCE_TELL)
        return r->bytes.position;
    return command == ZIP_SOURCE_SUPPORTS ? TD_ZIP_SEEKABLE : td_zip_serve_usual(&r->zip, data, command, r->bytes.end);
}

static tide_status read_unpacked(td_stream *stream, void *buffer, int64_t wanted, int64_t *got)
{
    member *m = (member *)stream;
    *got = m->zip->fread(m->file, buffer, (zip_uint64_t)td_min(wanted, LONGEST_READ));
    return *got >= 0 ? TIDE_OK : td_zip_refuse(m->zip, m->zip->file_get_error(m->file));
}

/* A zip bomb claims more than deflate can give, or has many members share the same bytes. */
static tide_status check_entry(reader *r, const zip_stat_t *entry)
{
    tide_context *ctx = r->zip.ctx;
    if (entry->encryption_method != ZIP_EM_NONE)
        return td_refuse(ctx, "it is encrypted");
    if (entry->comp_method != ZIP_CM_STORE && entry->comp_method != ZIP_CM_DEFLATE)
        return td_refuse(ctx, "it is packed by method %d, but members must be stored or deflated", entry->comp_method);
    if (entry->comp_size > (zip_uint64_t)(r->bytes.end - r->packed))
        return td_refuse(ctx, "the file is damaged: its members overlap, or run past its end");
    r->packed += (int64_t)entry->comp_size;
    if (entry->size > entry->comp_size * (entry->comp_method == ZIP_CM_STORE ? 1 : TD_BEST_DEFLATE_RATIO))
        return td_refuse(ctx,
                         "the file is damaged: %" PRIu64 " packed bytes cannot hold the %" PRIu64 " that it claims",
                         entry->comp_size, entry->size);
    return TIDE_OK;
}

static tide_status add_member(reader *r, td_stream *stream, const td_array *array, const char *file_name)
{
    size_t length = strlen(file_name);
    length -= td_ends_with(file_name, length, ".npy") ? strlen(".npy") : 0;
    td_buffer name = {0};
    TD_TRY(td_buffer_append(r->zip.ctx, &name, file_name, length + 1));
    name.bytes[length] = '\0';
    tide_status status = td_read_array(stream, array, name.bytes, r->options, r->contents);
    td_buffer_free(r->zip.ctx, &name);
    return status;
}

static tide_status visit(reader *r, const zip_stat_t *entry, bool loading)
{
    td_zip *zip = &r->zip;
    if (!loading)
        TD_TRY(check_entry(r, entry));
    member m = {{r->bytes.source, read_unpacked, 0, (int64_t)entry->size}, zip, NULL};
    m.file = zip->fopen_index(zip->archive, entry->index, 0);
    if (!m.file)
        return td_zip_refuse(zip, zip->get_error(zip->archive));
    td_array array;
    tide_status status = td_read_npy_header(&m.stream, &array);
    if (status == TIDE_OK)
        status = loading ? add_member(r, &m.stream, &array, entry->name)
                         : td_budget(zip->ctx, &array, r->options, &r->loaded);
    zip->fclose(m.file);
    return status;
}

/* What archivers add when a folder of npy files is zipped by hand. */
static bool is_clutter(const char *name)
{
    size_t length = strlen(name);
    return td_ends_with(name, length, "/") || td_ends_with(name, length, ".ds_store") ||
           (strncmp(name, "__MACOSX/", strlen("__MACOSX/")) == 0 && strstr(name, "/._"));
}

static tide_status visit_all(reader *r, bool loading)
{
    td_zip *zip = &r->zip;
    for (zip_int64_t i = 0, count = zip->get_num_entries(zip->archive, 0); i < count; i++) {
        zip_stat_t entry;
        if (zip->stat_index(zip->archive, (zip_uint64_t)i, 0, &entry) != 0)
            return td_zip_refuse(zip, zip->get_error(zip->archive));
        if (!is_clutter(entry.name))
            TD_TRY(td_in_member(zip->ctx, entry.name, visit(r, &entry, loading)));
    }
    return TIDE_OK;
}

static tide_status require_distinct_names(tide_context *ctx, const tide_contents *contents)
{
    td_buffer members = {0};
    tide_status status = td_list_members(ctx, contents, TIDE_SECTION_TENSORS, &members);
    td_buffer_free(ctx, &members);
    return status == TIDE_BAD_ARGUMENT ? TIDE_BAD_FILE : status;
}

tide_status td_read_npz(const td_source *source, const tide_load_options *options, tide_contents *contents)
{
    reader r = {.bytes = td_plain_stream(source, 0, source->size), .options = options, .contents = contents};
    TD_TRY(td_zip_open(source->ctx, &r.zip, serve_archive, &r, ZIP_RDONLY));
    /* To libzip, no bytes are an empty archive. */
    tide_status status =
        source->size > 0 ? visit_all(&r, false) : td_refuse(source->ctx, "the file is cut short: it is empty");
    if (status == TIDE_OK)
        status = visit_all(&r, true);
    r.zip.discard(r.zip.archive);
    return status == TIDE_OK ? require_distinct_names(source->ctx, contents) : status;
}
#else
tide_status td_read_npz(const td_source *source, const tide_load_options *options, tide_contents *contents)
{
    (void)options, (void)contents;
    return td_refuse_without(source->ctx, "libzip", "npz");
}
#endif
