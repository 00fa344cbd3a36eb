#include "core/arena.h"

#include <stdalign.h>
#include <string.h>

#include "core/util.h"

enum { FIRST_SLAB = 2048, LARGEST_SLAB = 1 << 20, MOST_ENTRIES = 1 << 29 };

typedef struct td_slab {
    struct td_slab *older;
    alignas(max_align_t) char bytes[];
} td_slab;

void *td_arena_take(td_arena *arena, size_t bytes)
{
    bytes = td_round_up(bytes, alignof(max_align_t));
    if (!arena->slabs || bytes > arena->size - arena->used) {
        int64_t usual = td_min(td_max(2 * (int64_t)arena->size, FIRST_SLAB), LARGEST_SLAB);
        size_t size = arena->heap->is_piecemeal ? bytes : (size_t)td_max((int64_t)bytes, usual);
        td_slab *slab = td_calloc(arena->heap, 1, sizeof *slab + size);
        if (!slab)
            return NULL;
        slab->older = arena->slabs;
        *arena = (td_arena){arena->heap, slab, 0, size};
    }
    arena->used += bytes;
    return arena->slabs->bytes + arena->used - bytes;
}

void *td_arena_copy(td_arena *arena, const void *from, size_t bytes)
{
    void *copy = td_arena_take(arena, bytes);
    return copy && bytes > 0 ? memcpy(copy, from, bytes) : copy;
}

void td_arena_free(td_arena *arena)
{
    for (td_slab *older, *slab = arena->slabs; slab; slab = older) {
        older = slab->older;
        td_free(slab);
    }
    *arena = (td_arena){.heap = arena->heap};
}

bool td_grow(td_heap *heap, void *entries, int *room, int wanted, size_t entry_bytes)
{
    void *old, *grown;
    memcpy(&old, entries, sizeof old);
    size_t entry_count = (size_t)wanted * (heap->is_piecemeal ? 1 : 2);
    if (wanted > MOST_ENTRIES || !(grown = td_realloc(heap, old, entry_count * entry_bytes)))
        return false;
    memcpy(entries, &grown, sizeof grown);
    *room = (int)entry_count;
    return true;
}
