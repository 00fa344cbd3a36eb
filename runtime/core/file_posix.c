#include "core/file.h"

#ifndef _WIN32
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

int td_open_file(const char *path, int64_t *size)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* or a pipe with no writer would hang here */
    if (descriptor < 0)
        return -1;
    struct stat facts;
    if (fstat(descriptor, &facts) != 0 || !S_ISREG(facts.st_mode)) {
        close(descriptor);
        return TD_NOT_REGULAR;
    }
    *size = facts.st_size;
    return descriptor;
}

int td_create_file(const char *path)
{
    return open(path, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0600);
}

bool td_close_file(int descriptor)
{
    return close(descriptor) == 0;
}

int64_t td_read_at(int descriptor, void *buffer, int64_t bytes, int64_t offset)
{
    ssize_t got;
    do
        got = pread(descriptor, buffer, (size_t)bytes, offset);
    while (got < 0 && errno == EINTR);
    return got;
}

int64_t td_write_at(int descriptor, const void *buffer, int64_t bytes, int64_t offset)
{
    ssize_t put;
    do
        put = pwrite(descriptor, buffer, (size_t)bytes, offset);
    while (put < 0 && errno == EINTR);
    return put;
}

bool td_rename_file(const char *path, const char *new_path)
{
    return rename(path, new_path) == 0;
}

void td_remove_file(const char *path)
{
    unlink(path);
}

void td_make_folder(const char *path)
{
    mkdir(path, 0700);
}
#endif
