/* tide.custom_gradient: ops whose gradient is a Lua function. */

#include "grad/custom.h"
#include "core/context.h"
#include "gradients.h"
#include "tracing.h"

static const char NAME[] = "custom_gradient";

#define FORWARD_UPVALUE lua_upvalueindex(3)
#define BACKWARD_UPVALUE lua_upvalueindex(4)
#define RUNNER_UPVALUE lua_upvalueindex(5)

/* Keys of a use's table. From 1 on it has the arguments, with the table itself in place of each tensor. */
enum { RUNNER = -1, BACKWARD = -2 };

/* One use of an op. */
typedef struct tl_custom {
    td_custom custom;
    tl_state *state;
    int table; /* its reference in the registry */
    int argument_count, result_count;
    int last_tracked;       /* the last argument that requires a gradient */
    struct tl_custom *next; /* once the tape has let go of it */
} tl_custom;

/* The tape may let go at any time, when Lua cannot be touched. */
static void retire(td_custom *self)
{
    tl_custom *use = (tl_custom *)self;
    use->next = use->state->retired;
    use->state->retired = use;
}

void tl_sweep_customs(lua_State *L, tl_state *state)
{
    for (tl_custom *use; (use = state->retired);) {
        int table = use->table;
        state->retired = use->next;
        td_free(use); /* first, since in LuaJIT letting go of a reference may run out of memory */
        if (L)
            luaL_unref(L, LUA_REGISTRYINDEX, table);
    }
}

/* ---- Backward ---- */

typedef struct pass {
    const tl_custom *use;
    const tide_tensor *const *values;
    tide_tensor **gradients;
} pass;

static void push_one_or_list(lua_State *L, tl_state *state, const tide_tensor *const *tensors, int count)
{
    if (count == 1) {
        tl_push_tensor(L, state, tensors[0]);
        return;
    }
    lua_createtable(L, count, 0);
    for (int i = 0; i < count; i++) {
        tl_push_tensor(L, state, tensors[i]);
        lua_rawseti(L, -2, i + 1);
    }
}

static bool was_tensor(lua_State *L, int table, int argument)
{
    lua_rawgeti(L, table, argument);
    bool was = lua_rawequal(L, -1, table);
    lua_pop(L, 1);
    return was;
}

static int call_backward(lua_State *L)
{
    enum { TABLE = 2 };
    const pass *p = lua_touserdata(L, 1);
    const tl_custom *use = p->use;
    const tide_tensor *const *input = p->values + 2 * (ptrdiff_t)use->result_count;
    luaL_checkstack(L, use->argument_count + LUA_MINSTACK, "too many arguments");
    lua_rawgeti(L, TABLE, BACKWARD);
    tl_note_inner_function(L, use->state, -1);
    push_one_or_list(L, use->state, p->values, use->result_count);
    push_one_or_list(L, use->state, p->values + use->result_count, use->result_count);
    for (int i = 1; i <= use->argument_count; i++)
        if (was_tensor(L, TABLE, i))
            tl_push_tensor(L, use->state, *input++);
        else
            lua_rawgeti(L, TABLE, i);
    bool is_recorded = tide_is_grad_enabled(use->state->ctx);
    tl_call_with_tape(L, use->state, use->argument_count + 2, is_recorded, is_recorded);
    luaL_checkstack(L, use->argument_count + LUA_MINSTACK, "too many results");
    if (lua_gettop(L) - TABLE < use->last_tracked)
        return luaL_error(L, "it gave nothing for argument %d, but must give a gradient or nil for each in turn",
                          lua_gettop(L) - TABLE + 1);
    lua_settop(L, TABLE + use->argument_count);
    for (int i = 1, next = 0; i <= use->argument_count; i++) {
        const tl_handle *handle = tl_to_handle(L, use->state, TABLE + i);
        if (!was_tensor(L, TABLE, i) && handle)
            return luaL_error(L, "it gave a gradient for argument %d, which is no tensor; give nil there", i);
        if (!was_tensor(L, TABLE, i))
            continue;
        if (!lua_isnil(L, TABLE + i) && !(handle && handle->tensor))
            return luaL_error(L, "it gave a %s for argument %d, but must give a tensor or nil",
                              handle ? "freed tensor" : luaL_typename(L, TABLE + i), i);
        p->gradients[next++] = handle ? tide_retain(handle->tensor) : NULL;
    }
    return 0;
}

static tide_status run_backward(td_custom *self, const tide_tensor *const *values, tide_tensor **gradients)
{
    const tl_custom *use = (tl_custom *)self;
    tide_context *ctx = use->state->ctx;
    lua_State *L = use->state->walker;
    if (!L)
        return td_fail(ctx, TIDE_UNAVAILABLE, "a custom gradient is a Lua function, so the pass must start from Lua");
    if (!lua_checkstack(L, 4))
        return td_fail_memory(ctx);
    int top = lua_gettop(L);
    lua_rawgeti(L, LUA_REGISTRYINDEX, use->table);
    lua_rawgeti(L, -1, RUNNER);
    lua_pushlightuserdata(L, &(pass){use, values, gradients});
    lua_pushvalue(L, top + 1);
    tide_status status = TIDE_OK;
    if (lua_pcall(L, 2, 0, 0) != LUA_OK)
        status = td_fail(ctx, TIDE_BAD_ARGUMENT, "in a custom gradient: %s",
                         lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1) : "an error that is not a string");
    lua_settop(L, top);
    return status;
}

/* ---- Forward ---- */

/* The last argument that requires a gradient, or 0. */
static int find_tracked(lua_State *L, tl_state *state, int count)
{
    int last = 0;
    for (int i = 1; i <= count; i++) {
        const tl_handle *handle = tl_to_handle(L, state, i);
        last = handle && handle->tensor && tide_requires_grad(state->ctx, handle->tensor) ? i : last;
        if (lua_istable(L, i) && tl_push_detached(L, state, i, NAME))
            tl_raise(L, NAME, "a tensor in a table would get no gradient; pass it as an argument of its own");
        lua_pop(L, lua_istable(L, i));
    }
    return last;
}

static uint64_t sum_of_versions(lua_State *L, const tl_state *state, int count)
{
    uint64_t sum = 0;
    for (int i = 1; i <= count; i++) {
        const tl_handle *handle = tl_to_handle(L, state, i);
        if (handle && handle->tensor && tide_requires_grad(state->ctx, handle->tensor))
            sum += td_version_of(state->ctx, handle->tensor);
    }
    return sum;
}

/* Gives the reference to the use's table. */
static int keep_arguments(lua_State *L, const tl_state *state, int count)
{
    lua_createtable(L, count, 2);
    for (int i = 1; i <= count; i++) {
        lua_pushvalue(L, tl_to_handle(L, state, i) ? -1 : i);
        lua_rawseti(L, -2, i);
    }
    lua_pushvalue(L, RUNNER_UPVALUE);
    lua_rawseti(L, -2, RUNNER);
    lua_pushvalue(L, BACKWARD_UPVALUE);
    lua_rawseti(L, -2, BACKWARD);
    return luaL_ref(L, LUA_REGISTRYINDEX);
}

/* The stack has the arguments and then the results, and nothing allocates in Lua. */
static tide_status attach(lua_State *L, tl_custom *use, tide_tensor **room)
{
    tide_context *ctx = use->state->ctx;
    int count = 0;
    for (int i = 1; i <= use->argument_count + use->result_count; i++) {
        const tl_handle *handle = tl_to_handle(L, use->state, i);
        if (!handle && i > use->argument_count)
            return td_fail(ctx, TIDE_BAD_ARGUMENT, "the forward function gave a %s, but must give only tensors",
                           luaL_typename(L, i));
        if (handle && !handle->tensor)
            return td_fail(ctx, TIDE_BAD_ARGUMENT, "the forward function has freed an argument or a result");
        if (handle)
            room[count++] = handle->tensor;
    }
    const tide_tensor *const *inputs = (const tide_tensor *const *)room;
    int input_count = count - use->result_count;
    TD_TRY(td_attach(ctx, &(td_custom_op){&use->custom, inputs, inputs + input_count, input_count, use->result_count},
                     room + count));
    for (int i = 0; i < use->result_count; i++)
        ((tl_handle *)lua_touserdata(L, i - use->result_count))->tensor = room[count + i];
    return TIDE_OK;
}

static int call_forward(lua_State *L)
{
    tl_state *state = tl_open_state(L, NAME);
    int count = lua_gettop(L);
    luaL_checkstack(L, count + LUA_MINSTACK, "too many arguments");
    tl_sweep_customs(L, state);
    int last_tracked = tide_is_grad_enabled(state->ctx) ? find_tracked(L, state, count) : 0;
    uint64_t versions = sum_of_versions(L, state, last_tracked);
    lua_pushvalue(L, FORWARD_UPVALUE);
    tl_note_inner_function(L, state, -1);
    for (int i = 1; i <= count; i++)
        lua_pushvalue(L, i);
    tl_call_with_tape(L, state, count, false, false);
    int results = lua_gettop(L) - count;
    if (sum_of_versions(L, state, last_tracked) > versions)
        return tl_raise(L, NAME,
                        "the forward function wrote to an argument that requires a gradient; write to a clone()");
    if (last_tracked == 0 || results == 0)
        return results;
    luaL_checkstack(L, results + LUA_MINSTACK, "too many results");
    tl_enter_trace(L, state, NAME);
    tide_tensor **room = lua_newuserdatauv(L, (size_t)(count + 2 * results) * sizeof(tide_tensor *), 0);
    for (int i = 0; i < results; i++)
        tl_push_handle(L, state);
    int table = keep_arguments(L, state, count);
    tl_custom *use = td_malloc(state->ctx->heap, sizeof *use);
    if (!use) {
        luaL_unref(L, LUA_REGISTRYINDEX, table);
        return tl_raise(L, NAME, "out of memory");
    }
    *use = (tl_custom){{1, run_backward, retire}, state, table, count, results, last_tracked, NULL};
    tide_status status = attach(L, use, room);
    td_release_custom(&use->custom);
    return status == TIDE_OK ? results : tl_raise(L, NAME, tide_error(state->ctx));
}

static int custom_gradient(lua_State *L)
{
    if (!tl_is_callable(L, 1) || !tl_is_callable(L, 2) || lua_gettop(L) > 2)
        return tl_raise(L, NAME, "it takes two functions: forward(...), and backward(gradient, result, ...)");
    for (int closure = 0; closure < 2; closure++) {
        lua_pushvalue(L, TL_FUNCTION_UPVALUE);
        lua_pushvalue(L, TL_METATABLE_UPVALUE);
    }
    lua_pushcclosure(L, call_backward, 2);
    lua_rotate(L, 1, 3);
    lua_rotate(L, 3, -1);
    lua_pushcclosure(L, call_forward, 5);
    return 1;
}

void tl_add_custom_gradient(const tl_module *m)
{
    tl_set_raw_function(m, m->functions, NAME, custom_gradient);
}
