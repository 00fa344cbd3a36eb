/* The handle through which Lua holds a job. */
#ifndef TL_JOB_H
#define TL_JOB_H

#include "graph/job.h"
#include "module.h"
#include "results.h"

typedef struct tl_job {
    const char *tag;
    tide_job *job; /* NULL until it has started, and once it is closed */
    int argument_count, result_count;
} tl_job;

/* Pushes one that has no job yet, and that keeps the `count` arguments from `first` on. */
tl_job *tl_push_job(lua_State *L, int first, int count);
/* Pops the pattern of its results. It allocates nothing. */
void tl_set_job_pattern(lua_State *L, int index);
void tl_add_jobs(const tl_module *m);

#endif
