/* A finished trace, ready to be called, with the schedules of the sizes and layouts that it has met lately. */
#ifndef TD_COMPILED_H
#define TD_COMPILED_H

#include "core/writer.h"
#include "graph/schedule.h"

enum { TD_KEPT_SCHEDULES = 8 };

/* What a call has to do with an input's place on the tape. */
typedef struct td_standing {
    const td_variable *variable;
    int owner;  /* the input whose gradient it is, if it is one */
    int result; /* its own new gradient, or -1 */
} td_standing;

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
    struct td_kept {
        int64_t *key;
        td_schedule *schedule;
    } kept[TD_KEPT_SCHEDULES]; /* the last used first */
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
/* For a call that the trace serves: checks its constraints, and finds or makes its schedule. */
tide_status td_prepare_call(tide_context *ctx, td_compiled *c, td_schedule **schedule, td_binding *binding);
/* As td_run_schedule(), and then gives leaves their gradients. The first `returned_count` in `out` are the caller's. */
tide_status td_run_compiled(tide_context *ctx, const td_compiled *c, td_schedule *s, const td_binding *binding,
                            tide_tensor **out, bool *begun);
/* The kernels that a run launches; steps that go block by block are one. */
int td_count_kernels(const td_schedule *s);

/* In graph/standing.c, for td_finish_compiled() and td_serves(). */
tide_status td_list_standings(tide_context *ctx, td_compiled *c);
bool td_inputs_stand_alike(const tide_context *ctx, td_compiled *c);

/* Describes a trace and a schedule of it: graph/explain.c. */
void td_explain(td_writer *out, const td_compiled *c, const td_schedule *s);

#endif
