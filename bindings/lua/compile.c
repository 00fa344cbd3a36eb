/* tide.compile, and the calls and methods of what it gives. Those take any values, so they skip tl_dispatch. */

#include "core/context.h"
#include "job.h"
#include "take.h"
#include "versions.h"

static const char NAME[] = "compiled function";

static tl_compiled *check_compiled(lua_State *L)
{
    tl_compiled *f = tl_tagged(L, 1, sizeof(tl_compiled), &tl_open_state(L, NAME)->compiled_tag);
    if (!f && tl_tagged(L, 1, sizeof(tl_compiled), NULL))
        tl_raise(L, NAME, "it has been collected");
    if (!f)
        tl_raise(L, NAME, "a method is called with a colon, as in step:stats()");
    return f;
}

/* A call, from when its arguments have been read until it has run. Nothing allocates in Lua meanwhile. */
typedef struct invocation {
    tl_compiled *f;
    td_version *version;
    int count, handles; /* of the arguments; and where the handles for results start, which go up to the top */
    td_schedule *schedule;
    td_binding binding;
} invocation;

/* Finds or makes the trace. Tracing and making handles may run Lua, so after either the arguments are read again. */
static invocation start_call(lua_State *L, int count, bool wants_handles)
{
    tl_state *state = tl_state_of(L);
    invocation call = {check_compiled(L), .count = count, .handles = lua_gettop(L) + 2};
    lua_getiuservalue(L, 1, TL_FUNCTION_VALUE);
    const td_version *last = call.f->cache->count > 0 ? call.f->cache->versions[0] : NULL;
    for (int wanted = last ? last->compiled.returned_count : 0, traces = 0;;) {
        luaL_checkstack(L, wanted + LUA_MINSTACK, "too many results");
        if (wants_handles && wanted > 0)
            tl_relieve_pressure(L, state);
        while (wants_handles && lua_gettop(L) - call.handles + 1 < wanted)
            tl_push_handle(L, state);
        check_compiled(L);
        if (tl_read_arguments(L, state, &call.f->cache->arguments, call.f->dynamic, call.handles - 1, 2, call.count) !=
            TIDE_OK)
            tl_raise(L, NAME, tide_error(state->ctx));
        call.version = tl_find_version(L, state, call.f);
        if (!call.version && traces++ == TD_MOST_VERSIONS)
            tl_raise(L, NAME, "its arguments keep changing while it is traced");
        if (!call.version)
            tl_add_version(L, state, call.f, call.handles - 1, call.count);
        else if (!wants_handles || (wanted = call.version->compiled.returned_count) <= lua_gettop(L) - call.handles + 1)
            return call;
    }
}

static tide_status prepare(tide_context *ctx, invocation *call)
{
    return td_prepare_call(ctx, &call->version->compiled, &call->schedule, &call->binding);
}

static void push_pattern(lua_State *L, const td_version *version)
{
    lua_getiuservalue(L, 1, TL_PATTERNS_VALUE);
    lua_rawgeti(L, -1, version->slot);
}

static int give_results(lua_State *L, const invocation *call)
{
    const td_version *version = call->version;
    int numbers = lua_gettop(L) + 1, count = version->result_count;
    if (count == 0)
        return 0;
    for (int i = 0; i < version->compiled.returned_count; i++)
        ((tl_handle *)lua_touserdata(L, call->handles + i))->tensor = call->f->cache->outcomes[i];
    if (!lua_checkstack(L, version->numbers.count + LUA_MINSTACK))
        return tl_raise(L, NAME, "too many results");
    for (int i = 0; i < version->numbers.count; i++)
        tl_push_scalar(L, td_value_of(version->numbers.at[i], version->compiled.values));
    push_pattern(L, version);
    tl_push_results(L, tl_state_of(L), lua_gettop(L), count, (tl_fillings){2, call->handles, numbers});
    return count;
}

static int call_compiled(lua_State *L)
{
    tl_state *state = tl_state_of(L);
    int top = lua_gettop(L);
    check_compiled(L);
    if (state->ctx->trace) { /* it becomes part of the trace that is being recorded */
        lua_getiuservalue(L, 1, TL_FUNCTION_VALUE);
        lua_replace(L, 1);
        tl_call_inside_trace(L, state, top - 1);
        return lua_gettop(L);
    }
    for (int attempt = 0;; attempt++, lua_settop(L, top)) {
        invocation call = start_call(L, top - 1, true);
        tide_status status = prepare(state->ctx, &call);
        if (status == TIDE_OK && td_escape_of_call(&call.version->compiled, call.schedule)) {
            call.f->kernels = 0;
            lua_settop(L, top + 1);
            lua_replace(L, 1);
            lua_call(L, top - 1, LUA_MULTRET);
            return lua_gettop(L);
        }
        bool begun = false;
        if (status == TIDE_OK) {
            call.f->kernels = td_count_kernels(call.schedule);
            status = td_run_compiled(state->ctx, &call.version->compiled, call.schedule, &call.binding,
                                     call.f->cache->outcomes, &begun);
        }
        if (status == TIDE_OK)
            return give_results(L, &call);
        if (status != TIDE_OUT_OF_MEMORY || begun || attempt > 0 || !tl_collect_all(L, state))
            return tl_raise(L, NAME, tide_error(state->ctx));
    }
}

/* ---- Methods ---- */

static invocation start_idle_call(lua_State *L, const char *name, int count)
{
    tide_context *ctx = (check_compiled(L), tl_state_of(L)->ctx);
    if (td_require_no_trace(ctx) != TIDE_OK)
        tl_raise(L, name, tide_error(ctx));
    return start_call(L, count, false);
}

/* The text is held as a tensor, since making a string may raise, and in LuaJIT runs finalizers before it copies. */
static int explain(lua_State *L)
{
    int count = lua_gettop(L) - 1;
    tl_state *state = tl_open_state(L, NAME);
    tl_handle *held = tl_push_handle(L, state);
    invocation call = start_idle_call(L, "explain", count);
    if (prepare(state->ctx, &call) != TIDE_OK)
        return tl_raise(L, "explain", tide_error(state->ctx));
    td_writer out = {.heap = state->ctx->heap};
    td_explain(&out, &call.version->compiled, call.schedule);
    char *text = td_finish_writing(&out);
    size_t length = out.length - (out.length > 0);
    bool is_held = text && tide_from_bytes(state->ctx, text, length, TIDE_UINT8, NULL, &held->tensor) == TIDE_OK;
    td_free(text);
    if (!is_held)
        return tl_raise(L, "explain", "out of memory");
    lua_pushlstring(L, tide_data(held->tensor), length);
    tl_free_handle(state, held);
    return 1;
}

/* Raises, unless collecting garbage has made another attempt worth while. */
static void require_second_chance(lua_State *L, const char *name, tide_status status, int attempt)
{
    if (status != TIDE_OUT_OF_MEMORY || attempt > 0 || !tl_collect_all(L, tl_state_of(L)))
        tl_raise(L, name, tide_error(tl_state_of(L)->ctx));
}

static int rehearse(lua_State *L)
{
    for (int count = lua_gettop(L) - 1, attempt = 0;; attempt++, lua_settop(L, 1 + count)) {
        invocation call = start_idle_call(L, "prepare", count);
        tide_status status = td_rehearse_call(tl_state_of(L)->ctx, &call.version->compiled, call.f->cache->outcomes);
        if (status == TIDE_OK)
            return 0;
        require_second_chance(L, "prepare", status, attempt);
    }
}

static int start_job(lua_State *L)
{
    int count = lua_gettop(L) - 1, index = count + 2;
    check_compiled(L);
    tl_relieve_pressure(L, tl_state_of(L));
    tl_job *handle = tl_push_job(L, 2, count);
    for (int attempt = 0;; attempt++, lua_settop(L, index)) {
        invocation call = start_idle_call(L, "start", count);
        tide_status status = td_start_job(tl_state_of(L)->ctx, call.version, &handle->job);
        if (status == TIDE_OK) {
            call.f->kernels = td_count_kernels(handle->job->kept.schedule);
            handle->result_count = call.version->result_count;
            push_pattern(L, call.version);
            tl_set_job_pattern(L, index);
            lua_settop(L, index);
            return 1;
        }
        require_second_chance(L, "start", status, attempt);
    }
}

static int stats(lua_State *L)
{
    const tl_compiled *f = check_compiled(L);
    lua_createtable(L, 0, 2);
    lua_pushinteger(L, f->traces);
    lua_setfield(L, -2, "traces");
    lua_pushinteger(L, f->kernels);
    lua_setfield(L, -2, "kernels");
    return 1;
}

static int reset(lua_State *L)
{
    tl_compiled *f = check_compiled(L);
    lua_getiuservalue(L, 1, TL_PATTERNS_VALUE);
    for (int slot = 1; slot <= f->cache->count; slot++) {
        lua_pushboolean(L, false);
        lua_rawseti(L, -2, slot);
    }
    td_forget_versions(tl_state_of(L)->ctx, f->cache);
    return 0;
}

static void close_cache(tide_context *ctx, td_task *task)
{
    td_remove_task(task);
    td_empty_function(ctx, &((tl_cache *)task)->function);
    td_free(task);
}

static int collect(lua_State *L)
{
    tl_compiled *f = tl_tagged(L, 1, sizeof(tl_compiled), &tl_state_of(L)->compiled_tag);
    if (!f)
        return 0;
    if (tl_state_of(L)->ctx)
        close_cache(tl_state_of(L)->ctx, &f->owned->task);
    *f = (tl_compiled){0};
    return 0;
}

/* ---- tide.compile ---- */

static tide_status read_dynamic(tl_call *c, uint64_t *dynamic)
{
    int list = c->options[TL_OPTION_dynamic];
    if (!lua_istable(c->L, list))
        return tl_mismatch(c, list, "dynamic", "a list of the arguments' positions");
    for (lua_Integer i = (lua_Integer)lua_rawlen(c->L, list); i >= 1; i--, lua_pop(c->L, 1)) {
        int64_t position;
        lua_rawgeti(c->L, list, i);
        TD_TRY(tl_read_integer(c, -1, "a position in dynamic", &position));
        if (position < 1 || position > TL_MOST_DYNAMIC)
            return tl_mismatch(c, -1, "a position in dynamic", "from 1 to 64");
        *dynamic |= (uint64_t)1 << (position - 1);
    }
    return TIDE_OK;
}

static tide_status compile(tl_call *c)
{
    lua_State *L = c->L;
    const tl_state *state = c->function->state;
    uint64_t dynamic = 0;
    tl_check_callable(L, 1, "compile");
    if (tl_has(c, TL_OPTION_dynamic))
        TD_TRY(read_dynamic(c, &dynamic));
    tl_compiled *f = lua_newuserdatauv(L, sizeof *f, 2);
    *f = (tl_compiled){0};
    lua_pushvalue(L, 1);
    lua_setiuservalue(L, -2, TL_FUNCTION_VALUE);
    lua_createtable(L, TD_MOST_VERSIONS, 0);
    lua_setiuservalue(L, -2, TL_PATTERNS_VALUE);
    lua_rawgetp(L, LUA_REGISTRYINDEX, &state->compiled_tag);
    lua_setmetatable(L, -2);
    tl_cache *owned = td_calloc(c->ctx->heap, 1, sizeof *owned);
    if (!owned)
        return td_fail_memory(c->ctx);
    td_add_task(c->ctx, &owned->task, close_cache);
    *f = (tl_compiled){&state->compiled_tag, dynamic, owned, .cache = &owned->function};
    return tl_return(c, 1);
}

void tl_add_compile(const tl_module *m)
{
    tl_add(m, "compile", &(tl_entry){"compile", compile, 1, 0, TL_WITH(dynamic) | TL_BY_NAME(1), .place = TL_MODULE});
    tl_push_class(m, NAME, collect);
    tl_set_raw_function(m, -1, "__call", call_compiled);
    lua_newtable(m->L);
    tl_set_raw_function(m, -1, "explain", explain);
    tl_set_raw_function(m, -1, "stats", stats);
    tl_set_raw_function(m, -1, "reset", reset);
    tl_set_raw_function(m, -1, "prepare", rehearse);
    tl_set_raw_function(m, -1, "start", start_job);
    tl_set_methods(m->L, NAME);
    lua_rawsetp(m->L, LUA_REGISTRYINDEX, &m->state->compiled_tag);
    tl_add_jobs(m);
}
