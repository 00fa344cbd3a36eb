/* A heap that keeps what is freed, so that planning again and again asks its own heap for nothing. */
#ifndef TD_RECYCLER_H
#define TD_RECYCLER_H

#include "core/arena.h"

typedef struct td_recycler {
    td_heap heap; /* for td_malloc() */
    td_arena arena;
    void *free_blocks[64]; /* by the logarithm of their size; each starts with a link to the next */
    size_t in_use, taken;  /* bytes that are not free, and that have come from the arena */
} td_recycler;

/* NULL if there is no memory. */
td_recycler *td_new_recycler(td_heap *source);
/* Frees its blocks too. Accepts NULL. */
void td_free_recycler(td_recycler *r);
/* Makes sure that it can hand out `bytes` in all without asking for more. */
bool td_stock_recycler(td_recycler *r, size_t bytes);

#endif
