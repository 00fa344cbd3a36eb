/* Every byte that the runtime holds comes through a context's heap, so that a host's allocator and cap see it all. */
#ifndef TD_HEAP_H
#define TD_HEAP_H

#include "tide.h"

/* It lasts until its last block is freed, which may be after its context has closed. */
typedef struct td_heap {
    tide_context_options host;  /* with no `allocate`, memory is the system's */
    int64_t held;               /* bytes */
    struct td_allocator *cache; /* to empty before giving up, while the context is open */
    bool is_piecemeal;          /* for tests: no cache, arena or list has room to spare, so any request may fail */
    struct td_symbols *symbols; /* a list of the tables, which the context frees if their owners have not */
} td_heap;

/* Makes a heap and its first block, which is zeroed. NULL if there is no memory. */
void *td_start_heap(const tide_context_options *options, size_t size, td_heap **heap);

/* A block aligned to a cache line, or NULL. Its owner remembers its size. */
void *td_take_lines(td_heap *heap, size_t size);
void td_give_lines(td_heap *heap, void *block, size_t size);

/* As the C library's, but only for the thread that is using the context. */
void *td_malloc(td_heap *heap, size_t size);
void *td_calloc(td_heap *heap, size_t count, size_t size);
void *td_realloc(td_heap *heap, void *block, size_t size);
void td_free(void *block);

#endif
