/* The functions that give any number of views: split, chunk, unbind, broadcast_tensors and meshgrid. */
#include <inttypes.h>

#include "core/util.h"
#include "module.h"
#include "nested.h"
#include "take.h"

enum { SPLIT, CHUNK, UNBIND };
enum { BROADCAST, MESHGRID };

/* How a dim is cut: into `count` parts of `size` but for the last, or into those that the list at `sizes` gives. */
typedef struct cutting {
    int64_t dim, length, count, size;
    int sizes;
} cutting;

static tide_status read_size(tl_call *c, const cutting *cut, int64_t part, int64_t *size)
{
    lua_rawgeti(c->L, cut->sizes, part);
    TD_TRY(tl_read_integer(c, -1, "a size", size));
    lua_pop(c->L, 1);
    return *size >= 0 ? TIDE_OK : tl_refuse(c, "the size %" PRId64 " is negative", *size);
}

static tide_status cut_as_listed(tl_call *c, cutting *cut)
{
    int64_t left = cut->length, size;
    cut->count = (int64_t)lua_rawlen(c->L, cut->sizes);
    for (int64_t part = 1; part <= cut->count && left >= 0; part++, left -= size)
        TD_TRY(read_size(c, cut, part, &size));
    if (left != 0)
        return td_fail(c->ctx, TIDE_BAD_SHAPE, "the sizes add up to %s than the %" PRId64 " positions of dim %" PRId64,
                       left < 0 ? "more" : "fewer", cut->length, cut->dim);
    return TIDE_OK;
}

/* As in PyTorch, chunk may give fewer parts than were asked for, and an empty dim gives empty parts. */
static tide_status cut_evenly(tl_call *c, int index, cutting *cut)
{
    bool by_count = c->function->entry.variant == CHUNK;
    const char *what = by_count ? "the count" : "the size";
    int64_t number;
    TD_TRY(tl_read_integer(c, index, what, &number));
    if (number < 1)
        return tl_refuse(c, "%s is %" PRId64 ", but must be positive", what, number);
    cut->size = by_count ? td_ceil_div(cut->length, number) : number;
    cut->count = cut->length > 0 ? td_ceil_div(cut->length, cut->size) : by_count ? number : 1;
    return TIDE_OK;
}

static tide_status take_cutting(tl_call *c, const tide_tensor *x, cutting *cut)
{
    int variant = c->function->entry.variant, how = variant == UNBIND ? 0 : tl_take(c);
    *cut = (cutting){.dim = 1, .size = 1};
    TD_TRY(tl_take_dim(c, &cut->dim));
    TD_TRY(tide_size(c->ctx, x, cut->dim, &cut->length));
    cut->count = cut->length;
    cut->sizes = variant == SPLIT && how != 0 && lua_type(c->L, how) == LUA_TTABLE ? how : 0;
    if (variant != UNBIND)
        TD_TRY(cut->sizes ? cut_as_listed(c, cut) : cut_evenly(c, how, cut));
    return cut->count <= TL_MOST_TABLE_ENTRIES ? TIDE_OK : tl_refuse(c, "there would be more than 2^27 parts");
}

static tide_status cut_up(tl_call *c)
{
    const tide_tensor *x;
    cutting cut;
    TD_TRY(tl_take_tensor(c, &x));
    TD_TRY(take_cutting(c, x, &cut));
    tl_hold(c, c->results[0], x);
    lua_createtable(c->L, (int)cut.count, 0);
    for (int64_t part = 1, done = 0, size; part <= cut.count; part++, done += size) {
        tl_handle *handle = tl_push_handle(c->L, c->function->state);
        size = td_min(cut.size, cut.length - done);
        if (cut.sizes)
            TD_TRY(read_size(c, &cut, part, &size));
        TD_TRY(c->function->entry.variant == UNBIND ? tide_select(c->ctx, x, cut.dim, part, &handle->tensor)
                                                    : tide_narrow(c->ctx, x, cut.dim, done + 1, size, &handle->tensor));
        lua_rawseti(c->L, -2, part);
    }
    tl_free_handle(c->function->state, c->results[0]);
    return tl_return(c, 1);
}

/* Turns a vector to run along dim `place` of `count`. */
static tide_status turn_for_grid(tl_call *c, int place, int count, const tide_tensor **x)
{
    if (tide_ndim(*x) > 1)
        return tl_mismatch(c, place, "each input", "a vector");
    if (count > TIDE_MAX_DIMS)
        return tl_refuse(c, "it got %d vectors, but a tensor has at most %d dims", count, TIDE_MAX_DIMS);
    tide_list shape = {.count = count};
    for (int dim = 1; dim <= count; dim++)
        shape.items[dim - 1] = dim == place ? -1 : 1;
    tide_tensor *turned;
    TD_TRY(tide_reshape(c->ctx, *x, &shape, &turned));
    *x = tl_temporary(c, turned);
    return TIDE_OK;
}

/* Each handle holds its input until the shape is known, and then the view of it. */
static tide_status broadcast_together(tl_call *c)
{
    lua_State *L = c->L;
    int count = c->total, first = lua_gettop(L) + 1;
    if (!lua_checkstack(L, count + LUA_MINSTACK))
        return tl_refuse(c, "Lua's stack has no room for %d results", count);
    tl_relieve_pressure(L, c->function->state);
    for (int i = 0; i < count; i++)
        tl_push_handle(L, c->function->state);
    tide_list shape = {0};
    for (int i = 0; i < count; i++) {
        const tide_tensor *x;
        TD_TRY(tl_take_tensor(c, &x));
        if (c->function->entry.variant == MESHGRID)
            TD_TRY(turn_for_grid(c, i + 1, count, &x));
        tl_hold(c, lua_touserdata(L, first + i), x);
        tide_list own = tide_shape(x);
        TD_TRY(tide_broadcast_shapes(c->ctx, &shape, &own, &shape));
    }
    for (int i = 0; i < count; i++) {
        tl_handle *handle = lua_touserdata(L, first + i);
        tide_tensor *input = handle->tensor;
        TD_TRY(tide_broadcast_to(c->ctx, input, &shape, &handle->tensor));
        tide_release(c->ctx, input);
    }
    return tl_return(c, count);
}

const tl_entry tl_part_entries[] = {
    {"split", cut_up, 3, 1, TL_WITH(dim), .variant = SPLIT},
    {"chunk", cut_up, 3, 1, TL_WITH(dim), .variant = CHUNK},
    {"unbind", cut_up, 2, 1, TL_WITH(dim), .variant = UNBIND},
    {"broadcast_tensors", broadcast_together, TL_ANY, .variant = BROADCAST},
    {"meshgrid", broadcast_together, TL_ANY, .variant = MESHGRID},
    {0},
};
