#include "io/replace.h"

#ifdef _WIN32
#include <errno.h>
#include <stdalign.h>
#include <wchar.h>

#include "core/file.h"
#include "core/util.h"
#include "io/message.h"

enum { MOST_NAMES = 100, LONGEST_PERMISSIONS = 8192 };

static tide_status refuse_last_error(tide_context *ctx)
{
    td_set_errno();
    return td_refuse_errno(ctx, errno);
}

/* Asks to write the old file, if there is one, since one that was made read-only is meant to stay; and follows links,
 * since renaming over a link would replace the link. */
static tide_status find_target(tide_context *ctx, td_replacement *r)
{
    DWORD attributes = GetFileAttributesW(r->target);
    if (attributes != INVALID_FILE_ATTRIBUTES && (attributes & FILE_ATTRIBUTE_DIRECTORY))
        return td_refuse(ctx, "not a regular file");
    HANDLE old = CreateFileW(r->target, GENERIC_WRITE, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, NULL,
                             OPEN_EXISTING, 0, NULL);
    if (old == INVALID_HANDLE_VALUE)
        return GetLastError() == ERROR_FILE_NOT_FOUND ? TIDE_OK : refuse_last_error(ctx);
    bool regular = GetFileType(old) == FILE_TYPE_DISK;
    DWORD length = GetFinalPathNameByHandleW(old, r->temporary, TD_LONGEST_PATH, 0);
    if (length > 0 && length < TD_LONGEST_PATH)
        wcscpy(r->target, r->temporary);
    CloseHandle(old);
    return regular ? TIDE_OK : td_refuse(ctx, "not a regular file");
}

static size_t folder_length(const wchar_t *path)
{
    size_t length = wcslen(path);
    while (length > 0 && !wcschr(L"\\/:", path[length - 1]))
        length--;
    return length;
}

tide_status td_replacement_start(tide_context *ctx, const char *path, td_replacement *r)
{
    if (!td_widen(path, r->target))
        return refuse_last_error(ctx);
    TD_TRY(find_target(ctx, r));

    /* The new file has the old one's permissions from the start, or else its folder's. */
    alignas(8) char permissions[LONGEST_PERMISSIONS];
    DWORD needed;
    bool inherits = GetFileSecurityW(r->target, DACL_SECURITY_INFORMATION, permissions, sizeof permissions, &needed);
    SECURITY_ATTRIBUTES security = {sizeof security, inherits ? permissions : NULL, FALSE};

    size_t folder = folder_length(r->target);
    wmemcpy(r->temporary, r->target, folder);
    errno = EEXIST;
    for (int attempt = 0; attempt < MOST_NAMES && errno == EEXIST; attempt++) {
        (void)swprintf(r->temporary + folder, TD_COUNT(r->temporary) - folder, L".tide-%016llx.tmp",
                       td_temporary_tag() + (uint64_t)attempt);
        r->descriptor = td_descriptor_of(
            CreateFileW(r->temporary, GENERIC_WRITE, 0, &security, CREATE_NEW, FILE_ATTRIBUTE_NORMAL, NULL));
        if (r->descriptor >= 0)
            return TIDE_OK;
    }
    return td_refuse(ctx, "cannot make a file in its folder: %s", td_errno_text(errno).chars);
}

tide_status td_replacement_finish(tide_context *ctx, td_replacement *r, tide_status status)
{
    if (status == TIDE_OK && !FlushFileBuffers(td_handle_of(r->descriptor)))
        status = refuse_last_error(ctx);
    if (!td_close_file(r->descriptor) && status == TIDE_OK)
        status = td_refuse_errno(ctx, errno);
    if (status == TIDE_OK && !MoveFileExW(r->temporary, r->target, MOVEFILE_REPLACE_EXISTING | MOVEFILE_WRITE_THROUGH))
        status = refuse_last_error(ctx);
    if (status != TIDE_OK)
        DeleteFileW(r->temporary);
    return status;
}
#endif
