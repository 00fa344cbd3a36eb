#include "read.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/context.h"
#include "core/dtype.h"
#include "core/shape.h"
#include "nested.h"
#include "record/trace.h"
#include "suggest.h"
#include "symbolic.h"

static int type_at(const tl_call *c, int index)
{
    return index == 0 ? LUA_TNONE : lua_type(c->L, index);
}

static tl_handle *handle_at(const tl_call *c, int index)
{
    return index == 0 ? NULL : tl_to_handle(c->L, c->function->state, index);
}

td_text tl_describe(const tl_call *c, int index)
{
    td_text text;
    td_dim dim;
    const tl_handle *handle = handle_at(c, index);
    int type = type_at(c, index);
    if (handle && handle->tensor) {
        (void)snprintf(text.chars, sizeof text.chars, "a tensor of %s %.340s",
                       tide_dtype_name(tide_dtype_of(handle->tensor)),
                       td_dims_text(td_tensor_dims(handle->tensor)).chars);
    } else if (tl_to_symbolic(c->L, c->function->state, index, &dim)) {
        text = td_dim_text(dim);
    } else if (type == LUA_TNUMBER) {
        (void)snprintf(text.chars, sizeof text.chars, "%.14g", lua_tonumber(c->L, index));
    } else if (type == LUA_TSTRING) {
        (void)snprintf(text.chars, sizeof text.chars, "the string '%.40s'", lua_tostring(c->L, index));
    } else {
        const char *name = handle ? "freed tensor" : type == LUA_TNONE ? "missing" : lua_typename(c->L, type);
        (void)snprintf(text.chars, sizeof text.chars, "%s%s", type > LUA_TNIL ? "a " : "", name);
    }
    return text;
}

bool tl_to_scalar(lua_State *L, int index, tide_scalar *value)
{
    int type = lua_type(L, index);
    if (type == LUA_TNUMBER)
        *value = lua_isinteger(L, index) ? td_integer(lua_tointeger(L, index)) : td_real(lua_tonumber(L, index));
    else if (type == LUA_TBOOLEAN)
        *value = (tide_scalar){.kind = TIDE_KIND_BOOL, .integer = lua_toboolean(L, index)};
    return type == LUA_TNUMBER || type == LUA_TBOOLEAN;
}

static tide_status read_scalar(tl_call *c, int index, const char *what, const char *expected, tide_scalar *value)
{
    if (index != 0 && tl_to_scalar(c->L, index, value))
        return TIDE_OK;
    td_dim dim;
    if (tl_to_symbolic(c->L, c->function->state, index, &dim)) {
        TD_TRY(tl_require_current(c->ctx, dim));
        return td_reveal(c->ctx, dim, value);
    }
    const tl_handle *handle = handle_at(c, index);
    if (!handle || !handle->tensor || tide_ndim(handle->tensor) > 0)
        return tl_mismatch(c, index, what, expected);
    if (tide_is_grad_enabled(c->ctx) && tide_requires_grad(c->ctx, handle->tensor))
        return tl_refuse(c, "%s is taken as a plain number, and so would get no gradient; detach() it", what);
    return tide_item(c->ctx, handle->tensor, value);
}

tide_status tl_read_scalar(tl_call *c, int index, const char *what, tide_scalar *value)
{
    return read_scalar(c, index, what, "a number or a boolean", value);
}

tide_status tl_read_number(tl_call *c, int index, const char *what, double *value)
{
    tide_scalar scalar;
    TD_TRY(read_scalar(c, index, what, "a number", &scalar));
    if (scalar.kind == TIDE_KIND_BOOL)
        return tl_mismatch(c, index, what, "a number");
    *value = td_as_real(scalar);
    return TIDE_OK;
}

tide_status tl_require_no_code(tl_call *c, const char *what, int64_t value)
{
    if (c->ctx->trace && td_decode_dim(c->ctx, value, &(td_dim){0}))
        return tl_refuse(c, "%s is too large for a compiled function", what);
    return TIDE_OK;
}

tide_status tl_read_integer(tl_call *c, int index, const char *what, int64_t *value)
{
    tide_scalar scalar;
    TD_TRY(read_scalar(c, index, what, "an integer", &scalar));
    bool is_float = scalar.kind == TIDE_KIND_FLOAT;
    if (scalar.kind != TIDE_KIND_BOOL && (!is_float || !handle_at(c, index)) && td_as_integer(scalar, value))
        return tl_require_no_code(c, what, *value);
    bool overflows = is_float && (scalar.real >= 0x1p63 || scalar.real < -0x1p63);
    return tl_mismatch(c, index, what, overflows ? "an integer that does not overflow 64 bits" : "an integer");
}

tide_status tl_read_boolean(tl_call *c, int index, const char *what, bool *value)
{
    if (type_at(c, index) != LUA_TBOOLEAN)
        return tl_mismatch(c, index, what, "true or false");
    *value = lua_toboolean(c->L, index);
    return TIDE_OK;
}

tide_status tl_read_string(tl_call *c, int index, const char *what, const char **text)
{
    if (type_at(c, index) != LUA_TSTRING)
        return tl_mismatch(c, index, what, "a string");
    *text = lua_tostring(c->L, index);
    return strlen(*text) == lua_rawlen(c->L, index) ? TIDE_OK : tl_refuse(c, "%s contains a zero byte", what);
}

tide_status tl_read_dtype(tl_call *c, int index, tide_dtype *dtype)
{
    tl_suggestion suggestion = {0};
    TD_TRY(tl_read_string(c, index, "the dtype", &suggestion.wanted));
    for (*dtype = TIDE_BOOL; *dtype <= TIDE_FLOAT64; *dtype += 1)
        if (strcmp(suggestion.wanted, tide_dtype_name(*dtype)) == 0)
            return TIDE_OK;
    for (tide_dtype known = TIDE_BOOL; known <= TIDE_FLOAT64; known++)
        tl_consider(&suggestion, tide_dtype_name(known));
    return td_fail(c->ctx, TIDE_BAD_DTYPE, "unknown dtype '%.40s'%s", suggestion.wanted,
                   tl_suggestion_text(&suggestion).chars);
}

tide_status tl_read_device(tl_call *c, int index, tide_device *device)
{
    const char *name;
    TD_TRY(tl_read_string(c, index, "the device", &name));
    if (strcmp(name, "cpu") == 0 || strcmp(name, "cuda") == 0) {
        *device = name[1] == 'p' ? TIDE_CPU : TIDE_CUDA(0);
        return tide_open_device(c->ctx, *device);
    }
    size_t digits = strncmp(name, "cuda:", 5) == 0 ? strspn(name + 5, "0123456789") : 0;
    if (digits > 0 && digits < 10 && name[5 + digits] == '\0') {
        *device = TIDE_CUDA((int)strtol(name + 5, NULL, 10));
        return tide_open_device(c->ctx, *device);
    }
    return tl_refuse(c, "unknown device '%.40s'; the devices are 'cpu', 'cuda' and 'cuda:N'", name);
}

tide_status tl_read_size(tl_call *c, int index, const char *what, int64_t *value)
{
    td_dim dim;
    if (!tl_to_symbolic(c->L, c->function->state, index, &dim))
        return tl_read_integer(c, index, what, value);
    TD_TRY(tl_require_current(c->ctx, dim));
    TD_TRY(tl_whole_dim(c->ctx, &dim));
    *value = td_encode_dim(dim);
    return TIDE_OK;
}

tide_status tl_read_list_by(tl_call *c, tl_integer_reader read, int index, const char *what, tide_list *list)
{
    list->count = 1;
    if (type_at(c, index) != LUA_TTABLE)
        return read(c, index, what, &list->items[0]);
    lua_Unsigned count = lua_rawlen(c->L, index);
    if (count > TIDE_MAX_DIMS)
        return tl_refuse(c, "%llu dims were given, but a tensor has at most %d", count, TIDE_MAX_DIMS);
    list->count = (int)count;
    for (int i = 0; i < list->count; i++) {
        lua_rawgeti(c->L, index, i + 1);
        TD_TRY(read(c, -1, what, &list->items[i]));
        lua_pop(c->L, 1);
    }
    return TIDE_OK;
}

static tide_status open_handle(tl_call *c, const tl_handle *handle, const char *what, const tide_tensor **x)
{
    *x = handle->tensor;
    if (!*x)
        return tl_refuse(c, "%s has been freed, by free(), <close> or the end of a scope or a trace", what);
    return c->ctx->trace ? td_require_own(c->ctx, *x) : TIDE_OK;
}

tide_status tl_read_handle(tl_call *c, int index, const char *what, const tide_tensor **x)
{
    const tl_handle *handle = handle_at(c, index);
    if (!handle)
        return tl_mismatch(c, index, what, "a tensor");
    return open_handle(c, handle, what, x);
}

static tide_status refuse_operand(tl_call *c, int index, const char *what)
{
    if (c->total == 0)
        return tl_refuse(c, "it got no arguments; a method is called with a colon, as in x:%s()", c->function->name);
    return tl_mismatch(c, index, what, "a tensor, a number or a list");
}

static tide_status read_value(tl_call *c, int index, const char *what, const tl_dtypes *dtypes, tide_value *value)
{
    const tl_handle *handle = handle_at(c, index);
    value->tensor = NULL;
    value->weak = !handle;
    if (handle)
        return open_handle(c, handle, what, &value->tensor);
    if (index != 0 && tl_to_scalar(c->L, index, &value->number))
        return TIDE_OK;
    td_dim dim;
    tide_tensor *list;
    if (tl_to_symbolic(c->L, c->function->state, index, &dim)) {
        TD_TRY(tl_require_current(c->ctx, dim));
        TD_TRY(td_trace_number(c->ctx, dim, &list));
        value->tensor = tl_temporary(c, list);
        return TIDE_OK;
    }
    if (type_at(c, index) != LUA_TTABLE)
        return refuse_operand(c, index, what);
    TD_TRY(tl_nested_to_operand(c, index, dtypes, &list));
    value->tensor = tl_temporary(c, list);
    return TIDE_OK;
}

tide_status tl_read_value(tl_call *c, int index, const char *what, tide_value *value)
{
    static const tl_dtypes losing_nothing = {{TIDE_BOOL, TIDE_INT64, TIDE_FLOAT64}, TIDE_BOOL};
    return read_value(c, index, what, &losing_nothing, value);
}

tide_status tl_read_source(tl_call *c, int index, tide_dtype dtype, tide_value *value)
{
    tl_dtypes dtypes = tl_dtypes_or_usual(c, dtype);
    return read_value(c, index, "the value", &dtypes, value);
}

tide_status tl_read_beside(tl_call *c, int index, const char *what, tide_dtype dtype, tide_device device,
                           const tide_tensor **x)
{
    const tl_handle *handle = handle_at(c, index);
    if (handle)
        return open_handle(c, handle, what, x);
    if (!tl_is_data(c, index))
        return refuse_operand(c, index, what);
    tide_tensor *made, *moved;
    tl_dtypes dtypes = tl_dtypes_or_usual(c, dtype);
    TD_TRY(tl_nested_to_tensor(c, index, &dtypes, &made));
    *x = tl_temporary(c, made);
    if (device == TIDE_CPU)
        return TIDE_OK;
    TD_TRY(tide_to(c->ctx, made, TIDE_AUTO, device, &moved));
    *x = tl_temporary(c, moved);
    return TIDE_OK;
}

tide_status tl_read_tensor(tl_call *c, int index, const char *what, const tide_tensor **x)
{
    return tl_read_beside(c, index, what, TIDE_AUTO, TIDE_CPU, x);
}

tide_status tl_read_choice(tl_call *c, int index, const char *what, const char *const *choices, int count, int *choice)
{
    const char *given;
    td_text known = {""};
    int length = 0;
    TD_TRY(tl_read_string(c, index, what, &given));
    for (*choice = 0; *choice < count; ++*choice) {
        if (strcmp(given, choices[*choice]) == 0)
            return TIDE_OK;
        length += snprintf(known.chars + length, sizeof known.chars - (size_t)length, "%s'%s'",
                           *choice == 0          ? ""
                           : *choice + 1 < count ? ", "
                                                 : " or ",
                           choices[*choice]);
    }
    return tl_mismatch(c, index, what, known.chars);
}

tide_status tl_check_list_key(tl_call *c, lua_Unsigned length)
{
    if (lua_isinteger(c->L, -1) && (lua_Unsigned)lua_tointeger(c->L, -1) - 1 < length)
        return TIDE_OK;
    return tl_refuse(c, "a list must have the keys 1, 2, 3 and so on with no gaps, but one key is %s",
                     tl_describe(c, -1).chars);
}

tide_status tl_check_list_keys(tl_call *c, int index, lua_Unsigned length)
{
    index = lua_absindex(c->L, index);
    for (lua_pushnil(c->L); lua_next(c->L, index);) {
        lua_pop(c->L, 1);
        TD_TRY(tl_check_list_key(c, length));
    }
    return TIDE_OK;
}
