#include "versions.h"

#include <string.h>

#include "core/context.h"
#include "tide_lua.h"

static void empty_version(const tl_state *state, tl_version *version)
{
    td_free_compiled(state->ctx, &version->compiled);
    td_free(version->numbers.at);
    td_free(version->key);
}

static void free_version(const tl_state *state, tl_version *version)
{
    empty_version(state, version);
    td_free(version);
}

void tl_forget_versions(const tl_state *state, tl_compiled *f)
{
    while (f->count > 0)
        free_version(state, f->versions[--f->count]);
}

static void put_first(tl_compiled *f, int place, tl_version *version)
{
    memmove(f->versions + 1, f->versions, (size_t)place * sizeof(tl_version *));
    f->versions[0] = version;
}

static bool has_same_inner_upvalues(lua_State *L, const tl_version *version)
{
    if (version->inner_count == 0)
        return true;
    lua_getiuservalue(L, 1, TL_PATTERNS_VALUE);
    lua_rawgeti(L, -1, version->slot);
    bool same = tl_are_inner_upvalues_same(L, lua_gettop(L), version->inner_count);
    lua_pop(L, 2);
    return same;
}

static bool has_key(const tl_version *version, const int64_t *key, int count)
{
    return version->key_count == count && memcmp(version->key, key, (size_t)count * sizeof *key) == 0;
}

tl_version *tl_find_version(lua_State *L, const tl_state *state, tl_compiled *f)
{
    const tl_arguments *a = &f->arguments;
    for (int place = 0; place < f->count; place++) {
        tl_version *v = f->versions[place];
        if (has_key(v, a->key.at, a->key.count) && has_same_inner_upvalues(L, v) &&
            td_serves(state->ctx, &v->compiled, a->tensors.at, a->symbols.at)) {
            put_first(f, place, v);
            return v;
        }
    }
    return NULL;
}

typedef struct job {
    tl_state *state;
    tl_compiled *f;
    tl_version *version;
} job;

enum { FUNCTION = 2, ARGUMENTS }; /* on the stack of record() */

static void read_again(lua_State *L, const job *j, int count)
{
    luaL_checkstack(L, LUA_MINSTACK, "too many arguments");
    if (!j->f->tag)
        tl_raise(L, "compile", "it has been collected");
    if (tl_read_arguments(L, j->state, &j->f->arguments, FUNCTION, ARGUMENTS, count) != TIDE_OK)
        tl_raise(L, "compile", tide_error(j->state->ctx));
}

/* Takes a job, the Lua function and its arguments, and gives the pattern, which also anchors what the key refers to. */
static int record(lua_State *L)
{
    const job *j = lua_touserdata(L, 1);
    tl_arguments *a = &j->f->arguments;
    int count = lua_gettop(L) - FUNCTION, pattern = ARGUMENTS + count, copies = pattern + 1, traced = copies + 1;
    read_again(L, j, count); /* a finalizer may have run before the collector was stopped */
    size_t bytes = (size_t)a->key.count * sizeof(int64_t);
    if (!(j->version->key = td_malloc(j->state->ctx->heap, bytes)))
        return tl_raise(L, "compile", "out of memory");
    memcpy(j->version->key, a->key.at, bytes);
    j->version->key_count = a->key.count;

    lua_settop(L, pattern - 1);
    lua_newtable(L);
    lua_newtable(L);
    tl_push_traced_arguments(L, j->state, a->dynamic, FUNCTION, ARGUMENTS, count, pattern, copies);
    read_again(L, j, count); /* when memory is short, even a stopped collector empties weak tables */
    if (!has_key(j->version, a->key.at, a->key.count))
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
    const td_symbols *symbols = f->versions[0]->compiled.trace.symbols;
    f->has_warned = true;
    const td_constraint *guard = NULL;
    for (int i = symbols->constraints.count - 1; i >= 0; i--)
        guard = symbols->constraints.at[i].is_guard ? &symbols->constraints.at[i] : guard;
    char reason[768] = "a plain argument or an upvalue keeps changing; list changing numbers in dynamic";
    if (guard && has_key(f->versions[1], f->versions[0]->key, f->versions[0]->key_count))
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
static void keep_version(lua_State *L, const tl_state *state, tl_compiled *f, tl_version *version)
{
    version->slot = f->count < TL_MOST_VERSIONS ? f->count + 1 : f->versions[f->count - 1]->slot;
    if (f->count == TL_MOST_VERSIONS)
        free_version(state, f->versions[--f->count]);
    put_first(f, f->count++, version);
    lua_getiuservalue(L, 1, TL_PATTERNS_VALUE);
    lua_insert(L, -2);
    lua_rawseti(L, -2, version->slot);
    lua_pop(L, 1);
    f->traces++;
}

static tide_status finish_version(tide_context *ctx, tl_compiled *f, tl_version *version)
{
    TD_TRY(td_finish_compiled(ctx, &version->compiled));
    int count = version->compiled.results.count;
    return count <= f->most_outcomes ||
                   td_grow(ctx->heap, &f->outcomes, &f->most_outcomes, count, sizeof(tide_tensor *))
               ? TIDE_OK
               : td_fail_memory(ctx);
}

/* The version is moved to the heap only once nothing can raise. */
void tl_add_version(lua_State *L, tl_state *state, tl_compiled *f, int function, int count)
{
    luaL_checkstack(L, count + 2, "too many arguments");
    tl_version draft = {0}, *version = NULL;
    lua_pushvalue(L, function);
    for (int i = 0; i < count; i++)
        lua_pushvalue(L, 2 + i);
    bool good = tl_trace(L, state, &draft.compiled.trace, true, record, &(job){state, f, &draft}, count + 1);
    if (!good && draft.compiled.trace.escape) { /* the plain function decides whether this is an error */
        lua_pop(L, 1);
        lua_pushboolean(L, true);
        good = true;
    }
    tide_status status = !good    ? TIDE_OK
                         : f->tag ? finish_version(state->ctx, f, &draft)
                                  : td_fail(state->ctx, TIDE_BAD_ARGUMENT, "it has been collected");
    if (good && status == TIDE_OK && (version = td_malloc(state->ctx->heap, sizeof *version))) {
        *version = draft;
        bool overflows = f->count == TL_MOST_VERSIONS;
        keep_version(L, state, f, version);
        if (overflows && !f->has_warned)
            warn_of_retracing(L, f);
        return;
    }
    empty_version(state, &draft);
    if (!good)
        lua_error(L);
    tl_raise(L, "compile", status == TIDE_OK ? "out of memory" : tide_error(state->ctx));
}
