/* The interpreter: runs the body or the finish of a stage over one tile at a time. */
#ifndef TD_PROGRAM_H
#define TD_PROGRAM_H

#include "cpu/tile.h"

enum { TD_MOST_STREAMS = 8, TD_MOST_PANEL_TILES = 64 };

typedef enum td_action {
    TD_DO_NOTHING,
    TD_DO_POINT,   /* at the one element that a load has for the whole tile */
    TD_DO_READ,    /* a load where it lies, or else packed */
    TD_DO_PACK,    /* a load whose value is needed after a store has replaced it in memory */
    TD_DO_PANEL,   /* a strided row that every row of tiles reads again, and that is packed once */
    TD_DO_SPLIT,   /* the loads of neighbouring fields of some records */
    TD_DO_INDEX,   /* offsets */
    TD_DO_COMPUTE, /* a loop, into a register */
    TD_DO_DELIVER, /* a loop, into the operand that the value is stored to if that is flat */
    TD_DO_WRITE,   /* a store */
    TD_DO_WEAVE    /* the stores of neighbouring fields of some records */
} td_action;

typedef struct td_turn {
    td_loop loop;
    uint8_t action, value, operand;
    uint8_t inputs[TIDE_MAX_ARITY]; /* of a loop; or the loads or stores of the fields, in the order of memory */
    uint8_t count;                  /* of fields; or of the pieces that a loop runs in, with fetches between */
} td_turn;

/*
 * Instructions [first, end) of a kernel, made ready to run. Workers share it and only read it. It serves any kernel
 * that differs only in its constants and in where its operands start.
 */
typedef struct td_program {
    const td_nest *nest;
    const td_loops *loops;
    int first, end;
    int64_t capacity;      /* the most elements in a tile */
    int64_t cost;          /* of one element, as in td_work */
    size_t register_bytes; /* for all its values */
    bool bypasses_cache;   /* with its stores */
    int stream_count, turn_count, constant_count;
    struct td_stream {          /* an operand that is asked for ahead of time, a little before each loop */
        uint8_t operand, bytes; /* for each position */
        uint32_t share, ahead;  /* bytes: asked for at a time, and from the tile's start to those */
    } streams[TD_MOST_STREAMS];
    uint8_t constants[TD_MAX_INSTRUCTIONS];
    uint32_t places[TD_MAX_INSTRUCTIONS]; /* of the values' registers */
    td_turn turns[TD_MAX_INSTRUCTIONS];
} td_program;

#define TD_NO_PLACE UINT32_MAX

/* One worker's state while it runs a program. */
typedef struct td_frame {
    const td_kernel *kernel;
    char *registers;
    const void *values[TD_MAX_INSTRUCTIONS];
    /* What a load last packed, so that an operand that broadcasts over tiles is packed once. */
    struct td_packed {
        const char *source;
        uint64_t tiles; /* the axes on which the tile was clipped; or a bit for each tile of a panel */
    } packed[TD_MAX_INSTRUCTIONS];
} td_frame;

enum { TD_COSTLY = 16 }; /* a transcendental takes about as long as moving this many times its bytes */

static inline void td_program_start(td_program *program, const td_nest *nest, const td_loops *loops, int first, int end)
{
    program->nest = nest;
    program->loops = loops;
    program->first = first;
    program->end = end;
}

static inline td_loop td_op_loop(const td_loops *loops, td_op op, tide_dtype dtype)
{
    td_loop on_halves = td_is_half(dtype) ? loops->halves[op][dtype == TIDE_BFLOAT16] : NULL;
    return on_halves ? on_halves : loops->ops[dtype][op];
}

/* NULL unless it is a cast or an op of Tide's own. Its arguments are among `instructions`. */
static inline td_loop td_loop_for(const td_loops *loops, const td_instruction *instructions, const td_instruction *at)
{
    if (at->code == TD_CAST)
        return loops->casts[instructions[at->arguments[0]].dtype][at->dtype];
    if (at->code != TD_APPLY || at->what >= TD_OP_COUNT)
        return NULL;
    return td_op_loop(loops, at->what, instructions[at->arguments[td_typing_operand(td_ops[at->what].rule)]].dtype);
}

/* Fills contiguous elements with a constant. */
static inline void td_fill(const td_copy_loops *copies, char *to, const td_instruction *constant, int64_t count)
{
    td_plane plane = {to, (const char *)&constant->constant, 1, count, 0, 1, 0, 0};
    copies->plane[__builtin_ctz((unsigned)td_dtype_bytes(constant->dtype))](&plane);
}

/* ---- cpu/prepare.c ---- */

/* Chooses the turns and lays out the registers, for tiles up to the size of `whole`, or for none if that is NULL. */
void td_program_prepare(td_program *program, const td_kernel *kernel, const td_tile *whole);
/* Plans how a program over `count` positions in all meets memory: what it fetches ahead, and how it stores. */
void td_program_plan_traffic(td_program *program, const td_kernel *kernel, const td_tile *whole, int64_t count,
                             int64_t cache_bytes);

/* ---- cpu/program.c ---- */

void td_frame_start(td_frame *frame, const td_program *program, const td_kernel *kernel, char *registers);
/* Runs all but the folds and results, which are the caller's. */
void td_program_run(const td_program *program, td_frame *frame, const td_tile *tile);

#endif
