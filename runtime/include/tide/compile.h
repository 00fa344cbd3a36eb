/*
 * Compiled functions, and jobs that spread a call over frames. A part of tide.h, which is the header to include.
 *
 * Closing a context frees its compiled functions and its jobs.
 */
#ifndef TIDE_COMPILE_H
#define TIDE_COMPILE_H

typedef struct tide_compiled tide_compiled;
typedef struct tide_job tide_job;

/*
 * Applies ops to its arguments, and to any tensors of its own, and gives new owners of its results.
 *
 * It is called to trace it: once for each set of ranks, dtypes and devices, on tensors that have no elements. It must
 * release the other tensors that it makes, and keep none. An argument that is a number, but not a boolean, comes as a
 * weak tensor, which takes each call's value. tide_shape() gives stand-ins that other functions take as sizes.
 * tide_size() gives a real size, and the function is traced again when that changes. Values, bytes and files are
 * errors.
 */
typedef tide_status (*tide_function)(tide_context *ctx, void *user, const tide_value *arguments, tide_tensor **results);

/* Makes a function that computes what `function` does, in fused kernels. It traces nothing yet. */
tide_status tide_compile(tide_context *ctx, tide_function function, void *user, int argument_count, int result_count,
                         tide_compiled **out);
/* In a tide_function, turns an integer argument into a size or an index for tide_narrow() and the like. */
tide_status tide_as_size(tide_context *ctx, tide_value argument, int64_t *size);
/* Calls a compiled function. `results` has room for its results, and may be NULL if it has none. */
tide_status tide_compiled_call(tide_context *ctx, tide_compiled *compiled, const tide_value *arguments,
                               tide_tensor **results);
/* Traces, plans and sets memory aside for calls like this one, and writes nothing. */
tide_status tide_compiled_prepare(tide_context *ctx, tide_compiled *compiled, const tide_value *arguments);
/* Begins a call as a job. Until that ends, writing its inputs is an error, and so is reading those that it writes. */
tide_status tide_compiled_start(tide_context *ctx, tide_compiled *compiled, const tide_value *arguments,
                                tide_job **out);
/* Frees a compiled function. Its jobs go on. Accepts NULL. */
void tide_compiled_free(tide_context *ctx, tide_compiled *compiled);

/* Works on a job for about `seconds`, and says whether it is done. After TIDE_INTERRUPTED the job can go on. */
tide_status tide_job_advance(tide_context *ctx, tide_job *job, double seconds, bool *done);
/* Gives new owners of the results of a job that is done. */
tide_status tide_job_result(tide_context *ctx, const tide_job *job, tide_tensor **results);
/* Ends a job that is not done. What it was writing in place is left partly written. */
void tide_job_cancel(tide_context *ctx, tide_job *job);
/* Cancels a job and frees it. Accepts NULL. */
void tide_job_free(tide_context *ctx, tide_job *job);

#endif
