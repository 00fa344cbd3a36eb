/* A job: a compiled call that is done a little at a time. */
#ifndef TD_JOB_H
#define TD_JOB_H

#include "core/pace.h"
#include "graph/function.h"

typedef enum td_job_state { TD_JOB_PENDING, TD_JOB_RUNNING, TD_JOB_DONE, TD_JOB_CANCELLED, TD_JOB_FAILED } td_job_state;

/* One block, with its lists after it. */
struct tide_job {
    td_task task;
    td_job_state state;
    tide_status status;
    /* Until it ends. The schedule holds a call's memory, so meanwhile it is out of the version's cache. */
    td_version *version;
    td_kept kept;
    td_pace pace;
    tide_context *ctx;
    tide_dtype default_dtype;
    tide_tensor **inputs;
    /* Its results. The gradients of leaves follow the tensors until it is done. */
    int tensor_count, number_count;
    tide_tensor **tensors;
    tide_scalar *numbers;
    char cause[sizeof(((tide_context *)0)->error)]; /* of its failure */
};

/* For the call that td_find_version() has just found the version for. After a failure nothing has changed. */
tide_status td_start_job(tide_context *ctx, td_version *version, tide_job **out);
/* Fails with why the job has no results, if it has none. */
tide_status td_require_done(tide_context *ctx, const tide_job *job);

#endif
