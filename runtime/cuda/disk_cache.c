/*
 * Cubins on disk. A file is written under a name of its own and then renamed, so writers never mix; and it is checked
 * whole before use, since the driver trusts an image's own idea of its length.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/file.h"
#include "core/util.h"
#include "cuda/compile.h"

#ifdef _WIN32
#define USERS_CACHES "LOCALAPPDATA"
#else
#define USERS_CACHES "XDG_CACHE_HOME"
#endif

enum { PATH_SIZE = 1024, LARGEST_CUBIN = 64 << 20 };

typedef struct header {
    td_cache_key key;
    uint64_t size, checksum;
} header;

/* CRC-32, which has nothing in common with td_hash(). It is done here so that the cache needs no zlib. */
static uint64_t checksum_of(const char *bytes, size_t size)
{
    uint32_t table[256], sum = UINT32_MAX;
    for (uint32_t byte = 0; byte < 256; byte++) {
        table[byte] = byte;
        for (int bit = 0; bit < 8; bit++)
            table[byte] = table[byte] >> 1 ^ (table[byte] & 1 ? 0xedb88320 : 0);
    }
    for (size_t i = 0; i < size; i++)
        sum = sum >> 8 ^ table[(uint8_t)sum ^ (uint8_t)bytes[i]];
    return ~sum;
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
        folder = getenv(USERS_CACHES);
        within = folder && *folder ? "/tide/cuda" : "/.cache/tide/cuda";
        folder = folder && *folder ? folder : getenv("HOME");
    }
    return folder && *folder &&
           snprintf(path, PATH_SIZE, "%s%s/%016" PRIx64 ".cubin", folder, within, key.name) < PATH_SIZE;
}

static bool read_checked(td_heap *heap, int file, int64_t size, td_cache_key key, td_bytes *cubin)
{
    header head;
    if (td_read_at(file, &head, sizeof head, 0) != sizeof head || head.key.name != key.name ||
        head.key.check != key.check || head.size == 0 || head.size > LARGEST_CUBIN ||
        (uint64_t)size != sizeof head + head.size)
        return false;
    *cubin = (td_bytes){td_malloc(heap, head.size), head.size};
    if (cubin->data && td_read_at(file, cubin->data, (int64_t)head.size, sizeof head) == (int64_t)head.size &&
        checksum_of(cubin->data, cubin->size) == head.checksum)
        return true;
    td_free(cubin->data);
    return false;
}

bool td_cache_read(td_heap *heap, td_cache_key key, td_bytes *cubin)
{
    char path[PATH_SIZE];
    int64_t size = 0;
    int file = path_for(key, path) ? td_open_file(path, &size) : -1;
    if (file < 0)
        return false;
    bool found = read_checked(heap, file, size, key, cubin);
    td_close_file(file);
    return found;
}

static void make_folders_above(char *path)
{
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        td_make_folder(path);
        *slash = '/';
    }
}

void td_cache_write(td_cache_key key, td_bytes cubin)
{
    char path[PATH_SIZE], draft[PATH_SIZE + 24];
    if (!path_for(key, path))
        return;
    make_folders_above(path);
    (void)snprintf(draft, sizeof draft, "%s.%016" PRIx64, path, td_temporary_tag());
    int file = td_create_file(draft);
    if (file < 0)
        return;
    header head = {key, cubin.size, checksum_of(cubin.data, cubin.size)};
    bool whole = td_write_at(file, &head, sizeof head, 0) == sizeof head &&
                 td_write_at(file, cubin.data, (int64_t)cubin.size, sizeof head) == (int64_t)cubin.size;
    if (!td_close_file(file) || !whole || !td_rename_file(draft, path))
        td_remove_file(draft);
}
