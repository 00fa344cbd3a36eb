/* tide.grad and tide.value_and_grad, and the functions that they give. */
#include "core/context.h"
#include "grad/derive.h"
#include "gradients.h"
#include "nested.h"
#include "take.h"
#include "tracing.h"

enum { WITH_VALUE = 1, KEEPS_GRAPH = 2 };
#define SUBJECT_UPVALUE lua_upvalueindex(3)
#define FLAGS_UPVALUE lua_upvalueindex(4)
#define TENSOR_UPVALUE lua_upvalueindex(5) /* tide.tensor */

/* ---- Detaching ---- */

typedef struct detaching {
    tl_copier walk;
    tl_state *state;
    bool has_found;
} detaching;

static bool push_detached(tl_copier *walk, int index)
{
    detaching *d = (detaching *)walk;
    tide_context *ctx = d->state->ctx;
    const tl_handle *handle = tl_to_handle(walk->L, d->state, index);
    if (!handle || !handle->tensor || !tide_requires_grad(ctx, handle->tensor))
        return false;
    tl_handle *made = tl_push_handle(walk->L, d->state);
    if (handle->tensor && tide_detach(ctx, handle->tensor, &made->tensor) != TIDE_OK)
        tl_raise(walk->L, walk->name, tide_error(ctx));
    return d->has_found = true;
}

bool tl_push_detached(lua_State *L, tl_state *state, int index, const char *name)
{
    detaching d = {{L, name, push_detached, 0}, state, false};
    tl_push_copy(&d.walk, index);
    if (!d.has_found)
        lua_copy(L, index, -1);
    return d.has_found;
}

/* ---- The first argument ---- */

typedef struct watching {
    tl_copier walk;
    tl_state *state;
    int list;  /* for each float tensor: a handle of our own to its watched view, and one for its gradient */
    int count; /* of those tensors */
    bool has_tensor;
} watching;

static void watch_tensor(watching *w, const tl_handle *handle)
{
    lua_State *L = w->walk.L;
    tide_context *ctx = w->state->ctx;
    tl_handle *given = tl_push_handle(L, w->state);
    tl_push_handle(L, w->state);
    tl_handle *own = tl_push_handle(L, w->state);
    lua_rawseti(L, w->list, 2 * w->count + 1);
    lua_pushvalue(L, -1);
    lua_rawseti(L, w->list, 2 * w->count++ + 2);
    if (!handle->tensor)
        tl_raise(L, w->walk.name, "a tensor has been freed, by free(), <close> or the end of a scope or a trace");
    bool was_on = tide_is_grad_enabled(ctx);
    tide_set_grad_enabled(ctx, true);
    tide_status status = td_watch(ctx, handle->tensor, &own->tensor);
    tide_set_grad_enabled(ctx, was_on);
    if (status != TIDE_OK)
        tl_raise(L, w->walk.name, tide_error(ctx));
    given->tensor = tide_retain(own->tensor);
}

/* Pushes what the function gets in a value's place, and then what will be its gradient, or nil. */
static void watch(watching *w, int index, int depth) /* NOLINT(misc-no-recursion): at most TL_DEEPEST_TABLE deep */
{
    lua_State *L = w->walk.L;
    const tl_handle *handle = tl_to_handle(L, w->state, index);
    tl_weigh(&w->walk, index, depth);
    w->has_tensor |= handle != NULL;
    if (handle && (!handle->tensor || td_is_float(handle->tensor->dtype))) {
        watch_tensor(w, handle);
        return;
    }
    int before = w->count, copy = lua_gettop(L) + 1, gradients = copy + 1;
    if (lua_istable(L, index)) {
        lua_newtable(L);
        lua_newtable(L);
        for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) {
            watch(w, gradients + 2, depth + 1);
            for (int table = gradients; table >= copy; table--) {
                lua_pushvalue(L, gradients + 1);
                lua_insert(L, -2);
                lua_rawset(L, table);
            }
        }
    }
    if (w->count == before) {
        lua_settop(L, copy - 1);
        lua_pushvalue(L, index);
        lua_pushnil(L);
    } else if (lua_getmetatable(L, index)) {
        tl_borrow_metatable(L, copy, w->walk.name);
    }
}

/* Leaves the watched argument at index 1, and pushes the list and the gradients. Gives the count of float tensors. */
static int watch_first_argument(lua_State *L, tl_state *state, const char *name)
{
    lua_newtable(L);
    watching w = {{L, name, NULL, 0}, state, .list = lua_gettop(L)};
    watch(&w, 1, 0);
    if (!w.has_tensor && (lua_type(L, 1) == LUA_TNUMBER || (lua_istable(L, 1) && lua_rawlen(L, 1) > 0))) {
        lua_settop(L, w.list);
        lua_pushvalue(L, TENSOR_UPVALUE);
        lua_pushvalue(L, 1);
        lua_call(L, 1, 1);
        lua_replace(L, 1);
        watch(&w, 1, 0);
    }
    if (w.count == 0)
        tl_raise(L, name, "the first argument must be a float tensor, or a table that holds some");
    lua_copy(L, -2, 1);
    lua_remove(L, -2);
    return w.count;
}

/* ---- A call ---- */

static tl_handle *listed(lua_State *L, int list, int position)
{
    lua_rawgeti(L, list, position);
    tl_handle *handle = lua_touserdata(L, -1);
    lua_pop(L, 1);
    return handle;
}

static tide_status derive(lua_State *L, tl_state *state, int root, int list, int count, unsigned flags)
{
    tide_tensor **targets = lua_newuserdatauv(L, 2 * (size_t)count * sizeof(tide_tensor *), 0),
                **made = targets + count;
    const tl_handle *handle = tl_to_handle(L, state, root);
    if (!handle || !handle->tensor || !td_is_float(handle->tensor->dtype))
        return td_fail(state->ctx, TIDE_BAD_ARGUMENT, "the function must give a float tensor first, but gave %s%s",
                       handle && handle->tensor ? "one of "
                       : lua_isnil(L, root)     ? ""
                                                : "a ",
                       !handle          ? luaL_typename(L, root)
                       : handle->tensor ? tide_dtype_name(handle->tensor->dtype)
                                        : "freed one");
    for (int i = 0; i < count; i++)
        targets[i] = listed(L, list, 2 * i + 1)->tensor;
    lua_State *outer = state->walker;
    state->walker = L;
    tide_status status =
        td_derive(state->ctx, handle->tensor, NULL, (const tide_tensor *const *)targets, count, flags, made);
    state->walker = outer;
    tl_sweep_customs(L, state);
    for (int i = 0; status == TIDE_OK && i < count; i++) {
        tl_free_handle(state, listed(L, list, 2 * i + 1));
        listed(L, list, 2 * i + 2)->tensor = made[i];
    }
    lua_pop(L, 1);
    return status;
}

static int differentiate(lua_State *L)
{
    enum { LIST = 1, GRADIENTS, VALUE };
    lua_Integer flags = lua_tointeger(L, FLAGS_UPVALUE);
    const char *name = flags & WITH_VALUE ? "value_and_grad" : "grad";
    tl_state *state = tl_open_state(L, name);
    bool is_nested = (state->grad_depth > 0 || (flags & KEEPS_GRAPH)) && tide_is_grad_enabled(state->ctx);
    lua_settop(L, lua_gettop(L) > 0 ? lua_gettop(L) : 1);
    tl_enter_trace(L, state, name);
    int count = watch_first_argument(L, state, name);
    lua_pushvalue(L, SUBJECT_UPVALUE);
    tl_note_inner_function(L, state, -1);
    lua_rotate(L, 1, 3);
    tl_call_with_tape(L, state, lua_gettop(L) - VALUE, true, true);
    luaL_checkstack(L, LUA_MINSTACK, "too many results");
    lua_settop(L, lua_gettop(L) < VALUE ? VALUE : lua_gettop(L));
    tl_enter_trace(L, state, name);
    int top = lua_gettop(L);
    tide_status status = derive(L, state, VALUE, LIST, count, is_nested ? TIDE_CREATE_GRAPH : 0);
    if (status == TIDE_OUT_OF_MEMORY && tl_collect_all(L, state))
        status = derive(L, state, VALUE, LIST, count, is_nested ? TIDE_CREATE_GRAPH : 0);
    if (status != TIDE_OK)
        return tl_raise(L, name, tide_error(state->ctx));
    for (int index = flags & WITH_VALUE ? VALUE : VALUE + 1; !is_nested && index <= top; index++) {
        tl_push_detached(L, state, index, name);
        lua_replace(L, index);
    }
    lua_copy(L, VALUE, LIST);
    lua_remove(L, VALUE);
    return flags & WITH_VALUE ? top - 1 : top - 2;
}

static tide_status make_function(tl_call *c)
{
    lua_State *L = c->L;
    bool keeps_graph = false;
    tl_check_callable(L, 1, c->function->name);
    TD_TRY(tl_option_boolean(c, TL_OPTION_create_graph, &keeps_graph));
    lua_pushlightuserdata(L, c->function->state);
    lua_pushvalue(L, TL_METATABLE_UPVALUE);
    lua_pushvalue(L, 1);
    lua_pushinteger(L, c->function->entry.variant | (keeps_graph ? KEEPS_GRAPH : 0));
    lua_rawgetp(L, LUA_REGISTRYINDEX, &c->function->state->grad_depth);
    lua_pushcclosure(L, differentiate, 5);
    return tl_return(c, 1);
}

void tl_add_grad(const tl_module *m)
{
    const uint64_t options = TL_WITH(create_graph) | TL_BY_NAME(1);
    tl_add(m, "grad", &(tl_entry){"grad", make_function, 1, 0, options, TL_MODULE, 0});
    tl_add(m, "value_and_grad", &(tl_entry){"value_and_grad", make_function, 1, 0, options, TL_MODULE, WITH_VALUE});
    lua_getfield(m->L, m->functions, "tensor");
    lua_rawsetp(m->L, LUA_REGISTRYINDEX, &m->state->grad_depth);
}
