#include "options.h"

#include <stdio.h>
#include <string.h>

#include "read.h"
#include "suggest.h"

static const char *const NAMES[TL_OPTION_COUNT] = {
#define X(name) #name,
    TL_OPTIONS(X)
#undef X
};

const char *tl_option_name(tl_option option)
{
    return NAMES[option];
}

static tide_status refuse_option(tl_call *c, const char *key)
{
    tl_suggestion suggestion = {.wanted = key};
    td_text known = {""};
    int length = 0;
    for (int option = 0; option < TL_OPTION_COUNT; option++) {
        if (!((c->function->entry.options >> option) & 1))
            continue;
        tl_consider(&suggestion, NAMES[option]);
        length += snprintf(known.chars + length, sizeof known.chars - (size_t)length, "%s%s", length ? ", " : "",
                           NAMES[option]);
    }
    return tl_refuse(c, "unknown option '%.40s' (it takes %s)%s", key, length ? known.chars : "none",
                     tl_suggestion_text(&suggestion).chars);
}

/* With a key and its value on top of the stack, leaves the value under the key. */
static tide_status take_option(tl_call *c)
{
    const char *key = lua_tostring(c->L, -2);
    for (uint64_t rest = c->function->entry.options & (TL_WITH(COUNT) - 1); rest != 0; rest &= rest - 1) {
        tl_option option = (tl_option)__builtin_ctzll(rest);
        if (strcmp(key, NAMES[option]) != 0 || strlen(key) != lua_rawlen(c->L, -2))
            continue;
        if (tl_has(c, option))
            return tl_refuse(c, "the option '%s' is given twice", key);
        if (lua_type(c->L, -1) == LUA_TTABLE && option != TL_OPTION_metadata && option != TL_OPTION_owner)
            TD_TRY(tl_check_list_keys(c, -1, lua_rawlen(c->L, -1)));
        lua_insert(c->L, -2);
        c->options[option] = lua_gettop(c->L) - 1;
        c->given |= (uint64_t)1 << option;
        return TIDE_OK;
    }
    return refuse_option(c, key);
}

static tide_status collect_from(tl_call *c, int table)
{
    lua_State *L = c->L;
    TD_TRY(tl_make_room(c));
    lua_Unsigned length = lua_rawlen(L, table);
    for (lua_pushnil(L); lua_next(L, table);) {
        if (lua_type(L, -2) == LUA_TSTRING) {
            TD_TRY(take_option(c));
            continue;
        }
        lua_pop(L, 1);
        TD_TRY(tl_check_list_key(c, length));
    }
    if (table == c->total && length == 0)
        c->positional--;
    return TIDE_OK;
}

tide_status tl_collect_options(tl_call *c)
{
    for (int index = 1; index <= c->total; index++)
        if (lua_type(c->L, index) == LUA_TTABLE && !(index <= 2 && (c->function->entry.options & TL_BY_NAME(index))))
            TD_TRY(collect_from(c, index));
    return TIDE_OK;
}

tide_status tl_option_boolean(tl_call *c, tl_option option, bool *value)
{
    return tl_has(c, option) ? tl_read_boolean(c, c->options[option], NAMES[option], value) : TIDE_OK;
}

tide_status tl_option_number(tl_call *c, tl_option option, double *value)
{
    return tl_has(c, option) ? tl_read_number(c, c->options[option], NAMES[option], value) : TIDE_OK;
}

tide_status tl_option_placement(tl_call *c, tl_placement *placement)
{
    bool requires_grad = false;
    TD_TRY(tl_option_boolean(c, TL_OPTION_requires_grad, &requires_grad));
    if (tl_has(c, TL_OPTION_device))
        TD_TRY(tl_read_device(c, c->options[TL_OPTION_device], &placement->device));
    return tl_has(c, TL_OPTION_dtype) ? tl_read_dtype(c, c->options[TL_OPTION_dtype], &placement->dtype) : TIDE_OK;
}

tide_status tl_move_result(tl_call *c, tide_status status, tide_device device)
{
    if (status != TIDE_OK || device == TIDE_CPU)
        return status;
    const tide_tensor *made = tl_temporary(c, *tl_result(c, 0));
    *tl_result(c, 0) = NULL;
    return tide_to(c->ctx, made, TIDE_AUTO, device, tl_result(c, 0));
}
