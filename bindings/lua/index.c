/* x[...], x[...] = value, x.name, #x and x:rows(). */
#include <string.h>

#include "core/context.h"
#include "gradients.h"
#include "module.h"
#include "record/trace.h"
#include "symbolic.h"
#include "take.h"

#define METHODS_UPVALUE lua_upvalueindex(3)

/* What a key picks: a view, and for each of its dims or each mask over them, a tensor to index by or NULL. */
typedef struct picking {
    tide_tensor *view;
    int count;
    const tide_tensor *indices[TIDE_MAX_DIMS + 1];
    bool gathers;
    bool copies; /* as it would outside a trace too */
} picking;

/* The value on top of the stack, if it is a mask or has dims. A 0-d tensor of integers is read as its number, unless in
 * a trace. */
static const tide_tensor *index_tensor(const tl_call *c)
{
    const tl_handle *handle = tl_to_handle(c->L, c->function->state, -1);
    const tide_tensor *x = handle ? handle->tensor : NULL;
    return x && (tide_ndim(x) > 0 || tide_dtype_of(x) == TIDE_BOOL || c->ctx->trace) ? x : NULL;
}

/* How many dims the entry on top of the stack stands for. */
static int dims_of_entry(const tl_call *c)
{
    const tide_tensor *index = index_tensor(c);
    return index && tide_dtype_of(index) == TIDE_BOOL ? tide_ndim(index) : 1;
}

/* Applies the entry on top of the stack to one dim. */
static tide_status apply_entry(tl_call *c, const tide_tensor *x, int dim, tide_tensor **out)
{
    if (lua_type(c->L, -1) != LUA_TTABLE) {
        int64_t position;
        if (lua_type(c->L, -1) == LUA_TBOOLEAN)
            return tl_refuse(c, "the index is a plain boolean; x == y tests identity, so use x:eq(y)");
        if (lua_isnil(c->L, -1))
            return tl_refuse(c, "an index is nil; {} keeps a whole dim, and x:unsqueeze(dim) adds one");
        TD_TRY(tl_read_size(c, -1, "an index", &position));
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
    TD_TRY(tl_read_sizes(c, lua_gettop(c->L), "an entry of a range", &range));
    if (length == 3) { /* a step is never symbolic */
        lua_rawgeti(c->L, -1, 3);
        TD_TRY(tl_read_integer(c, -1, "the step", &range.items[2]));
        lua_pop(c->L, 1);
    }
    return tide_slice(c->ctx, x, dim, range.items[0], range.items[1], length == 3 ? range.items[2] : 1, out);
}

/* Finds the position of "..." in the key, or 0, and how many dims the other entries stand for. */
static tide_status survey(tl_call *c, int count, int *ellipsis, int *named)
{
    *ellipsis = *named = 0;
    for (int i = 1; i <= count; i++, lua_pop(c->L, 1)) {
        if (lua_rawgeti(c->L, 2, i) != LUA_TSTRING) {
            *named += dims_of_entry(c);
            continue;
        }
        if (lua_rawlen(c->L, -1) != 3 || strcmp(lua_tostring(c->L, -1), "...") != 0)
            return tl_mismatch(c, -1, "an index", "an integer, a range such as { 2, 5 } or {}, a tensor or \"...\"");
        if (*ellipsis != 0)
            return tl_refuse(c, "\"...\" may appear only once");
        *ellipsis = i;
    }
    return TIDE_OK;
}

/* The entries are met from the last, so each goes in front. */
static tide_status add_index(tl_call *c, picking *p, const tide_tensor *index)
{
    if (p->count == TD_COUNT(p->indices))
        return tl_refuse(c, "there are too many masks: a tensor has at most %d dims", TIDE_MAX_DIMS);
    for (int i = p->count++; i > 0; i--)
        p->indices[i] = p->indices[i - 1];
    p->indices[0] = index;
    p->gathers |= index != NULL;
    p->copies |= index && (tide_ndim(index) > 0 || tide_dtype_of(index) == TIDE_BOOL);
    return TIDE_OK;
}

/* Takes the entry on top of the stack, which starts at `dim`. */
static tide_status take_entry(tl_call *c, picking *p, int dim)
{
    const tide_tensor *index = index_tensor(c);
    if (index && c->ctx->trace)
        TD_TRY(td_require_own(c->ctx, index));
    if (index)
        return add_index(c, p, index);
    tide_tensor *whole = p->view;
    TD_TRY(apply_entry(c, whole, dim, &p->view));
    tide_release(c->ctx, whole);
    return p->gathers && lua_type(c->L, -1) == LUA_TTABLE ? add_index(c, p, NULL) : TIDE_OK;
}

/* Goes through the key from its last entry, so that errors number the dims as the caller does. */
static tide_status take_entries(tl_call *c, picking *p)
{
    lua_Unsigned length = lua_rawlen(c->L, 2);
    int rank = tide_ndim(p->view), count = length > TIDE_MAX_DIMS + 1 ? TIDE_MAX_DIMS + 2 : (int)length, ellipsis,
        named;
    TD_TRY(tl_check_list_keys(c, 2, length));
    TD_TRY(survey(c, count, &ellipsis, &named));
    if (named > rank || length > TIDE_MAX_DIMS + 1)
        return tl_refuse(c, "there are %llu indices, but the tensor has %d dims",
                         length - (lua_Unsigned)count + (lua_Unsigned)named, rank);
    for (int i = count, before = ellipsis != 0 ? rank : named; i >= 1; i--) {
        lua_rawgeti(c->L, 2, i);
        before -= i == ellipsis ? rank - named : dims_of_entry(c);
        for (int passed = 0; i == ellipsis && p->gathers && passed < rank - named; passed++)
            TD_TRY(add_index(c, p, NULL));
        if (i != ellipsis)
            TD_TRY(take_entry(c, p, before + 1));
        lua_pop(c->L, 1);
    }
    return TIDE_OK;
}

/* What the key at index 2 picks from the tensor at index 1. The view lasts until the call ends. */
static tide_status pick(tl_call *c, picking *p)
{
    const tide_tensor *x;
    TD_TRY(tl_read_handle(c, 1, "the tensor", &x));
    p->view = tide_retain(x);
    p->count = 0;
    p->gathers = p->copies = false;
    lua_pushvalue(c->L, 2);
    tide_status status = lua_type(c->L, 2) == LUA_TTABLE ? take_entries(c, p) : take_entry(c, p, 1);
    tl_temporary(c, p->view);
    return status;
}

static tide_status read_index(tl_call *c)
{
    picking p;
    TD_TRY(pick(c, &p));
    if (p.gathers)
        TD_TRY(tide_index(c->ctx, p.view, p.indices, p.count, tl_result(c, 0)));
    else
        *tl_result(c, 0) = tide_retain(p.view);
    return p.gathers && !p.copies ? td_mark_stand_in(c->ctx, *tl_result(c, 0), p.view) : TIDE_OK;
}

static tide_status write_index(tl_call *c)
{
    if (lua_type(c->L, 2) == LUA_TSTRING)
        return tl_set_field(c);
    picking p;
    tide_value value;
    TD_TRY(pick(c, &p));
    TD_TRY(tl_read_source(c, 3, tide_dtype_of(p.view), &value));
    return tide_index_put(c->ctx, p.view, p.indices, p.count, value);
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

static tide_status take_with_rows(tl_call *c, const tide_tensor **x)
{
    TD_TRY(tl_take_tensor(c, x));
    return tide_ndim(*x) > 0 ? TIDE_OK : tl_refuse(c, "a 0-d tensor has no rows; item() gives its number");
}

static tide_status take_rows(tl_call *c, const tide_tensor **x, int64_t *count)
{
    TD_TRY(take_with_rows(c, x));
    return tide_size(c->ctx, *x, 1, count);
}

static tide_status length(tl_call *c)
{
    const tide_tensor *x;
    TD_TRY(take_with_rows(c, &x));
    tl_push_dim(c->L, c->function->state, tl_as_seen(x->sizes[0]));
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

static int refuse_pairs(lua_State *L)
{
    return tl_raise(L, "pairs", "a tensor is not a table: write for i, row in x:rows() do, or walk x:totable()");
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
    tl_set_raw_function(m, m->metatable, "__pairs", refuse_pairs);
    tl_add(m, "rows", &(tl_entry){"rows", rows, 1, .results = 1});
}
