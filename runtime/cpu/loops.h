/* The inner loops. The files in loops/ are built once per instruction set, and each build fills one td_loops. */
#ifndef TD_LOOPS_H
#define TD_LOOPS_H

#include "kernel/fold.h"
#include "kernel/op.h"

/* Computes `count` contiguous elements from contiguous inputs. `out` may be one of them. */
typedef void (*td_loop)(void *out, const void *const *in, size_t count);

/* What is done to a value x with another, y. `from` is y - x, and `over` is y / x. */
typedef enum td_link {
    TD_LINK_none,
    TD_LINK_add,
    TD_LINK_sub,
    TD_LINK_from,
    TD_LINK_mul,
    TD_LINK_div,
    TD_LINK_over,
    TD_LINK_square,
    TD_LINK_COUNT
} td_link;

/*
 * Loops over inputs a, b, c and d that do more than one op. An index of 1 after an input's name says that the loop
 * reads only its first element. Those that swapping two operands would give are NULL, and so are the pairs that end by
 * dividing.
 */
typedef struct td_compound_loops {
    td_loop pairs[TD_LINK_COUNT][2][TD_LINK_COUNT][2]; /* [link][b][link][c]: (a link b) link c */
    td_loop blends[2][2][2];                           /* [subtracts][b][d]: a * b + c * d */
    td_loop choices[TD_OP_ge - TD_OP_eq + 1][2][2][2]; /* [comparison][b][c][d]: a < b ? c : d; none for ne */
} td_compound_loops;

enum { TD_WIDEST_RECORD = 4 };

/* By [fields - 2][weaves]: splits dense records into a register for each field, or weaves those into records. */
typedef void (*td_record_loops[TD_WIDEST_RECORD - 1][2])(void *records, void *const *fields, size_t count);

/* A 2-d copy. Strides are in elements. */
typedef struct td_plane {
    char *to;
    const char *from;
    int64_t rows, columns;
    int64_t to_row, to_column, from_row, from_column;
} td_plane;

/* The states of many folds side by side: one array per field, `pitch` bytes apart, from lane `first` on. */
typedef struct td_lanes {
    char *base;
    size_t pitch, first;
} td_lanes;

/* A matrix of elements to fold, each of whose rows is contiguous. */
typedef struct td_block {
    const void *data;
    size_t rows, width, row_stride;
    int64_t position; /* of its first element among those that a lane folds */
    int64_t row_step; /* folding down: how far the position moves from row to row */
    bool streaming;   /* what follows it in memory is read next, and is not in cache */
} td_block;

typedef struct td_fold_loops {
    int fields;
    void (*start)(td_lanes lanes, size_t count, int64_t position);
    void (*across)(td_lanes lanes, const td_block *block); /* row r into lane r */
    void (*down)(td_lanes lanes, const td_block *block);   /* column c into lane c */
    /* The positions in `from` are too small by `shift`. */
    void (*merge)(td_lanes into, td_lanes from, size_t count, int64_t shift);
    void (*finish)(td_lanes lanes, size_t count); /* leaves output k in field k; NULL when it is there already */
} td_fold_loops;

typedef struct td_copy_loops {
    void (*plane[4])(const td_plane *plane); /* by log2 of the element's size */
    /* Copies past the cache. Other threads may not see the bytes until after `fence`. */
    void (*stream)(void *to, const void *from, size_t bytes);
    void (*fence)(void);
    void (*ramp)(int64_t *to, int64_t first, int64_t step, size_t count);
} td_copy_loops;

/* What a running sum is kept in. */
typedef union td_total {
    double real;
    uint64_t integer;
} td_total;

typedef struct td_scan_loops {
    /* Writes `base` plus the running sums of a row, unless `out` is NULL, and gives the row's own total. */
    td_total (*sum)(void *out, const void *in, size_t count, td_total base);
    /* Sums, or products, along dense rows, strictly in order. */
    void (*across[2])(void *out, const void *in, size_t rows, size_t width);
    /* The same down the columns. `totals` has room for one to each, and with `goes_on` holds those of earlier rows. */
    void (*down[2])(void *out, const void *in, size_t rows, size_t width, size_t row_stride, void *totals,
                    bool goes_on);
} td_scan_loops;

enum { TD_LEAST_FUSED_ROW = 16 };

/* The rows are dense. */
typedef struct td_softmax_loops {
    /* These take one number from every element of a row, and multiply it by one. */
    void (*shift)(void *out, const void *in, size_t rows, size_t width, const void *by_row);
    void (*scale)(void *out, const void *in, size_t rows, size_t width, const void *by_row);
    /* The whole softmax, or its logarithm, of rows of TD_LEAST_FUSED_ROW or more. NULL if the dtype has none. */
    void (*fused[2])(void *out, const void *in, size_t rows, size_t width);
} td_softmax_loops;

typedef struct td_loops {
    const char *name;
    const td_loop *const *ops;          /* [dtype][op] */
    const td_loop (*halves)[2];         /* [op][is bfloat16]; NULL for most ops */
    const td_loop (*casts)[TD_DTYPES];  /* [from][to] */
    const td_fold_loops *const *folds;  /* [dtype][fold] */
    const td_compound_loops *compounds; /* for float32, and float64 */
    const td_record_loops *records;     /* for elements of 4 bytes, and of 8 */
    const td_copy_loops *copies;
    const struct td_product_loops *products;
    const struct td_convolution_loops *convolutions; /* for float32, and float64 */
    const struct td_pooling_loops *poolings;         /* the same */
    const struct td_winograd_loops *winograd;
    const td_scan_loops *scans;      /* [dtype] */
    const td_softmax_loops *softmax; /* [dtype] */
} td_loops;

/* The best loops that this machine can run, or those that TIDE_ISA names. */
tide_status td_choose_loops(tide_context *ctx, const td_loops **loops);

#endif
