/* Asking a tensor about itself, and bringing its elements into Lua. */
#include "core/context.h"
#include "core/layout.h"
#include "core/tensor.h"
#include "module.h"
#include "nested.h"
#include "ops/chain.h"
#include "symbolic.h"
#include "take.h"

enum { NDIM, IS_CONTIGUOUS, DTYPE, DEVICE };
enum { SIZES, SYMBOLIC_SIZES, STRIDES };

static tide_status return_integer(tl_call *c, int64_t value)
{
    lua_pushinteger(c->L, value);
    return tl_return(c, 1);
}

static tide_status return_boolean(tl_call *c, bool value)
{
    lua_pushboolean(c->L, value);
    return tl_return(c, 1);
}

static td_dim as_seen(const tl_call *c, td_dim size)
{
    return c->function->entry.variant == SYMBOLIC_SIZES ? size : tl_as_seen(size);
}

static tide_status return_size(tl_call *c, td_dim size)
{
    tl_push_dim(c->L, c->function->state, as_seen(c, size));
    return tl_return(c, 1);
}

static tide_status numel(tl_call *c)
{
    const tide_tensor *x;
    td_dim count;
    TD_TRY(tl_take_tensor(c, &x));
    TD_TRY(td_dims_count(c->ctx, td_tensor_dims(x), &count));
    return return_size(c, count);
}

static tide_status fact(tl_call *c)
{
    const tide_tensor *x;
    TD_TRY(tl_take_tensor(c, &x));
    switch (c->function->entry.variant) {
    case NDIM:
        return return_integer(c, tide_ndim(x));
    case IS_CONTIGUOUS:
        return return_boolean(c, tide_is_contiguous(x));
    case DTYPE:
        lua_pushstring(c->L, tide_dtype_name(tide_dtype_of(x)));
        break;
    default:
        lua_pushstring(c->L, td_device_text(tide_device_of(x)).chars);
    }
    return tl_return(c, 1);
}

/* The size or stride of one dim, or a list of all. */
static tide_status per_dim(tl_call *c)
{
    const tide_tensor *x;
    bool strides = c->function->entry.variant == STRIDES;
    TD_TRY(tl_take_tensor(c, &x));
    int index = tl_take_named(c, TL_OPTION_dim), axis;
    if (index == 0) {
        tide_list list = tide_strides(x);
        for (axis = 0; !strides && axis < x->rank; axis++)
            list.items[axis] = td_encode_dim(as_seen(c, x->sizes[axis]));
        return tl_return_list(c, list);
    }
    int64_t dim;
    TD_TRY(tl_read_integer(c, index, "the dim", &dim));
    TD_TRY(td_resolve_place(c->ctx, td_tensor_dims(x), x->rank, dim, &axis));
    return x->rank == 0 ? return_integer(c, 1)
           : strides    ? return_integer(c, x->strides[axis])
                        : return_size(c, x->sizes[axis]);
}

static tide_status take_two(tl_call *c, tide_value *a, tide_value *b)
{
    TD_TRY(tl_read_value(c, tl_take(c), "the first operand", a));
    return tl_read_value(c, tl_take(c), "the second operand", b);
}

static tide_status equal(tl_call *c)
{
    tide_value a, b;
    bool answer;
    TD_TRY(take_two(c, &a, &b));
    TD_TRY(tide_equal(c->ctx, a, b, &answer));
    return return_boolean(c, answer);
}

static tide_status allclose(tl_call *c)
{
    tide_value a, b;
    double rtol = 1e-5, atol = 1e-8;
    bool equal_nan = false, answer;
    TD_TRY(take_two(c, &a, &b));
    TD_TRY(tl_take_optional_number(c, TL_OPTION_rtol, &rtol));
    TD_TRY(tl_take_optional_number(c, TL_OPTION_atol, &atol));
    TD_TRY(tl_option_boolean(c, TL_OPTION_equal_nan, &equal_nan));
    TD_TRY(tide_allclose(c->ctx, a, b, rtol, atol, equal_nan, &answer));
    return return_boolean(c, answer);
}

static tide_status item(tl_call *c)
{
    const tide_tensor *x;
    tide_scalar value;
    TD_TRY(tl_take_tensor(c, &x));
    TD_TRY(tide_item(c->ctx, x, &value));
    tl_push_scalar(c->L, value);
    return tl_return(c, 1);
}

/* One index per dim, which for a 0-d tensor is none. */
static tide_status take_position(tl_call *c, int spare, tide_list *position)
{
    position->count = 0;
    return c->next + spare <= c->positional ? tl_take_sizes(c, "an index", spare, position) : TIDE_OK;
}

static tide_status get(tl_call *c)
{
    const tide_tensor *x;
    tide_list position;
    tide_scalar value;
    TD_TRY(tl_take_tensor(c, &x));
    TD_TRY(take_position(c, 0, &position));
    TD_TRY(tide_get(c->ctx, x, &position, &value));
    tl_push_scalar(c->L, value);
    return tl_return(c, 1);
}

static tide_status set(tl_call *c)
{
    const tide_tensor *x;
    tide_list position;
    tide_value value = {0};
    TD_TRY(tl_take_destination(c, &x));
    TD_TRY(take_position(c, 1, &position));
    int index = tl_take(c);
    TD_TRY(tl_is_recorded_scalar(c, index) ? tl_read_value(c, index, "the value", &value)
                                           : tl_read_scalar(c, index, "the value", &value.number));
    bool is_recorded = (c->ctx->trace || value.tensor) && position.count == x->rank;
    return tl_return_index(
        c, is_recorded ? td_copy_to_element(c->ctx, x, &position, value) : tide_set(c->ctx, x, &position, value.number),
        1);
}

/* The host's memory is copied, since a finalizer that runs while Lua makes the result may revoke it. */
static tide_status bring_to_host(tl_call *c, const tide_tensor **x)
{
    tide_tensor *moved;
    TD_TRY(td_require_readable(c->ctx, *x));
    TD_TRY((*x)->storage->loan && (*x)->device == TIDE_CPU ? tide_clone(c->ctx, *x, &moved)
                                                           : tide_to(c->ctx, *x, TIDE_AUTO, TIDE_CPU, &moved));
    *x = tl_temporary(c, moved);
    return TIDE_OK;
}

static tide_status totable(tl_call *c)
{
    const tide_tensor *x;
    TD_TRY(tl_take_tensor(c, &x));
    TD_TRY(tl_check_table_size(c, x));
    TD_TRY(bring_to_host(c, &x));
    tl_hold(c, c->results[0], x);
    TD_TRY(tl_push_nested(c, x));
    tl_free_handle(c->function->state, c->results[0]);
    return tl_return(c, 1);
}

static tide_status tobytes(tl_call *c)
{
    const tide_tensor *x;
    tide_tensor *dense;
    TD_TRY(tl_take_tensor(c, &x));
    TD_TRY(bring_to_host(c, &x));
    TD_TRY(tide_contiguous(c->ctx, x, &dense));
    tl_hold(c, c->results[0], tl_temporary(c, dense));
    lua_pushlstring(c->L, tide_data(dense), (size_t)tide_numel(dense) * tide_dtype_size(tide_dtype_of(dense)));
    tl_free_handle(c->function->state, c->results[0]);
    return tl_return(c, 1);
}

const tl_entry tl_access_entries[] = {
    {"shape", per_dim, 1, .place = TL_FIELD, .variant = SIZES},
    {"ndim", fact, 1, .place = TL_FIELD, .variant = NDIM},
    {"dtype", fact, 1, .place = TL_FIELD, .variant = DTYPE},
    {"device", fact, 1, .place = TL_FIELD, .variant = DEVICE},
    {"numel", numel, .most = 1},
    {"is_contiguous", fact, 1, .options = TL_EAGER, .variant = IS_CONTIGUOUS},
    {"size", per_dim, 2, .options = TL_WITH(dim), .variant = SIZES},
    {"sym_size", per_dim, 2, .options = TL_WITH(dim), .variant = SYMBOLIC_SIZES},
    {"sym_shape", per_dim, 1, .variant = SYMBOLIC_SIZES},
    {"stride", per_dim, 2, .options = TL_WITH(dim) | TL_EAGER, .variant = STRIDES},
    {"equal", equal, 2, .options = TL_EAGER},
    {"allclose", allclose, 4, .options = TL_WITH(rtol) | TL_WITH(atol) | TL_WITH(equal_nan) | TL_EAGER},
    {"item", item, .most = 1},
    {"get", get, .most = TL_ANY},
    {"set", set, .most = TL_ANY},
    {"totable", totable, 1, 1, .options = TL_EAGER},
    {"tobytes", tobytes, 1, 1, .options = TL_EAGER},
    {0},
};
