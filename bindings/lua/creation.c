/* Making tensors, and copying or converting them. */
#include "creation.h"

#include <string.h>

#include "core/dtype.h"
#include "module.h"
#include "nested.h"
#include "symbolic.h"

enum { ZEROS, ONES, EMPTY, FULL };

tide_status tl_take_and_make(tl_call *c, tide_dtype usual)
{
    tl_placement to = {.dtype = usual};
    if (c->function->entry.variant & TL_LIKE) {
        const tide_tensor *x;
        TD_TRY(tl_take_tensor(c, &x));
        to.device = tide_device_of(x);
        TD_TRY(tl_option_placement(c, &to));
        return tide_empty_like(c->ctx, x, to.dtype, to.device, tl_result(c, 0));
    }
    tide_list shape;
    TD_TRY(tl_take_sizes(c, "a size", c->function->entry.variant == FULL, &shape));
    TD_TRY(tl_option_placement(c, &to));
    return tide_empty(c->ctx, &shape, to.dtype, to.device, tl_result(c, 0));
}

static tide_status filled(tl_call *c)
{
    int variant = c->function->entry.variant, sort = variant & ~TL_LIKE;
    tide_value value = {.number = td_integer(sort == ONES)};
    while (c->positional > 2 && lua_isnil(c->L, c->positional))
        c->positional--;
    int last = c->positional > 1 ? c->positional : 0;
    if (sort == FULL)
        TD_TRY(tl_is_recorded_scalar(c, last) ? tl_read_value(c, last, "the value", &value)
                                              : tl_read_scalar(c, last, "the value", &value.number));
    TD_TRY(tl_take_and_make(c, variant == FULL && (value.tensor ? td_kind(tide_dtype_of(value.tensor))
                                                                : value.number.kind) == TIDE_KIND_BOOL
                                   ? TIDE_BOOL
                                   : TIDE_AUTO));
    return sort == EMPTY ? TIDE_OK : tide_copy(c->ctx, *tl_result(c, 0), value);
}

static tide_status tensor(tl_call *c)
{
    tl_placement to = {0};
    int type = c->total > 0 ? lua_type(c->L, 1) : LUA_TNONE;
    if (tl_is_data(c, c->total > 0)) {
        TD_TRY(tl_option_placement(c, &to));
        tl_dtypes dtypes = tl_dtypes_or_usual(c, to.dtype);
        return tl_move_result(c, tl_nested_to_tensor(c, 1, &dtypes, tl_result(c, 0)), to.device);
    }
    const tide_tensor *x;
    if (type == LUA_TNONE)
        return tl_mismatch(c, 0, "the data", "a number or a list");
    TD_TRY(tl_read_tensor(c, 1, "the data", &x));
    to = (tl_placement){tide_dtype_of(x), tide_device_of(x)};
    TD_TRY(tl_option_placement(c, &to));
    tide_tensor *detached;
    TD_TRY(tide_detach(c->ctx, x, &detached));
    x = tl_temporary(c, detached);
    if (to.dtype == tide_dtype_of(x) && to.device == tide_device_of(x))
        return tide_clone(c->ctx, x, tl_result(c, 0));
    return tide_to(c->ctx, x, to.dtype, to.device, tl_result(c, 0));
}

static tide_status eye(tl_call *c)
{
    int64_t rows;
    tl_placement to = {0};
    TD_TRY(tl_take_size(c, "the number of rows", &rows));
    int64_t columns = rows;
    int second = tl_take_optional(c);
    if (second != 0)
        TD_TRY(tl_read_size(c, second, "the number of columns", &columns));
    TD_TRY(tl_option_placement(c, &to));
    return tide_eye(c->ctx, rows, columns, to.dtype, to.device, tl_result(c, 0));
}

static tide_status linspace(tl_call *c)
{
    double first, last;
    int64_t count;
    tl_placement to = {0};
    TD_TRY(tl_read_number(c, tl_take_optional(c), "the first value", &first));
    TD_TRY(tl_read_number(c, tl_take_optional(c), "the last value", &last));
    TD_TRY(tl_take_size(c, "the count", &count));
    TD_TRY(tl_option_placement(c, &to));
    return tide_linspace(c->ctx, first, last, count, to.dtype, to.device, tl_result(c, 0));
}

/* The ends of a range of integers may stay symbolic. */
static tide_status read_bound(tl_call *c, int index, const char *what, bool may_stay, tide_scalar *value)
{
    double checked;
    td_dim dim;
    *value = td_integer(0);
    if (may_stay && tl_to_symbolic(c->L, c->function->state, index, &dim))
        return tl_read_size(c, index, what, &value->integer);
    TD_TRY(tl_read_number(c, index, what, &checked));
    TD_TRY(tl_read_scalar(c, index, what, value));
    return value->kind == TIDE_KIND_FLOAT ? TIDE_OK : tl_require_no_code(c, what, value->integer);
}

static bool has_only_integers(const tl_call *c)
{
    td_dim dim;
    for (int index = 1; index <= c->positional; index++)
        if (tl_to_symbolic(c->L, c->function->state, index, &dim) ? td_dim_is_real(dim) : !lua_isinteger(c->L, index))
            return false;
    return true;
}

static tide_status range(tl_call *c)
{
    tide_scalar first = td_integer(1), last, step = td_integer(1);
    tl_placement to = {0};
    int one = tl_take_optional(c), two = tl_take_optional(c), three = tl_take_optional(c);
    if (two == 0 && c->total > 1 && lua_isnil(c->L, 2))
        return tl_mismatch(c, 2, "the last value", "a number");
    if (two != 0)
        TD_TRY(read_bound(c, one, "the first value", has_only_integers(c), &first));
    TD_TRY(read_bound(c, two != 0 || three != 0 ? two : one, "the last value", has_only_integers(c), &last));
    if (three != 0)
        TD_TRY(read_bound(c, three, "the step", false, &step));
    TD_TRY(tl_option_placement(c, &to));
    return tide_range(c->ctx, first, last, step, to.dtype, to.device, tl_result(c, 0));
}

static tide_status frombytes(tl_call *c)
{
    int bytes = tl_take(c);
    if (bytes == 0 || lua_type(c->L, bytes) != LUA_TSTRING)
        return tl_mismatch(c, bytes, "the first argument", "a string of bytes");
    tl_placement to = {0};
    if (!tl_has(c, TL_OPTION_dtype))
        TD_TRY(tl_read_dtype(c, tl_take_optional(c), &to.dtype));
    TD_TRY(tl_option_placement(c, &to));
    /* A bare {} is the 0-d shape, but a table of nothing but options is no shape. */
    bool has_shape = c->next <= (c->given ? c->positional : c->total) && !lua_isnil(c->L, c->next);
    tide_list shape;
    if (has_shape)
        TD_TRY(tl_take_list(c, "a size", 0, &shape));
    const char *elements = lua_tostring(c->L, bytes);
    tide_status status = tide_from_bytes(c->ctx, elements, lua_rawlen(c->L, bytes), to.dtype, has_shape ? &shape : NULL,
                                         tl_result(c, 0));
    return tl_move_result(c, status, to.device);
}

static bool names_device(lua_State *L, int index)
{
    const char *name = lua_type(L, index) == LUA_TSTRING ? lua_tostring(L, index) : "";
    return strncmp(name, "cpu", 3) == 0 || strncmp(name, "cuda", 4) == 0 || strncmp(name, "gpu", 3) == 0;
}

/* A dtype, a device, or a tensor to take both from. */
static tide_status read_target(tl_call *c, int index, tl_placement *to)
{
    if (!tl_to_handle(c->L, c->function->state, index))
        return names_device(c->L, index) ? tl_read_device(c, index, &to->device) : tl_read_dtype(c, index, &to->dtype);
    const tide_tensor *other;
    TD_TRY(tl_read_handle(c, index, "the other tensor", &other));
    *to = (tl_placement){tide_dtype_of(other), tide_device_of(other)};
    return TIDE_OK;
}

static tide_status convert(tl_call *c)
{
    const tide_tensor *x;
    TD_TRY(tl_take_tensor(c, &x));
    tl_placement to = {TIDE_AUTO, tide_device_of(x)};
    int first = tl_take_optional(c), second = tl_take_optional(c);
    if (first == 0 && !c->given)
        return tl_mismatch(c, 0, "the target", "a dtype or a device");
    if (first != 0 && second != 0 && names_device(c->L, first) == names_device(c->L, second))
        return tl_refuse(c, "of two targets, one must be a dtype and the other a device");
    if (first != 0)
        TD_TRY(read_target(c, first, &to));
    if (second != 0)
        TD_TRY(read_target(c, second, &to));
    TD_TRY(tl_option_placement(c, &to));
    return tide_to(c->ctx, x, to.dtype, to.device, tl_result(c, 0));
}

static tide_status copy_of(tl_call *c)
{
    const tide_tensor *x;
    TD_TRY(tl_take_tensor(c, &x));
    return tide_clone(c->ctx, x, tl_result(c, 0));
}

static tide_status contiguous(tl_call *c)
{
    const tide_tensor *x;
    TD_TRY(tl_take_tensor(c, &x));
    return tide_contiguous(c->ctx, x, tl_result(c, 0));
}

/* copy_, fill_, and zero_, which takes no value. */
static tide_status overwrite(tl_call *c)
{
    const tide_tensor *x;
    tide_value source = {.number = td_integer(0)};
    TD_TRY(tl_take_destination(c, &x));
    if (c->function->entry.most > 1)
        TD_TRY(tl_read_source(c, tl_take(c), tide_dtype_of(x), &source));
    return tl_return_index(c, tide_copy(c->ctx, x, source), 1);
}

const tl_entry tl_creation_entries[] = {
    {"tensor", tensor, 1, 1, TL_WITH_PLACEMENT, .place = TL_MODULE},
    {"zeros", filled, TL_ANY, 1, TL_WITH_PLACEMENT, TL_MODULE, ZEROS},
    {"ones", filled, TL_ANY, 1, TL_WITH_PLACEMENT, TL_MODULE, ONES},
    {"empty", filled, TL_ANY, 1, TL_WITH_PLACEMENT, TL_MODULE, EMPTY},
    {"full", filled, TL_ANY, 1, TL_WITH_PLACEMENT, TL_MODULE, FULL},
    {"zeros_like", filled, 1, 1, TL_WITH_PLACEMENT, TL_BOTH, ZEROS | TL_LIKE},
    {"ones_like", filled, 1, 1, TL_WITH_PLACEMENT, TL_BOTH, ONES | TL_LIKE},
    {"empty_like", filled, 1, 1, TL_WITH_PLACEMENT, TL_BOTH, EMPTY | TL_LIKE},
    {"full_like", filled, 2, 1, TL_WITH_PLACEMENT, TL_BOTH, FULL | TL_LIKE},
    {"eye", eye, 2, 1, TL_WITH_PLACEMENT, .place = TL_MODULE},
    {"linspace", linspace, 3, 1, TL_WITH_PLACEMENT, .place = TL_MODULE},
    {"range", range, 3, 1, TL_WITH_PLACEMENT, .place = TL_MODULE},
    {"frombytes", frombytes, TL_ANY, 1, TL_WITH_PLACEMENT | TL_EAGER, .place = TL_MODULE},
    {"to", convert, 3, 1, .options = TL_WITH(dtype) | TL_WITH(device)},
    {"clone", copy_of, 1, .results = 1},
    {"contiguous", contiguous, 1, .results = 1},
    {"copy_", overwrite, .most = 2},
    {"fill_", overwrite, .most = 2},
    {"zero_", overwrite, .most = 1},
    {0},
};
