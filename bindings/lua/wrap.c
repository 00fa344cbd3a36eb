/* Raw pointers, in and out. */
#include <inttypes.h>

#include "core/context.h"
#include "core/layout.h"
#include "module.h"
#include "take.h"

/* What keeps wrapped memory alive. A tensor may be freed while its handle lives on, so it is retained too. */
typedef struct tl_owner {
    tl_state *state; /* NULL once that has closed */
    int value;       /* its reference in the registry */
    tide_tensor *tensor;
    struct tl_owner *next, **place; /* in one of the state's two lists */
} tl_owner;

static void link_in(tl_owner **list, tl_owner *owner)
{
    owner->next = *list;
    owner->place = list;
    if (owner->next)
        owner->next->place = &owner->next;
    *list = owner;
}

static tl_owner *unlink_owner(tl_owner *owner)
{
    *owner->place = owner->next;
    if (owner->next)
        owner->next->place = owner->place;
    return owner;
}

/* The last view may go at any time, when Lua cannot be touched. */
static void disown(void *user)
{
    tl_owner *owner = user;
    if (owner->state)
        link_in(&owner->state->disowned, unlink_owner(owner));
    else
        td_free(owner);
}

void tl_sweep_owners(lua_State *L, tl_state *state)
{
    while (state->disowned) {
        tl_owner *gone = unlink_owner(state->disowned), owner = *gone;
        td_free(gone);
        tide_release(state->ctx, owner.tensor);
        luaL_unref(L, LUA_REGISTRYINDEX, owner.value);
    }
}

void tl_forget_owners(tl_state *state)
{
    while (state->disowned)
        td_free(unlink_owner(state->disowned));
    while (state->owners)
        unlink_owner(state->owners)->state = NULL;
}

static tide_status take_owner(tl_call *c, tide_wrap_options *options)
{
    tl_state *state = c->function->state;
    if (!tl_has(c, TL_OPTION_owner))
        return TIDE_OK;
    int index = c->options[TL_OPTION_owner];
    const tide_tensor *x = NULL;
    if (tl_to_handle(c->L, state, index))
        TD_TRY(tl_read_handle(c, index, "the owner", &x));
    lua_pushvalue(c->L, index);
    int value = luaL_ref(c->L, LUA_REGISTRYINDEX); /* it may raise, but runs no finalizer */
    tl_owner *owner = td_malloc(c->ctx->heap, sizeof *owner);
    if (!owner) {
        luaL_unref(c->L, LUA_REGISTRYINDEX, value);
        return td_fail_memory(c->ctx);
    }
    *owner = (tl_owner){state, value, x ? tide_retain(x) : NULL, NULL, NULL};
    link_in(&state->owners, owner);
    options->release = disown;
    options->user = owner;
    return TIDE_OK;
}

static tide_status take_address(tl_call *c, char **address)
{
    void *pointer;
    int64_t offset = 0;
    int index = tl_take(c);
    if (index == 0 || !tl_to_pointer(c->L, index, &pointer))
        return tl_mismatch(c, index, "the pointer",
                           "a light userdata or a LuaJIT pointer, as from ffi.cast(\"void *\", array)");
    if (tl_has(c, TL_OPTION_offset))
        TD_TRY(tl_read_integer(c, c->options[TL_OPTION_offset], "offset", &offset));
    if (offset < 0 || (uint64_t)offset > UINTPTR_MAX / 2 - (uintptr_t)pointer % (UINTPTR_MAX / 2))
        return tl_refuse(c, "the offset is %" PRId64 " bytes, which is outside any memory at that pointer", offset);
    *address = pointer ? (char *)pointer + offset : NULL;
    return TIDE_OK;
}

static tide_status wrap(tl_call *c)
{
    char *address = NULL;
    tide_dtype dtype;
    tide_list shape, strides;
    tide_wrap_options options = TIDE_WRAP_DEFAULTS;
    TD_TRY(tl_require_no_sandbox(c, "raw pointers"));
    TD_TRY(take_address(c, &address));
    TD_TRY(tl_read_dtype(c, tl_take(c), &dtype));
    TD_TRY(tl_take_list(c, "the shape", 0, &shape));
    if (tl_has(c, TL_OPTION_byte_strides)) {
        TD_TRY(tl_read_list(c, c->options[TL_OPTION_byte_strides], "byte_strides", &strides));
        options.byte_strides = &strides;
    }
    if (tl_has(c, TL_OPTION_device))
        TD_TRY(tl_read_device(c, c->options[TL_OPTION_device], &options.device));
    TD_TRY(tl_option_boolean(c, TL_OPTION_readonly, &options.readonly));
    TD_TRY(take_owner(c, &options));
    tide_status status = tide_wrap(c->ctx, address, dtype, &shape, &options, tl_result(c, 0));
    if (status != TIDE_OK && options.user)
        disown(options.user);
    tl_sweep_owners(c->L, c->function->state);
    return status;
}

static tide_status data_ptr(tl_call *c)
{
    const tide_tensor *x;
    TD_TRY(tl_require_no_sandbox(c, "raw pointers"));
    TD_TRY(tl_read_handle(c, tl_take(c), "the input", &x));
    TD_TRY(td_require_readable(c->ctx, x));
    lua_pushlightuserdata(c->L, tide_data(x));
    return tl_return(c, 1);
}

#define WRAPPING (TL_WITH(byte_strides) | TL_WITH(offset) | TL_WITH(readonly) | TL_WITH(owner) | TL_WITH(device))

const tl_entry tl_wrap_entries[] = {
    {"wrap", wrap, TL_ANY, 1, WRAPPING | TL_EAGER, .place = TL_MODULE},
    {"data_ptr", data_ptr, 1, .options = TL_EAGER},
    {0},
};
