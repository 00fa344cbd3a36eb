/*
 * A schedule: how to run a trace on tensors of given sizes and layouts. It is made in four passes, which capture the
 * steps, fuse them, group them to run block by block, and place the temporaries.
 */
#ifndef TD_SCHEDULE_H
#define TD_SCHEDULE_H

#include "graph/step.h"

/* Steps that run together: each of them over one block of some axes that they share, and then the next block. */
typedef struct td_group {
    int first, count;
    int cut_count; /* 0 for a step that runs alone and whole */
    struct td_cut {
        int64_t size, extent; /* only the last may have blocks of more than one position */
    } cuts[TD_MOST_CUTS];
    int64_t blocks;
    int64_t local_bytes, place; /* of one block's own memory, and where that is in the workspace */
    bool is_parallel;           /* each thread takes whole blocks, and has that memory to itself */
} td_group;

/* A tensor that a call gives back. */
typedef struct td_outcome {
    int input; /* if it is one of the call's own tensors, or -1 */
    /* For gradients: whether it is in its buffer's family, a new one, or that of input or earlier outcome `kin`. */
    enum { TD_BUFFERS_FAMILY, TD_NEW_FAMILY, TD_INPUTS_FAMILY, TD_OUTCOMES_FAMILY } family;
    int kin;
    td_shape shape;
    td_reach reach;
} td_outcome;

typedef struct td_workspace {
    tide_device device;
    int64_t bytes;
} td_workspace;

typedef TD_LIST(td_step *) td_steps;

typedef struct td_schedule {
    td_arena arena;
    TD_LIST(td_buffer) buffers;
    td_steps steps;
    TD_LIST(td_group) groups;
    TD_LIST(td_workspace) workspaces;
    td_outcome *outcomes;
    int outcome_count;
    int draws; /* how many of the first groups only move generators on */
    /* With a count: the least and the most that it serves, and the one that it is set to. Otherwise 0. */
    int64_t fewest, capacity, count;
    /* For the length of a call: each workspace, and each buffer's tensor and address. */
    tide_tensor **spaces, **holders;
    char **origins;
} td_schedule;

/* What one call gives to a trace. */
typedef struct td_binding {
    const tide_scalar *values;        /* of its expressions */
    const tide_tensor *const *inputs; /* its arguments and hidden inputs, in the order of their variables */
    const int *aliases;               /* for each, the first that has the same storage */
} td_binding;

/* `results` are variables of the trace. */
tide_status td_capture_steps(tide_context *ctx, const td_trace *trace, const td_binding *binding, const int *results,
                             int result_count, td_schedule *s);
tide_status td_fuse(tide_context *ctx, td_schedule *s);
tide_status td_group_steps(tide_context *ctx, td_schedule *s);
tide_status td_place_buffers(tide_context *ctx, td_schedule *s);

void td_empty_schedule(td_schedule *s);

/* ---- graph/run.c ---- */

/* Takes all the memory of a call, and makes its outcomes in `out`. After a failure there is nothing to close. */
tide_status td_open_run(tide_context *ctx, td_schedule *s, const td_binding *binding, tide_tensor **out);
/* Fails if an open run may not read or write one of its inputs. */
tide_status td_check_inputs(tide_context *ctx, const td_schedule *s);
tide_status td_run_groups(tide_context *ctx, const td_schedule *s, int first, int end);
/* While the context is rehearsing: does what only a first run need do, such as start threads. It changes no input. */
tide_status td_rehearse_groups(tide_context *ctx, const td_schedule *s);
/* The outcomes stay the caller's. */
void td_close_run(tide_context *ctx, td_schedule *s, bool has_written);

#endif
