/* The caching allocator: a fresh block costs more in page faults than the kernel that fills it. */
#ifndef TD_ALLOCATOR_H
#define TD_ALLOCATOR_H

#include "core/device.h"
#include "core/heap.h"

enum { TD_SIZE_CLASSES = 232, TD_MOST_OVERSIZED = 16 };

/* What a kernel borrows while it runs. */
typedef enum td_scratch_use { TD_WORKERS_SCRATCH, TD_PARTIAL_RESULTS, TD_SCRATCH_USES } td_scratch_use;

typedef struct td_allocator {
    void *free_blocks[TD_SIZE_CLASSES]; /* per class, newest first; each block starts with a link to the next */
    td_heap *heap;
    td_usage usage;
    int64_t in_use, most_in_use; /* bytes of whole blocks */
    int64_t cached;
    size_t steady_bytes[TD_SCRATCH_USES];
    int64_t failing_allocation; /* for tests: the value of system_allocations at which the system refuses, or 0 */
    /* While sizes waver from call to call, a larger block from the cache serves rather than a new one. */
    bool takes_larger;
    int oversized_count;
    struct td_oversized {
        void *block;
        int size_class;
    } oversized[TD_MOST_OVERSIZED];
} td_allocator;

/* A block aligned to a cache line. `elements` of its `size` bytes count as live, and against the limit. */
tide_status td_allocate(tide_context *ctx, size_t size, size_t elements, void **block);
/* Takes back a block, with the sizes that it was allocated with. */
void td_deallocate(td_allocator *allocator, void *block, size_t size, size_t elements);

/* How much scratch to ask for: no less than before, so that work whose size wavers finds one block in the cache. */
size_t td_steady_size(td_allocator *allocator, td_scratch_use use, size_t bytes);

/* Gives every cached block back to the system. */
void td_allocator_empty(td_allocator *allocator);
/* Gives back as many as it takes for live and cached bytes together to be within the limit. */
void td_allocator_keep_to_limit(td_allocator *allocator);

#endif
