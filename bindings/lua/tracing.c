#include "tracing.h"

#include <stdio.h>

#include "core/context.h"

/* ---- The trace's tensors ---- */

/* The outermost trace lists the handles of the inner ones too. */
static void free_traced(lua_State *L, const tl_state *state, const td_trace *trace)
{
    lua_rawgetp(L, LUA_REGISTRYINDEX, &state->traced_tag);
    for (lua_Integer i = (lua_Integer)lua_rawlen(L, -1); i >= 1; i--, lua_pop(L, 1)) {
        lua_rawgeti(L, -1, i);
        tl_handle *handle = lua_touserdata(L, -1);
        if (handle->tensor && handle->tensor->storage->trace == trace)
            tl_free_handle(state, handle);
    }
    lua_pop(L, 1);
    if (!trace->outer) {
        lua_pushboolean(L, false); /* the key is there, so this allocates nothing */
        lua_rawsetp(L, LUA_REGISTRYINDEX, &state->traced_tag);
    }
}

typedef struct opening {
    tl_state *state;
    td_trace *trace;
    bool has_examples, has_stopped_collector;
    lua_CFunction body;
    void *data;
} opening;

/* The trace starts in here, after any hook of the host's for this call, so that its arguments are its first tensors. */
static int open_trace(lua_State *L)
{
    opening *o = lua_touserdata(L, 1);
    tl_state *state = o->state;
    int collecting = lua_gc(L, LUA_GCISRUNNING);
    o->has_stopped_collector = collecting == 1;
    if (o->has_stopped_collector)
        lua_gc(L, LUA_GCSTOP);
    if (!state->ctx->trace) {
        state->traces_in_finalizer = collecting < 0;
        lua_newtable(L);
        lua_rawsetp(L, LUA_REGISTRYINDEX, &state->traced_tag);
    }
    if (td_start_trace(state->ctx, o->has_examples, o->trace) != TIDE_OK)
        return tl_raise(L, o->has_examples ? "compile" : "infer", tide_error(state->ctx));
    lua_pushlightuserdata(L, o->data);
    lua_replace(L, 1);
    return o->body(L);
}

/* The collector is stopped, so that finalizers wait until they can use tensors again. */
bool tl_trace(lua_State *L, tl_state *state, td_trace *trace, bool has_examples, lua_CFunction body, void *data,
              int count)
{
    opening o = {state, trace, has_examples, false, body, data};
    luaL_checkstack(L, 5, NULL);
    lua_pushfstring(L, "%s: out of memory", has_examples ? "compile" : "infer"); /* now, while raising is safe */
    lua_pushvalue(L, TL_FUNCTION_UPVALUE);
    lua_pushvalue(L, TL_METATABLE_UPVALUE);
    lua_pushcclosure(L, open_trace, 2);
    lua_pushlightuserdata(L, &o);
    lua_rotate(L, -(count + 3), 3);
    bool good = lua_pcall(L, count + 1, 1, 0) == LUA_OK;
    /* An expression that was lost for want of memory reads as 0, so any error after that may be its doing. */
    lua_remove(L, !good && trace->symbols && trace->symbols->out_of_memory ? -1 : -2);
    if (state->ctx->trace == trace) {
        td_stop_trace(state->ctx, trace);
        free_traced(L, state, trace);
    }
    if (o.has_stopped_collector)
        lua_gc(L, LUA_GCRESTART);
    return good;
}

void tl_push_argument(lua_State *L, tl_state *state, const td_spec *spec, const tide_tensor *real, const char *name)
{
    tl_handle *handle = tl_push_handle(L, state);
    if (td_trace_argument(state->ctx, spec, real, &handle->tensor) != TIDE_OK)
        tl_raise(L, name, tide_error(state->ctx));
}

bool tl_is_callable(lua_State *L, int index)
{
    if (lua_type(L, index) == LUA_TFUNCTION)
        return true;
    if (lua_isnone(L, index) || luaL_getmetafield(L, index, "__call") == LUA_TNIL)
        return false;
    lua_pop(L, 1);
    return true;
}

void tl_check_callable(lua_State *L, int index, const char *name)
{
    if (!tl_is_callable(L, index))
        tl_raise(L, name, "its first argument must be a function");
}

/* ---- Upvalues. A line hook finds where one is assigned, unless the host has a hook of its own. ---- */

static const char WATCH_KEY;

/* Its first user value is the function, and the others are what its upvalues were. */
typedef struct watch {
    const char *name;
    int count;
    char place[LUA_IDSIZE + 16]; /* of the line that ran last */
} watch;

/* Puts back those that have changed, and gives the name of one of them, or NULL. */
static const char *restore_upvalues(lua_State *L, int index)
{
    const watch *w = lua_touserdata(L, index);
    const char *changed = NULL;
    lua_getiuservalue(L, index, 1);
    for (int i = 1; i <= w->count; i++, lua_pop(L, 1)) {
        const char *name = lua_getupvalue(L, -1, i);
        lua_getiuservalue(L, index, i + 1);
        changed = tl_is_same(L, -1, -2) ? changed : name;
        lua_setupvalue(L, -3, i);
    }
    lua_pop(L, 1);
    return changed;
}

static void require_unchanged(lua_State *L, int index)
{
    const watch *w = lua_touserdata(L, index);
    const char *changed = restore_upvalues(L, index);
    if (!changed)
        return;
    lua_pushfstring(L,
                    "%s: %s: the function assigns to its upvalue '%s', but its Lua runs only while it is traced; "
                    "return the value, or update a tensor in place",
                    w->place, w->name, changed);
    lua_error(L);
}

static void on_line(lua_State *L, lua_Debug *event)
{
    if (lua_rawgetp(L, LUA_REGISTRYINDEX, &WATCH_KEY) == LUA_TUSERDATA) {
        watch *w = lua_touserdata(L, -1);
        lua_Debug caller, *frame = event->event == LUA_HOOKLINE ? event : &caller;
        require_unchanged(L, lua_gettop(L));
        if ((frame == event || lua_getstack(L, 1, frame)) && lua_getinfo(L, "Sl", frame) && frame->currentline > 0)
            (void)snprintf(w->place, sizeof w->place, "%s:%d", frame->short_src, frame->currentline);
    } else {
        lua_sethook(L, NULL, 0, 0); /* a coroutine that was made during a trace has inherited it */
    }
    lua_pop(L, 1);
}

static void push_watch(lua_State *L, int function, const char *name)
{
    lua_Debug info = {.nups = 0};
    if (lua_type(L, function) == LUA_TFUNCTION && !lua_iscfunction(L, function)) {
        lua_pushvalue(L, function);
        lua_getinfo(L, ">Su", &info);
    }
    watch *w = lua_newuserdatauv(L, sizeof *w, info.nups + 1);
    *w = (watch){name, info.nups, ""};
    (void)snprintf(w->place, sizeof w->place, "%s:%d", info.short_src, info.linedefined);
    lua_pushvalue(L, function);
    lua_setiuservalue(L, -2, 1);
    for (int i = 1; i <= w->count; i++) {
        lua_getupvalue(L, function, i);
        lua_setiuservalue(L, -2, i + 1);
    }
}

void tl_call_traced(lua_State *L, const char *name, int count)
{
    int base = lua_gettop(L) - count; /* where the watch goes, and then the outer one */
    luaL_checkstack(L, 8, NULL);
    push_watch(L, base, name);
    lua_rawgetp(L, LUA_REGISTRYINDEX, &WATCH_KEY);
    lua_rotate(L, base, 2);
    lua_pushvalue(L, base);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &WATCH_KEY);
    bool hooks = !lua_gethook(L);
    if (hooks)
        lua_sethook(L, on_line, LUA_MASKLINE | LUA_MASKRET, 0);
    int outcome = lua_pcall(L, count, LUA_MULTRET, 0);
    if (hooks && lua_gethook(L) == on_line)
        lua_sethook(L, NULL, 0, 0);
    lua_rotate(L, base + 1, -1);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &WATCH_KEY);
    luaL_checkstack(L, 8, "too many results");
    if (outcome != LUA_OK) {
        restore_upvalues(L, base);
        lua_error(L);
    }
    require_unchanged(L, base);
    lua_remove(L, base);
}

/* ---- Compiled functions that are called inside a trace. They are keys in its list of handles. ---- */

void tl_note_inner_function(lua_State *L, const tl_state *state, int index)
{
    if (!state->ctx->trace)
        return;
    index = lua_absindex(L, index);
    lua_rawgetp(L, LUA_REGISTRYINDEX, &state->traced_tag);
    lua_pushvalue(L, index);
    lua_pushboolean(L, true);
    lua_rawset(L, -3);
    lua_pop(L, 1);
}

void tl_call_inside_trace(lua_State *L, const tl_state *state, int count)
{
    tl_note_inner_function(L, state, -(count + 1));
    tl_call_traced(L, "compile", count);
}

int tl_note_inner_upvalues(lua_State *L, const tl_state *state, int table)
{
    int count = 0;
    luaL_checkstack(L, 6, NULL);
    lua_rawgetp(L, LUA_REGISTRYINDEX, &state->traced_tag);
    for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) {
        if (lua_type(L, -2) != LUA_TFUNCTION)
            continue;
        push_watch(L, lua_gettop(L) - 1, "compile");
        lua_rawseti(L, table, -++count);
    }
    lua_pop(L, 1);
    return count;
}

bool tl_are_inner_upvalues_same(lua_State *L, int table, int count)
{
    int top = lua_gettop(L);
    bool same = true;
    for (int noted = 1; same && noted <= count; noted++, lua_settop(L, top)) {
        lua_rawgeti(L, table, -noted);
        const watch *w = lua_touserdata(L, -1);
        lua_getiuservalue(L, -1, 1);
        for (int i = 1; same && i <= w->count; i++, lua_pop(L, 2)) {
            lua_getupvalue(L, top + 2, i);
            lua_getiuservalue(L, top + 1, i + 1);
            same = tl_is_same(L, -1, -2);
        }
    }
    return same;
}
