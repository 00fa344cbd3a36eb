/* tide.tree_map. */
#include <stdio.h>

#include "core/tensor.h"
#include "gradients.h"
#include "tracing.h"

enum { FUNCTION = 1, FIRST_TREE };

typedef struct mapping {
    tl_copier walk;
    const tl_state *state;
    int count; /* of trees */
} mapping;

/* `key` is the stack index of the values' key, or 0 for the trees themselves. Inlined, it would swell map()'s frames.
 */
static __attribute__((cold, noinline)) void raise_mismatch(const mapping *m, int first, int other, int key)
{
    lua_State *L = m->walk.L;
    char cause[256];
    const char *found = tl_to_handle(L, m->state, other) ? "tensor" : luaL_typename(L, other);
    (void)snprintf(cause, sizeof cause, "tree %d has %s%s%s%.100s where the first has a %s", other - first + 1,
                   lua_isnil(L, other) ? "" : "a ", found, key ? " at key " : "",
                   key ? luaL_tolstring(L, key, NULL) : "", lua_istable(L, first) ? "table" : "tensor");
    tl_raise(L, m->walk.name, cause);
}

/* A tensor that is no float has no gradient, so it may be missing from the other trees, and then stays as it is. */
static void map_tensor(const mapping *m, int first, int key, const tl_handle *handle)
{
    lua_State *L = m->walk.L;
    for (int other = first + 1; other < first + m->count; other++) {
        if (!lua_isnil(L, other))
            continue;
        if (!handle->tensor || td_is_float(handle->tensor->dtype))
            raise_mismatch(m, first, other, key);
        lua_settop(L, first);
        return;
    }
    lua_pushvalue(L, FUNCTION);
    lua_insert(L, first);
    lua_call(L, m->count, 1);
}

/* Replaces one value of each tree, on top of the stack, by what they map to. */
static void map(mapping *m, int key, int depth) /* NOLINT(misc-no-recursion): at most TL_DEEPEST_TABLE deep */
{
    lua_State *L = m->walk.L;
    int first = lua_gettop(L) - m->count + 1, made = first + m->count;
    luaL_checkstack(L, m->count + LUA_MINSTACK, "too many trees");
    tl_weigh(&m->walk, first, depth);
    const tl_handle *handle = tl_to_handle(L, m->state, first);
    if (handle) {
        map_tensor(m, first, key, handle);
        return;
    }
    if (lua_istable(L, first)) {
        for (int other = first + 1; other < made; other++)
            if (!lua_istable(L, other) && !lua_isnil(L, other))
                raise_mismatch(m, first, other, key);
        lua_newtable(L);
        for (lua_pushnil(L); lua_next(L, first); lua_rawset(L, made)) {
            for (int other = first + 1; other < made; other++) {
                lua_pushvalue(L, lua_isnil(L, other) ? other : made + 1);
                if (!lua_isnil(L, other))
                    lua_rawget(L, other);
            }
            map(m, made + 1, depth + 1);
            lua_pushvalue(L, made + 1);
            lua_insert(L, -2);
        }
        if (lua_getmetatable(L, first))
            tl_borrow_metatable(L, made, m->walk.name);
        lua_replace(L, first);
    }
    lua_settop(L, first);
}

static int tree_map(lua_State *L)
{
    mapping m = {{L, "tree_map", NULL, 0}, tl_open_state(L, "tree_map"), lua_gettop(L) - FUNCTION};
    tl_check_callable(L, FUNCTION, "tree_map");
    if (!lua_istable(L, FIRST_TREE) && !tl_to_handle(L, m.state, FIRST_TREE))
        return tl_raise(L, "tree_map", "its second argument must be a tensor, or a table that holds some");
    map(&m, 0, 0);
    return 1;
}

void tl_add_tree_map(const tl_module *m)
{
    tl_set_raw_function(m, m->functions, "tree_map", tree_map);
}
