#include "arguments.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "core/context.h"
#include "read.h"
#include "symbolic.h"

/* In a key, beside Lua's own types. */
enum { INTEGER = LUA_NUMTYPES, TABLE_START, TABLE_END };

static bool is_dynamic(uint64_t dynamic, int position)
{
    return position < TL_MOST_DYNAMIC && (dynamic >> position & 1);
}

static int count_upvalues(lua_State *L, int function)
{
    int count = 0;
    for (; !lua_iscfunction(L, function) && lua_getupvalue(L, function, count + 1); lua_pop(L, 1))
        count++;
    return count;
}

/* ---- Reading ---- */

typedef struct reading {
    lua_State *L;
    const tl_state *state;
    td_arguments *a;
    bool is_dynamic;
} reading;

static tide_status put(const reading *r, int64_t sort, int64_t value)
{
    return td_put_key(r->state->ctx, r->a, sort, value);
}

/* A number, a boolean or a string by its value, and anything else by its address. */
static tide_status put_plain(const reading *r, int index)
{
    lua_State *L = r->L;
    tide_scalar number;
    if (tl_to_scalar(L, index, &number)) {
        bool is_minus_zero = number.integer == 0 && signbit(lua_tonumber(L, index)); /* an integer, in LuaJIT */
        return put(r, lua_isinteger(L, index) && !is_minus_zero ? INTEGER : lua_type(L, index), number.integer);
    }
    if (lua_type(L, index) != LUA_TSTRING)
        return put(r, lua_type(L, index), (int64_t)(uintptr_t)lua_topointer(L, index));
    size_t length;
    const char *text = lua_tolstring(L, index, &length);
    TD_TRY(put(r, LUA_TSTRING, (int64_t)length));
    for (size_t done = 0; done < length; done += 2 * sizeof(int64_t)) {
        int64_t words[2] = {0, 0};
        memcpy(words, text + done, length - done < sizeof words ? length - done : sizeof words);
        TD_TRY(put(r, words[0], words[1]));
    }
    return TIDE_OK;
}

static tide_status put_tensor(const reading *r, const tide_tensor *x)
{
    tide_context *ctx = r->state->ctx;
    if (!x)
        return td_fail(ctx, TIDE_BAD_ARGUMENT,
                       "an argument has been freed, by free(), <close> or the end of a scope or a trace");
    return td_put_tensor(ctx, r->a, x);
}

/* NOLINTNEXTLINE(misc-no-recursion): at most TL_DEEPEST_TABLE deep */
static tide_status put_argument(const reading *r, int index, int depth)
{
    lua_State *L = r->L;
    const tl_handle *handle = tl_to_handle(L, r->state, index);
    tide_scalar number;
    if (handle)
        return put_tensor(r, handle->tensor);
    if (r->is_dynamic && lua_type(L, index) == LUA_TNUMBER && tl_to_scalar(L, index, &number))
        return td_put_number(r->state->ctx, r->a, number);
    if (!lua_istable(L, index))
        return put_plain(r, index);
    if (depth == TL_DEEPEST_TABLE || !lua_checkstack(L, 4))
        return td_fail(r->state->ctx, TIDE_BAD_ARGUMENT,
                       "its arguments' tables are nested more than 64 levels deep, or contain themselves");
    bool has_metatable = lua_getmetatable(L, index);
    TD_TRY(put(r, TABLE_START, has_metatable ? (int64_t)(uintptr_t)lua_topointer(L, -1) : 0));
    lua_pop(L, has_metatable);
    for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) {
        TD_TRY(put_plain(r, lua_gettop(L) - 1));
        TD_TRY(put_argument(r, lua_gettop(L), depth + 1));
    }
    return put(r, TABLE_END, 0);
}

tide_status tl_read_arguments(lua_State *L, const tl_state *state, td_arguments *a, uint64_t dynamic, int function,
                              int first, int count)
{
    reading r = {L, state, a, false};
    TD_TRY(td_start_arguments(state->ctx, a, 2 * (int64_t)count + (state->grad_depth > 0)));
    for (int i = 1; !lua_iscfunction(L, function) && lua_getupvalue(L, function, i); i++, lua_pop(L, 1))
        TD_TRY(put_plain(&r, lua_gettop(L)));
    for (int i = 0; i < count; i++) {
        r.is_dynamic = is_dynamic(dynamic, i);
        TD_TRY(put_argument(&r, first + i, 0));
    }
    return TIDE_OK;
}

/* ---- Copying. Lua's collector is stopped, so the arguments are still as they were read. ---- */

typedef struct copying {
    lua_State *L;
    tl_state *state;
    int anchors, copies;
    int position, numbers, sizes; /* the argument, and how many of each sort of symbol there are */
    bool is_dynamic;
} copying;

static void anchor(const copying *c, int index)
{
    if (lua_type(c->L, index) < LUA_TTABLE)
        return;
    lua_pushvalue(c->L, index);
    lua_pushboolean(c->L, true);
    lua_rawset(c->L, c->anchors);
}

static void push_copy(copying *c, int index, int depth) /* NOLINT(misc-no-recursion): as above */
{
    lua_State *L = c->L;
    const tl_handle *handle = tl_to_handle(L, c->state, index);
    tide_scalar number;
    char name[32];
    luaL_checkstack(L, 8, NULL);
    if (handle && handle->tensor) {
        td_spec spec = td_general_spec(c->state->ctx, handle->tensor, &c->sizes);
        tl_push_argument(L, c->state, &spec, handle->tensor, "compile");
    } else if (c->is_dynamic && lua_type(L, index) == LUA_TNUMBER && tl_to_scalar(L, index, &number)) {
        (void)snprintf(name, sizeof name, depth == 0 ? "arg%d" : "arg%d_%d", c->position + 1, ++c->numbers);
        tl_push_dim(L, c->state, td_new_symbol(c->state->ctx->symbols, name, false, number));
    } else if (!lua_istable(L, index) || depth == TL_DEEPEST_TABLE) {
        anchor(c, index);
        lua_pushvalue(L, index);
    } else {
        lua_newtable(L);
        lua_newtable(L);
        int copy = lua_gettop(L) - 1, twin = copy + 1;
        for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 2)) {
            anchor(c, twin + 1);
            push_copy(c, twin + 2, depth + 1);
            for (int table = copy; table <= twin; table++) {
                lua_pushvalue(L, twin + 1);
                lua_pushvalue(L, twin + 3);
                lua_rawset(L, table);
            }
        }
        lua_pushvalue(L, copy);
        lua_insert(L, twin);
        lua_rawset(L, c->copies);
        if (lua_getmetatable(L, index)) {
            anchor(c, copy + 1);
            tl_borrow_metatable(L, copy, "compile");
        }
    }
}

void tl_push_traced_arguments(lua_State *L, tl_state *state, uint64_t dynamic, int function, int first, int count,
                              int anchors, int copies)
{
    copying c = {L, state, anchors, copies, 0, 0, 0, false};
    for (int i = count_upvalues(L, function); i >= 1; i--, lua_pop(L, 1)) {
        lua_getupvalue(L, function, i);
        anchor(&c, lua_gettop(L));
    }
    for (; c.position < count; c.position++) {
        c.numbers = 0;
        c.is_dynamic = is_dynamic(dynamic, c.position);
        push_copy(&c, first + c.position, 0);
    }
}

/* Whether every entry of one table is in another. */
static bool is_within(lua_State *L, int one, int other)
{
    int top = lua_gettop(L);
    bool within = true;
    for (lua_pushnil(L); within && lua_next(L, one); lua_pop(L, 2)) {
        lua_pushvalue(L, -2);
        lua_rawget(L, other);
        within = tl_is_same(L, -1, -2);
    }
    lua_settop(L, top);
    return within;
}

void tl_require_copies_unchanged(lua_State *L, int copies)
{
    for (lua_pushnil(L); lua_next(L, copies); lua_pop(L, 1))
        if (!is_within(L, lua_gettop(L), lua_gettop(L) - 1) || !is_within(L, lua_gettop(L) - 1, lua_gettop(L)))
            tl_raise(L, "compile",
                     "the function assigns to a field of an argument, but its Lua runs only while it is traced; return "
                     "the value, or update the tensor in place");
}
