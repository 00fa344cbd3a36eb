/* The keys in a table of tensors or of metadata are not options, so those tables are hidden while options are found. */
#include "files.h"

static void swap(lua_State *L, int a, int b)
{
    lua_pushvalue(L, a);
    lua_copy(L, b, a);
    lua_replace(L, b);
}

/* Pushes the value of `key` in the last argument, and then a copy of that argument without it. */
static void push_apart(tl_call *c, const char *key)
{
    lua_State *L = c->L;
    lua_pushstring(L, key);
    lua_rawget(L, c->total);
    lua_newtable(L);
    for (lua_pushnil(L); lua_next(L, c->total);) {
        lua_pushvalue(L, -2);
        lua_insert(L, -2);
        lua_rawset(L, -4);
    }
    lua_pushstring(L, key);
    lua_pushnil(L);
    lua_rawset(L, -3);
}

static tide_status collect_with(tl_call *c, const char *key, tl_option option)
{
    if (c->total == 0 || !lua_istable(c->L, c->total))
        return tl_collect_options(c);
    push_apart(c, key);
    int copy = lua_gettop(c->L);
    swap(c->L, c->total, copy);
    tide_status status = tl_collect_options(c);
    swap(c->L, c->total, copy);
    c->options[option] = copy - 1;
    c->given |= (uint64_t)!lua_isnil(c->L, copy - 1) << option;
    return status;
}

tide_status tl_collect_file_options(tl_call *c)
{
    const tl_entry *entry = &c->function->entry;
    int value = entry->variant == TL_IN_FILE ? 2 : 1;
    if (entry->body == tl_load)
        return collect_with(c, "decimal", TL_OPTION_decimal);
    if (entry->body != tl_save || c->total < value)
        return tl_collect_options(c);
    lua_pushboolean(c->L, true);
    int aside = lua_gettop(c->L);
    swap(c->L, value, aside);
    tide_status status = collect_with(c, "metadata", TL_OPTION_metadata);
    swap(c->L, value, aside);
    return status;
}
