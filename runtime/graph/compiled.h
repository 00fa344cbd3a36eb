/* A finished trace, ready to be called, with the schedules of the sizes and layouts that it has met lately. */
#ifndef TD_COMPILED_H
#define TD_COMPILED_H

#include <stdio.h>

#include "graph/schedule.h"

enum { TD_KEPT_SCHEDULES = 8 };

/* All zeros is an empty one, in whose `trace` recording may start. */
typedef struct td_compiled {
    td_trace trace;
    TD_LIST(int) results;            /* variables */
    TD_LIST(int) sizing;             /* the expressions that a schedule depends on, by id */
    int argument_count, input_count; /* the hidden inputs follow the arguments */
    const tide_tensor **inputs;
    int *aliases;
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

/* Takes the values of the symbols in a call, and says whether the trace's guards hold for them. */
bool td_serves(td_compiled *c, const tide_scalar *symbols);
/* For a call that the trace serves: checks its constraints, and finds or makes its schedule. */
tide_status td_prepare_call(tide_context *ctx, td_compiled *c, const tide_tensor *const *arguments,
                            td_schedule **schedule, td_binding *binding);
/* The kernels that a run launches; steps that go block by block are one. */
int td_count_kernels(const td_schedule *s);

/* Describes a trace and a schedule of it: graph/explain.c. */
void td_explain(FILE *out, const td_compiled *c, const td_schedule *s);

#endif
