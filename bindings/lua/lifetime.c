/* Letting tensors go: the finalizer, free, <close>, scope and keep. These take any value, so they skip tl_dispatch. */
#include "gradients.h"
#include "tracing.h"

static int is_tensor(lua_State *L)
{
    lua_pushboolean(L, tl_to_handle(L, tl_state_of(L), 1) != NULL);
    return 1;
}

static int free_tensor(lua_State *L)
{
    tl_state *state = tl_state_of(L);
    tl_handle *handle = tl_to_handle(L, state, 1);
    if (!handle)
        return tl_raise(L, "free", "it takes a tensor; a method is called with a colon, as in x:free()");
    tl_free_handle(state, handle);
    if (state->disowned)
        tl_sweep_owners(L, state);
    if (state->retired)
        tl_sweep_customs(L, state);
    return 0;
}

/* A search for the tensors in some values and the tables within them. The tables are by stack index. */
typedef struct search {
    lua_State *L;
    const tl_state *state;
    const char *name;
    int seen;
    int from, to; /* the scopes between which they move; with no `from`, they are kept for good */
} search;

static bool in_set(lua_State *L, int set, int index)
{
    lua_pushvalue(L, index);
    bool found = lua_rawget(L, set) != LUA_TNIL;
    lua_pop(L, 1);
    return found;
}

static void put_in_set(lua_State *L, int set, int index, bool member)
{
    lua_pushvalue(L, index);
    if (member)
        lua_pushboolean(L, true);
    else
        lua_pushnil(L);
    lua_rawset(L, set);
}

static void rescue(const search *s, int index, int depth) /* NOLINT(misc-no-recursion): at most TL_DEEPEST_TABLE deep */
{
    lua_State *L = s->L;
    tl_handle *handle = tl_to_handle(L, s->state, index);
    if (handle && s->from == 0) {
        handle->kept = true;
    } else if (handle && in_set(L, s->from, index)) {
        put_in_set(L, s->from, index, false);
        if (lua_istable(L, s->to))
            put_in_set(L, s->to, index, true);
    }
    if (!lua_istable(L, index) || in_set(L, s->seen, index))
        return;
    if (depth == TL_DEEPEST_TABLE)
        tl_raise(L, s->name, "tables are nested more than 64 levels deep");
    luaL_checkstack(L, 6, NULL);
    put_in_set(L, s->seen, index, true);
    for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) {
        rescue(s, lua_gettop(L) - 1, depth + 1);
        rescue(s, lua_gettop(L), depth + 1);
    }
}

/* Searches the values from `first` to the top of the stack. */
static void rescue_all(search s, int first)
{
    luaL_checkstack(s.L, 6, NULL);
    lua_newtable(s.L);
    s.seen = lua_gettop(s.L);
    for (int index = first; index < s.seen; index++)
        rescue(&s, index, 0);
    lua_pop(s.L, 1);
}

static int keep(lua_State *L)
{
    rescue_all((search){L, tl_state_of(L), .name = "keep"}, 1);
    return lua_gettop(L);
}

/* Its keys are weak, so that a long loop inside a scope is still collected as it goes. */
static void push_weak_set(lua_State *L)
{
    lua_newtable(L);
    lua_createtable(L, 0, 1);
    lua_pushliteral(L, "k");
    lua_setfield(L, -2, "__mode");
    lua_setmetatable(L, -2);
}

static void make_current(lua_State *L, tl_state *state, int set)
{
    lua_pushvalue(L, set);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &state->scope_depth);
}

static int scope(lua_State *L)
{
    enum { OUTER = 1, INNER, FIRST_RESULT };
    tl_state *state = tl_state_of(L);
    tl_check_callable(L, 1, "scope");
    lua_rawgetp(L, LUA_REGISTRYINDEX, &state->scope_depth);
    push_weak_set(L);
    lua_rotate(L, 1, 2);

    make_current(L, state, INNER);
    state->scope_depth++;
    int outcome = lua_pcall(L, lua_gettop(L) - FIRST_RESULT, LUA_MULTRET, 0);
    state->scope_depth--;
    if (!lua_checkstack(L, 1)) { /* the results have filled the stack */
        lua_settop(L, INNER);
        lua_pushliteral(L, "scope: too many results");
        outcome = LUA_ERRRUN;
    }
    make_current(L, state, OUTER);

    rescue_all((search){L, state, "scope", .from = INNER, .to = OUTER}, FIRST_RESULT);
    for (lua_pushnil(L); lua_next(L, INNER); lua_pop(L, 1)) {
        tl_handle *handle = lua_touserdata(L, -2);
        if (!handle->kept)
            tl_free_handle(state, handle);
    }
    return outcome == LUA_OK ? lua_gettop(L) - INNER : lua_error(L);
}

void tl_add_lifetime(const tl_module *m)
{
    tl_set_raw_function(m, m->metatable, "__gc", free_tensor);
    tl_set_raw_function(m, m->metatable, "__close", free_tensor);
    tl_set_raw_function(m, m->methods, "free", free_tensor);
    tl_set_raw_function(m, m->functions, "free", free_tensor);
    tl_set_raw_function(m, m->functions, "is_tensor", is_tensor);
    tl_set_raw_function(m, m->functions, "keep", keep);
    tl_set_raw_function(m, m->functions, "scope", scope);
}
