/* Builds the table that `require "tide"` gives. */
#include "module.h"

#include <stdio.h>

#include "advice.h"
#include "core/util.h"
#include "tide_lua.h"

/* Their addresses are keys in the registry. */
static const char MODULE_KEY, STATE_KEY;

tl_function *tl_add(const tl_module *m, const char *key, const tl_entry *entry)
{
    lua_State *L = m->L;
    tl_function *function = tl_push_function(L, m->state, entry);
    if (entry->place == TL_BOTH) {
        lua_pushvalue(L, -1);
        tl_close_over(L, m->metatable);
        lua_setfield(L, m->functions, key);
    }
    if (entry->place == TL_BOTH || entry->place == TL_METHOD)
        tl_close_over_method(L, m->metatable);
    else if (entry->place != TL_FIELD)
        tl_close_over(L, m->metatable);
    int table = entry->place == TL_MODULE       ? m->functions
                : entry->place == TL_METAMETHOD ? m->metatable
                : entry->place == TL_CUDA       ? m->cuda
                : entry->place == TL_LINALG     ? m->linalg
                                                : m->methods;
    lua_setfield(L, table, key);
    return function;
}

void tl_set_string(lua_State *L, int table, const char *key, const char *value)
{
    table = lua_absindex(L, table);
    lua_pushstring(L, value);
    lua_setfield(L, table, key);
}

void tl_set_raw_function(const tl_module *m, int table, const char *key, lua_CFunction function)
{
    table = lua_absindex(m->L, table);
    lua_pushlightuserdata(m->L, m->state);
    lua_pushvalue(m->L, m->metatable);
    lua_pushcclosure(m->L, function, 2);
    lua_setfield(m->L, table, key);
}

void tl_push_class(const tl_module *m, const char *name, lua_CFunction collect)
{
    lua_newtable(m->L);
    tl_set_raw_function(m, -1, "__gc", collect);
    tl_set_string(m->L, -1, "__name", name);
    tl_set_string(m->L, -1, "__metatable", name);
}

void tl_add_to_class(const tl_module *m, const char *key, const tl_entry *entry)
{
    tl_push_function(m->L, m->state, entry);
    tl_close_over(m->L, m->metatable);
    lua_setfield(m->L, -2, key);
}

void tl_consider_keys(lua_State *L, int names, tl_suggestion *suggestion)
{
    for (lua_pushnil(L); lua_next(L, names); lua_pop(L, 1))
        if (lua_type(L, -2) == LUA_TSTRING)
            tl_consider(suggestion, lua_tostring(L, -2));
}

int tl_raise_suggestion(lua_State *L, const char *owner, const char *sort, const tl_suggestion *suggestion)
{
    char cause[512];
    (void)snprintf(cause, sizeof cause, "there is no %s '%.40s'%s", sort, suggestion->wanted,
                   tl_advise_on_name(owner, suggestion).chars);
    return tl_raise(L, owner, cause);
}

int tl_raise_unknown(lua_State *L, const char *owner, const char *sort, int names)
{
    tl_suggestion suggestion = {.wanted = lua_tostring(L, 2)};
    tl_consider_keys(L, names, &suggestion);
    return tl_raise_suggestion(L, owner, sort, &suggestion);
}

/* Its upvalue is the table's name. */
static int unknown_function(lua_State *L)
{
    if (lua_type(L, 1) != LUA_TTABLE || lua_type(L, 2) != LUA_TSTRING)
        return 0;
    return tl_raise_unknown(L, lua_tostring(L, lua_upvalueindex(1)), "function", 1);
}

static void refuse_unknown_names(lua_State *L, int table, const char *name)
{
    lua_createtable(L, 0, 1);
    lua_pushstring(L, name);
    lua_pushcclosure(L, unknown_function, 1);
    lua_setfield(L, -2, "__index");
    lua_setmetatable(L, table);
}

static int unknown_method(lua_State *L)
{
    lua_settop(L, 2);
    lua_pushvalue(L, 2);
    if (lua_rawget(L, lua_upvalueindex(1)) == LUA_TNIL && lua_type(L, 2) == LUA_TSTRING)
        return tl_raise_unknown(L, lua_tostring(L, lua_upvalueindex(2)), "method", lua_upvalueindex(1));
    return 1;
}

void tl_set_methods(lua_State *L, const char *owner)
{
    lua_pushstring(L, owner);
    lua_pushcclosure(L, unknown_method, 2);
    lua_setfield(L, -2, "__index");
}

static int push_table(lua_State *L)
{
    lua_newtable(L);
    return lua_gettop(L);
}

static void add_families(const tl_module *m)
{
    static const tl_entry *const families[] = {
        tl_access_entries,   tl_creation_entries, tl_file_entries,        tl_join_entries,
        tl_product_entries,  tl_linalg_entries,   tl_arrange_entries,     tl_gather_entries,
        tl_order_entries,    tl_part_entries,     tl_random_entries,      tl_reduction_entries,
        tl_settings_entries, tl_view_entries,     tl_convolution_entries, tl_wrap_entries};
    for (int i = 0; i < TD_COUNT(families); i++)
        for (const tl_entry *entry = families[i]; entry->name; entry++)
            tl_add(m, entry->name, entry);
    tl_add_elementwise(m);
    tl_add_generators(m);
    tl_add_gradients(m);
    tl_add_indexing(m);
    tl_add_lifetime(m);
    tl_add_symbolic(m);
    tl_add_compile(m);
    tl_add_infer(m);
    tl_add_host_calls(m);
    tl_add_printing(m);
}

tl_state *tl_find_state(lua_State *L)
{
    bool is_open = lua_rawgetp(L, LUA_REGISTRYINDEX, &MODULE_KEY) == LUA_TTABLE;
    lua_rawgetp(L, LUA_REGISTRYINDEX, &STATE_KEY);
    tl_state *state = is_open ? lua_touserdata(L, -1) : NULL;
    lua_pop(L, 2);
    return state;
}

tl_module tl_reopen_module(lua_State *L)
{
    tl_module m = {.L = L, .state = tl_find_state(L), .methods = lua_gettop(L) + 1};
    m.metatable = m.methods + 1;
    m.functions = m.methods + 2;
    lua_rawgetp(L, LUA_REGISTRYINDEX, &m.state->methods_tag);
    lua_rawgetp(L, LUA_REGISTRYINDEX, &m.state->metatable_tag);
    lua_rawgetp(L, LUA_REGISTRYINDEX, &MODULE_KEY);
    return m;
}

static void remember(lua_State *L, int index, const void *key)
{
    lua_pushvalue(L, index);
    lua_rawsetp(L, LUA_REGISTRYINDEX, key);
}

void tl_open_module(lua_State *L, const tide_context_options *options)
{
    luaL_checkversion(L);
    if (lua_rawgetp(L, LUA_REGISTRYINDEX, &MODULE_KEY) == LUA_TTABLE)
        return;
    tl_module m = {.L = L, .state = tl_push_new_state(L, options)};
    lua_rawsetp(L, LUA_REGISTRYINDEX, &STATE_KEY);
    m.methods = push_table(L);
    m.metatable = push_table(L);
    m.cuda = push_table(L);
    m.linalg = push_table(L);
    m.functions = push_table(L);
    add_families(&m);

    tl_set_string(L, m.metatable, "__name", "tensor");
    tl_set_string(L, m.metatable, "__metatable", "tensor"); /* so that no script can take the finalizer away */
    tl_set_string(L, m.functions, "version", TIDE_VERSION);
    lua_pushvalue(L, m.cuda);
    lua_setfield(L, m.functions, "cuda");
    lua_pushvalue(L, m.linalg);
    lua_setfield(L, m.functions, "linalg");
    refuse_unknown_names(L, m.cuda, "tide.cuda");
    refuse_unknown_names(L, m.linalg, "tide.linalg");
    tl_add_embedded(&m);
    remember(L, m.methods, &m.state->methods_tag);
    remember(L, m.metatable, &m.state->metatable_tag);
    remember(L, m.functions, &MODULE_KEY);
}

int luaopen_tide(lua_State *L)
{
    tl_open_module(L, NULL);
    return 1;
}
