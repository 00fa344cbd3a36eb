/* What the binding keeps for one Lua state, and the handles through which Lua holds tensors. */
#ifndef TL_STATE_H
#define TL_STATE_H

#include "compat.h"
#include "tide.h"

/* Every function of the binding is a closure whose first upvalues are these. */
#define TL_FUNCTION_UPVALUE lua_upvalueindex(1)
#define TL_METATABLE_UPVALUE lua_upvalueindex(2)

/* The addresses of its fields serve as tags and as keys in the registry, since nothing else can have them. */
typedef struct tl_state {
    tide_context *ctx; /* NULL once the Lua state is closing */
    bool auto_collect;
    bool traces_in_finalizer; /* the outermost trace was started by one */
    int64_t least_weight;     /* of all tensors, since the collector was last driven */
    int64_t step_growth;      /* how far past that it is driven again */
    int64_t settled_weight;   /* the least since the last full collection */
    int64_t settled_heap;     /* and the least of Lua's heap */
    int scope_depth;          /* its registry entry is the set of handles made in the innermost scope */
    int grad_depth;           /* of functions being differentiated; its registry entry is tide.tensor */
    lua_State *walker;        /* that has started a backward pass, and runs its custom gradients */
    struct tl_custom *retired;
    struct tl_owner *owners, *disowned; /* of wrapped memory that tensors still view, and that none does any more */
    char methods_tag, metatable_tag, pusher_tag; /* their registry entries serve the host's calls */
    char tensor_tag, generator_tag, symbolic_tag, compiled_tag, spec_tag, blank_tag;
    char traced_tag; /* its registry entry lists the handles made during a trace */
} tl_state;

/* For a function that skips tl_dispatch, whose first upvalue is the state itself. */
static inline tl_state *tl_state_of(lua_State *L)
{
    return lua_touserdata(L, TL_FUNCTION_UPVALUE);
}

typedef struct tl_handle {
    const char *tag;
    tide_tensor *tensor; /* NULL once freed */
    bool kept;           /* no scope frees it */
} tl_handle;

/* The userdata at `index` if it has this size and starts with this tag, or NULL. A metatable could be forged. */
static inline void *tl_tagged(lua_State *L, int index, size_t size, const char *tag)
{
    const char **block = lua_touserdata(L, index);
    return block && lua_rawlen(L, index) == size && *block == tag ? (void *)block : NULL;
}

static inline tl_handle *tl_to_handle(lua_State *L, const tl_state *state, int index)
{
    return tl_tagged(L, index, sizeof(tl_handle), &state->tensor_tag);
}

/* Pushes a handle that has no tensor yet. Like anything that allocates in Lua, it may run finalizers or raise. */
tl_handle *tl_push_handle(lua_State *L, tl_state *state);
/* Pushes one more owner of a tensor, which the caller keeps alive meanwhile. */
void tl_push_tensor(lua_State *L, tl_state *state, const tide_tensor *x);
void tl_free_handle(const tl_state *state, tl_handle *handle);
/* Lets go of the owners of memory that no tensor views any more. */
void tl_sweep_owners(lua_State *L, tl_state *state);
/* Frees what is known of all owners, just before the context closes. */
void tl_forget_owners(tl_state *state);

/* Pushes the state of this Lua state, which a finalizer closes. Raises when no context can be made. */
tl_state *tl_push_new_state(lua_State *L, const tide_context_options *options);
/* The state of this Lua state, or NULL before the module is open. */
tl_state *tl_find_state(lua_State *L);

/* Runs Lua's collector if tensors have grown enough since the last time. */
void tl_relieve_pressure(lua_State *L, tl_state *state);
/* Collects all that can be, and says whether the host allows that. */
bool tl_collect_all(lua_State *L, tl_state *state);

#endif
