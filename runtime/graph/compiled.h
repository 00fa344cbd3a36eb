/* A finished trace, ready to be called, with the schedules of the sizes and layouts that it has met lately. */
#ifndef TD_COMPILED_H
#define TD_COMPILED_H

#include "core/writer.h"
#include "graph/recycler.h"
#include "graph/schedule.h"

enum { TD_KEPT_SCHEDULES = 8 };

/* What a call has to do with an input's place on the tape. */
typedef struct td_standing {
    const td_variable *variable;
    int owner;  /* the input whose gradient it is, if it is one */
    int result; /* its own new gradient, or -1 */
} td_standing;

/* A schedule, and the calls that it is for. With no schedule, it notes that no one schedule serves every count. */
typedef struct td_kept {
    int64_t *key;
    td_schedule *schedule;
} td_kept;

/* All zeros is an empty one, in whose `trace` recording may start. */
typedef struct td_compiled {
    td_trace trace;
    TD_LIST(int) results;            /* variables */
    int returned_count;              /* the other results are gradients of leaves */
    TD_LIST(int) sizing;             /* the expressions that a schedule depends on, by id */
    int argument_count, input_count; /* the hidden inputs follow the arguments */
    const tide_tensor **inputs;
    int *aliases;
    td_standing *standings;
    bool meets_tape;      /* some input is on it */
    int expression_count; /* a script may go on to build others, which no call needs */
    tide_scalar *values;  /* of the expressions, in the call that td_serves() last saw */
    TD_LIST(int64_t) key;
    td_kept kept[TD_KEPT_SCHEDULES]; /* the last used first */
    tide_generator_state *streams;   /* of the trace's generators, as a call found them */
    /* For sizes that depend on dynamic numbers, and so may change at every call. */
    bool has_dynamic_sizes;
    TD_LIST(int) counts;     /* by id: graph/count.h */
    td_recycler *recycler;   /* which its schedules come from */
    int64_t least_workspace; /* bytes on the CPU: a smaller one would be of another size class, and not in the cache */
} td_compiled;

/* While recording: makes a tensor the next result. */
tide_status td_add_result(tide_context *ctx, td_compiled *c, const tide_tensor *x);
/* Once recording has stopped. */
tide_status td_finish_compiled(tide_context *ctx, td_compiled *c);
/* `ctx` is NULL if it has been closed. */
void td_free_compiled(tide_context *ctx, td_compiled *c);

/* Takes a call's tensors and the values of its symbols, and says whether the trace's guards hold for them. */
bool td_serves(const tide_context *ctx, td_compiled *c, const tide_tensor *const *arguments,
               const tide_scalar *symbols);
/* For a call that the trace serves: checks its constraints, and finds or makes its schedule, if it has any. */
tide_status td_prepare_call(tide_context *ctx, td_compiled *c, td_schedule **schedule, td_binding *binding);
/* Why that call must run op by op instead, or NULL. */
const char *td_escape_of_call(const td_compiled *c, const td_schedule *s);
/*
 * Runs that schedule, and gives leaves their gradients. `out` has room for the outcomes, of which the first
 * `returned_count` are the caller's. It sets `*begun` once it may have written anything.
 */
tide_status td_run_compiled(tide_context *ctx, const td_compiled *c, td_schedule *s, const td_binding *binding,
                            tide_tensor **out, bool *begun);
/* For a call that the trace serves: does all that it would do only once. `room` is for the outcomes meanwhile. */
tide_status td_rehearse_call(tide_context *ctx, td_compiled *c, tide_tensor **room);
/* Notes where the trace's generators are, and after a failure puts them back there. */
void td_note_generators(tide_context *ctx, const td_compiled *c);
void td_rewind_generators(tide_context *ctx, const td_compiled *c);
/* Takes the schedule that td_prepare_call() gave out of the cache, and gives it back. */
td_kept td_take_schedule(td_compiled *c);
void td_return_schedule(td_compiled *c, td_kept kept);
/* The kernels that a run launches; steps that go block by block are one. */
int td_count_kernels(const td_schedule *s);

/* In graph/standing.c. */
tide_status td_list_standings(tide_context *ctx, td_compiled *c);
bool td_inputs_stand_alike(const tide_context *ctx, td_compiled *c);
/* Once a call has run: takes the gradients among its outcomes. */
void td_give_gradients(tide_context *ctx, const td_compiled *c, const tide_tensor *const *inputs, tide_tensor **out);

/* Describes a trace and a schedule of it: graph/explain.c. */
void td_explain(td_writer *out, const td_compiled *c, const td_schedule *s);

#endif
