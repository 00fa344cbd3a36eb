/* The jobs that step:start() gives. Their methods skip tl_dispatch, so that advancing one makes no garbage. */
#include "job.h"

#include "tide_lua.h"

enum { PATTERN_VALUE = 1, ARGUMENTS_VALUE }; /* its user values, from which its results are made */

static const char TAG; /* and the key of its metatable in the registry */

static tl_job *job_at(lua_State *L, int index)
{
    return tl_tagged(L, index, sizeof(tl_job), &TAG);
}

static tl_job *check_job(lua_State *L, const char *name)
{
    tl_open_state(L, name);
    tl_job *handle = job_at(L, 1);
    if (!handle)
        tl_raise(L, name, "it takes a job; a method is called with a colon, as in job:advance(0.002)");
    if (!handle->job)
        tl_raise(L, name, "the job has been closed");
    return handle;
}

tl_job *tl_push_job(lua_State *L, int first, int count)
{
    tl_job *handle = lua_newuserdatauv(L, sizeof *handle, 2);
    *handle = (tl_job){&TAG, .argument_count = count};
    lua_rawgetp(L, LUA_REGISTRYINDEX, &TAG);
    lua_setmetatable(L, -2);
    lua_createtable(L, count, 0);
    for (int i = 0; i < count; i++) {
        lua_pushvalue(L, first + i);
        lua_rawseti(L, -2, i + 1);
    }
    lua_setiuservalue(L, -2, ARGUMENTS_VALUE);
    return handle;
}

void tl_set_job_pattern(lua_State *L, int index)
{
    lua_setiuservalue(L, index, PATTERN_VALUE);
}

static int advance(lua_State *L)
{
    tide_job *job = check_job(L, "advance")->job;
    bool done;
    if (lua_type(L, 2) != LUA_TNUMBER)
        return tl_raise(L, "advance", "it takes a number of seconds, as in job:advance(0.002); math.huge finishes it");
    if (tide_job_advance(tl_state_of(L)->ctx, job, lua_tonumber(L, 2), &done) != TIDE_OK)
        return tl_raise(L, "advance", tide_error(tl_state_of(L)->ctx));
    lua_pushboolean(L, done);
    return 1;
}

static const tide_job *check_done(lua_State *L)
{
    const tide_job *job = check_job(L, "result")->job;
    if (td_require_done(tl_state_of(L)->ctx, job) != TIDE_OK)
        tl_raise(L, "result", tide_error(tl_state_of(L)->ctx));
    return job;
}

static int result(lua_State *L)
{
    tl_state *state = tl_state_of(L);
    const tide_job *job = check_done(L);
    const tl_job *handle = lua_touserdata(L, 1);
    int tensors = 2 + handle->argument_count, numbers = tensors + job->tensor_count;
    luaL_checkstack(L, numbers + job->number_count + LUA_MINSTACK, "too many results");
    lua_settop(L, 1);
    for (int i = 1; i <= handle->argument_count; i++) {
        lua_getiuservalue(L, 1, ARGUMENTS_VALUE);
        lua_rawgeti(L, -1, i);
        lua_remove(L, -2);
    }
    /* Each push may run a finalizer, and that may close the job. */
    for (int i = 0; i < numbers - tensors; i++) {
        tl_handle *made = tl_push_handle(L, state);
        made->tensor = tide_retain(check_done(L)->tensors[i]);
    }
    for (int i = 0; i < check_done(L)->number_count; i++)
        tl_push_scalar(L, job->numbers[i]);
    lua_getiuservalue(L, 1, PATTERN_VALUE);
    tl_push_results(L, state, lua_gettop(L), handle->result_count, (tl_fillings){2, tensors, numbers});
    return handle->result_count;
}

static int cancel(lua_State *L)
{
    tide_job *job = check_job(L, "cancel")->job;
    tide_job_cancel(tl_state_of(L)->ctx, job);
    return 0;
}

/* A context that has closed has freed its jobs. */
static int close_job(lua_State *L)
{
    tl_job *handle = job_at(L, 1);
    if (!handle || !handle->job || !tl_state_of(L)->ctx)
        return 0;
    tide_job_cancel(tl_state_of(L)->ctx, handle->job);
    if (handle->job->state != TD_JOB_RUNNING) {
        tide_job_free(tl_state_of(L)->ctx, handle->job);
        handle->job = NULL;
    }
    return 0;
}

static int to_text(lua_State *L)
{
    static const char *const STATES[] = {[TD_JOB_PENDING] = "not done",
                                         [TD_JOB_RUNNING] = "running",
                                         [TD_JOB_DONE] = "done",
                                         [TD_JOB_CANCELLED] = "cancelled",
                                         [TD_JOB_FAILED] = "failed"};
    const tl_job *handle = job_at(L, 1);
    lua_pushfstring(L, "job (%s)",
                    handle && handle->job && tl_state_of(L)->ctx ? STATES[handle->job->state] : "closed");
    return 1;
}

tide_job *tide_lua_to_job(lua_State *L, int index)
{
    const tl_job *handle = job_at(L, index);
    return handle && tide_lua_context(L) ? handle->job : NULL;
}

void tl_add_jobs(const tl_module *m)
{
    tl_push_class(m, "job", close_job);
    tl_set_raw_function(m, -1, "__close", close_job);
    tl_set_raw_function(m, -1, "__tostring", to_text);
    lua_newtable(m->L);
    tl_set_raw_function(m, -1, "advance", advance);
    tl_set_raw_function(m, -1, "result", result);
    tl_set_raw_function(m, -1, "cancel", cancel);
    tl_set_methods(m->L, "job");
    lua_rawsetp(m->L, LUA_REGISTRYINDEX, &TAG);
}
