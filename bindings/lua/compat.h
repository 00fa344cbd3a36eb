/*
 * Lua's headers. The binding is written to the API of Lua 5.4, and over LuaJIT 2.1 this supplies what it uses of that.
 *
 * There, an integer is a whole number, or a 64-bit cdata, which lua_type() calls a number. An integer is
 * pushed as a cdata only if no number holds it exactly.
 */
#ifndef TL_COMPAT_H
#define TL_COMPAT_H

#include <lauxlib.h>
#include <lua.h>
#include <stdbool.h>

/* Reads a light userdata, or a LuaJIT cdata that points to data. It raises nothing and runs no finalizer. */
bool tl_to_pointer(lua_State *L, int index, void **pointer);

#if LUA_VERSION_NUM == 501

#include <luajit.h>
#include <lualib.h>
#include <stdio.h>

#define TL_LUAJIT 1

#undef LUA_RELEASE
#define LUA_RELEASE LUAJIT_VERSION
#define LUA_LOADED_TABLE "_LOADED"
#define LUA_PRELOAD_TABLE "_PRELOAD"

enum { TL_TCDATA = 10, LUA_NUMTYPES };

#define lua_Integer long long
typedef unsigned long long lua_Unsigned;

/* LuaJIT's starts with the file too, and sets that to NULL when it is closed. */
typedef union luaL_Stream {
    FILE *f;
    void *closef;
} luaL_Stream;

/* These are in compat.c. */
bool tl_jit_unbox(lua_State *L, int index, lua_Integer *value);
void tl_jit_box(lua_State *L, lua_Integer value);
void tl_jit_prepare(lua_State *L);
int tl_jit_gc(lua_State *L, int what, int data);
int tl_jit_protected_call(lua_State *L, int count, int results, int handler);
void tl_jit_call(lua_State *L, int count, int results);
void tl_jit_rotate(lua_State *L, int index, int count);
void tl_jit_require(lua_State *L, const char *name, lua_CFunction open, bool as_global);
bool tl_jit_get_subtable(lua_State *L, int index, const char *name);
const char *tl_jit_to_text(lua_State *L, int index, size_t *length);
const char *tl_jit_push_format(lua_State *L, const char *format, ...);
size_t tl_jit_buffer_length(const luaL_Buffer *buffer);

/* ---- Numbers ---- */

static inline int tl_jit_type(lua_State *L, int index)
{
    int type = lua_type(L, index);
    return type == TL_TCDATA && tl_jit_unbox(L, index, &(lua_Integer){0}) ? LUA_TNUMBER : type;
}

static inline bool tl_jit_is_whole(lua_Number number)
{
    return number >= -0x1p63 && number < 0x1p63 && (lua_Number)(lua_Integer)number == number;
}

static inline int lua_isinteger(lua_State *L, int index)
{
    int type = lua_type(L, index);
    if (type != LUA_TNUMBER)
        return type == TL_TCDATA && tl_jit_unbox(L, index, &(lua_Integer){0});
    return tl_jit_is_whole(lua_tonumber(L, index));
}

static inline lua_Integer tl_jit_to_integer(lua_State *L, int index, int *is_integer)
{
    int is_number;
    lua_Number number = lua_tonumberx(L, index, &is_number);
    lua_Integer value = tl_jit_is_whole(number) ? (lua_Integer)number : 0;
    bool good = is_number ? tl_jit_is_whole(number) : tl_jit_unbox(L, index, &value);
    if (is_integer)
        *is_integer = good;
    return value;
}

static inline lua_Number tl_jit_to_number(lua_State *L, int index)
{
    int is_number;
    lua_Integer value;
    lua_Number number = lua_tonumberx(L, index, &is_number);
    return !is_number && tl_jit_unbox(L, index, &value) ? (lua_Number)value : number;
}

static inline void tl_jit_push_integer(lua_State *L, lua_Integer value)
{
    lua_Number number = (lua_Number)value;
    if (number < 0x1p63 && (lua_Integer)number == value)
        lua_pushnumber(L, number);
    else
        tl_jit_box(L, value);
}

/* ---- Tables ---- */

static inline int lua_absindex(lua_State *L, int index)
{
    return index > 0 || index <= LUA_REGISTRYINDEX ? index : lua_gettop(L) + index + 1;
}

/* lua_objlen() would turn a number into a string. */
static inline lua_Unsigned lua_rawlen(lua_State *L, int index)
{
    return lua_type(L, index) == LUA_TNUMBER ? 0 : lua_objlen(L, index);
}

static inline int lua_rawgetp(lua_State *L, int index, const void *key)
{
    index = lua_absindex(L, index);
    lua_pushlightuserdata(L, (void *)key);
    lua_rawget(L, index);
    return tl_jit_type(L, -1);
}

static inline void lua_rawsetp(lua_State *L, int index, const void *key)
{
    index = lua_absindex(L, index);
    lua_pushlightuserdata(L, (void *)key);
    lua_insert(L, -2);
    lua_rawset(L, index);
}

/* Each of these gives the type of what it pushes. No table of LuaJIT's has more entries than an int counts. */
#define TL_GETTER(name, call, ...)                             \
    static inline int tl_jit_##name(lua_State *L, __VA_ARGS__) \
    {                                                          \
        call;                                                  \
        return tl_jit_type(L, -1);                             \
    }
TL_GETTER(rawget, lua_rawget(L, index), int index)
TL_GETTER(getfield, lua_getfield(L, index, key), int index, const char *key)
TL_GETTER(rawgeti, lua_rawgeti(L, index, (int)key), int index, lua_Integer key)
#undef TL_GETTER

/* Every cdata has a __call, but an integer must have none. */
static inline int tl_jit_get_metafield(lua_State *L, int index, const char *name)
{
    return !lua_isinteger(L, index) && luaL_getmetafield(L, index, name) ? tl_jit_type(L, -1) : LUA_TNIL;
}

/* ---- User values, which are in the userdata's environment. It has room for them from the start. ---- */

static inline void *lua_newuserdatauv(lua_State *L, size_t size, int values)
{
    void *block = lua_newuserdata(L, size);
    if (values > 0) {
        lua_createtable(L, values, 0);
        lua_setfenv(L, -2);
    }
    return block;
}

static inline int lua_getiuservalue(lua_State *L, int index, int number)
{
    lua_getfenv(L, index);
    lua_rawgeti(L, -1, number);
    lua_replace(L, -2);
    return tl_jit_type(L, -1);
}

static inline int lua_setiuservalue(lua_State *L, int index, int number)
{
    lua_getfenv(L, index);
    lua_insert(L, -2);
    lua_rawseti(L, -2, number);
    lua_pop(L, 1);
    return 1;
}

/* A name in parentheses, as in (lua_type)(L, 1), still reaches LuaJIT's own function. */
#define lua_type(L, index) tl_jit_type(L, index)
#define lua_tonumber(L, index) tl_jit_to_number(L, index)
#define lua_tointeger(L, index) tl_jit_to_integer(L, index, NULL)
#define lua_tointegerx(L, index, is_integer) tl_jit_to_integer(L, index, is_integer)
#define lua_pushinteger(L, value) tl_jit_push_integer(L, value)
#define lua_pushfstring(...) tl_jit_push_format(__VA_ARGS__)
#define lua_pushglobaltable(L) lua_pushvalue(L, LUA_GLOBALSINDEX)
#define lua_rawget(L, index) tl_jit_rawget(L, index)
#define lua_getfield(L, index, key) tl_jit_getfield(L, index, key)
#define lua_rawgeti(L, index, key) tl_jit_rawgeti(L, index, key)
#define lua_rawseti(L, index, key) lua_rawseti(L, index, (int)(key))
#define lua_pcall(L, count, results, handler) tl_jit_protected_call(L, count, results, handler)
#define lua_call(L, count, results) tl_jit_call(L, count, results)
#define lua_rotate(L, index, count) tl_jit_rotate(L, index, count)
#define lua_gc(...) TL_GC(__VA_ARGS__, 0, 0)
#define TL_GC(L, what, data, ...) tl_jit_gc(L, what, data)
#define luaL_bufflen(buffer) tl_jit_buffer_length(buffer)
#define luaL_checkversion(L) tl_jit_prepare(L)
#define luaL_getmetafield(L, index, name) tl_jit_get_metafield(L, index, name)
#define luaL_getsubtable(L, index, name) tl_jit_get_subtable(L, index, name)
#define luaL_requiref(L, name, open, as_global) tl_jit_require(L, name, open, as_global)
#define luaL_tolstring(L, index, length) tl_jit_to_text(L, index, length)

#endif
#endif
