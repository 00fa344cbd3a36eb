/* The loops for each row of folds.def in each dtype that it takes. */
#include <math.h>
#include <string.h>

#include "cpu/loops/isa.h"

/*
 * One core reads memory fastest as four streams at once. Folding down gets them by taking a row from each quarter of
 * its block. Folding across reads in order, and fetches the next 64 KB as four streams while it does.
 */
enum { STREAMS = 4, AHEAD_BYTES = 65536 };

INLINE void fetch_ahead(const void *reading, size_t bytes)
{
    for (size_t done = 0; done < bytes; done += TD_CACHE_LINE) {
        uintptr_t address = (uintptr_t)reading + done, line = address % AHEAD_BYTES / TD_CACHE_LINE;
        uintptr_t ahead = address - address % AHEAD_BYTES + AHEAD_BYTES + line % STREAMS * (AHEAD_BYTES / STREAMS) +
                          line / STREAMS * TD_CACHE_LINE;
        __builtin_prefetch((const void *)ahead, 0, 2); /* NOLINT(performance-no-int-to-ptr): it may lie past the end */
    }
}

#define FIELD(Type, lanes, number) ((Type *)((lanes).base + (number) * (lanes).pitch) + (lanes).first)
#define IS_NAN(x) (IS_FLOAT && (x) != (x))

/* Calls `function` with a constant width if the rows are narrow and dense, so that it vectorises over rows. */
#define RETURN_IF_NARROW(function, lanes, block)                          \
    switch ((block)->row_stride == (block)->width ? (block)->width : 0) { \
    case 2:                                                               \
        function(lanes, block, 2);                                        \
        return;                                                           \
    case 3:                                                               \
        function(lanes, block, 3);                                        \
        return;                                                           \
    case 4:                                                               \
        function(lanes, block, 4);                                        \
        return;                                                           \
    default:                                                              \
        break;                                                            \
    }

#include "cpu/loops/fold_position.h"
#include "cpu/loops/fold_simple.h"

#define TEMPLATE "cpu/loops/folds_template.h"
#include "cpu/loops/each_dtype.h"

const td_fold_loops *const PER_ISA(folds)[TD_DTYPES] = BY_DTYPE(folds);
