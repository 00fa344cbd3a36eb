#include "call.h"

#include <stdio.h>
#include <string.h>

#include "advice.h"
#include "core/context.h"
#include "gradients.h"
#include "options.h"
#include "profile.h"
#include "record/trace.h"
#include "symbolic.h"

void tl_push_scalar(lua_State *L, tide_scalar value)
{
    if (value.kind == TIDE_KIND_FLOAT)
        lua_pushnumber(L, value.real);
    else if (value.kind == TIDE_KIND_INTEGER)
        lua_pushinteger(L, value.integer);
    else
        lua_pushboolean(L, value.integer != 0);
}

const tide_tensor *tl_temporary(tl_call *c, tide_tensor *x)
{
    return c->temporaries[c->temporary_count++] = x;
}

void tl_release_temporaries(tl_call *c)
{
    while (c->temporary_count > 0)
        tide_release(c->ctx, c->temporaries[--c->temporary_count]);
}

void tl_hold(tl_call *c, tl_handle *handle, const tide_tensor *x)
{
    handle->tensor = tide_retain(x);
    tl_release_temporaries(c);
}

tide_status tl_make_room(tl_call *c)
{
    if (!lua_checkstack(c->L, LUA_MINSTACK + TIDE_MAX_DIMS))
        return td_fail(c->ctx, TIDE_OUT_OF_MEMORY, "out of memory: Lua's stack cannot grow");
    return TIDE_OK;
}

tide_status tl_require_no_sandbox(tl_call *c, const char *what)
{
    if (c->ctx->heap->host.sandbox)
        return td_fail(c->ctx, TIDE_UNAVAILABLE, "the host does not let scripts use %s", what);
    return TIDE_OK;
}

tide_status tl_return_index(tl_call *c, tide_status status, int index)
{
    TD_TRY(status);
    lua_pushvalue(c->L, index);
    return tl_return(c, 1);
}

tide_status tl_return_list(tl_call *c, tide_list list)
{
    tl_release_temporaries(c);
    lua_createtable(c->L, list.count, 0);
    for (int i = 0; i < list.count; i++) {
        td_dim dim;
        if (td_decode_dim(c->ctx, list.items[i], &dim))
            tl_push_dim(c->L, c->function->state, dim);
        else
            lua_pushinteger(c->L, list.items[i]);
        lua_rawseti(c->L, -2, i + 1);
    }
    return tl_return(c, 1);
}

/* A script's file has a chunk name that starts with '@', even if it is a copy of one of the library's. */
static bool is_built_in(const lua_Debug *frame)
{
    return strncmp(frame->source, "=tide/", strlen("=tide/")) == 0;
}

td_text tl_place_of_caller(lua_State *L)
{
    enum { DEEPEST = 256 }; /* each layer that a model nests is a few frames of the library's */
    td_text place = {""};
    lua_Debug frame;
    for (int level = 1; !place.chars[0] && level < DEEPEST && lua_getstack(L, level, &frame); level++)
        if (lua_getinfo(L, "Sl", &frame) && frame.currentline > 0 && !is_built_in(&frame))
            (void)snprintf(place.chars, sizeof place.chars, "%s:%d: ", frame.short_src, frame.currentline);
    return place;
}

int tl_raise(lua_State *L, const char *name, const char *cause)
{
    /* Copied first: a finalizer that runs while the message is built could overwrite the context's. */
    char message[2048];
    (void)snprintf(message, sizeof message, "%s%s: %s", tl_place_of_caller(L).chars, name, cause);
    lua_settop(L, 0);
    lua_pushstring(L, message);
    lua_error(L);
    __builtin_unreachable();
}

static tide_status check_count(tl_call *c)
{
    const tl_entry *entry = &c->function->entry;
    int most = entry->most - tl_has(c, TL_OPTION_dim);
    while (c->positional > most && lua_isnil(c->L, c->positional))
        c->positional--;
    if (c->positional <= most)
        return TIDE_OK;
    if (c->positional <= entry->most)
        return tl_refuse(c, "the dims are given twice: as an argument, and by dim =");
    most = entry->most;
    const char *hint = entry->options & TL_WITH(keepdim)       ? "; several dims go in a list, and options are named"
                       : entry->options & (TL_WITH(COUNT) - 1) ? "; options are named keys in a last table"
                                                               : "";
    return tl_refuse(c, "it takes at most %d argument%s, but got %d%s", most, most == 1 ? "" : "s", c->positional,
                     hint);
}

static tide_status name_site(lua_State *L, const tl_state *state, const char *name)
{
    /* The script has run the collector itself. What the finalizer did would be recorded, and done at every call. */
    if (!state->traces_in_finalizer && lua_gc(L, LUA_GCISRUNNING) < 0)
        return td_fail(
            state->ctx, TIDE_UNAVAILABLE,
            "a finalizer cannot use tensors during a trace; call collectgarbage outside the compiled function");
    char site[sizeof(td_text) + TL_NAME_SIZE];
    (void)snprintf(site, sizeof site, "%s%s", tl_place_of_caller(L).chars, name);
    td_set_site(state->ctx->trace, site);
    return TIDE_OK;
}

void tl_enter_trace(lua_State *L, const tl_state *state, const char *name)
{
    if (state->ctx->trace && name_site(L, state, name) != TIDE_OK)
        tl_raise(L, name, tide_error(state->ctx));
}

static __attribute__((cold)) tide_status enter_trace(const tl_call *c)
{
    TD_TRY(name_site(c->L, c->function->state, c->function->name));
    if (c->function->entry.options & TL_EAGER)
        return td_fail(
            c->ctx, TIDE_UNAVAILABLE,
            "a function that is being compiled has no values, layouts, files or settings; call this outside it");
    return TIDE_OK;
}

static tide_status attempt(tl_call *c)
{
    if (c->ctx->trace)
        TD_TRY(enter_trace(c));
    const tl_entry *entry = &c->function->entry;
    c->positional = c->total;
    c->next = 1;
    c->returned = -1;
    c->given = 0;
    tide_status status = entry->place == TL_METAMETHOD ? TIDE_OK : tl_collect_options(c);
    if (status == TIDE_OK)
        status = check_count(c);
    if (status == TIDE_OK)
        status = c->ctx->observer ? tl_profile_body(c) : entry->body(c);
    if (status == TIDE_OK && tl_has(c, TL_OPTION_requires_grad))
        status = tl_option_requires_grad(c);
    tl_release_temporaries(c);
    return status;
}

static void free_results(tl_call *c, int count)
{
    for (int i = 0; i < count; i++)
        tl_free_handle(c->function->state, c->results[i]);
}

static int enter_method(lua_State *L);

static td_text colon_advice(const tl_function *function)
{
    td_text text;
    (void)snprintf(text.chars, sizeof text.chars, "a method is called with a colon, as in x:%s()", function->name);
    return text;
}

static __attribute__((cold, noreturn)) void raise_failure(const tl_call *c, tide_status status)
{
    lua_State *L = c->L;
    const char *name = c->function->name;
    lua_Debug frame;
    lua_settop(L, c->total);
    if (status == TIDE_OUT_OF_MEMORY || !lua_getstack(L, 0, &frame) || !lua_getinfo(L, "nf", &frame))
        tl_raise(L, name, tide_error(c->ctx));
    if (strcmp(frame.namewhat, "method") == 0 && lua_istable(L, 1))
        tl_raise(L, name, "the functions of tide are called with a dot, not a colon");
    bool lacks_colon = strcmp(frame.namewhat, "field") == 0 && lua_tocfunction(L, -1) == enter_method;
    bool is_mistake = status == TIDE_BAD_ARGUMENT || status == TIDE_BAD_SHAPE || status == TIDE_BAD_INDEX;
    char cause[sizeof c->ctx->error + sizeof(td_text) + 2]; /* copied first, since advising may run a finalizer */
    int length = snprintf(cause, sizeof cause, "%s%s", tide_error(c->ctx), lacks_colon ? "; " : "");
    td_text advice = lacks_colon ? colon_advice(c->function) : is_mistake ? tl_advise_on_call(c) : (td_text){""};
    (void)snprintf(cause + length, sizeof cause - (size_t)length, "%s", advice.chars);
    tl_raise(L, name, cause);
}

static tl_state *require_open(lua_State *L, tl_state *state, const char *name)
{
    if (!state->ctx)
        tl_raise(L, name, "Tide has shut down, since the Lua state is closing");
    return state;
}

tl_state *tl_open_state(lua_State *L, const char *name)
{
    return require_open(L, tl_state_of(L), name);
}

int tl_dispatch(lua_State *L, const tl_function *function)
{
    tl_state *state = require_open(L, function->state, function->name);
    tl_call c;
    c.L = L;
    c.ctx = state->ctx;
    c.function = function;
    c.total = lua_gettop(L);
    c.temporary_count = 0;
    int results = function->entry.results;
    if (results > 0)
        tl_relieve_pressure(L, state);
    for (int i = 0; i < results; i++)
        c.results[i] = tl_push_handle(L, state);

    tide_status status = attempt(&c);
    if (status == TIDE_OUT_OF_MEMORY) {
        free_results(&c, results);
        lua_settop(L, c.total + results);
        if (tl_collect_all(L, state))
            status = attempt(&c);
    }
    if (status != TIDE_OK) {
        free_results(&c, results);
        raise_failure(&c, status);
    }
    if (c.returned >= 0)
        return c.returned;
    lua_settop(L, c.total + results);
    return results;
}

static int enter(lua_State *L)
{
    return tl_dispatch(L, lua_touserdata(L, TL_FUNCTION_UPVALUE));
}

/* Otherwise x.sum(1) would quietly be the sum of 1. */
static int enter_method(lua_State *L)
{
    const tl_function *function = lua_touserdata(L, TL_FUNCTION_UPVALUE);
    if (lua_type(L, 1) != LUA_TUSERDATA)
        return tl_raise(L, function->name, colon_advice(function).chars);
    return tl_dispatch(L, function);
}

tl_function *tl_push_function(lua_State *L, tl_state *state, const tl_entry *entry)
{
    tl_function *function = lua_newuserdatauv(L, sizeof *function, 0);
    *function = (tl_function){.state = state, .entry = *entry};
    (void)snprintf(function->name, sizeof function->name, "%s", entry->name);
    return function;
}

void tl_close_over(lua_State *L, int metatable)
{
    lua_pushvalue(L, metatable);
    lua_pushcclosure(L, enter, 2);
}

void tl_close_over_method(lua_State *L, int metatable)
{
    lua_pushvalue(L, metatable);
    lua_pushcclosure(L, enter_method, 2);
}
