#include "core/file.h"

#ifdef _WIN32
#include <errno.h>
#include <fcntl.h>
#include <io.h>

#include "core/util.h"
#include "core/win32.h"

enum { LONGEST_TRANSFER = 1 << 30 };

bool td_widen(const char *path, wchar_t wide[TD_LONGEST_PATH])
{
    if (MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, path, -1, wide, TD_LONGEST_PATH) > 0)
        return true;
    return GetLastError() == ERROR_NO_UNICODE_TRANSLATION &&
           MultiByteToWideChar(CP_ACP, 0, path, -1, wide, TD_LONGEST_PATH) > 0;
}

static int errno_for(DWORD error)
{
    switch (error) {
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND:
    case ERROR_INVALID_DRIVE:
    case ERROR_BAD_NETPATH:
    case ERROR_BAD_NET_NAME:
        return ENOENT;
    case ERROR_ACCESS_DENIED:
        return EACCES;
    case ERROR_SHARING_VIOLATION:
    case ERROR_LOCK_VIOLATION:
        return EBUSY;
    case ERROR_WRITE_PROTECT:
        return EROFS;
    case ERROR_FILE_EXISTS:
    case ERROR_ALREADY_EXISTS:
        return EEXIST;
    case ERROR_DISK_FULL:
    case ERROR_HANDLE_DISK_FULL:
        return ENOSPC;
    case ERROR_NOT_ENOUGH_MEMORY:
    case ERROR_OUTOFMEMORY:
        return ENOMEM;
    case ERROR_TOO_MANY_OPEN_FILES:
        return EMFILE;
    case ERROR_INSUFFICIENT_BUFFER:
    case ERROR_FILENAME_EXCED_RANGE:
        return ENAMETOOLONG;
    case ERROR_INVALID_NAME:
    case ERROR_BAD_PATHNAME:
        return EINVAL;
    default:
        return EIO;
    }
}

int td_set_errno(void)
{
    errno = errno_for(GetLastError());
    return -1;
}

int td_descriptor_of(HANDLE file)
{
    if (file == INVALID_HANDLE_VALUE)
        return td_set_errno();
    int descriptor = _open_osfhandle((intptr_t)file, _O_NOINHERIT);
    if (descriptor < 0)
        CloseHandle(file);
    return descriptor;
}

HANDLE td_handle_of(int descriptor)
{
    return (HANDLE)_get_osfhandle(descriptor);
}

int td_open_file(const char *path, int64_t *size)
{
    wchar_t wide[TD_LONGEST_PATH];
    if (!td_widen(path, wide))
        return td_set_errno();
    /* Without that flag a folder would not open, and the error would speak of permissions. */
    int descriptor =
        td_descriptor_of(CreateFileW(wide, GENERIC_READ, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, NULL,
                                     OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS, NULL));
    if (descriptor < 0)
        return -1;
    HANDLE file = td_handle_of(descriptor);
    BY_HANDLE_FILE_INFORMATION facts;
    if (GetFileType(file) != FILE_TYPE_DISK || !GetFileInformationByHandle(file, &facts) ||
        (facts.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY)) {
        _close(descriptor);
        return TD_NOT_REGULAR;
    }
    *size = (int64_t)facts.nFileSizeHigh << 32 | facts.nFileSizeLow;
    return descriptor;
}

/* Here a new file or folder has the permissions of the one that holds it. */
int td_create_file(const char *path)
{
    wchar_t wide[TD_LONGEST_PATH];
    if (!td_widen(path, wide))
        return td_set_errno();
    return td_descriptor_of(CreateFileW(wide, GENERIC_WRITE, 0, NULL, CREATE_NEW, FILE_ATTRIBUTE_NORMAL, NULL));
}

bool td_close_file(int descriptor)
{
    return _close(descriptor) == 0;
}

static OVERLAPPED place_at(int64_t offset)
{
    return (OVERLAPPED){.Offset = (DWORD)offset, .OffsetHigh = (DWORD)(offset >> 32)};
}

int64_t td_read_at(int descriptor, void *buffer, int64_t bytes, int64_t offset)
{
    OVERLAPPED place = place_at(offset);
    DWORD got;
    if (ReadFile(td_handle_of(descriptor), buffer, (DWORD)td_min(bytes, LONGEST_TRANSFER), &got, &place))
        return got;
    return GetLastError() == ERROR_HANDLE_EOF ? 0 : td_set_errno();
}

int64_t td_write_at(int descriptor, const void *buffer, int64_t bytes, int64_t offset)
{
    OVERLAPPED place = place_at(offset);
    DWORD put;
    if (WriteFile(td_handle_of(descriptor), buffer, (DWORD)td_min(bytes, LONGEST_TRANSFER), &put, &place))
        return put;
    return td_set_errno();
}

bool td_rename_file(const char *path, const char *new_path)
{
    wchar_t from[TD_LONGEST_PATH], to[TD_LONGEST_PATH];
    if (td_widen(path, from) && td_widen(new_path, to) && MoveFileExW(from, to, MOVEFILE_REPLACE_EXISTING))
        return true;
    td_set_errno();
    return false;
}

void td_remove_file(const char *path)
{
    wchar_t wide[TD_LONGEST_PATH];
    if (td_widen(path, wide))
        DeleteFileW(wide);
}

void td_make_folder(const char *path)
{
    wchar_t wide[TD_LONGEST_PATH];
    if (td_widen(path, wide))
        CreateDirectoryW(wide, NULL);
}
#endif
