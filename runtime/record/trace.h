/*
 * A trace: the primitives that a function applies, recorded instead of run, over tensors whose sizes may be symbols.
 *
 * While a context has a trace, every op gives traced tensors, which have a dtype, a device and dims, but no elements
 * or layout. A real tensor that an op meets becomes a hidden input.
 */
#ifndef TD_TRACE_H
#define TD_TRACE_H

#include "core/symbols.h"
#include "record/lineage.h"

enum { TD_DEEPEST_TRACE = 64 };

/* A tensor in a trace. */
typedef struct td_variable {
    enum td_origin { TD_ARGUMENT, TD_HIDDEN, TD_NUMBER, TD_MADE } origin;
    tide_dtype dtype;
    tide_device device;
    td_dims dims;
    tide_tensor *real; /* a hidden input, of which the trace is an owner */
    td_dim number;     /* a dynamic number, as a 0-d tensor on the CPU */
    int root;          /* the variable that it is a view of, or itself */
    bool stands_in;    /* it is a copy where the eager op would give a view, so it must not be written */
    int source;        /* the root that it would be a view of, and the writes that this had had */
    uint64_t source_version;
    td_lineage lineage;
} td_variable;

/* One use of a primitive. Its inputs' tensors are NULL, and its attributes may hold expressions. */
typedef struct td_entry {
    const td_primitive *primitive;
    tide_value inputs[TD_MAX_INPUTS];
    int variables[TD_MAX_INPUTS]; /* or -1 for a number */
    int results[TD_MAX_RESULTS];
    int input_count, result_count;
    bool in_place; /* the results are destinations */
    const void *attributes;
    const char *site;
    bool is_taped;
    struct td_directive *directive;   /* if it is one, and applies no primitive */
    const struct td_directive *owner; /* the custom op whose gradient it is part of */
} td_entry;

typedef struct td_trace {
    td_symbols *symbols; /* whose arena holds the attributes, dims and sites too */
    TD_LIST(td_variable) variables;
    TD_LIST(td_entry) entries;
    TD_LIST(tide_generator *) generators; /* of which it is an owner */
    struct td_trace *outer;               /* that was being recorded when this began */
    int depth;
    /* For gradients. */
    bool has_directives;
    int passes;
    const struct td_directive *owner; /* of the next entries */
    TD_LIST(td_custom *) customs;     /* of which it is an owner until it stops */
    const char *escape;               /* why its calls must run op by op, or NULL */
} td_trace;

static inline td_spec td_spec_of_variable(const td_variable *v)
{
    td_spec spec = {.dtype = v->dtype, .device = v->device};
    td_shape_set(&spec.shape, v->dims);
    return spec;
}

/* Starts recording. After a failure there is nothing to free. */
tide_status td_start_trace(tide_context *ctx, bool has_examples, td_trace *trace);
/* Goes back to what the context did before. Its traced tensors must then be released, and not used. */
void td_stop_trace(tide_context *ctx, td_trace *trace);
/* `ctx` is NULL if it has been closed. */
void td_free_trace(tide_context *ctx, td_trace *trace);

/* Names the op that the next entries and constraints come from. */
void td_set_site(td_trace *trace, const char *site);
/* A variable that no entry makes. */
tide_status td_trace_variable(tide_context *ctx, enum td_origin origin, const td_spec *spec, tide_tensor **out);
/* `real` is the tensor in the call being traced, or NULL. */
tide_status td_trace_argument(tide_context *ctx, const td_spec *spec, const tide_tensor *real, tide_tensor **out);
/* An int64 or float64 tensor, to be used as a weak operand. */
tide_status td_trace_number(tide_context *ctx, td_dim number, tide_tensor **out);
/* Fails for a tensor of another trace. It must not reach a rule, which would mix the expressions of two tables. */
tide_status td_require_own(tide_context *ctx, const tide_tensor *x);
/* The variable that a traced or real tensor is. */
tide_status td_variable_for(tide_context *ctx, const tide_tensor *x, int *variable);
/* Notes that a traced tensor is a copy where the eager op would give a view of `source`. */
tide_status td_mark_stand_in(tide_context *ctx, const tide_tensor *x, const tide_tensor *source);
/* Keeps a generator for as long as the trace. */
tide_status td_trace_generator(tide_context *ctx, tide_generator *generator);
/* Fails if a part of the trace was lost for want of memory. */
tide_status td_check_trace(tide_context *ctx, const td_trace *trace);

/* For td_apply(), once it has checked the node. */
tide_status td_record(tide_context *ctx, const td_node *node, const td_spec *specs,
                      const tide_tensor *const *destinations, tide_tensor **out);

#endif
