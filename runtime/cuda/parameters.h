/* What the host and the kernels must agree on, in the subset of C that CUDA accepts. */
#ifndef TD_CUDA_PARAMETERS_H
#define TD_CUDA_PARAMETERS_H

#include <stdint.h>

enum { TD_BLOCK_THREADS = 256, TD_WARP = 32 };

/* The templates. A thread takes a pack of neighbouring elements at a time. */
enum td_template {
    TD_MAP_ROWS,    /* no pack crosses the end of a row */
    TD_MAP_FLAT,    /* packs ignore rows, and the last few elements go one by one */
    TD_MAP_PATCHES, /* as ROWS, but a warp covers a patch of axes 0 and 1, for operands whose orders disagree */
    TD_ACROSS,      /* the folded axes are inner: neighbouring threads share a result */
    TD_DOWN         /* the kept axes are inner: neighbouring threads have neighbouring results */
};

/* How a thread reaches its pack of an operand. */
enum td_access {
    TD_PACKED, /* in one aligned load or store */
    TD_SAME,   /* one element serves for all */
    TD_EACH,   /* one by one */
    TD_OFFSET  /* there is no memory: the value is the offset */
};

/* A warp's patch is this many packs wide. A block is 2 warps wide and 4 high. */
#define TD_PATCH_WIDTH(pack) ((pack) == 1 ? 8 : 4)

/* The first of a kernel's parameters. Its operands' addresses, its constants, its axes and their strides follow. */
typedef struct td_header {
    uint64_t count;      /* elements of a map, or results of a fold */
    uint64_t length;     /* elements behind each result; for patches, the size of axis 0 */
    uint64_t span;       /* the steps in a chunk; for patches, the size of axis 1 */
    uint64_t inner_bits; /* how many low bits of a thread's number go along the inner axes */
    uint64_t chunks;     /* into which the folded axes are cut */
    uint64_t partials;   /* the address of the chunks' states, when there are several */
    uint64_t merging;    /* whether this is the second pass, which merges them */
} td_header;

/* n / size is (the high half of n * multiplier, plus n) >> shift, for any n whose top bit is clear. */
typedef struct td_axis {
    uint64_t size, multiplier, shift;
} td_axis;

#endif
