/*
 * Each op is charged what passed while it ran, less what was charged to others meanwhile. So ops may nest, as they do
 * in a backward pass, and an error may jump out of one, with no stack to keep right.
 */
#include "profile.h"

#include <stdio.h>
#include <string.h>

#include "core/arena.h"
#include "core/context.h"
#include "core/util.h"
#include "grad/observer.h"
#include "gradients.h"
#include "print.h"
#include "tracing.h"
#include "versions.h"

enum { LABEL_SIZE = 128, BUCKETS = 256 };

/* One op at one line. */
typedef struct row {
    char op[LABEL_SIZE], place[LABEL_SIZE];
    int64_t calls;
    td_mark spent;
    int next; /* in its bucket, counted from 1 */
} row;

typedef struct profile {
    td_observer observer;
    tl_state *state;
    lua_State *L;
    td_mark charged;
    bool is_incomplete;
    TD_LIST(row) rows;
    int buckets[BUCKETS];
} profile;

static profile *profile_of(const tide_context *ctx)
{
    return (profile *)ctx->observer;
}

/* The time and the bytes so far that no op has been charged for. */
static td_mark uncharged(const profile *p)
{
    tide_context *ctx = p->state->ctx;
    int64_t bytes = 0;
    for (tide_device device = TIDE_CPU; device <= ctx->last_device; device++)
        bytes += ctx->devices[device] ? td_usage_of(ctx, device)->allocated : 0;
    return (td_mark){tide_clock() - p->charged.seconds, bytes - p->charged.bytes};
}

static unsigned add_to_hash(unsigned hash, const char *text)
{
    for (; *text; text++)
        hash = hash * 31 + (unsigned char)*text;
    return hash;
}

static row *find_row(profile *p, const char *op, const char *place)
{
    row wanted = {0};
    (void)snprintf(wanted.op, LABEL_SIZE, "%.127s", op);
    (void)snprintf(wanted.place, LABEL_SIZE, "%.127s", place);
    int *bucket = &p->buckets[add_to_hash(add_to_hash(0, wanted.op), wanted.place) % BUCKETS];
    for (int at = *bucket; at > 0; at = p->rows.at[at - 1].next)
        if (strcmp(p->rows.at[at - 1].op, wanted.op) == 0 && strcmp(p->rows.at[at - 1].place, wanted.place) == 0)
            return &p->rows.at[at - 1];
    wanted.next = *bucket;
    if (!TD_APPEND(p->state->ctx->heap, p->rows, wanted))
        return NULL;
    *bucket = p->rows.count;
    return &p->rows.at[p->rows.count - 1];
}

/* A GPU has only been given its work when an op returns. Waiting may bring out an error that it had put off. */
static tide_status charge(profile *p, lua_State *L, td_mark start, const char *op, tide_status status)
{
    if (status == TIDE_OK)
        status = tide_synchronize(p->state->ctx, TIDE_EVERY_DEVICE);
    td_mark now = uncharged(p);
    row *r = find_row(p, op, tl_place_of_caller(L).chars);
    if (!r) { /* the op has happened, so it is the profile that fails, as it ends */
        p->is_incomplete = true;
        return status;
    }
    r->calls++;
    r->spent.seconds += now.seconds - start.seconds;
    r->spent.bytes += now.bytes - start.bytes;
    p->charged.seconds += now.seconds - start.seconds;
    p->charged.bytes += now.bytes - start.bytes;
    return status;
}

/* ---- Ops, steps of backward passes, and compiled calls. What is only recorded counts as tracing. ---- */

tide_status tl_profile_body(tl_call *c)
{
    if (c->ctx->trace)
        return c->function->entry.body(c);
    profile *p = profile_of(c->ctx);
    td_mark start = uncharged(p);
    return charge(p, c->L, start, c->function->name, c->function->entry.body(c));
}

static td_mark start_step(td_observer *self)
{
    return uncharged((profile *)self);
}

static tide_status finish_step(td_observer *self, td_mark start, const char *op, tide_status status)
{
    profile *p = (profile *)self;
    char label[LABEL_SIZE];
    (void)snprintf(label, sizeof label, "backward of %s", op);
    return charge(p, p->state->walker ? p->state->walker : p->L, start, label, status);
}

/* Stands in for the __call of compiled functions, which is its second upvalue. */
static int call_compiled(lua_State *L)
{
    const tl_state *state = tl_state_of(L);
    const tl_compiled *f = tl_tagged(L, 1, sizeof(tl_compiled), &state->compiled_tag);
    profile *p = f && state->ctx && !state->ctx->trace ? profile_of(state->ctx) : NULL;
    int64_t traces = p ? f->traces : 0;
    td_mark start = p ? uncharged(p) : (td_mark){0};
    lua_pushvalue(L, lua_upvalueindex(2));
    lua_pushvalue(L, 1);
    lua_rotate(L, 2, 2);
    lua_call(L, lua_gettop(L) - 2, LUA_MULTRET);
    luaL_checkstack(L, 4, "too many results");
    if (p) {
        char label[sizeof(td_text) + TL_NAME_SIZE];
        (void)snprintf(label, sizeof label, "%s%s", tl_describe_compiled(L, 1).chars,
                       f->traces == traces ? "" : " with tracing");
        if (charge(p, L, start, label, TIDE_OK) != TIDE_OK)
            return tl_raise(L, "compiled function", tide_error(state->ctx));
    }
    return lua_gettop(L) - 1;
}

/* ---- A profile ---- */

static void free_rows(profile *p)
{
    td_free(p->rows.at);
    p->rows.at = NULL;
}

/* For when an error has cut the profile's end short. */
static int collect(lua_State *L)
{
    profile *p = lua_touserdata(L, 1);
    if (p->state->ctx && p->state->ctx->observer == &p->observer) /* the Lua state is closing in mid-profile */
        p->state->ctx->observer = NULL;
    free_rows(p);
    return 0;
}

static profile *push_profile(lua_State *L, tl_state *state)
{
    profile *p = lua_newuserdatauv(L, sizeof *p, 0);
    *p = (profile){{start_step, finish_step}, .state = state, .L = L};
    lua_createtable(L, 0, 1);
    lua_pushcfunction(L, collect);
    lua_setfield(L, -2, "__gc");
    lua_setmetatable(L, -2);
    return p;
}

static void push_figures(lua_State *L, td_mark spent, const char *name, int64_t count)
{
    lua_createtable(L, 0, 5);
    lua_pushnumber(L, spent.seconds);
    lua_setfield(L, -2, "seconds");
    lua_pushinteger(L, spent.bytes);
    lua_setfield(L, -2, "bytes");
    lua_pushinteger(L, count);
    lua_setfield(L, -2, name);
}

static void add_rows(lua_State *L, const profile *p)
{
    for (int i = 0; i < p->rows.count; i++) {
        push_figures(L, p->rows.at[i].spent, "calls", p->rows.at[i].calls);
        tl_set_string(L, -1, "op", p->rows.at[i].op);
        tl_set_string(L, -1, "place", p->rows.at[i].place);
        lua_rawseti(L, -2, i + 1);
    }
}

/* Calls the function under the `count` arguments on top of the stack. The script's own peaks come out no lower. */
static int observe(profile *p, int count, td_mark *spent, int64_t *peak)
{
    tide_context *ctx = p->state->ctx;
    int64_t earlier_peaks[TD_MAX_DEVICES] = {0};
    for (tide_device device = TIDE_CPU; device <= ctx->last_device; device++)
        earlier_peaks[device] = tide_memory(ctx, device, TIDE_MEMORY_PEAK);
    tide_reset_peak(ctx, TIDE_EVERY_DEVICE);
    td_mark start = uncharged(p);
    ctx->observer = &p->observer;
    int outcome = lua_pcall(p->L, count, LUA_MULTRET, 0);
    ctx->observer = NULL;
    td_mark end = uncharged(p);
    *spent = (td_mark){end.seconds + p->charged.seconds - start.seconds, end.bytes + p->charged.bytes - start.bytes};
    *peak = tide_memory(ctx, TIDE_EVERY_DEVICE, TIDE_MEMORY_PEAK);
    for (tide_device device = TIDE_CPU; device <= ctx->last_device; device++)
        if (ctx->devices[device])
            td_usage_of(ctx, device)->peak = td_max(td_usage_of(ctx, device)->peak, earlier_peaks[device]);
    return outcome;
}

int tl_profile(lua_State *L)
{
    enum { PROFILE = 1, CLASS, KEY, USUAL_CALL, FUNCTION };
    tl_state *state = tl_open_state(L, "profile");
    tl_check_callable(L, 1, "profile");
    if (state->ctx->observer || state->ctx->trace)
        return tl_raise(L, "profile", "it cannot start inside another profile or a compiled function");
    if (tide_synchronize(state->ctx, TIDE_EVERY_DEVICE) != TIDE_OK)
        return tl_raise(L, "profile", tide_error(state->ctx));
    profile *p = push_profile(L, state);
    lua_rawgetp(L, LUA_REGISTRYINDEX, &state->compiled_tag);
    lua_pushliteral(L, "__call");
    lua_getfield(L, -2, "__call");
    lua_rotate(L, 1, FUNCTION - 1);
    lua_pushlightuserdata(L, state);
    lua_pushvalue(L, USUAL_CALL);
    lua_pushcclosure(L, call_compiled, 2);
    lua_setfield(L, CLASS, "__call");

    td_mark spent;
    int64_t peak;
    int outcome = observe(p, lua_gettop(L) - FUNCTION, &spent, &peak);
    if (!lua_checkstack(L, LUA_MINSTACK)) {
        lua_settop(L, USUAL_CALL);
        p->is_incomplete = true;
        outcome = LUA_OK;
    }
    lua_pushvalue(L, KEY);
    lua_pushvalue(L, USUAL_CALL);
    lua_rawset(L, CLASS);
    if (outcome != LUA_OK || p->is_incomplete) {
        free_rows(p);
        return outcome != LUA_OK ? lua_error(L) : tl_raise(L, "profile", "out of memory");
    }
    push_figures(L, spent, "peak", peak);
    add_rows(L, p);
    free_rows(p);
    lua_replace(L, USUAL_CALL);
    return lua_gettop(L) - USUAL_CALL + 1;
}
