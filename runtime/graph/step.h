/*
 * The steps of a schedule: what a trace comes to once a call has settled its sizes and layouts. A step is one stage of
 * the kernel IR, or a call to a primitive that has a kernel of its own. Views are gone: they are in the reaches.
 */
#ifndef TD_STEP_H
#define TD_STEP_H

#include <string.h>

#include "record/trace.h"

enum {
    TD_NO_BUFFER = -1, /* of an index */
    TD_EFFECTS = 0,    /* the buffer that every call with an effect writes, which keeps them alive and in order */
    TD_MOST_CUTS = 3
};

/* A storage. Offsets into an input's count from the first tensor that the call has of it. */
typedef struct td_buffer {
    enum td_role { TD_TEMPORARY, TD_INPUT, TD_RESULT_BUFFER } role;
    tide_dtype dtype;
    tide_device device;
    int64_t count;  /* of elements, unless it is an input */
    int input;      /* its first tensor among the call's */
    bool is_number; /* it holds `number` from the start */
    td_dim number;
    bool is_written; /* by a step collected so far */
    int readers;     /* reaches that read it */
    int first, last; /* the steps between which it is in use */
    int64_t place;   /* a temporary's, in bytes into its device's workspace */
} td_buffer;

/* The elements of a buffer that a step uses. */
typedef struct td_reach {
    int buffer;
    tide_dtype dtype;
    bool is_read, is_written;
    bool is_local; /* it exists for one block at a time, and `offset` is into the block's own memory */
    int64_t offset, strides[TIDE_MAX_DIMS];
} td_reach;

/* Its reaches are its input tensors, and then its results. */
typedef struct td_call {
    const td_primitive *primitive;
    const void *attributes;
    const char *site;
    int input_count, result_count;
    tide_value inputs[TD_MAX_INPUTS]; /* `tensor` says only whether it is one */
    td_shape shapes[TD_MAX_INPUTS + TD_MAX_RESULTS];
    td_axes counted[TD_MAX_INPUTS + TD_MAX_RESULTS]; /* as in a step */
} td_call;

/* One block from td_malloc(). A stage's space has no axis of size 1. */
typedef struct td_step {
    td_call *call; /* or NULL for a stage */
    tide_device device;
    int rank;
    int64_t sizes[TIDE_MAX_DIMS];
    td_axes folded;
    td_axes counted;  /* whose size is each call's count: graph/count.h */
    bool is_unrolled; /* some of it is written out for each position of an axis that it has lost */
    int finish, end;  /* its instructions: the body, and then any finish */
    int reach_count;
    int cuts[TD_MOST_CUTS]; /* the axes along which it runs block by block */
    td_memo *memos;         /* for a whole block and for a clipped one, or NULL */
    td_instruction *instructions;
    td_reach *reaches;
} td_step;

#define TD_EACH_REACH(reach, step) \
    for (td_reach * (reach) = (step)->reaches; (reach) < (step)->reaches + (step)->reach_count; (reach)++)

static inline bool td_step_folds(const td_step *step)
{
    return step->finish < step->end;
}

static inline bool td_has_reach(const td_instruction *instruction)
{
    return instruction->code <= TD_INDEX || instruction->code == TD_STORE;
}

static inline bool td_same_instruction(const td_instruction *a, const td_instruction *b)
{
    return a->code == b->code && a->what == b->what && a->dtype == b->dtype && a->constant == b->constant &&
           memcmp(a->arguments, b->arguments, sizeof a->arguments) == 0;
}

/* Whether two axes have one size in every call. */
static inline bool td_same_size(const td_step *a, int a_axis, const td_step *b, int b_axis)
{
    return a->sizes[a_axis] == b->sizes[b_axis] && td_has_axis(a->counted, a_axis) == td_has_axis(b->counted, b_axis);
}

/* A copy in one block, or NULL. */
td_step *td_copy_step(td_heap *heap, const td_step *step);
/* The product of the sizes of some axes. */
int64_t td_step_count(const td_step *step, td_axes axes);

/* Whether it is a stage with something to do, as one must be to fuse or to join a group. */
static inline bool td_is_busy_stage(const td_step *step)
{
    return !step->call && td_step_count(step, ~(td_axes)0) > 0;
}

/* Both reaches are over the step's space. */
bool td_same_reach(const td_step *step, const td_reach *a, const td_reach *b);
bool td_reaches_may_meet(const td_step *step, const td_reach *a, const td_reach *b);
/* Whether each position along the axis keeps to its own slab of the buffer, whatever the other axes do. */
bool td_keeps_to_slabs(const td_step *step, const td_reach *reach, int axis);

/* What two steps have in common, from nothing up to a buffer that one of them writes. */
typedef enum td_tie { TD_UNRELATED, TD_SIBLINGS, TD_ORDERED } td_tie;
td_tie td_tie_between(const td_step *a, const td_step *b);

/* Drops a stage's stores to temporaries without readers, and all that only they needed. False if nothing is left. */
bool td_prune(td_step *step, const td_buffer *buffers);
/* Adds the step's reads to its buffers' counts, or with -1 takes them away. */
void td_count_readers(const td_step *step, td_buffer *buffers, int sign);

#endif
