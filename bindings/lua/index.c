/* x[...], x[...] = value, x.name, #x and x:rows(). */
#include <string.h>

#include "module.h"
#include "take.h"

#define METHODS_UPVALUE lua_upvalueindex(3)

static tide_status read_position(tl_call *c, int index, int64_t *position)
{
    if (lua_type(c->L, index) == LUA_TBOOLEAN)
        return tl_refuse(c, "the index is a plain boolean; x == y tests identity, so use x:eq(y)");
    const tl_handle *handle = tl_to_handle(c->L, c->function->state, index);
    if (handle && handle->tensor && (tide_ndim(handle->tensor) > 0 || tide_dtype_of(handle->tensor) == TIDE_BOOL))
        return td_fail(c->ctx, TIDE_UNAVAILABLE,
                       "this version indexes by integers and ranges, not by masks or lists of "
                       "positions; where and masked_fill take a mask");
    return tl_read_integer(c, index, "an index", position);
}

/* Applies the entry on top of the stack to one dim. */
static tide_status apply_entry(tl_call *c, const tide_tensor *x, int dim, tide_tensor **out)
{
    if (lua_type(c->L, -1) != LUA_TTABLE) {
        int64_t position;
        TD_TRY(read_position(c, -1, &position));
        return tide_select(c->ctx, x, dim, position, out);
    }
    lua_Unsigned length = lua_rawlen(c->L, -1);
    TD_TRY(tl_check_list_keys(c, -1, length));
    if (length == 0) {
        *out = tide_retain(x);
        return TIDE_OK;
    }
    if (length != 2 && length != 3)
        return tl_refuse(c, "a range is { first, last }, { first, last, step } or {}, but this list has %llu entries",
                         length);
    tide_list range;
    TD_TRY(tl_read_list(c, lua_gettop(c->L), "an entry of a range", &range));
    return tide_slice(c->ctx, x, dim, range.items[0], range.items[1], length == 3 ? range.items[2] : 1, out);
}

/* Finds the position of "..." in the key, or 0. */
static tide_status find_ellipsis(tl_call *c, int count, int *ellipsis)
{
    *ellipsis = 0;
    for (int i = 1; i <= count; i++, lua_pop(c->L, 1)) {
        if (lua_rawgeti(c->L, 2, i) != LUA_TSTRING)
            continue;
        if (lua_rawlen(c->L, -1) != 3 || strcmp(lua_tostring(c->L, -1), "...") != 0)
            return tl_mismatch(c, -1, "an index", "an integer, a range or \"...\"");
        if (*ellipsis != 0)
            return tl_refuse(c, "\"...\" may appear only once");
        *ellipsis = i;
    }
    return TIDE_OK;
}

/* Narrows `*view` by each entry of the key, from the last, so that errors number the dims as the caller does. */
static tide_status apply_entries(tl_call *c, tide_tensor **view)
{
    lua_Unsigned length = lua_rawlen(c->L, 2);
    int rank = tide_ndim(*view), count = length > TIDE_MAX_DIMS + 1 ? TIDE_MAX_DIMS + 2 : (int)length, ellipsis;
    TD_TRY(tl_check_list_keys(c, 2, length));
    TD_TRY(find_ellipsis(c, count, &ellipsis));
    if (count - (ellipsis != 0) > rank)
        return tl_refuse(c, "there are %llu indices, but the tensor has %d dims", length - (ellipsis != 0), rank);
    for (int i = count; i >= 1; i--) {
        if (i == ellipsis)
            continue;
        tide_tensor *whole = *view;
        lua_rawgeti(c->L, 2, i);
        TD_TRY(apply_entry(c, whole, ellipsis != 0 && i > ellipsis ? rank - count + i : i, view));
        lua_pop(c->L, 1);
        tide_release(c->ctx, whole);
    }
    return TIDE_OK;
}

/* The view that the key at index 2 picks from the tensor at index 1. After a failure `*view` may need releasing. */
static tide_status pick(tl_call *c, tide_tensor **view)
{
    const tide_tensor *x;
    TD_TRY(tl_read_handle(c, 1, "the tensor", &x));
    if (lua_type(c->L, 2) == LUA_TTABLE) {
        *view = tide_retain(x);
        return apply_entries(c, view);
    }
    lua_pushvalue(c->L, 2);
    return apply_entry(c, x, 1, view);
}

static tide_status read_index(tl_call *c)
{
    return pick(c, tl_result(c, 0));
}

/* As in NumPy and PyTorch, a value may have more dims than its place if the extra leading ones are of size 1. */
static tide_status drop_leading_ones(tl_call *c, int rank, tide_value *value)
{
    tide_list leading = {0};
    for (; value->tensor && leading.count < tide_ndim(value->tensor) - rank; leading.count++)
        leading.items[leading.count] = leading.count + 1;
    if (leading.count == 0)
        return TIDE_OK;
    tide_tensor *squeezed;
    TD_TRY(tide_squeeze(c->ctx, value->tensor, &leading, &squeezed));
    value->tensor = tl_temporary(c, squeezed);
    return TIDE_OK;
}

static tide_status write_index(tl_call *c)
{
    if (lua_type(c->L, 2) == LUA_TSTRING)
        return tl_refuse(c, "a tensor's fields cannot be set, so neither can '%.40s'", lua_tostring(c->L, 2));
    tide_tensor *place = NULL;
    tide_status status = pick(c, &place);
    tl_temporary(c, place);
    TD_TRY(status);
    tide_value value;
    TD_TRY(tl_read_source(c, 3, tide_dtype_of(place), &value));
    TD_TRY(drop_leading_ones(c, tide_ndim(place), &value));
    return tide_copy(c->ctx, place, value);
}

/* Methods are by far the most common keys, so they are found before anything else is set up. */
static int look_up(lua_State *L)
{
    if (lua_type(L, 2) != LUA_TSTRING)
        return tl_dispatch(L, lua_touserdata(L, TL_FUNCTION_UPVALUE));
    lua_pushvalue(L, 2);
    int type = lua_rawget(L, METHODS_UPVALUE);
    if (type == LUA_TFUNCTION)
        return 1;
    if (type != LUA_TUSERDATA)
        return tl_raise_unknown(L, "tensor", "method or field", METHODS_UPVALUE);
    const tl_function *field = lua_touserdata(L, -1);
    lua_settop(L, 1);
    return tl_dispatch(L, field);
}

static tide_status take_rows(tl_call *c, const tide_tensor **x, int64_t *count)
{
    TD_TRY(tl_take_tensor(c, x));
    if (tide_ndim(*x) == 0)
        return tl_refuse(c, "a 0-d tensor has no rows; item() gives its number");
    return tide_size(c->ctx, *x, 1, count);
}

static tide_status length(tl_call *c)
{
    const tide_tensor *x;
    int64_t count;
    TD_TRY(take_rows(c, &x, &count));
    lua_pushinteger(c->L, count);
    return tl_return(c, 1);
}

static tide_status next_row(tl_call *c)
{
    const tide_tensor *x;
    int64_t count, last;
    TD_TRY(take_rows(c, &x, &count));
    TD_TRY(tl_take_integer(c, "the last row", &last));
    if (last >= count)
        return tl_return(c, 0);
    TD_TRY(tide_select(c->ctx, x, 1, last + 1, tl_result(c, 0)));
    lua_pushinteger(c->L, last + 1);
    lua_pushvalue(c->L, c->total + 1);
    return tl_return(c, 2);
}

/* Gives the iterator, a handle of its own to walk, and the starting row. */
static tide_status rows(tl_call *c)
{
    const tide_tensor *x;
    int64_t count;
    TD_TRY(take_rows(c, &x, &count));
    tl_hold(c, c->results[0], x);
    tl_push_function(c->L, c->function->state, &(tl_entry){"rows", next_row, 2, .results = 1});
    tl_close_over(c->L, TL_METATABLE_UPVALUE);
    lua_pushvalue(c->L, c->total + 1);
    lua_pushinteger(c->L, 0);
    return tl_return(c, 3);
}

void tl_add_indexing(const tl_module *m)
{
    tl_push_function(m->L, m->state, &(tl_entry){"index", read_index, 2, 1, .place = TL_METAMETHOD});
    lua_pushvalue(m->L, m->metatable);
    lua_pushvalue(m->L, m->methods);
    lua_pushcclosure(m->L, look_up, 3);
    lua_setfield(m->L, m->metatable, "__index");
    tl_add(m, "__newindex", &(tl_entry){"assignment", write_index, 3, .place = TL_METAMETHOD});
    tl_add(m, "__len", &(tl_entry){"length", length, 2, .place = TL_METAMETHOD});
    tl_add(m, "rows", &(tl_entry){"rows", rows, 1, .results = 1});
}
