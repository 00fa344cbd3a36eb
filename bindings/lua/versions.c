#include "versions.h"

#include "core/context.h"
#include "tide_lua.h"

static bool has_same_inner_upvalues(void *L, const td_version *version)
{
    if (version->inner_count == 0)
        return true;
    lua_getiuservalue(L, 1, TL_PATTERNS_VALUE);
    lua_rawgeti(L, -1, version->slot);
    bool same = tl_are_inner_upvalues_same(L, lua_gettop(L), version->inner_count);
    lua_pop(L, 2);
    return same;
}

td_version *tl_find_version(lua_State *L, const tl_state *state, tl_compiled *f)
{
    return td_find_version(state->ctx, f->cache, has_same_inner_upvalues, L);
}

typedef struct job {
    tl_state *state;
    tl_compiled *f;
    td_version *version;
} job;

enum { FUNCTION = 2, ARGUMENTS }; /* on the stack of record() */

static void read_again(lua_State *L, const job *j, int count)
{
    luaL_checkstack(L, LUA_MINSTACK, "too many arguments");
    if (!j->f->tag)
        tl_raise(L, "compile", "it has been collected");
    if (tl_read_arguments(L, j->state, &j->f->cache->arguments, j->f->dynamic, FUNCTION, ARGUMENTS, count) != TIDE_OK)
        tl_raise(L, "compile", tide_error(j->state->ctx));
}

/* Takes a job, the Lua function and its arguments, and gives the pattern, which also anchors what the key refers to. */
static int record(lua_State *L)
{
    const job *j = lua_touserdata(L, 1);
    const td_arguments *a = &j->f->cache->arguments;
    int count = lua_gettop(L) - FUNCTION, pattern = ARGUMENTS + count, copies = pattern + 1, traced = copies + 1;
    read_again(L, j, count); /* a finalizer may have run before the collector was stopped */
    if (td_copy_key(j->state->ctx, j->version, a) != TIDE_OK)
        return tl_raise(L, "compile", "out of memory");

    lua_settop(L, pattern - 1);
    lua_newtable(L);
    lua_newtable(L);
    tl_push_traced_arguments(L, j->state, j->f->dynamic, FUNCTION, ARGUMENTS, count, pattern, copies);
    read_again(L, j, count); /* when memory is short, even a stopped collector empties weak tables */
    if (!td_has_key(j->version, a->key.at, a->key.count))
        return tl_raise(L, "compile", "its arguments changed while they were read");
    luaL_checkstack(L, count + 1, "too many arguments");
    lua_pushvalue(L, FUNCTION);
    for (int i = 0; i < count; i++)
        lua_pushvalue(L, traced + i);
    tl_call_traced(L, "compile", count);
    tl_require_copies_unchanged(L, copies);
    tl_make_pattern(L, j->state, j->version, pattern, traced + count, traced, count);
    j->version->inner_count = tl_note_inner_upvalues(L, j->state, pattern);
    lua_pushvalue(L, pattern);
    return 1;
}

/* Tells the host, if it has asked to be told, once the cache has begun to overflow. */
static void warn_of_retracing(lua_State *L, tl_compiled *f)
{
    const td_symbols *symbols = f->cache->versions[0]->compiled.trace.symbols;
    f->has_warned = true;
    const td_constraint *guard = NULL;
    for (int i = symbols->constraints.count - 1; i >= 0; i--)
        guard = symbols->constraints.at[i].is_guard ? &symbols->constraints.at[i] : guard;
    char reason[768] = "a plain argument or an upvalue keeps changing; list changing numbers in dynamic";
    if (guard && td_has_key(f->cache->versions[1], f->cache->versions[0]->key, f->cache->versions[0]->key_count))
        (void)snprintf(reason, sizeof reason, "%.200s pins %s; sym_size keeps a size general", guard->site,
                       td_constraint_text(guard).chars);
    if (lua_getfield(L, LUA_REGISTRYINDEX, TIDE_LUA_WARNINGS) != LUA_TFUNCTION) {
        lua_pop(L, 1);
        return;
    }
    lua_pushfstring(L, "%sa compiled function has been traced %I times: %s", tl_place_of_caller(L).chars,
                    (lua_Integer)f->traces, reason);
    lua_call(L, 1, 0);
}

/* The table of patterns was made with room for them all, so nothing here allocates in Lua. */
static void keep_pattern(lua_State *L, int slot)
{
    lua_getiuservalue(L, 1, TL_PATTERNS_VALUE);
    lua_insert(L, -2);
    lua_rawseti(L, -2, slot);
    lua_pop(L, 1);
}

/* The version is moved to the heap only once nothing can raise. */
void tl_add_version(lua_State *L, tl_state *state, tl_compiled *f, int function, int count)
{
    luaL_checkstack(L, count + 2, "too many arguments");
    td_version draft = {0};
    lua_pushvalue(L, function);
    for (int i = 0; i < count; i++)
        lua_pushvalue(L, 2 + i);
    bool good = tl_trace(L, state, &draft.compiled.trace, true, record, &(job){state, f, &draft}, count + 1);
    if (!good && draft.compiled.trace.escape) { /* the plain function decides whether this is an error */
        lua_pop(L, 1);
        lua_pushboolean(L, true);
        good = true;
    }
    bool overflows = f->tag && f->cache->count == TD_MOST_VERSIONS;
    if (good && f->tag && td_keep_version(state->ctx, f->cache, &draft) == TIDE_OK) {
        keep_pattern(L, f->cache->versions[0]->slot);
        f->traces++;
        if (overflows && !f->has_warned)
            warn_of_retracing(L, f);
        return;
    }
    td_empty_version(state->ctx, &draft);
    if (!good)
        lua_error(L);
    tl_raise(L, "compile", f->tag ? tide_error(state->ctx) : "it has been collected");
}
