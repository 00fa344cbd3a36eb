/* Compiling a function that is written in C. */
#include <stdio.h>

#include "graph/job.h"

enum { MOST_VALUES = 1 << 16, PLAIN = 0, WEAK };

struct tide_compiled {
    td_task task;
    td_function cache;
    tide_function function;
    void *user;
    int argument_count, result_count;
};

static void close_compiled(tide_context *ctx, td_task *task)
{
    tide_compiled_free(ctx, (tide_compiled *)task);
}

tide_status tide_compile(tide_context *ctx, tide_function function, void *user, int argument_count, int result_count,
                         tide_compiled **out)
{
    if (!function)
        return td_fail(ctx, TIDE_BAD_ARGUMENT, "the function is NULL");
    if (td_min(argument_count, result_count) < 0 || td_max(argument_count, result_count) > MOST_VALUES)
        return td_fail(ctx, TIDE_BAD_ARGUMENT, "there are %d arguments and %d results, but each must be from 0 to %d",
                       argument_count, result_count, MOST_VALUES);
    tide_compiled *f = td_malloc(ctx->heap, sizeof *f);
    if (!f)
        return td_fail_memory(ctx);
    *f = (tide_compiled){.function = function, user, argument_count, result_count};
    td_add_task(ctx, &f->task, close_compiled);
    *out = f;
    return TIDE_OK;
}

void tide_compiled_free(tide_context *ctx, tide_compiled *compiled)
{
    if (!compiled)
        return;
    td_remove_task(&compiled->task);
    td_empty_function(ctx, &compiled->cache);
    td_free(compiled);
}

tide_status tide_as_size(tide_context *ctx, tide_value argument, int64_t *size)
{
    const tide_tensor *x = argument.tensor;
    const td_variable *v =
        x && ctx->trace && x->storage->trace == ctx->trace ? &ctx->trace->variables.at[x->storage->mark] : NULL;
    bool is_integer =
        x ? v && v->origin == TD_NUMBER && x->dtype == TIDE_INT64 : argument.number.kind == TIDE_KIND_INTEGER;
    if (!is_integer)
        return td_fail(ctx, TIDE_BAD_ARGUMENT, "a size must be an argument that was given as an integer");
    *size = x ? td_encode_dim(v->number) : argument.number.integer;
    return TIDE_OK;
}

/* ---- Tracing ---- */

/* A boolean is part of the key, so that the function may branch on it. */
static bool is_plain(tide_value value)
{
    return !value.tensor && value.number.kind == TIDE_KIND_BOOL;
}

static tide_status trace_arguments(tide_context *ctx, const tide_value *real, tide_value *traced, int count)
{
    for (int i = 0, sizes = 0; i < count; i++) {
        tide_tensor *x = NULL;
        if (real[i].tensor) {
            td_spec spec = td_general_spec(ctx, real[i].tensor, &sizes);
            TD_TRY(td_check_trace(ctx, ctx->trace));
            TD_TRY(td_trace_argument(ctx, &spec, real[i].tensor, &x));
        }
        traced[i] = x ? (tide_value){x, real[i].weak, td_integer(0)} : real[i];
        if (x || is_plain(real[i]))
            continue;
        char name[16];
        (void)snprintf(name, sizeof name, "arg%d", i + 1);
        traced[i].number = td_integer(td_new_symbol(ctx->symbols, name, false, real[i].number).bits);
        TD_TRY(td_check_trace(ctx, ctx->trace));
    }
    /* Symbols are made in the order of the arguments, but the variables of tensors must come first. */
    for (int i = 0; i < count; i++) {
        tide_tensor *x;
        if (real[i].tensor || is_plain(real[i]))
            continue;
        TD_TRY(td_trace_number(ctx, (td_dim){traced[i].number.integer}, &x));
        traced[i] = (tide_value){x, true, td_integer(0)};
    }
    return TIDE_OK;
}

/* Leaves `results` alone after a failure. */
static tide_status call_plainly(tide_context *ctx, const tide_compiled *f, const tide_value *arguments,
                                tide_tensor **results)
{
    tide_tensor **made = td_calloc(ctx->heap, (size_t)f->result_count, sizeof(tide_tensor *));
    if (!made)
        return td_fail_memory(ctx);
    td_set_error(ctx, "the function failed, and no op gave a cause");
    tide_status status = f->function(ctx, f->user, arguments, made);
    for (int i = 0; status == TIDE_OK && i < f->result_count; i++)
        if (!made[i])
            status =
                td_fail(ctx, TIDE_BAD_ARGUMENT, "the function did not give result %d of %d", i + 1, f->result_count);
    for (int i = 0; i < f->result_count; i++)
        td_deliver(ctx, status, made[i], &results[i]);
    td_free(made);
    return status;
}

static tide_status record(tide_context *ctx, const tide_compiled *f, const tide_value *real, td_compiled *c)
{
    size_t bytes = (size_t)f->argument_count * sizeof(tide_value) + (size_t)f->result_count * sizeof(tide_tensor *);
    tide_value *arguments = td_calloc(ctx->heap, 1, bytes);
    if (!arguments)
        return td_fail_memory(ctx);
    tide_tensor **results = (tide_tensor **)(arguments + f->argument_count);
    td_set_site(&c->trace, "the compiled function");
    tide_status status = trace_arguments(ctx, real, arguments, f->argument_count);
    if (status == TIDE_OK)
        status = call_plainly(ctx, f, arguments, results);
    for (int i = 0; i < f->result_count; i++) {
        status = status == TIDE_OK ? td_add_result(ctx, c, results[i]) : status;
        tide_release(ctx, results[i]);
    }
    for (int i = 0; i < f->argument_count; i++)
        tide_release(ctx, (tide_tensor *)arguments[i].tensor);
    td_free(arguments);
    return status;
}

/* A tensor that the function has kept is then an error to use. Its sizes must not outlive the trace's expressions. */
static void revoke_kept(tide_context *ctx, const td_trace *trace)
{
    for (tide_tensor *x = ctx->tensors; x; x = x->next) {
        if (x->storage->trace != trace)
            continue;
        x->storage->is_revoked = true;
        for (int axis = 0; axis < x->rank; axis++)
            x->sizes[axis] = td_dim_of(td_size(x, axis));
    }
}

static tide_status add_version(tide_context *ctx, tide_compiled *f, const tide_value *arguments)
{
    td_version draft = {0};
    td_trace *trace = &draft.compiled.trace;
    TD_TRY(td_start_trace(ctx, true, trace));
    tide_status status = td_copy_key(ctx, &draft, &f->cache.arguments);
    if (status == TIDE_OK)
        status = record(ctx, f, arguments, &draft.compiled);
    td_stop_trace(ctx, trace);
    revoke_kept(ctx, trace);
    if (status == TIDE_OK || trace->escape || trace->symbols->out_of_memory) /* a plain call may not fail */
        status = td_keep_version(ctx, &f->cache, &draft);
    if (status != TIDE_OK)
        td_empty_version(ctx, &draft);
    return status;
}

/* ---- Calling ---- */

static tide_status read_arguments(tide_context *ctx, td_arguments *a, const tide_value *arguments, int count)
{
    if (!arguments && count > 0)
        return td_fail(ctx, TIDE_BAD_ARGUMENT, "the arguments are NULL, but the function takes %d", count);
    TD_TRY(td_start_arguments(ctx, a, 0));
    for (int i = 0; i < count; i++) {
        const tide_value *at = &arguments[i];
        if (at->tensor && td_is_traced(at->tensor))
            return td_fail(ctx, TIDE_BAD_ARGUMENT, "argument %d was made in a trace, which has ended", i + 1);
        if (at->tensor && at->weak)
            TD_TRY(td_put_key(ctx, a, WEAK, 0));
        TD_TRY(at->tensor      ? td_put_tensor(ctx, a, at->tensor)
               : is_plain(*at) ? td_put_key(ctx, a, PLAIN, at->number.integer)
                               : td_put_number(ctx, a, at->number));
    }
    return TIDE_OK;
}

static tide_status find_version(tide_context *ctx, tide_compiled *f, const tide_value *arguments, td_version **out)
{
    TD_TRY(td_require_no_trace(ctx));
    for (int traces = 0; traces < TD_MOST_VERSIONS; traces++) {
        TD_TRY(read_arguments(ctx, &f->cache.arguments, arguments, f->argument_count));
        if ((*out = td_find_version(ctx, &f->cache, NULL, NULL)))
            return TIDE_OK;
        TD_TRY(add_version(ctx, f, arguments));
    }
    return td_fail(ctx, TIDE_BAD_ARGUMENT, "its arguments keep changing while it is traced");
}

tide_status tide_compiled_call(tide_context *ctx, tide_compiled *compiled, const tide_value *arguments,
                               tide_tensor **results)
{
    if (!results && compiled->result_count > 0)
        return td_fail(ctx, TIDE_BAD_ARGUMENT, "the results are NULL, but the function gives %d",
                       compiled->result_count);
    if (ctx->trace) /* it becomes part of the trace that is being recorded */
        return call_plainly(ctx, compiled, arguments, results);
    td_version *version;
    td_schedule *s;
    td_binding binding;
    TD_TRY(find_version(ctx, compiled, arguments, &version));
    TD_TRY(td_prepare_call(ctx, &version->compiled, &s, &binding));
    if (td_escape_of_call(&version->compiled, s))
        return call_plainly(ctx, compiled, arguments, results);
    TD_TRY(td_run_compiled(ctx, &version->compiled, s, &binding, compiled->cache.outcomes, &(bool){false}));
    for (int i = 0; results && i < compiled->result_count; i++)
        results[i] = compiled->cache.outcomes[i];
    return TIDE_OK;
}

tide_status tide_compiled_prepare(tide_context *ctx, tide_compiled *compiled, const tide_value *arguments)
{
    td_version *version;
    TD_TRY(find_version(ctx, compiled, arguments, &version));
    return td_rehearse_call(ctx, &version->compiled, compiled->cache.outcomes);
}

tide_status tide_compiled_start(tide_context *ctx, tide_compiled *compiled, const tide_value *arguments, tide_job **out)
{
    td_version *version;
    TD_TRY(find_version(ctx, compiled, arguments, &version));
    return td_start_job(ctx, version, out);
}
