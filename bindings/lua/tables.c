#include "tables.h"

#include "call.h"

/* Tables that share their subtables can stand for more than could be walked. A value weighs 1. */
enum { MOST_WEIGHT = 1 << 22, TABLE_WEIGHT = 16 };

bool tl_is_same(lua_State *L, int a, int b)
{
    bool both_nan = lua_type(L, a) == LUA_TNUMBER && lua_type(L, b) == LUA_TNUMBER && !lua_rawequal(L, a, a) &&
                    !lua_rawequal(L, b, b);
    return both_nan || (lua_rawequal(L, a, b) && lua_isinteger(L, a) == lua_isinteger(L, b));
}

void tl_borrow_metatable(lua_State *L, int table, const char *name)
{
    lua_pushliteral(L, "__gc");
    if (lua_rawget(L, -2) != LUA_TNIL)
        tl_raise(L, name, "a table with a finalizer cannot be copied in or out; pass its tensors");
    lua_pop(L, 1);
    lua_setmetatable(L, table);
}

void tl_weigh(tl_copier *c, int index, int depth)
{
    luaL_checkstack(c->L, 8, NULL);
    c->weight += lua_istable(c->L, index) ? TABLE_WEIGHT : 1;
    if (c->weight > MOST_WEIGHT)
        tl_raise(c->L, c->name, "its tables hold too many values; put large data in a tensor");
    if (depth == TL_DEEPEST_TABLE && lua_istable(c->L, index))
        tl_raise(c->L, c->name, "its tables are nested more than 64 levels deep, or contain themselves");
}

static void push_copy(tl_copier *c, int index, int depth) /* NOLINT(misc-no-recursion): at most TL_DEEPEST_TABLE deep */
{
    lua_State *L = c->L;
    tl_weigh(c, index, depth);
    if (c->replace(c, index))
        return;
    if (!lua_istable(L, index)) {
        lua_pushvalue(L, index);
        return;
    }
    lua_newtable(L);
    int copy = lua_gettop(L);
    for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) {
        if (!c->replace(c, copy + 1))
            lua_pushvalue(L, copy + 1);
        push_copy(c, copy + 2, depth + 1);
        lua_rawset(L, copy);
    }
    if (lua_getmetatable(L, index))
        tl_borrow_metatable(L, copy, c->name);
}

void tl_push_copy(tl_copier *c, int index)
{
    push_copy(c, index, 0);
}
