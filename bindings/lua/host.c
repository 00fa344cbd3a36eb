/* The calls that a host makes on a Lua state. Outside a protected call an error would end its process, so they make
 * one. */
#include <stdio.h>

#include "core/context.h"
#include "core/layout.h"
#include "module.h"
#include "record/host_ops.h"
#include "take.h"
#include "tide_lua.h"

/* What a protected call works on. It sets `status` before it raises for any cause but a lack of memory. */
typedef struct request {
    const void *subject;
    tide_status status;
} request;

static tide_status protect(lua_State *L, lua_CFunction function, const void *subject)
{
    request r = {subject, TIDE_OUT_OF_MEMORY};
#ifdef TL_LUAJIT
    return lua_cpcall(L, function, &r) == LUA_OK ? TIDE_OK : r.status;
#else
    lua_pushcfunction(L, function);
    lua_pushlightuserdata(L, &r);
    return lua_pcall(L, 1, 0, 0) == LUA_OK ? TIDE_OK : r.status;
#endif
}

static int refuse(lua_State *L, const char *format, const char *name)
{
    request *r = lua_touserdata(L, 1);
    lua_pushfstring(L, format, name);
    r->status = TIDE_BAD_ARGUMENT;
    return lua_error(L);
}

tide_context *tide_lua_context(lua_State *L)
{
    const tl_state *state = tl_find_state(L);
    return state ? state->ctx : NULL;
}

static int require_open(lua_State *L)
{
    return tide_lua_context(L) ? 0 : refuse(L, "%s is not open in this Lua state; call tide_lua_open() first", "Tide");
}

/* ---- Opening ---- */

static int open_module(lua_State *L)
{
    request *r = lua_touserdata(L, 1);
    const char *fault = td_fault_in_options(r->subject);
    if (tl_find_state(L))
        return refuse(L, "%s is already open in this Lua state, so it is too late for options", "Tide");
    if (fault)
        return refuse(L, "tide: %s", fault);
    tl_open_module(L, r->subject);
    tide_lua_preload(L);
    return 0;
}

tide_status tide_lua_open(lua_State *L, const tide_context_options *options)
{
    return protect(L, open_module, options);
}

/* ---- Tensors on the stack ---- */

static int make_handle(lua_State *L)
{
    tl_state *state = tl_state_of(L);
    tl_relieve_pressure(L, state);
    tl_push_handle(L, state);
    return 1;
}

void tl_add_host_calls(const tl_module *m)
{
    lua_pushlightuserdata(m->L, m->state);
    lua_pushvalue(m->L, m->metatable);
    lua_pushcclosure(m->L, make_handle, 2);
    lua_rawsetp(m->L, LUA_REGISTRYINDEX, &m->state->pusher_tag);
}

tide_status tide_lua_push_tensor(lua_State *L, const tide_tensor *x)
{
    const tl_state *state = tl_find_state(L);
    if (!state || !state->ctx)
        return protect(L, require_open, NULL);
    tide_tensor *owned = tide_retain(x); /* first, since making the handle may run a finalizer that frees it */
    lua_rawgetp(L, LUA_REGISTRYINDEX, &state->pusher_tag);
    if (lua_pcall(L, 0, 1, 0) != LUA_OK) {
        tide_release(state->ctx, owned);
        return TIDE_OUT_OF_MEMORY;
    }
    ((tl_handle *)lua_touserdata(L, -1))->tensor = owned;
    return TIDE_OK;
}

const tide_tensor *tide_lua_to_tensor(lua_State *L, int index)
{
    const tl_state *state = tl_find_state(L);
    const tl_handle *handle = state && state->ctx ? tl_to_handle(L, state, index) : NULL;
    return handle && handle->tensor && !td_is_traced(handle->tensor) ? handle->tensor : NULL;
}

const tide_tensor *tide_lua_check_tensor(lua_State *L, int argument)
{
    const tl_state *state = tl_find_state(L);
    const tide_tensor *x = state && state->ctx ? tide_lua_to_tensor(L, argument) : NULL;
    char cause[sizeof state->ctx->error];
    if (state && state->ctx && state->ctx->trace)
        (void)snprintf(
            cause, sizeof cause,
            "a compiled function would call this only once; call it outside, or have the host make it an op");
    else if (x && td_require_readable(state->ctx, x) == TIDE_OK)
        return x;
    else if (x)
        (void)snprintf(cause, sizeof cause, "%s", tide_error(state->ctx));
    else if (state && tl_to_handle(L, state, argument))
        (void)snprintf(cause, sizeof cause, "the tensor has been freed");
    else
        (void)snprintf(cause, sizeof cause, "tensor expected, got %s", luaL_typename(L, argument));
    luaL_argerror(L, argument, cause);
    return NULL;
}

/* ---- Ops ---- */

static void require_free_name(const tl_module *m, const char *name)
{
    for (int i = 0; i < 4; i++) {
        lua_pushfstring(m->L, i < 2 ? "%s" : "%s_", name);
        if (lua_rawget(m->L, i % 2 ? m->methods : m->functions) != LUA_TNIL || tl_is_module_name(name))
            refuse(m->L, "Tide already has something named %s", name);
        lua_pop(m->L, 1);
    }
}

/* Another context's op may be freed first, and has a number that means something else here. */
static void require_own(lua_State *L, const void *op, const char *name)
{
    require_open(L);
    const tide_context *ctx = tide_lua_context(L);
    bool is_own = false;
    for (const td_host_op *scalar = ctx->host_ops; scalar; scalar = scalar->older)
        is_own |= op == &scalar->op;
    for (const tide_tensor_op *whole = ctx->tensor_ops; whole; whole = whole->older)
        is_own |= op == whole;
    if (!is_own)
        refuse(L, "%s was not registered with this state's context; each needs its own", name);
}

static int add_scalar_op(lua_State *L)
{
    const tide_op *op = ((const request *)lua_touserdata(L, 1))->subject;
    require_own(L, op, tide_op_name(op));
    tl_module m = tl_reopen_module(L);
    require_free_name(&m, tide_op_name(op));
    tl_add_op(&m, op);
    return 0;
}

tide_status tide_lua_add_scalar_op(lua_State *L, const tide_op *op)
{
    return protect(L, add_scalar_op, op);
}

static tide_status call_tensor_op(tl_call *c)
{
    const tide_tensor_op *op = c->function->tensor_op;
    const tide_tensor *inputs[TD_MAX_INPUTS];
    tide_tensor *results[TD_MAX_RESULTS];
    tide_device device = TIDE_CPU; /* where lists are made */
    for (int index = 1; index <= c->total; index++) {
        const tl_handle *handle = tl_to_handle(c->L, c->function->state, index);
        device = handle && handle->tensor && device == TIDE_CPU ? handle->tensor->device : device;
    }
    for (int i = 0; i < op->input_count; i++)
        TD_TRY(tl_read_beside(c, tl_take(c), "an input", op->patterns[i].dtype, device, &inputs[i]));
    TD_TRY(tide_call_tensor_op(c->ctx, op, inputs, results));
    for (int i = 0; i < op->result_count; i++)
        *tl_result(c, i) = results[i];
    return TIDE_OK;
}

static int add_tensor_op(lua_State *L)
{
    const tide_tensor_op *op = ((const request *)lua_touserdata(L, 1))->subject;
    require_own(L, op, op->name);
    tl_module m = tl_reopen_module(L);
    require_free_name(&m, op->name);
    tl_add(&m, op->name, &(tl_entry){op->name, call_tensor_op, op->input_count, .results = op->result_count})
        ->tensor_op = op;
    return 0;
}

tide_status tide_lua_add_tensor_op(lua_State *L, const tide_tensor_op *op)
{
    return protect(L, add_tensor_op, op);
}
