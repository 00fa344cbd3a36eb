#include "graph/job.h"

#include <string.h>

#include "core/float_mode.h"

/* Claims its inputs, or with -1 lets them go. It has no claims while it runs, or its own ops would be refused. */
static void claim_inputs(const tide_job *job, int sign)
{
    const td_schedule *s = job->kept.schedule;
    for (int i = TD_EFFECTS + 1; i < s->buffers.count; i++) {
        td_storage *storage = s->holders[i]->storage;
        if (s->buffers.at[i].role == TD_INPUT)
            *(s->buffers.at[i].is_written ? &storage->jobs_writing : &storage->jobs_reading) += sign;
    }
}

static void run_steps(void *argument, int first)
{
    tide_job *job = argument;
    job->status = td_run_groups(job->ctx, job->kept.schedule, first, job->kept.schedule->groups.count);
}

/* Its steps run under the settings that it started with, whatever the script has done since. */
static void drive(tide_context *ctx, tide_job *job)
{
    tide_dtype default_dtype = ctx->default_dtype;
    bool was_off = ctx->tape.is_off;
    uint64_t host_mode = td_enter_float_mode();
    ctx->default_dtype = job->default_dtype;
    ctx->tape.is_off = true;
    job->state = TD_JOB_RUNNING;
    td_drive(ctx, &job->pace);
    job->state = TD_JOB_PENDING;
    ctx->tape.is_off = was_off;
    ctx->default_dtype = default_dtype;
    td_leave_float_mode(host_mode);
}

/* A driver that is in the middle of a step is made to fail, so that it frees what the step holds. */
static void end_job(tide_context *ctx, tide_job *job, td_job_state state)
{
    td_compiled *c = &job->version->compiled;
    memcpy(job->cause, ctx->error, sizeof job->cause);
    tide_status status = job->status;
    job->pace.is_cancelled = true;
    if (td_fiber_is_busy(job->pace.driver))
        drive(ctx, job);
    job->status = status;
    memcpy(ctx->error, job->cause, sizeof job->cause);
    td_free_pace(ctx, &job->pace);
    td_close_run(ctx, job->kept.schedule, true);
    if (state == TD_JOB_DONE)
        td_give_gradients(ctx, c, (const tide_tensor *const *)job->inputs, job->tensors);
    else
        td_release_each(ctx, job->tensors, c->results.count);
    td_release_each(ctx, job->inputs, c->input_count);
    td_return_schedule(c, job->kept);
    td_release_version(ctx, job->version);
    job->state = state;
}

static void close_job(tide_context *ctx, td_task *task)
{
    tide_job_free(ctx, (tide_job *)task);
}

static tide_job *new_job(tide_context *ctx, td_version *version)
{
    const td_compiled *c = &version->compiled;
    size_t tensors = (size_t)c->input_count + (size_t)c->results.count, numbers = (size_t)version->numbers.count;
    tide_job *job = td_calloc(ctx->heap, 1, sizeof *job + numbers * sizeof(tide_scalar) + tensors * sizeof(void *));
    if (!job)
        return NULL;
    job->version = version;
    job->ctx = ctx;
    job->default_dtype = ctx->default_dtype;
    job->tensor_count = c->returned_count;
    job->number_count = version->numbers.count;
    job->numbers = (tide_scalar *)(job + 1);
    job->inputs = (tide_tensor **)(job->numbers + numbers);
    job->tensors = job->inputs + c->input_count;
    for (int i = 0; i < job->number_count; i++)
        job->numbers[i] = td_value_of(version->numbers.at[i], c->values);
    return job;
}

/* Its draws are taken now, so that they are those of a call, whatever the script draws while it runs. */
static tide_status open_job(tide_context *ctx, tide_job *job, td_schedule *s, const td_binding *binding)
{
    TD_TRY(td_new_fiber(ctx, &job->pace.driver));
    TD_TRY(td_open_run(ctx, s, binding, job->tensors));
    td_note_generators(ctx, &job->version->compiled);
    tide_status status = td_run_groups(ctx, s, 0, s->draws);
    if (status == TIDE_OK)
        return TIDE_OK;
    td_rewind_generators(ctx, &job->version->compiled);
    td_release_each(ctx, job->tensors, s->outcome_count);
    td_close_run(ctx, s, false);
    return status;
}

tide_status td_start_job(tide_context *ctx, td_version *version, tide_job **out)
{
    td_compiled *c = &version->compiled;
    td_schedule *s;
    td_binding binding;
    TD_TRY(td_prepare_call(ctx, c, &s, &binding));
    const char *escape = td_escape_of_call(c, s);
    if (escape)
        return td_fail(ctx, TIDE_UNAVAILABLE, "it runs op by op, and so cannot be a job: %s", escape);
    tide_job *job = new_job(ctx, version);
    if (!job)
        return td_fail_memory(ctx);
    tide_status status = open_job(ctx, job, s, &binding);
    if (status != TIDE_OK) {
        td_free_pace(ctx, &job->pace);
        td_free(job);
        return status;
    }
    for (int i = 0; i < c->input_count; i++)
        job->inputs[i] = tide_retain(c->inputs[i]);
    version->owners++;
    job->kept = td_take_schedule(c);
    claim_inputs(job, 1);
    td_start_fiber(job->pace.driver, run_steps, job, s->draws);
    td_add_task(ctx, &job->task, close_job);
    *out = job;
    return TIDE_OK;
}

tide_status td_require_done(tide_context *ctx, const tide_job *job)
{
    static const char *const CAUSES[] = {[TD_JOB_PENDING] = "the job is not done; advance it until that says so",
                                         [TD_JOB_RUNNING] =
                                             "the job is running, and one of its own ops cannot wait for it",
                                         [TD_JOB_CANCELLED] = "the job was cancelled"};
    if (job->state == TD_JOB_FAILED)
        return td_fail(ctx, job->status, "%s", job->cause);
    return job->state == TD_JOB_DONE ? TIDE_OK : td_fail(ctx, TIDE_BAD_ARGUMENT, "%s", CAUSES[job->state]);
}

static tide_status work_until(tide_context *ctx, tide_job *job, double deadline)
{
    claim_inputs(job, -1);
    job->pace.deadline = deadline;
    job->status = td_check_inputs(ctx, job->kept.schedule); /* the host may have taken one back */
    if (job->status == TIDE_OK)
        drive(ctx, job);
    if (job->pace.is_cancelled || job->status != TIDE_OK || !td_fiber_is_busy(job->pace.driver)) {
        end_job(ctx, job,
                job->pace.is_cancelled   ? TD_JOB_CANCELLED
                : job->status == TIDE_OK ? TD_JOB_DONE
                                         : TD_JOB_FAILED);
        return td_require_done(ctx, job);
    }
    claim_inputs(job, 1);
    return td_is_interrupted(ctx) && !ctx->pace ? td_fail_interrupted(ctx) : TIDE_OK;
}

tide_status tide_job_advance(tide_context *ctx, tide_job *job, double seconds, bool *done)
{
    double deadline = tide_clock() + seconds;
    *done = job->state == TD_JOB_DONE;
    if (seconds != seconds) /* NOLINT(misc-redundant-expression): a test for NaN */
        return td_fail(ctx, TIDE_BAD_ARGUMENT, "the time is NaN, but must be a number of seconds");
    TD_TRY(td_require_no_trace(ctx));
    TD_TRY(job->state == TD_JOB_PENDING ? work_until(ctx, job, deadline) : td_require_done(ctx, job));
    *done = job->state == TD_JOB_DONE;
    return TIDE_OK;
}

tide_status tide_job_result(tide_context *ctx, const tide_job *job, tide_tensor **results)
{
    TD_TRY(td_require_done(ctx, job));
    if (!results && job->tensor_count > 0)
        return td_fail(ctx, TIDE_BAD_ARGUMENT, "the results are NULL, but the job gives %d", job->tensor_count);
    for (int i = 0; i < job->tensor_count; i++)
        results[i] = tide_retain(job->tensors[i]);
    return TIDE_OK;
}

void tide_job_cancel(tide_context *ctx, tide_job *job)
{
    job->pace.is_cancelled |= job->state == TD_JOB_RUNNING; /* by one of its own ops, after which it ends */
    if (job->state != TD_JOB_PENDING)
        return;
    claim_inputs(job, -1);
    end_job(ctx, job, TD_JOB_CANCELLED);
}

void tide_job_free(tide_context *ctx, tide_job *job)
{
    if (!job)
        return;
    tide_job_cancel(ctx, job);
    td_release_each(ctx, job->tensors, job->tensor_count);
    td_remove_task(&job->task);
    td_free(job);
}
