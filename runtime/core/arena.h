/* Memory for the many small parts of something that is freed all at once. It may outlive any context. */
#ifndef TD_ARENA_H
#define TD_ARENA_H

#include "core/heap.h"

/* Start from {heap}. */
typedef struct td_arena {
    td_heap *heap;
    struct td_slab *slabs;
    size_t used, size; /* of the newest slab */
} td_arena;

/* Zeroed memory, or NULL. */
void *td_arena_take(td_arena *arena, size_t bytes);
void *td_arena_copy(td_arena *arena, const void *from, size_t bytes);
void td_arena_free(td_arena *arena);

/* A list that grows. All zeros is an empty one, and `at` goes to td_free(). */
#define TD_LIST(Type)    \
    struct {             \
        Type *at;        \
        int count, room; \
    }

/* Makes room for `more` entries; false if there is no memory. */
#define TD_RESERVE(heap, list, more)         \
    ((list).count + (more) <= (list).room || \
     td_grow(heap, &(list).at, &(list).room, (list).count + (more), sizeof(__typeof__(*(list).at))))
#define TD_APPEND(heap, list, ...) (TD_RESERVE(heap, list, 1) && ((list).at[(list).count++] = (__VA_ARGS__), true))

/* `entries` is the address of a pointer. */
bool td_grow(td_heap *heap, void *entries, int *room, int wanted, size_t entry_bytes);

#endif
