/* The parameters of the routines that work along one dim. Addresses are words, since only a kernel follows them. */
#ifndef TD_CUDA_LINES_H
#define TD_CUDA_LINES_H

#include <stdint.h>

#include "cuda/parameters.h"

enum {
    TD_RUN = 4,           /* neighbouring elements that a thread takes at a time */
    TD_SOFTMAX_RUNS = 4,  /* and how many of those a softmax keeps in registers */
    TD_MOST_CHUNKS = 512, /* of one line, in a scan or a compaction */
    TD_SORT_RUN = 8,      /* items that one thread sorts or merges */
    TD_SORT_TILE = TD_SORT_RUN * TD_BLOCK_THREADS
};

/* For a scan and a softmax. A group of 2^bits threads takes one chunk of a line. */
typedef struct td_line_parameters {
    uint64_t in, out, totals;
    uint64_t lines, length, inner, bits;
    uint64_t chunks, span; /* the elements in a chunk */
    uint64_t totalling;    /* whether this is the pass that only finds each chunk's total */
    uint64_t packed;       /* whether every run is contiguous, whole and aligned */
    uint64_t logarithm;
} td_line_parameters;

typedef struct td_compact_parameters {
    uint64_t mask, in, out, totals;
    uint64_t length, span, totalling;
} td_compact_parameters;

typedef struct td_search_parameters {
    uint64_t sorted, values, places;
    uint64_t all, count, length, right;
} td_search_parameters;

/* A pass of a sort. It writes items to `to`, or if that is 0, the results. */
typedef struct td_sort_parameters {
    uint64_t in, values, places, from, to;
    uint64_t rows, length, first, count, descending;
    uint64_t bits;  /* sorting tiles: a row takes 2^bits places in a tile; merging: runs are 2^bits long */
    uint64_t tiles; /* in a row */
} td_sort_parameters;

#endif
