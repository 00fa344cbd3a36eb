/* The part of Tide that is written in Lua. Its sources are built in, and each is loaded when it is first asked for. */
#include <stdio.h>
#include <string.h>

#include "advice.h"
#include "core/context.h"
#include "core/system.h"
#include "core/tensor.h"
#include "core/util.h"
#include "embedded_sources.h"
#include "module.h"
#include "profile.h"
#include "suggest.h"
#include "tide_lua.h"

static const char PREFIX[] = "tide.";

/* Lua's own searcher finds a module a.b in a.so by this name, so `require "tide.nn"` works before `require "tide"`. */
#define DECLARE_OPENER(symbol) __attribute__((visibility("default"))) int luaopen_##symbol(lua_State *L)

static void push_own_globals(lua_State *L);

/* A sandbox's `require`, if it has one at all, need not know Tide's private modules. */
static bool has_require(lua_State *L)
{
    lua_pushglobaltable(L);
    lua_pushliteral(L, "require");
    const tide_context *ctx = tide_lua_context(L);
    bool has = lua_rawget(L, -2) == LUA_TFUNCTION && !(ctx && ctx->heap->host.sandbox);
    lua_pop(L, 2);
    return has;
}

static int run_source(lua_State *L, const unsigned char *source, size_t size, const char *chunk_name)
{
    luaL_requiref(L, "tide", luaopen_tide, false);
    if (luaL_loadbufferx(L, (const char *)source, size, chunk_name, "t") != LUA_OK)
        return lua_error(L);
    if (!has_require(L)) {
        push_own_globals(L);
#ifdef TL_LUAJIT
        lua_setfenv(L, -2);
#else
        lua_setupvalue(L, -2, 1);
#endif
    }
    lua_call(L, 0, 1);
    return 1;
}

#define X(symbol, module, path)                                                      \
    DECLARE_OPENER(symbol)                                                           \
    {                                                                                \
        return run_source(L, SOURCE_##symbol, sizeof SOURCE_##symbol - 1, "=" path); \
    }
EMBEDDED_MODULES(X)
#undef X

/* ---- What the library needs from C ---- */

static int raise_error(lua_State *L)
{
    const char *name = luaL_checkstring(L, 1), *cause = luaL_checkstring(L, 2);
    lua_pushfstring(L, "%s%s: %s", tl_place_of_caller(L).chars, name, cause);
    return lua_error(L);
}

/* Takes a name, a table whose keys are the right ones, and that table's name if it is a module. */
static int suggest(lua_State *L)
{
    tl_suggestion suggestion = {.wanted = luaL_checkstring(L, 1)};
    luaL_checktype(L, 2, LUA_TTABLE);
    tl_consider_keys(L, 2, &suggestion);
    lua_pushstring(L, tl_advise_on_name(luaL_optstring(L, 3, ""), &suggestion).chars);
    return 1;
}

static int is_tracing(lua_State *L)
{
    const tl_state *state = tl_state_of(L);
    lua_pushboolean(L, state->ctx && state->ctx->trace);
    return 1;
}

/* A handle that was made while the state closed still has its address when the tensor has gone. */
static const tide_tensor *first_tensor(lua_State *L)
{
    const tl_handle *handle = tl_to_handle(L, tl_state_of(L), 1);
    return handle && tl_state_of(L)->ctx ? handle->tensor : NULL;
}

/* A value that is the same for tensors that share elements, or nothing. */
static int storage_of(lua_State *L)
{
    const tide_tensor *x = first_tensor(L);
    if (!x)
        return 0;
    lua_pushlightuserdata(L, x->storage);
    return 1;
}

/* The size of the memory that storage_of() stands for. */
static int storage_bytes(lua_State *L)
{
    const tide_tensor *x = first_tensor(L);
    lua_pushinteger(L, x ? (lua_Integer)x->storage->bytes : 0);
    return 1;
}

/* The width of the terminal that a Lua file writes to, or nothing if it is no terminal. */
static int terminal_width(lua_State *L)
{
    enum { USUAL_WIDTH = 80 };
    const luaL_Stream *stream = luaL_testudata(L, 1, LUA_FILEHANDLE);
    int columns = stream && stream->closef ? td_terminal_columns(fileno(stream->f)) : -1;
    if (columns < 0)
        return 0;
    lua_pushinteger(L, columns > 0 ? columns : USUAL_WIDTH);
    return 1;
}

static const char NATIVE_KEY;

static int open_native(lua_State *L)
{
    lua_rawgetp(L, LUA_REGISTRYINDEX, &NATIVE_KEY);
    return 1;
}

/* ---- Finding the modules ---- */

#define X(symbol, module, path) {module, luaopen_##symbol},
static const luaL_Reg MODULES[] = {{"tide.private.native", open_native}, EMBEDDED_MODULES(X)};
#undef X

static int require_own(lua_State *L)
{
    const char *name = luaL_checkstring(L, 1);
    lua_CFunction open = strcmp(name, "tide") == 0 ? luaopen_tide : NULL;
    for (int i = 0; i < TD_COUNT(MODULES); i++)
        open = strcmp(name, MODULES[i].name) == 0 ? MODULES[i].func : open;
    if (!open)
        return luaL_error(L, "module '%s' is not part of Tide", name);
    luaL_requiref(L, name, open, false);
    return 1;
}

/* The globals, but for a `require` that finds Tide's own modules and nothing else. */
static void push_own_globals(lua_State *L)
{
    lua_createtable(L, 0, 1);
    lua_pushcfunction(L, require_own);
    lua_setfield(L, -2, "require");
    lua_createtable(L, 0, 1);
    lua_pushglobaltable(L);
    lua_setfield(L, -2, "__index");
    lua_setmetatable(L, -2);
}

/* The "nn" of "tide.nn", or NULL for a module that lies deeper. */
static const char *field_of(const luaL_Reg *module)
{
    const char *field = module->name + strlen(PREFIX);
    return strchr(field, '.') ? NULL : field;
}

static const luaL_Reg *find_module(const char *field)
{
    for (int i = 0; i < TD_COUNT(MODULES); i++)
        if (field_of(&MODULES[i]) && strcmp(field_of(&MODULES[i]), field) == 0)
            return &MODULES[i];
    return NULL;
}

bool tl_is_module_name(const char *name)
{
    return find_module(name) != NULL;
}

/* A module never becomes a real field, since that would upset a loop over pairs(tide). */
static int find_field(lua_State *L)
{
    if (lua_type(L, 1) != LUA_TTABLE || lua_type(L, 2) != LUA_TSTRING)
        return 0;
    tl_suggestion suggestion = {.wanted = lua_tostring(L, 2)};
    const luaL_Reg *module = find_module(suggestion.wanted);
    if (module) {
        luaL_requiref(L, module->name, module->func, false);
        return 1;
    }
    for (int i = 0; i < TD_COUNT(MODULES); i++)
        if (field_of(&MODULES[i]))
            tl_consider(&suggestion, field_of(&MODULES[i]));
    tl_consider_keys(L, 1, &suggestion);
    return tl_raise_suggestion(L, "tide", "function", &suggestion);
}

static void preload_modules(lua_State *L)
{
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
    for (int i = 0; i < TD_COUNT(MODULES); i++) {
        lua_pushcfunction(L, MODULES[i].func);
        lua_setfield(L, -2, MODULES[i].name);
    }
}

void tide_lua_preload(lua_State *L)
{
    preload_modules(L);
    lua_pushcfunction(L, luaopen_tide);
    lua_setfield(L, -2, "tide");
    lua_pop(L, 1);
}

void tl_add_embedded(const tl_module *m)
{
    lua_State *L = m->L;
    preload_modules(L);
    lua_createtable(L, 0, 5);
    tl_set_raw_function(m, -1, "raise", raise_error);
    tl_set_raw_function(m, -1, "suggest", suggest);
    tl_set_raw_function(m, -1, "is_tracing", is_tracing);
    tl_set_raw_function(m, -1, "profile", tl_profile);
    tl_set_raw_function(m, -1, "storage_of", storage_of);
    tl_set_raw_function(m, -1, "storage_bytes", storage_bytes);
    tl_set_raw_function(m, -1, "terminal_width", terminal_width);
    lua_pushboolean(L, m->state->ctx->heap->host.sandbox);
    lua_setfield(L, -2, "is_sandboxed");
    tl_add_distributed(m);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &NATIVE_KEY);
    lua_createtable(L, 0, 1);
    tl_set_raw_function(m, -1, "__index", find_field);
    lua_setmetatable(L, m->functions);
    lua_pop(L, 1);
}
