/* matmul, dot, outer, cross, cdist and einsum */
#include "products.h"

#include "module.h"
#include "nested.h"
#include "take.h"

static bool is_plain_data(const tl_call *c, int index)
{
    int type = index == 0 ? LUA_TNONE : lua_type(c->L, index);
    return type == LUA_TTABLE || type == LUA_TNUMBER || type == LUA_TBOOLEAN;
}

/* Reads an operand that is a tensor, and leaves `*x` NULL for a number or a list. */
static tide_status meet(tl_call *c, int index, const char *what, tl_company *others, const tide_tensor **x)
{
    *x = NULL;
    if (is_plain_data(c, index))
        return TIDE_OK;
    TD_TRY(tl_read_tensor(c, index, what, x));
    tl_add_to_company(others, *x);
    return TIDE_OK;
}

tide_status tl_take_pair(tl_call *c, const tide_tensor **a, const tide_tensor **b)
{
    const tide_tensor **operands[] = {a, b};
    int indices[2];
    tl_company others = {0};
    for (int i = 0; i < 2; i++) {
        indices[i] = tl_take(c);
        TD_TRY(meet(c, indices[i], i == 0 ? "the first operand" : "the second operand", &others, operands[i]));
    }
    for (int i = 0; i < 2; i++) {
        if (*operands[i])
            continue;
        tide_tensor *made;
        TD_TRY(tl_nested_beside(c, indices[i], others, &made));
        *operands[i] = tl_temporary(c, made);
    }
    return TIDE_OK;
}

static tide_status matmul(tl_call *c)
{
    const tide_tensor *a, *b, *destination;
    TD_TRY(tl_take_pair(c, &a, &b));
    if (!tl_has(c, TL_OPTION_out))
        return tide_matmul(c->ctx, a, b, tl_result(c, 0));
    int out = c->options[TL_OPTION_out];
    TD_TRY(tl_read_handle(c, out, "the destination", &destination));
    return tl_return_index(c, tide_matmul_into(c->ctx, a, b, destination), out);
}

enum { DOT, OUTER };

static tide_status of_vectors(tl_call *c)
{
    const tide_tensor *a, *b;
    TD_TRY(tl_take_pair(c, &a, &b));
    return (c->function->entry.variant == DOT ? tide_dot : tide_outer)(c->ctx, a, b, tl_result(c, 0));
}

static tide_status cross(tl_call *c)
{
    const tide_tensor *a, *b;
    int64_t dim = -1;
    TD_TRY(tl_take_pair(c, &a, &b));
    TD_TRY(tl_take_dim(c, &dim));
    return tide_cross(c->ctx, a, b, dim, tl_result(c, 0));
}

static tide_status cdist(tl_call *c)
{
    const tide_tensor *a, *b;
    double p = 2;
    TD_TRY(tl_take_pair(c, &a, &b));
    TD_TRY(tl_take_optional_number(c, TL_OPTION_p, &p));
    return tide_cdist(c->ctx, a, b, p, tl_result(c, 0));
}

/* ---- einsum(equation, a, b, ...) or einsum(equation, { a, b, ... }) ---- */

static bool operands_are_listed(const tl_call *c)
{
    if (c->total != 2 || lua_type(c->L, 2) != LUA_TTABLE)
        return false;
    bool listed = lua_rawgeti(c->L, 2, 1) == LUA_TUSERDATA;
    lua_pop(c->L, 1);
    return listed;
}

/* Pushes operand `i`, counted from 0, and gives its index. */
static int push_operand(const tl_call *c, bool listed, size_t i)
{
    if (listed)
        lua_rawgeti(c->L, 2, (lua_Integer)i + 1);
    else
        lua_pushvalue(c->L, (int)i + 2);
    return lua_gettop(c->L);
}

/* Gives every operand an owner in `operands`, which starts out as NULLs. */
static tide_status read_operands(tl_call *c, bool listed, tide_tensor **operands, size_t count)
{
    tl_company others = {0};
    for (size_t i = 0; i < count; i++, lua_pop(c->L, 1)) {
        const tide_tensor *x;
        TD_TRY(meet(c, push_operand(c, listed, i), "an operand", &others, &x));
        operands[i] = x ? tide_retain(x) : NULL;
        tl_release_temporaries(c);
    }
    for (size_t i = 0; i < count; i++, lua_pop(c->L, 1)) {
        int index = push_operand(c, listed, i);
        if (lua_type(c->L, index) == LUA_TTABLE)
            TD_TRY(tl_check_list_keys(c, index, lua_rawlen(c->L, index)));
        if (!operands[i])
            TD_TRY(tl_nested_beside(c, index, others, &operands[i]));
    }
    return TIDE_OK;
}

static tide_status einsum(tl_call *c)
{
    const char *equation;
    TD_TRY(tl_read_string(c, tl_take(c), "the equation", &equation));
    TD_TRY(tl_make_room(c));
    bool listed = operands_are_listed(c);
    size_t count = listed ? lua_rawlen(c->L, 2) : (size_t)c->positional - 1;
    void *room;
    TD_TRY(tl_push_array(c, count, sizeof(tide_tensor *), &room));
    tide_tensor **operands = room;
    tide_status status = read_operands(c, listed, operands, count);
    if (status == TIDE_OK)
        status = tide_einsum(c->ctx, equation, (const tide_tensor *const *)operands, count, tl_result(c, 0));
    for (size_t i = 0; i < count; i++)
        tide_release(c->ctx, operands[i]);
    return status;
}

const tl_entry tl_product_entries[] = {
    {"matmul", matmul, 2, 1, TL_WITH(out), TL_BOTH, 0},
    {"dot", of_vectors, 2, 1, 0, TL_BOTH, DOT},
    {"outer", of_vectors, 2, 1, 0, TL_BOTH, OUTER},
    {"cross", cross, 3, 1, TL_WITH(dim), TL_BOTH, 0},
    {"cdist", cdist, 3, 1, TL_WITH(p), TL_BOTH, 0},
    {"einsum", einsum, TL_ANY, 1, 0, TL_MODULE, 0},
    {0},
};
