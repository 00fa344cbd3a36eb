/* cat(list, dim?) and stack(list, dim?) */
#include "core/dtype.h"
#include "module.h"
#include "nested.h"
#include "take.h"

enum { CAT, STACK };

/* The dtypes of numbers and lists among the parts: that of the tensors, unless their own kind is higher. */
static tl_dtypes dtypes_beside(const tl_call *c, tide_dtype tensors)
{
    tl_dtypes dtypes = tl_dtypes_or_usual(c, tensors);
    if (tensors == TIDE_BOOL)
        dtypes.by_kind[TIDE_KIND_INTEGER] = TIDE_INT64;
    if (!td_is_float(tensors))
        dtypes.by_kind[TIDE_KIND_FLOAT] = tide_get_default_dtype(c->ctx);
    return dtypes;
}

/* Gives every part an owner in `parts`, which starts out as NULLs. */
static tide_status read_parts(tl_call *c, tide_tensor **parts, size_t count)
{
    lua_State *L = c->L;
    tide_dtype promoted = TIDE_AUTO;
    tide_device device = TIDE_CPU;
    for (size_t i = 0; i < count; i++, lua_pop(L, 1)) {
        lua_rawgeti(L, 1, (lua_Integer)i + 1);
        if (tl_is_data(c, -1))
            continue;
        const tide_tensor *x;
        TD_TRY(tl_read_handle(c, -1, "an entry of the list", &x));
        parts[i] = tide_retain(x);
        promoted = td_promote(promoted, tide_dtype_of(x));
        device = device == TIDE_CPU ? tide_device_of(x) : device;
    }
    tl_dtypes dtypes = dtypes_beside(c, promoted);
    for (size_t i = 0; i < count; i++) {
        if (parts[i])
            continue;
        if (lua_rawgeti(L, 1, (lua_Integer)i + 1) == LUA_TTABLE)
            TD_TRY(tl_check_list_keys(c, -1, lua_rawlen(L, -1)));
        tide_tensor *made;
        TD_TRY(tl_nested_to_tensor(c, lua_gettop(L), &dtypes, &made));
        tide_status status = tide_to(c->ctx, made, TIDE_AUTO, device, &parts[i]);
        tide_release(c->ctx, made);
        TD_TRY(status);
        lua_pop(L, 1);
    }
    return TIDE_OK;
}

static tide_status join(tl_call *c)
{
    int list = tl_take(c);
    if (list == 0 || lua_type(c->L, list) != LUA_TTABLE)
        return tl_mismatch(c, list, "the first argument", "a list of tensors");
    int64_t dim = 1;
    TD_TRY(tl_take_dim(c, &dim));
    size_t count = lua_rawlen(c->L, list);
    if (count > TL_MOST_TABLE_ENTRIES)
        return tl_refuse(c, "the list has more than 2^27 entries");
    tide_tensor **parts = lua_newuserdatauv(c->L, count * sizeof(tide_tensor *), 0);
    for (size_t i = 0; i < count; i++)
        parts[i] = NULL;
    tide_status status = read_parts(c, parts, count);
    if (status == TIDE_OK)
        status = (c->function->entry.variant == CAT ? tide_cat : tide_stack)(c->ctx, (const tide_tensor *const *)parts,
                                                                             count, dim, tl_result(c, 0));
    for (size_t i = 0; i < count; i++)
        tide_release(c->ctx, parts[i]);
    return status;
}

const tl_entry tl_join_entries[] = {
    {"cat", join, 2, 1, TL_WITH(dim), TL_MODULE, CAT},
    {"stack", join, 2, 1, TL_WITH(dim), TL_MODULE, STACK},
    {0},
};
