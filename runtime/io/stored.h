/* The types of element that binary formats store, some of which Tide has no dtype for. */
#ifndef TD_STORED_H
#define TD_STORED_H

#include "core/status.h"

#define TD_BIG_ENDIAN_HOST (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)

typedef struct td_stored {
    const char *safetensors, *npy; /* its names there, the second without a byte order; npy lacks some */
    int size;
    tide_dtype dtype; /* what it loads as */
    /* Turns elements into those of the dtype, in place. False if one does not fit. NULL when they are the same. */
    bool (*widen)(void *elements, int64_t count);
} td_stored;

/* These give NULL for a type that Tide does not load. */
const td_stored *td_find_safetensors_type(const char *name);
const td_stored *td_find_npy_type(const char *name);
/* The type that holds a dtype as it is. */
const td_stored *td_stored_type(tide_dtype dtype);

void td_swap_bytes(char *elements, int64_t count, int size);

#endif
