#include "state.h"

#include "core/context.h"
#include "gradients.h"

tl_handle *tl_push_handle(lua_State *L, tl_state *state)
{
    tl_handle *handle = lua_newuserdatauv(L, sizeof *handle, 0);
    *handle = (tl_handle){&state->tensor_tag, NULL, false};
    lua_pushvalue(L, TL_METATABLE_UPVALUE);
    lua_setmetatable(L, -2);
    /* A finalizer that happens to run inside a scope is no part of it; in one, lua_gc() answers -1. */
    if (state->scope_depth > 0 && lua_gc(L, LUA_GCISRUNNING) >= 0) {
        lua_rawgetp(L, LUA_REGISTRYINDEX, &state->scope_depth);
        lua_pushvalue(L, -2);
        lua_pushboolean(L, true);
        lua_rawset(L, -3);
        lua_pop(L, 1);
    }
    if (state->ctx && state->ctx->trace) {
        lua_rawgetp(L, LUA_REGISTRYINDEX, &state->traced_tag);
        lua_pushvalue(L, -2);
        lua_rawseti(L, -2, (lua_Integer)lua_rawlen(L, -2) + 1);
        lua_pop(L, 1);
    }
    return handle;
}

void tl_push_tensor(lua_State *L, tl_state *state, const tide_tensor *x)
{
    tl_handle *handle = tl_push_handle(L, state);
    handle->tensor = tide_retain(x);
}

void tl_free_handle(const tl_state *state, tl_handle *handle)
{
    if (state->ctx)
        tide_release(state->ctx, handle->tensor);
    handle->tensor = NULL;
}

static int close_state(lua_State *L);

/* Gives the value on top of the stack a finalizer that closes the state. */
static void close_with(lua_State *L, tl_state *state)
{
    lua_createtable(L, 0, 1);
    lua_pushlightuserdata(L, state);
    lua_pushcclosure(L, close_state, 1);
    lua_setfield(L, -2, "__gc");
    lua_setmetatable(L, -2);
}

/* Finalizers that were set up before the module run after this one, and find the context gone. */
static int close_state(lua_State *L)
{
    tl_state *state = tl_state_of(L);
#ifdef TL_LUAJIT
    /* There a finalizer can run the collector, and so this, in mid-call. What is made now is finalized a round later.
     */
    if (lua_getstack(L, 1, &(lua_Debug){0})) {
        lua_newuserdata(L, 0);
        close_with(L, state);
        luaL_ref(L, LUA_REGISTRYINDEX);
        return 0;
    }
#endif
    tl_forget_owners(state);
    tide_close(state->ctx);
    tl_sweep_customs(NULL, state);
    state->ctx = NULL;
    return 0;
}

tl_state *tl_push_new_state(lua_State *L, const tide_context_options *options)
{
    tl_state *state = lua_newuserdatauv(L, sizeof *state, 0);
    *state = (tl_state){.auto_collect = true};
    close_with(L, state);
    if (tide_open_with(options, &state->ctx) != TIDE_OK)
        luaL_error(L, "tide: %s", tide_error(state->ctx));
    return state;
}
