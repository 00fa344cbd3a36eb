/* For a loop that computes too much for the processor to run ahead of it, and so would leave the memory idle. */
#ifndef TD_FETCH_H
#define TD_FETCH_H

#include "cpu/loops/isa.h"

enum { FETCH_AHEAD = 2048 };

/* Asks for the line that is `bytes` on. That may be past the tensor's end, where a pointer may not be added to. */
INLINE void fetch_ahead(const void *here, size_t bytes)
{
    __builtin_prefetch((const void *)((uintptr_t)here + bytes)); /* NOLINT(performance-no-int-to-ptr) */
}

#endif
