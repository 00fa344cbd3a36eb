#include "graph/recycler.h"

#include "core/util.h"

static void *allocate(void *user, size_t size, size_t alignment)
{
    (void)alignment;
    td_recycler *r = user;
    int bits = td_bits_for((int64_t)size);
    void **block = r->free_blocks[bits];
    if (block)
        r->free_blocks[bits] = *block;
    else if ((block = td_arena_take(&r->arena, (size_t)1 << bits)))
        r->taken += (size_t)1 << bits;
    r->in_use += block ? (size_t)1 << bits : 0;
    return block;
}

static void deallocate(void *user, void *block, size_t size)
{
    td_recycler *r = user;
    int bits = td_bits_for((int64_t)size);
    *(void **)block = r->free_blocks[bits];
    r->free_blocks[bits] = block;
    r->in_use -= (size_t)1 << bits;
}

td_recycler *td_new_recycler(td_heap *source)
{
    td_recycler *r = td_malloc(source, sizeof *r);
    /* It seems always to hold something, since a heap frees itself with its last block. */
    if (r)
        *r = (td_recycler){.heap = {.host = {.user = r, .allocate = allocate, .deallocate = deallocate}, .held = 1},
                           .arena = {.heap = source}};
    return r;
}

void td_free_recycler(td_recycler *r)
{
    if (r)
        td_arena_free(&r->arena);
    td_free(r);
}

bool td_stock_recycler(td_recycler *r, size_t bytes)
{
    if (bytes <= r->taken + (r->arena.size - r->arena.used))
        return true;
    if (!td_arena_take(&r->arena, bytes - r->taken))
        return false;
    r->arena.used = 0; /* the slab is new */
    return true;
}
