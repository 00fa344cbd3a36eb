#include "file.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

char *sim_read_file(const char *path, size_t *size)
{
    FILE *file = fopen(path, "rbe");
    if (!file)
        return NULL;
    struct stat status;
    char *bytes = fstat(fileno(file), &status) == 0 ? malloc((size_t)status.st_size + 1) : NULL;
    if (bytes) {
        *size = fread(bytes, 1, (size_t)status.st_size, file);
        bytes[*size] = 0;
    }
    (void)fclose(file);
    return bytes;
}

bool sim_write_new_file(const char *folder, const void *bytes, size_t size, sim_path *path)
{
    /* dlopen knows a library by its name, so a name must not come back even after its file is gone. */
    static unsigned long serial;
    if (!folder)
        folder = getenv("TMPDIR");
    (void)snprintf(path->chars, sizeof path->chars, "%s/tide-simulator-%lu-XXXXXX", folder && *folder ? folder : "/tmp",
                   serial++);
    int file = mkostemp(path->chars, O_CLOEXEC);
    if (file < 0)
        return false;
    bool written = write(file, bytes, size) == (ssize_t)size;
    if (close(file) == 0 && written)
        return true;
    unlink(path->chars);
    return false;
}
