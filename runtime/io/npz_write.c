/* Writing npz. libzip asks for each member's bytes as it goes, so none is ever whole in memory. */
#include "io/formats.h"
#include "io/message.h"

#ifdef TD_LIBZIP
#include <stdio.h>

#include "core/util.h"
#include "io/contents.h"
#include "io/libzip.h"
#include "io/npy.h"

/* Every member has NumPy's date, 1 January 1980, so that equal tensors give equal files. */
enum { DOS_DATE = 1 << 5 | 1, REGULAR_FILE = 0100644, DEFLATE_LEVEL = 6, LONGEST_NAME = 4096 };

typedef struct writer {
    td_zip zip;
    td_sink *sink;
    /* Of the member being written: */
    td_npy_header header;
    int64_t taken;      /* how many elements have been in a piece */
    tide_tensor *piece; /* NULL while the header is being read */
    const char *next, *end;
} writer;

typedef struct member {
    writer *writer;
    const tide_tensor *x;
    int64_t size;
} member;

static zip_int64_t serve_archive(void *state, void *data, zip_uint64_t length, zip_source_cmd_t command)
{
    writer *w = state;
    td_sink *sink = w->sink;
    if (command == ZIP_SOURCE_WRITE)
        return td_zip_answer(&w->zip, td_write(sink, data, (int64_t)length), (zip_int64_t)length);
    if (command == ZIP_SOURCE_SEEK_WRITE) {
        zip_int64_t position = w->zip.source_seek_compute_offset((zip_uint64_t)sink->position, (zip_uint64_t)sink->size,
                                                                 data, length, NULL);
        return position < 0 ? -1 : td_zip_answer(&w->zip, td_seek(sink, position), 0);
    }
    if (command == ZIP_SOURCE_TELL_WRITE)
        return sink->position;
    if (command == ZIP_SOURCE_SUPPORTS)
        return TD_ZIP_SEEKABLE | TD_ZIP_TAKES(BEGIN_WRITE) | TD_ZIP_TAKES(COMMIT_WRITE) | TD_ZIP_TAKES(ROLLBACK_WRITE) |
               TD_ZIP_TAKES(WRITE) | TD_ZIP_TAKES(SEEK_WRITE) | TD_ZIP_TAKES(TELL_WRITE) | TD_ZIP_TAKES(REMOVE);
    return td_zip_serve_usual(&w->zip, data, command, 0);
}

static void drop_piece(writer *w)
{
    tide_release(w->zip.ctx, w->piece);
    w->piece = NULL;
}

static tide_status next_piece(writer *w, const tide_tensor *x)
{
    drop_piece(w);
    TD_TRY(td_take_piece(w->zip.ctx, x, w->header.dtype, w->taken, &w->piece));
    w->taken += w->piece->count;
    w->next = w->piece->data;
    w->end = w->next + w->piece->count * td_dtype_bytes(w->header.dtype);
    return TIDE_OK;
}

static zip_int64_t read_member(writer *w, const tide_tensor *x, void *data, int64_t wanted)
{
    if (w->next == w->end && w->taken < x->count && td_zip_answer(&w->zip, next_piece(w, x), 0) < 0)
        return -1;
    int64_t length = td_min(wanted, w->end - w->next);
    memcpy(data, w->next, (size_t)length);
    w->next += length;
    return length;
}

static zip_int64_t serve_member(void *state, void *data, zip_uint64_t length, zip_source_cmd_t command)
{
    const member *m = state;
    writer *w = m->writer;
    if (command == ZIP_SOURCE_READ)
        return read_member(w, m->x, data, (int64_t)length);
    if (command == ZIP_SOURCE_OPEN) {
        w->header = td_make_npy_header(m->x);
        w->taken = 0;
        w->next = w->header.bytes;
        w->end = w->next + w->header.length;
    }
    return command == ZIP_SOURCE_SUPPORTS ? TD_ZIP_READABLE : td_zip_serve_usual(&w->zip, data, command, m->size);
}

static tide_status add_member(td_zip *zip, member *m, const char *name, bool compress)
{
    char file_name[LONGEST_NAME + sizeof ".npy"];
    if (strlen(name) > LONGEST_NAME)
        return td_fail(zip->ctx, TIDE_BAD_ARGUMENT, "a name in an npz file has at most %d bytes", LONGEST_NAME);
    (void)snprintf(file_name, sizeof file_name, "%s.npy", name);
    td_npy_header header = td_make_npy_header(m->x);
    m->size = header.length;
    TD_TRY(td_saved_bytes(zip->ctx, m->x, header.dtype, &m->size));
    zip_source_t *source = zip->source_function_create(serve_member, m, NULL);
    if (!source)
        return td_fail_memory(zip->ctx);
    zip_int64_t added = zip->file_add(zip->archive, file_name, source, ZIP_FL_ENC_UTF_8);
    zip_uint64_t index = (zip_uint64_t)added;
    if (added < 0)
        zip->source_free(source);
    if (added < 0 || zip->file_set_dostime(zip->archive, index, 0, DOS_DATE, 0) != 0 ||
        zip->file_set_external_attributes(zip->archive, index, 0, ZIP_OPSYS_UNIX, (zip_uint32_t)REGULAR_FILE << 16) !=
            0 ||
        zip->set_file_compression(zip->archive, index, compress ? ZIP_CM_DEFLATE : ZIP_CM_STORE,
                                  compress ? DEFLATE_LEVEL : 0) != 0)
        return td_zip_refuse(zip, zip->get_error(zip->archive));
    return TIDE_OK;
}

/* It closes the archive only if it succeeds. */
static tide_status write_members(writer *w, const td_member *list, member *members, int64_t count, bool compress)
{
    enum { RECORD_BYTES = 160 }; /* a member's two records in the archive, without its name */
    td_zip *zip = &w->zip;
    int64_t size = sizeof TD_EMPTY_ZIP;
    for (int64_t i = 0; i < count; i++) {
        members[i] = (member){w, list[i].tensor, 0};
        TD_TRY(td_in_member(zip->ctx, list[i].name, add_member(zip, &members[i], list[i].name, compress)));
        size += td_min(members[i].size + RECORD_BYTES + 2 * (int64_t)strlen(list[i].name), INT64_MAX - size);
    }
    TD_TRY(td_expect(w->sink, compress ? size / TD_BEST_DEFLATE_RATIO : size));
    if (count == 0)
        TD_TRY(td_write(w->sink, TD_EMPTY_ZIP, sizeof TD_EMPTY_ZIP));
    return zip->close(zip->archive) == 0 ? TIDE_OK : td_zip_refuse(zip, zip->get_error(zip->archive));
}

tide_status td_write_npz(td_sink *sink, const tide_contents *contents, const tide_save_options *options)
{
    writer w = {.sink = sink};
    td_buffer list = {0}, members = {0};
    int64_t count = tide_contents_count(contents, TIDE_SECTION_TENSORS);
    TD_TRY(td_zip_open(sink->ctx, &w.zip, serve_archive, &w, ZIP_CREATE | ZIP_TRUNCATE));
    tide_status status = td_list_members(sink->ctx, contents, TIDE_SECTION_TENSORS, &list);
    if (status == TIDE_OK)
        status = td_buffer_reserve(sink->ctx, &members, (size_t)count * sizeof(member));
    if (status == TIDE_OK)
        status = write_members(&w, (const td_member *)list.bytes, (member *)members.bytes, count, options->compress);
    if (status != TIDE_OK)
        w.zip.discard(w.zip.archive);
    drop_piece(&w);
    td_buffer_free(sink->ctx, &members);
    td_buffer_free(sink->ctx, &list);
    return status == TIDE_OK ? w.zip.failure : status;
}
#else
tide_status td_write_npz(td_sink *sink, const tide_contents *contents, const tide_save_options *options)
{
    (void)contents, (void)options;
    return td_refuse_without(sink->ctx, "libzip", "npz");
}
#endif
