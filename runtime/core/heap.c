#include "core/heap.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

#include "core/allocator.h"
#include "core/system.h"
#include "core/util.h"

/* Goes before a block from td_malloc(). */
typedef struct header {
    alignas(max_align_t) td_heap *heap;
    size_t size; /* its own included */
} header;

enum { SMALL = alignof(header), OWN_SIZE = (sizeof(td_heap) + SMALL - 1) / SMALL * SMALL };

static void *take(td_heap *heap, size_t size, size_t alignment)
{
    const tide_context_options *host = &heap->host;
    if (host->memory_cap > 0 && (int64_t)size > host->memory_cap - heap->held)
        return NULL;
    void *block = host->allocate       ? host->allocate(host->user, size, alignment)
                  : alignment == SMALL ? malloc(size)
                                       : td_system_allocate(size);
    heap->held += block ? (int64_t)size : 0;
    return block;
}

static void give(td_heap *heap, void *block, size_t size, size_t alignment)
{
    heap->held -= (int64_t)size;
    if (heap->host.allocate)
        heap->host.deallocate(heap->host.user, block, size);
    else if (alignment == SMALL)
        free(block);
    else
        td_system_free(block, size);
}

static void *insist(td_heap *heap, size_t size, size_t alignment)
{
    void *block = take(heap, size, alignment);
    if (block || !heap->cache || heap->cache->cached == 0)
        return block;
    td_allocator_empty(heap->cache);
    return take(heap, size, alignment);
}

void *td_start_heap(const tide_context_options *options, size_t size, td_heap **heap)
{
    td_heap start = {.host = *options};
    if (!(*heap = take(&start, OWN_SIZE, SMALL)))
        return NULL;
    **heap = start;
    void *first = td_calloc(*heap, 1, size);
    if (!first)
        give(&start, *heap, OWN_SIZE, SMALL);
    return first;
}

void *td_take_lines(td_heap *heap, size_t size)
{
    return insist(heap, td_round_up(size, TD_CACHE_LINE), TD_CACHE_LINE);
}

void td_give_lines(td_heap *heap, void *block, size_t size)
{
    give(heap, block, td_round_up(size, TD_CACHE_LINE), TD_CACHE_LINE);
}

void *td_malloc(td_heap *heap, size_t size)
{
    size_t whole = td_round_up(sizeof(header) + size, SMALL);
    header *head = size < SIZE_MAX / 4 ? insist(heap, whole, SMALL) : NULL;
    if (!head)
        return NULL;
    *head = (header){heap, whole};
    return head + 1;
}

void *td_calloc(td_heap *heap, size_t count, size_t size)
{
    void *block = __builtin_mul_overflow(count, size, &size) ? NULL : td_malloc(heap, size);
    return block ? memset(block, 0, size) : NULL;
}

void *td_realloc(td_heap *heap, void *block, size_t size)
{
    void *moved = td_malloc(heap, size);
    if (moved && block) {
        size_t had = ((header *)block)[-1].size - sizeof(header);
        memcpy(moved, block, had < size ? had : size);
        td_free(block);
    }
    return moved;
}

void td_free(void *block)
{
    if (!block)
        return;
    header *head = (header *)block - 1;
    td_heap *heap = head->heap;
    give(heap, head, head->size, SMALL);
    if (heap->held == OWN_SIZE) {
        td_heap last = *heap;
        give(&last, heap, OWN_SIZE, SMALL);
    }
}
