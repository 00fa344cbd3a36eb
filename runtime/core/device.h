/* What the core knows of a device: the table of its back end, and how much of its memory is in use. */
#ifndef TD_DEVICE_H
#define TD_DEVICE_H

#include "core/status.h"

enum { TD_MAX_DEVICES = 1 + 64 };

struct td_kernel;
struct td_product;
struct td_convolution;
struct td_pooling;
struct td_decomposition;
struct td_moves;
struct td_compaction;
struct td_lines;
struct td_sorting;
struct td_search;
typedef struct td_backend td_backend;

typedef struct td_usage {
    int64_t live, peak, limit; /* bytes of elements */
    int64_t allocated;         /* the same, in all */
    int64_t tensors, system_allocations;
} td_usage;

/*
 * A back end's own state follows this table in a larger struct. Its calls take effect in order, but may return first.
 * The CPU's memory is the allocator's, so it has nothing after `close`.
 */
struct td_backend {
    tide_status (*run)(td_backend *self, tide_context *ctx, const struct td_kernel *kernel);
    tide_status (*multiply)(td_backend *self, tide_context *ctx, const struct td_product *product);
    tide_status (*convolve)(td_backend *self, tide_context *ctx, const struct td_convolution *convolution);
    tide_status (*pool)(td_backend *self, tide_context *ctx, const struct td_pooling *pooling);
    tide_status (*decompose)(td_backend *self, tide_context *ctx, const struct td_decomposition *decomposition);
    /* A bad index fails a move on the CPU before it writes. Elsewhere it fails the next download or synchronize. */
    tide_status (*move)(td_backend *self, tide_context *ctx, const struct td_moves *moves);
    tide_status (*compact)(td_backend *self, tide_context *ctx, const struct td_compaction *compaction);
    tide_status (*scan)(td_backend *self, tide_context *ctx, const struct td_lines *lines, bool multiplies);
    /* For rows of floats that are contiguous, and shorter than 2^31. */
    tide_status (*softmax)(td_backend *self, tide_context *ctx, const struct td_lines *lines, bool logarithm);
    tide_status (*sort)(td_backend *self, tide_context *ctx, const struct td_sorting *sorting);
    tide_status (*search)(td_backend *self, tide_context *ctx, const struct td_search *search);
    void (*close)(td_backend *self);
    tide_status (*allocate)(td_backend *self, tide_context *ctx, size_t bytes, void **block);
    void (*deallocate)(td_backend *self, void *block);
    /* Both are done with the host's memory when they return. */
    tide_status (*upload)(td_backend *self, tide_context *ctx, void *to, const void *from, size_t bytes);
    tide_status (*download)(td_backend *self, tide_context *ctx, void *to, const void *from, size_t bytes);
    tide_status (*synchronize)(td_backend *self, tide_context *ctx);
    void (*wait)(td_backend *self); /* as `synchronize`, but leaves any failure for that to report */
    int64_t (*cached_bytes)(td_backend *self);
    void (*empty_cache)(td_backend *self);
    const char *model;
    void *stream;
    td_usage usage;
};

/* Reads like "cpu" or "cuda:0". */
td_text td_device_text(tide_device device);
/* Reads like "1.5 GiB". */
td_text td_bytes_text(double bytes);

/* Fails if `bytes` more would pass the limit. */
tide_status td_require_room(tide_context *ctx, tide_device device, const td_usage *usage, size_t bytes);

static inline void td_count_live(td_usage *usage, int64_t bytes)
{
    usage->live += bytes;
    usage->allocated += bytes;
    if (usage->live > usage->peak)
        usage->peak = usage->live;
}

/* Memory for elements on an open device. */
tide_status td_allocate_on(tide_context *ctx, tide_device device, size_t bytes, void **block);
void td_deallocate_on(tide_context *ctx, tide_device device, void *block, size_t bytes);

/* Copy between the host and any open device, the CPU included. */
tide_status td_upload(tide_context *ctx, tide_device device, void *to, const void *from, size_t bytes);
tide_status td_download(tide_context *ctx, tide_device device, void *to, const void *from, size_t bytes);

#endif
