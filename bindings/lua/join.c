/* cat(list, dim?) and stack(list, dim?) */
#include "module.h"
#include "nested.h"
#include "take.h"

enum { CAT, STACK };

/* Gives every part an owner in `parts`, which starts out as NULLs. */
static tide_status read_parts(tl_call *c, tide_tensor **parts, size_t count)
{
    lua_State *L = c->L;
    tl_company others = {0};
    for (size_t i = 0; i < count; i++, lua_pop(L, 1)) {
        lua_rawgeti(L, 1, (lua_Integer)i + 1);
        if (tl_is_data(c, -1))
            continue;
        const tide_tensor *x;
        TD_TRY(tl_read_handle(c, -1, "an entry of the list", &x));
        parts[i] = tide_retain(x);
        tl_add_to_company(&others, x);
    }
    for (size_t i = 0; i < count; i++) {
        if (parts[i])
            continue;
        if (lua_rawgeti(L, 1, (lua_Integer)i + 1) == LUA_TTABLE)
            TD_TRY(tl_check_list_keys(c, -1, lua_rawlen(L, -1)));
        TD_TRY(tl_nested_beside(c, lua_gettop(L), others, &parts[i]));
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
    void *room;
    TD_TRY(tl_push_array(c, count, sizeof(tide_tensor *), &room));
    tide_tensor **parts = room;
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
