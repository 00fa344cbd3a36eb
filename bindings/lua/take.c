#include "take.h"

tide_status tl_take_optional_integer(tl_call *c, const char *what, int64_t *value)
{
    int index = tl_take_optional(c);
    return index != 0 ? tl_read_integer(c, index, what, value) : TIDE_OK;
}

tide_status tl_take_or_option(tl_call *c, tl_option option, int *index)
{
    *index = tl_take_optional(c);
    if (*index != 0 && tl_has(c, option))
        return tl_refuse(c, "%s is given twice", tl_option_name(option));
    *index = tl_has(c, option) ? c->options[option] : *index;
    return TIDE_OK;
}

tide_status tl_take_optional_number(tl_call *c, tl_option option, double *value)
{
    int index;
    TD_TRY(tl_take_or_option(c, option, &index));
    return index != 0 ? tl_read_number(c, index, tl_option_name(option), value) : TIDE_OK;
}

tide_status tl_take_named_integer(tl_call *c, tl_option option, int64_t *value)
{
    int index;
    TD_TRY(tl_take_or_option(c, option, &index));
    return index != 0 ? tl_read_integer(c, index, tl_option_name(option), value) : TIDE_OK;
}

int tl_take_named(tl_call *c, tl_option option)
{
    return tl_has(c, option) ? c->options[option] : tl_take_optional(c);
}

tide_status tl_take_dim(tl_call *c, int64_t *dim)
{
    int index = tl_take_named(c, TL_OPTION_dim);
    return index != 0 || *dim == 0 ? tl_read_integer(c, index, "the dim", dim) : TIDE_OK;
}

tide_status tl_take_dims(tl_call *c, tide_list *dims, const tide_list **chosen)
{
    if (c->next == c->total && c->positional < c->total && c->given == 0)
        return tl_refuse(
            c, "a lone {} could mean no dims or no options: write { dim = {} } for the first, or leave it out");
    int index = tl_take_named(c, TL_OPTION_dim);
    *chosen = index != 0 ? dims : NULL;
    return index != 0 ? tl_read_list(c, index, "a dim", dims) : TIDE_OK;
}

tide_status tl_take_list_by(tl_call *c, tl_integer_reader read, const char *what, int spare, tide_list *list)
{
    if (c->next > c->total || lua_type(c->L, c->next) == LUA_TTABLE) {
        TD_TRY(tl_read_list_by(c, read, tl_take(c), what, list));
        for (int index = c->next + spare; index <= c->positional; index++)
            if (!lua_isnil(c->L, index))
                return tl_mismatch(c, index, "what follows a list", "a table of named options");
        return TIDE_OK;
    }
    int last = c->positional - spare;
    if (last - c->next >= TIDE_MAX_DIMS)
        return tl_refuse(c, "%d dims were given, but a tensor has at most %d", last - c->next + 1, TIDE_MAX_DIMS);
    list->count = 0;
    do
        TD_TRY(read(c, tl_take(c), what, &list->items[list->count++]));
    while (c->next <= last);
    return TIDE_OK;
}
