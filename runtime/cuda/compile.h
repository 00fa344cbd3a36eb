/* From source to a cubin, by NVRTC or from the cache on disk. */
#ifndef TD_CUDA_COMPILE_H
#define TD_CUDA_COMPILE_H

#include "core/heap.h"
#include "cuda/libraries.h"

/* Bytes from td_malloc(). */
typedef struct td_bytes {
    char *data;
    size_t size;
} td_bytes;

/* A device's own architecture, or if NVRTC is older than the card, the first of its generation. */
tide_status td_choose_architecture(tide_context *ctx, const td_nvrtc *nvrtc, int capability, int *architecture);
/* With `log`, the compiler also reports on registers, and what it says is given back as a string. */
tide_status td_compile(tide_context *ctx, const td_nvrtc *nvrtc, int architecture, const char *source, td_bytes *cubin,
                       td_bytes *log);

/* What a cubin depends on, as two independent hashes. */
typedef struct td_cache_key {
    uint64_t name, check;
} td_cache_key;

td_cache_key td_cache_key_of(const td_nvrtc *nvrtc, int architecture, const char *source);
/* The cache is only a saving, so neither of these fails: what is missing or damaged is simply not found. */
bool td_cache_read(td_heap *heap, td_cache_key key, td_bytes *cubin);
void td_cache_write(td_cache_key key, td_bytes cubin);

#endif
