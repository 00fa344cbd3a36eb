/*
 * Cubins on disk. A file is written under a name of its own and then renamed, so writers never mix; and it is checked
 * whole before use, since the driver trusts an image's own idea of its length.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "core/util.h"
#include "cuda/compile.h"

enum { PATH_SIZE = 1024, LARGEST_CUBIN = 64 << 20 };

typedef struct header {
    td_cache_key key;
    uint64_t size, checksum;
} header;

static uint64_t checksum_of(const char *bytes, size_t size)
{
    return crc32_z(0, (const Bytef *)bytes, size);
}

td_cache_key td_cache_key_of(const td_nvrtc *nvrtc, int architecture, const char *source)
{
    /* The source has Tide's version in it, which stands for the compiler's options too. */
    uint64_t tools = (uint64_t)nvrtc->major << 24 | (uint64_t)nvrtc->minor << 16 | (uint64_t)architecture;
    size_t size = strlen(source);
    return (td_cache_key){td_hash(source, size) ^ tools, tools << 32 | checksum_of(source, size)};
}

/* False when there is to be no cache. */
static bool path_for(td_cache_key key, char path[PATH_SIZE])
{
    const char *folder = getenv("TIDE_CACHE_DIR"), *within = "";
    if (!folder) {
        folder = getenv("XDG_CACHE_HOME");
        within = folder && *folder ? "/tide/cuda" : "/.cache/tide/cuda";
        folder = folder && *folder ? folder : getenv("HOME");
    }
    return folder && *folder &&
           snprintf(path, PATH_SIZE, "%s%s/%016" PRIx64 ".cubin", folder, within, key.name) < PATH_SIZE;
}

static bool read_checked(td_heap *heap, int file, td_cache_key key, td_bytes *cubin)
{
    header head;
    struct stat facts;
    if (fstat(file, &facts) != 0 || !S_ISREG(facts.st_mode) || read(file, &head, sizeof head) != sizeof head ||
        head.key.name != key.name || head.key.check != key.check || head.size == 0 || head.size > LARGEST_CUBIN ||
        (uint64_t)facts.st_size != sizeof head + head.size)
        return false;
    *cubin = (td_bytes){td_malloc(heap, head.size), head.size};
    if (cubin->data && read(file, cubin->data, cubin->size) == (ssize_t)cubin->size &&
        checksum_of(cubin->data, cubin->size) == head.checksum)
        return true;
    td_free(cubin->data);
    return false;
}

bool td_cache_read(td_heap *heap, td_cache_key key, td_bytes *cubin)
{
    char path[PATH_SIZE];
    int file = path_for(key, path) ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    if (file < 0)
        return false;
    bool found = read_checked(heap, file, key, cubin);
    close(file);
    return found;
}

static void make_folders_above(char *path)
{
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
}

void td_cache_write(td_cache_key key, td_bytes cubin)
{
    char path[PATH_SIZE], draft[PATH_SIZE + 8];
    if (!path_for(key, path))
        return;
    make_folders_above(path);
    (void)snprintf(draft, sizeof draft, "%s.XXXXXX", path);
    int file = mkostemp(draft, O_CLOEXEC);
    if (file < 0)
        return;
    header head = {key, cubin.size, checksum_of(cubin.data, cubin.size)};
    bool whole =
        write(file, &head, sizeof head) == sizeof head && write(file, cubin.data, cubin.size) == (ssize_t)cubin.size;
    if (close(file) != 0 || !whole || rename(draft, path) != 0)
        unlink(draft);
}
