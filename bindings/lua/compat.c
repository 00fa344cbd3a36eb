#include "compat.h"

#include <stdarg.h>
#include <string.h>

#ifndef TL_LUAJIT

bool tl_to_pointer(lua_State *L, int index, void **pointer)
{
    *pointer = lua_touserdata(L, index);
    return lua_islightuserdata(L, index);
}

#else

/* Their addresses are the registry's keys to what is made beforehand, since even pushing a function allocates. */
static const char CLASSIFY_KEY, TRY_MODE_KEY, NOTES_KEY, LAST_KEY;

enum {
    STEP_KILOBYTES = 128, /* LuaJIT's own step is hundreds of times less work than that of Lua 5.4 */
    DEEPEST_CALL = 200    /* as in Lua 5.4 */
};

typedef enum sort { OTHER, SIGNED, UNSIGNED, POINTER } sort; /* of cdata */

typedef struct notes {
    int depth;        /* of protected calls */
    const void *last; /* the last cdata that was found to be an integer, which LAST_KEY keeps alive */
    sort last_sort;
} notes;

/* NULL until the module is open. */
static notes *notes_of(lua_State *L)
{
    lua_rawgetp(L, LUA_REGISTRYINDEX, &NOTES_KEY);
    notes *n = lua_touserdata(L, -1);
    lua_pop(L, 1);
    return n;
}

/* ---- The collector ---- */

static int try_mode(lua_State *L)
{
    bool *is_refused = lua_touserdata(L, 1);
    *is_refused = true;
    luaJIT_setmode(L, 0, LUAJIT_MODE_MAX); /* there is no such mode, so it changes nothing */
    *is_refused = false;
    return 0;
}

/* In a finalizer LuaJIT says that the collector is stopped. But only there does it refuse to set the compiler's mode.
 */
static bool is_in_finalizer(lua_State *L)
{
    bool is_refused = false;
    if (!lua_checkstack(L, 2))
        return false;
    lua_rawgetp(L, LUA_REGISTRYINDEX, &TRY_MODE_KEY);
    lua_pushlightuserdata(L, &is_refused);
    if ((lua_pcall)(L, 1, 0, 0) != LUA_OK)
        lua_pop(L, 1);
    return is_refused;
}

int tl_jit_gc(lua_State *L, int what, int data)
{
    int answer = (lua_gc)(L, what, what == LUA_GCSTEP && data == 0 ? STEP_KILOBYTES : data);
    return what == LUA_GCISRUNNING && answer == 0 && is_in_finalizer(L) ? -1 : answer;
}

/* Says whether it was running. A body reads and pushes integers while it uses tensors, which a finalizer could free. */
static bool stop_collector(lua_State *L)
{
    bool was_running = (lua_gc)(L, LUA_GCISRUNNING, 0);
    if (was_running)
        (lua_gc)(L, LUA_GCSTOP, 0);
    return was_running;
}

static void restore_collector(lua_State *L, bool was_running)
{
    if (was_running)
        (lua_gc)(L, LUA_GCRESTART, 0);
}

/* ---- Cdata. The C API gives only its address, so its type is asked of the FFI library. ---- */

/* `name` reads like "ctype<const float *>", or "ctype<float (*)[3]>" for a pointer to rows. */
static bool names_pointer(const char *name)
{
    const char *rest = strrchr(name, '*');
    if (!rest)
        return false;
    rest += strspn(rest, "*abcdefghijklmnopqrstuvwxyz "); /* const and volatile */
    const char *bracket = strchr(name, '(');
    return bracket ? !strchr(bracket + 1, '(') && strncmp(rest, ")[", 2) == 0 : strcmp(rest, ">") == 0;
}

static int classify(lua_State *L)
{
    enum { CDATA = 1, LOADED, FFI, TYPE };
    lua_getfield(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    lua_getfield(L, LOADED, LUA_FFILIBNAME);
    lua_getfield(L, FFI, "typeof");
    lua_pushvalue(L, CDATA);
    (lua_call)(L, 1, 1);
    const char *name = luaL_tolstring(L, TYPE, NULL);
    sort found = strcmp(name, "ctype<int64_t>") == 0    ? SIGNED
                 : strcmp(name, "ctype<uint64_t>") == 0 ? UNSIGNED
                 : names_pointer(name)                  ? POINTER
                                                        : OTHER;
    /* A ctype is a cdata too, and is its own type. Comparing first keeps a struct's own __tostring from running. */
    bool is_type = found != OTHER && memcmp(lua_topointer(L, CDATA), lua_topointer(L, TYPE), sizeof(int)) == 0 &&
                   strcmp(luaL_tolstring(L, CDATA, NULL), name) == 0;
    lua_pushinteger(L, is_type ? OTHER : found);
    return 1;
}

/* Asking may run out of memory. So the last answer is kept, lest a value be a number at one look and no integer at the
 * next. */
static sort sort_of(lua_State *L, int index)
{
    notes *n = (lua_type)(L, index) == TL_TCDATA && lua_checkstack(L, 3) ? notes_of(L) : NULL;
    if (!n)
        return OTHER;
    if (n->last == lua_topointer(L, index))
        return n->last_sort;
    index = lua_absindex(L, index);
    bool was_running = stop_collector(L);
    lua_rawgetp(L, LUA_REGISTRYINDEX, &CLASSIFY_KEY);
    lua_pushvalue(L, index);
    sort found = (lua_pcall)(L, 1, 1, 0) == LUA_OK ? (sort)(lua_tointeger)(L, -1) : OTHER;
    lua_pop(L, 1);
    restore_collector(L, was_running);
    if (found == SIGNED || found == UNSIGNED) {
        n->last = lua_topointer(L, index);
        n->last_sort = found;
        lua_pushvalue(L, index);
        lua_rawsetp(L, LUA_REGISTRYINDEX, &LAST_KEY);
    }
    return found;
}

bool tl_to_pointer(lua_State *L, int index, void **pointer)
{
    bool is_cdata = sort_of(L, index) == POINTER;
    *pointer = is_cdata ? *(void *const *)lua_topointer(L, index) : lua_touserdata(L, index);
    return is_cdata || lua_islightuserdata(L, index);
}

bool tl_jit_unbox(lua_State *L, int index, lua_Integer *value)
{
    sort found = sort_of(L, index);
    if (found != SIGNED && found != UNSIGNED)
        return false;
    lua_Integer bits;
    memcpy(&bits, lua_topointer(L, index), sizeof bits);
    if (found == UNSIGNED && bits < 0)
        return false;
    *value = bits;
    return true;
}

void tl_jit_box(lua_State *L, lua_Integer value)
{
    char source[32];
    int length = snprintf(source, sizeof source, "return 0x%llxLL", (lua_Unsigned)value);
    bool was_running = stop_collector(L);
    bool good =
        luaL_loadbuffer(L, source, (size_t)length, "=tide/int64") == LUA_OK && (lua_pcall)(L, 0, 1, 0) == LUA_OK;
    restore_collector(L, was_running);
    if (!good)
        lua_error(L);
}

void tl_jit_prepare(lua_State *L)
{
    if (notes_of(L))
        return;
    lua_pushcfunction(L, classify);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &CLASSIFY_KEY);
    lua_pushcfunction(L, try_mode);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &TRY_MODE_KEY);
    lua_pushboolean(L, false);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &LAST_KEY);
    *(notes *)lua_newuserdata(L, sizeof(notes)) = (notes){0};
    lua_rawsetp(L, LUA_REGISTRYINDEX, &NOTES_KEY);
}

/* ---- Calls, the stack and modules ---- */

/* LuaJIT does not count nested C calls, so a script that recursed through a callback would overflow C's stack. */
int tl_jit_protected_call(lua_State *L, int count, int results, int handler)
{
    notes *n = notes_of(L);
    if (!n)
        return (lua_pcall)(L, count, results, handler);
    if (n->depth == DEEPEST_CALL) {
        lua_pop(L, count + 1);
        lua_pushliteral(L, "C stack overflow");
        return LUA_ERRRUN;
    }
    n->depth++;
    int outcome = (lua_pcall)(L, count, results, handler);
    n->depth--;
    return outcome;
}

void tl_jit_call(lua_State *L, int count, int results)
{
    if (tl_jit_protected_call(L, count, results, 0) != LUA_OK)
        lua_error(L);
}

void tl_jit_rotate(lua_State *L, int index, int count)
{
    index = lua_absindex(L, index);
    for (; count > 0; count--)
        lua_insert(L, index);
    for (; count < 0; count++) {
        lua_pushvalue(L, index);
        lua_remove(L, index);
    }
}

bool tl_jit_get_subtable(lua_State *L, int index, const char *name)
{
    index = lua_absindex(L, index);
    if (lua_getfield(L, index, name) == LUA_TTABLE)
        return true;
    lua_pop(L, 1);
    lua_newtable(L);
    lua_pushvalue(L, -1);
    lua_setfield(L, index, name);
    return false;
}

void tl_jit_require(lua_State *L, const char *name, lua_CFunction open, bool as_global)
{
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    if (lua_getfield(L, -1, name) < LUA_TTABLE) { /* a `require` that is under way, or has failed, leaves a marker */
        lua_pop(L, 1);
        lua_pushcfunction(L, open);
        lua_pushstring(L, name);
        lua_call(L, 1, 1);
        lua_pushvalue(L, -1);
        lua_setfield(L, -3, name);
    }
    lua_replace(L, -2);
    if (as_global) {
        lua_pushvalue(L, -1);
        lua_setglobal(L, name);
    }
}

/* ---- Text ---- */

const char *tl_jit_to_text(lua_State *L, int index, size_t *length)
{
    if (luaL_callmeta(L, index, "__tostring")) {
        if (!lua_isstring(L, -1))
            luaL_error(L, "'__tostring' must return a string");
    } else if (lua_isstring(L, index)) {
        lua_pushvalue(L, index);
    } else if (lua_isnil(L, index) || lua_isboolean(L, index)) {
        lua_pushstring(L, lua_isnil(L, index) ? "nil" : lua_toboolean(L, index) ? "true" : "false");
    } else {
        (lua_pushfstring)(L, "%s: %p", luaL_typename(L, index), lua_topointer(L, index));
    }
    return lua_tolstring(L, -1, length);
}

/* LuaJIT's own has no %I. */
const char *tl_jit_push_format(lua_State *L, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    luaL_Buffer buffer;
    luaL_buffinit(L, &buffer);
    for (; *format; format++) {
        char piece[32] = {*format};
        const char *text = piece;
        switch (*format == '%' && format[1] ? *++format : 0) {
        case 's':
            text = va_arg(values, const char *);
            break;
        case 'c':
            piece[0] = (char)va_arg(values, int);
            break;
        case 'd':
            (void)snprintf(piece, sizeof piece, "%d", va_arg(values, int));
            break;
        case 'I':
            (void)snprintf(piece, sizeof piece, "%lld", va_arg(values, lua_Integer));
            break;
        case 'f':
            (void)snprintf(piece, sizeof piece, "%.14g", va_arg(values, lua_Number));
            break;
        case 'p':
            (void)snprintf(piece, sizeof piece, "%p", va_arg(values, void *));
            break;
        default:
            break;
        }
        luaL_addstring(&buffer, text ? text : "(null)");
    }
    va_end(values);
    luaL_pushresult(&buffer);
    return lua_tostring(L, -1);
}

/* What the buffer has set aside is on top of the stack. */
size_t tl_jit_buffer_length(const luaL_Buffer *buffer)
{
    size_t length = (size_t)(buffer->p - buffer->buffer);
    for (int level = 1; level <= buffer->lvl; level++)
        length += lua_objlen(buffer->L, -level);
    return length;
}

#endif
