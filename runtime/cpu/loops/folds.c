/* The loops for each row of folds.def in each dtype that it takes. */
#include <math.h>
#include <string.h>

#include "cpu/loops/words.h"
#include "kernel/moments.h"

/*
 * One core reads memory fastest as four streams at once, which a fold gets by taking a row from each quarter of its
 * block. Those that must read in order fetch the next 64 KB as four streams while they do, which comes close.
 */
enum { STREAMS = 4, AHEAD_BYTES = 65536 };

INLINE void fetch_line(const char *reading)
{
    uintptr_t address = (uintptr_t)reading, line = address % AHEAD_BYTES / TD_CACHE_LINE;
    uintptr_t ahead = address - address % AHEAD_BYTES + AHEAD_BYTES + line % STREAMS * (AHEAD_BYTES / STREAMS) +
                      line / STREAMS * TD_CACHE_LINE;
    __builtin_prefetch((const void *)ahead, 0, 2); /* NOLINT(performance-no-int-to-ptr): it may lie past the end */
}

/* For a few lines, known when compiling. */
INLINE void fetch_ahead(const void *reading, const size_t bytes)
{
    UNROLL
    for (size_t done = 0; done < bytes; done += TD_CACHE_LINE)
        fetch_line((const char *)reading + done);
}

#define FIELD(Type, lanes, number) ((Type *)((lanes).base + (number) * (lanes).pitch) + (lanes).first)

typedef void (*narrow_loop)(td_lanes lanes, const td_block *block, size_t width);

/* Batches of a constant size need no code for tails. A sweep through memory fetches ahead between them. */
INLINE void fold_batches(narrow_loop loop, size_t element_bytes, td_lanes *lanes, td_block *block, const size_t width)
{
    enum { BATCH = 32 };
    const size_t batch_bytes = BATCH * width * element_bytes;
    for (; block->rows >= BATCH; block->rows -= BATCH, lanes->first += BATCH) {
        if (element_bytes >= 4 && block->streaming)
            fetch_ahead(block->data, batch_bytes);
        loop(*lanes, &(td_block){block->data, BATCH, .position = block->position}, width);
        block->data = (const char *)block->data + batch_bytes;
    }
}

/* Folds across narrow, dense rows with a constant width, so that `loop` vectorises over rows. False if they are not. */
INLINE bool fold_narrow(narrow_loop loop, size_t element_bytes, td_lanes lanes, td_block block)
{
    if (block.row_stride != block.width || block.width < 2 || block.width > 4)
        return false;
    if (block.width == 2)
        fold_batches(loop, element_bytes, &lanes, &block, 2);
    else if (block.width == 3)
        fold_batches(loop, element_bytes, &lanes, &block, 3);
    else
        fold_batches(loop, element_bytes, &lanes, &block, 4);
    for (; block.rows > 0; block.rows--, lanes.first++) {
        loop(lanes, &(td_block){block.data, 1, .position = block.position}, block.width);
        block.data = (const char *)block.data + block.width * element_bytes;
    }
    return true;
}

#include "cpu/loops/fold_position.h"
#include "cpu/loops/fold_simple.h"

#define TEMPLATE "cpu/loops/folds_template.h"
#include "cpu/loops/each_dtype.h"

const td_fold_loops *const PER_ISA(folds)[TD_DTYPES] = BY_DTYPE(folds);
