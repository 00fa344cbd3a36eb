/*
 * Lua sees a tensor as a few dozen bytes, so left alone it would let gigabytes of dead ones wait. This drives its
 * collector by what tensors really weigh, in either mode and without changing the mode.
 *
 * A step comes early and often: in generational mode it is a cheap minor collection that frees the temporaries of the
 * last few ops, whose memory is then reused while it is still in cache. Steps alone would leave tensors that have grown
 * old, and in incremental mode may not keep up, so a full collection comes whenever the weight has doubled, or sooner
 * if Lua's heap is small enough for it to cost next to nothing. These steps also keep Lua from starting major
 * collections of its own, so one comes too when its heap has grown several times over.
 */
#include "core/util.h"
#include "state.h"

enum {
    HANDLE_WEIGHT = 256,     /* a tensor's bookkeeping, so that a backlog of tiny dead ones counts too */
    STEP_BYTES = 128 << 10,  /* the least growth between steps */
    CYCLE_BYTES = 2 << 20,   /* the same, after a step that turned out to be a whole cycle */
    FULL_BYTES = 16 << 20,   /* the least growth between full collections */
    HEAP_GROWTH = 4,         /* more than Lua's incremental mode lets a heap grow by itself */
    EVEN_PER_HEAP_BYTE = 8,  /* collecting a byte of Lua's heap takes about as long as computing this many */
    CHEAP_PER_HEAP_BYTE = 64 /* and is next to nothing beside this many */
};

static int64_t weight(const tl_state *state)
{
    return tide_memory(state->ctx, TIDE_EVERY_DEVICE, TIDE_MEMORY_LIVE) +
           HANDLE_WEIGHT * tide_memory(state->ctx, TIDE_EVERY_DEVICE, TIDE_MEMORY_TENSORS);
}

static bool may_collect(lua_State *L, const tl_state *state)
{
    return state->auto_collect && lua_gc(L, LUA_GCISRUNNING) == 1; /* inside a finalizer it is not 1 */
}

static int64_t heap_bytes(lua_State *L)
{
    return (int64_t)lua_gc(L, LUA_GCCOUNT) << 10;
}

void tl_relieve_pressure(lua_State *L, tl_state *state)
{
    int64_t now = weight(state);
    if (now < state->least_weight)
        state->least_weight = now;
    if (now < state->least_weight + state->step_growth || !may_collect(L, state))
        return;

    int64_t heap = heap_bytes(L);
    bool whole_cycle = lua_gc(L, LUA_GCSTEP, 0) == 1;
    now = weight(state);
    int64_t allowed =
        FULL_BYTES + EVEN_PER_HEAP_BYTE * heap + td_min(state->settled_weight, CHEAP_PER_HEAP_BYTE * heap);
    if (state->settled_heap == 0 || heap < state->settled_heap)
        state->settled_heap = heap;
    if (now > state->settled_weight + allowed || heap_bytes(L) > HEAP_GROWTH * state->settled_heap) {
        lua_gc(L, LUA_GCCOLLECT);
        state->settled_heap = heap_bytes(L);
        state->settled_weight = now = weight(state);
    }
    if (now < state->settled_weight)
        state->settled_weight = now;
    state->least_weight = now;
    state->step_growth = (whole_cycle ? CYCLE_BYTES : STEP_BYTES) + heap;
}

static int do_nothing(lua_State *L)
{
    (void)L;
    return 0;
}

/* Lua skips a finalizer for good if it has no memory to call it with. It keeps the frame of an earlier call. */
static void reserve_frame(lua_State *L)
{
    lua_pushcfunction(L, do_nothing);
    lua_call(L, 0, 0);
}

bool tl_collect_all(lua_State *L, tl_state *state)
{
    if (!may_collect(L, state))
        return false;
    reserve_frame(L);
    /* Twice, for the tensors that only an object with a finalizer of its own was holding. */
    lua_gc(L, LUA_GCCOLLECT);
    lua_gc(L, LUA_GCCOLLECT);
    return true;
}
