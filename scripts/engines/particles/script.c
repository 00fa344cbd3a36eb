/* All that the engine has to do with Lua and Tide. */
#include <lauxlib.h>
#include <lualib.h>
#include <stdio.h>
#include <stdlib.h>

#include "engine.h"

enum { FIELDS = 1, STEP }; /* places on Lua's stack */

/* ---- The engine's memory and threads ---- */

static void *allocate(void *user, size_t size, size_t alignment)
{
    ((engine *)user)->tide_calls++;
    return aligned_alloc(alignment, size);
}

static void deallocate(void *user, void *block, size_t size)
{
    (void)size;
    ((engine *)user)->tide_calls++;
    free(block);
}

static void *allocate_for_lua(void *user, void *block, size_t old_size, size_t size)
{
    (void)old_size;
    ((engine *)user)->lua_calls++;
    if (size > 0)
        return realloc(block, size);
    free(block);
    return NULL;
}

static void parallel_for(void *user, tide_task *task, void *data, int count)
{
    run_jobs(((engine *)user)->jobs, task, data, count);
}

/* ---- What a script is given ---- */

static int quit(lua_State *L)
{
    ((engine *)lua_touserdata(L, lua_upvalueindex(1)))->is_quitting = true;
    return 0;
}

/* A width of 0 gives one dim. */
static void add_field(lua_State *L, const char *name, float *first, int width)
{
    tide_context *ctx = tide_lua_context(L);
    tide_list shape = {width ? 2 : 1, {PARTICLES, width}}, strides = {shape.count, {sizeof(particle), sizeof(float)}};
    tide_wrap_options options = TIDE_WRAP_DEFAULTS;
    options.byte_strides = &strides;
    tide_tensor *field;
    if (tide_wrap(ctx, first, TIDE_FLOAT32, &shape, &options, &field) != TIDE_OK)
        luaL_error(L, "%s", tide_error(ctx));
    tide_status status = tide_lua_push_tensor(L, field);
    tide_release(ctx, field);
    if (status != TIDE_OK)
        lua_error(L);
    lua_setfield(L, -2, name);
}

static int push_fields(lua_State *L)
{
    engine *e = lua_touserdata(L, 1);
    luaL_openlibs(L); /* for scripts that it does not trust, an engine leaves out io, os, package and debug */
    lua_newtable(L);
    add_field(L, "position", e->particles->position, 3);
    add_field(L, "velocity", e->particles->velocity, 3);
    add_field(L, "age", &e->particles->age, 0);
    lua_pushlightuserdata(L, e);
    lua_pushcclosure(L, quit, 1);
    lua_setfield(L, -2, "quit");
    return 1;
}

/* Pops the value at fault. */
static bool complain_of(engine *e, const char *message)
{
    (void)snprintf(e->fault, sizeof e->fault, "%s", message ? message : "the script's error is not a string");
    (void)fprintf(stderr, "%s\n", e->fault);
    lua_pop(e->L, 1);
    return false;
}

static bool complain(engine *e)
{
    return complain_of(e, lua_tostring(e->L, -1));
}

bool open_script(engine *e, int threads)
{
    tide_context_options options = TIDE_CONTEXT_DEFAULTS;
    options.allocate = allocate;
    options.deallocate = deallocate;
    options.parallel_for = parallel_for;
    options.user = e;
    options.max_threads = threads;
    options.memory_cap = 64 << 20;
    options.sandbox = true;
    lua_State *L = e->L = lua_newstate(allocate_for_lua, e);
    if (!L) {
        perror("Lua");
        return false;
    }
    if (tide_lua_open(L, &options) != TIDE_OK)
        return complain(e);
    lua_pushcfunction(L, push_fields);
    lua_pushlightuserdata(L, e);
    if (lua_pcall(L, 1, 1, 0) != LUA_OK)
        return complain(e);
    lua_settop(L, STEP);
    return true;
}

/* ---- Running it ---- */

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_ino == b->st_ino && a->st_size == b->st_size && a->st_mtim.tv_sec == b->st_mtim.tv_sec &&
           a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

bool reload_script(engine *e)
{
    struct stat now = {0};
    bool is_there = stat(e->path, &now) == 0;
    if (e->loaded.st_ino && (!is_there || is_same_file(&now, &e->loaded))) /* an editor may remove it for a moment */
        return true;
    e->loaded = now;
    if (luaL_loadfilex(e->L, e->path, "t") != LUA_OK)
        return complain(e);
    lua_pushvalue(e->L, FIELDS);
    if (lua_pcall(e->L, 1, 1, 0) != LUA_OK)
        return complain(e);
    if (!lua_toboolean(e->L, -1)) /* as when an editor has emptied the file, and is yet to fill it */
        return complain_of(e, "the script must return a function that takes a frame's seconds");
    lua_replace(e->L, STEP);
    e->fault[0] = 0;
    return true;
}

bool step_script(engine *e, double dt)
{
    if (lua_isboolean(e->L, STEP))
        return true;
    lua_pushvalue(e->L, STEP);
    lua_pushnumber(e->L, dt);
    if (lua_pcall(e->L, 1, 0, 0) == LUA_OK)
        return true;
    complain(e);
    lua_pushboolean(e->L, false); /* paused until the script changes */
    lua_replace(e->L, STEP);
    return false;
}
