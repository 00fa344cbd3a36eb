/* The interpreter: runs the body or the finish of a stage over one tile at a time. */
#ifndef TD_PROGRAM_H
#define TD_PROGRAM_H

#include "cpu/tile.h"

/* Instructions [first, end) of a kernel, made ready to run. Workers share it and only read it. */
typedef struct td_program {
    const td_kernel *kernel;
    const td_nest *nest;
    const td_loops *loops;
    int first, end;
    int64_t capacity;      /* the most elements in a tile */
    int64_t cost;          /* of one element, as in td_work */
    size_t register_bytes; /* for all its values */
    bool stream;           /* stores bypass the cache */
    int fetching;          /* the instruction during which memory is asked for ahead of time, or -1 */
    struct td_turn {
        td_loop loop;
        size_t reg; /* offset of the value's register */
        /* The rest is for a fused kernel */
        td_pair_loop pair; /* in place of `loop` */
        uint8_t inputs[3]; /* its */
        bool is_idle;      /* a constant that nothing uses, or an op that a later pair loop does */
        bool may_be_short; /* only pair loops use it, so if it is uniform it need not fill a tile */
        bool copies;       /* a load whose value is needed after a store has replaced it in memory */
    } steps[TD_MAX_INSTRUCTIONS];
} td_program;

/* One worker's state while it runs a program. */
typedef struct td_frame {
    char *registers;
    const void *values[TD_MAX_INSTRUCTIONS];
    bool is_uniform[TD_MAX_INSTRUCTIONS]; /* and short */
    /* What a load last packed, so that an operand that broadcasts over tiles is packed once. */
    struct td_packed {
        const char *source;
        td_axes clipped;
        bool is_short;
    } packed[TD_MAX_INSTRUCTIONS];
} td_frame;

enum { TD_COSTLY = 16 }; /* a transcendental takes about as long as moving this many times its bytes */

static inline void td_program_start(td_program *program, const td_kernel *kernel, const td_nest *nest,
                                    const td_loops *loops, int first, int end)
{
    program->kernel = kernel;
    program->nest = nest;
    program->loops = loops;
    program->first = first;
    program->end = end;
}

/* NULL unless it is a cast or an op. Its arguments are among `instructions`. */
static inline td_loop td_loop_for(const td_loops *loops, const td_instruction *instructions, const td_instruction *at)
{
    if (at->code == TD_CAST)
        return loops->casts[instructions[at->arguments[0]].dtype][at->dtype];
    return at->code == TD_APPLY
               ? loops->ops[instructions[at->arguments[td_typing_operand(td_ops[at->what].rule)]].dtype][at->what]
               : NULL;
}

/* Finds the loops, and lays out registers for tiles of up to `capacity` elements. */
void td_program_prepare(td_program *program, int64_t capacity);
/* Makes stores bypass the cache if `results` elements of them would only sweep it clean, and plans to fetch ahead. */
void td_program_consider_streaming(td_program *program, int64_t results, int64_t cache_bytes);
void td_frame_start(td_frame *frame, const td_program *program, char *registers);
/* Runs all but the folds and results, which are the caller's. */
void td_program_run(const td_program *program, td_frame *frame, const td_tile *tile);

#endif
