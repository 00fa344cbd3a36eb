/* The functions that give another view of the same elements. */
#include "module.h"
#include "take.h"

enum { RESHAPE, BROADCAST };

static tide_status to_shape(tl_call *c)
{
    const tide_tensor *x;
    tide_list shape;
    TD_TRY(tl_take_tensor(c, &x));
    TD_TRY(tl_take_sizes(c, "a size", 0, &shape));
    return (c->function->entry.variant == RESHAPE ? tide_reshape : tide_broadcast_to)(c->ctx, x, &shape,
                                                                                      tl_result(c, 0));
}

static tide_status expand_as(tl_call *c)
{
    const tide_tensor *x, *other;
    TD_TRY(tl_take_tensor(c, &x));
    TD_TRY(tl_read_tensor(c, tl_take(c), "the other tensor", &other));
    tide_list shape = tide_shape(other);
    return tide_broadcast_to(c->ctx, x, &shape, tl_result(c, 0));
}

/* Two dims, as the next arguments or as `dim = { a, b }`. Those of `pair` that are not 0 are defaults. */
static tide_status take_pair(tl_call *c, int64_t pair[2])
{
    if (!tl_has(c, TL_OPTION_dim)) {
        TD_TRY(tl_take_dim(c, &pair[0]));
        return tl_take_dim(c, &pair[1]);
    }
    tide_list dims;
    TD_TRY(tl_read_list(c, c->options[TL_OPTION_dim], "a dim", &dims));
    if (dims.count != 2 || tl_take_optional(c))
        return tl_refuse(c, "dim = must name both dims, as in { dim = { 1, 2 } }");
    pair[0] = dims.items[0];
    pair[1] = dims.items[1];
    return TIDE_OK;
}

static tide_status flatten(tl_call *c)
{
    const tide_tensor *x;
    int64_t ends[2] = {1, -1};
    TD_TRY(tl_take_tensor(c, &x));
    TD_TRY(take_pair(c, ends));
    return tide_flatten(c->ctx, x, ends[0], ends[1], tl_result(c, 0));
}

static tide_status transpose(tl_call *c)
{
    const tide_tensor *x;
    int64_t dims[2] = {0, 0};
    TD_TRY(tl_take_tensor(c, &x));
    TD_TRY(take_pair(c, dims));
    return tide_transpose(c->ctx, x, dims[0], dims[1], tl_result(c, 0));
}

static tide_status diagonal(tl_call *c)
{
    const tide_tensor *x;
    int64_t offset = 0, dims[2] = {1, 2};
    TD_TRY(tl_take_tensor(c, &x));
    TD_TRY(tl_take_named_integer(c, TL_OPTION_offset, &offset));
    TD_TRY(take_pair(c, dims));
    return tide_diagonal(c->ctx, x, offset, dims[0], dims[1], tl_result(c, 0));
}

static tide_status squeeze(tl_call *c)
{
    const tide_tensor *x;
    tide_list dims;
    const tide_list *chosen;
    TD_TRY(tl_take_tensor(c, &x));
    TD_TRY(tl_take_dims(c, &dims, &chosen));
    return tide_squeeze(c->ctx, x, chosen, tl_result(c, 0));
}

static tide_status permute(tl_call *c)
{
    const tide_tensor *x;
    tide_list dims;
    TD_TRY(tl_take_tensor(c, &x));
    if (tl_has(c, TL_OPTION_dim) && c->positional > 1)
        return tl_refuse(c, "the dims are given twice");
    TD_TRY(tl_has(c, TL_OPTION_dim) ? tl_read_list(c, c->options[TL_OPTION_dim], "a dim", &dims)
                                    : tl_take_list(c, "a dim", 0, &dims));
    return tide_permute(c->ctx, x, &dims, tl_result(c, 0));
}

static tide_status reversed(tl_call *c)
{
    const tide_tensor *x;
    TD_TRY(tl_take_tensor(c, &x));
    tide_list dims = {.count = tide_ndim(x)};
    for (int i = 0; i < dims.count; i++)
        dims.items[i] = dims.count - i;
    return tide_permute(c->ctx, x, &dims, tl_result(c, 0));
}

/* A tensor, a dim, and then a size or an index, if it has a name. */
static tide_status take_along(tl_call *c, const char *first, const tide_tensor **x, int64_t numbers[3])
{
    numbers[0] = 0;
    TD_TRY(tl_take_tensor(c, x));
    TD_TRY(tl_take_dim(c, &numbers[0]));
    if (first)
        TD_TRY(tl_take_size(c, first, &numbers[1]));
    return TIDE_OK;
}

static tide_status unsqueeze(tl_call *c)
{
    const tide_tensor *x;
    int64_t n[3];
    TD_TRY(take_along(c, NULL, &x, n));
    return tide_unsqueeze(c->ctx, x, n[0], tl_result(c, 0));
}

static tide_status select_one(tl_call *c)
{
    const tide_tensor *x;
    int64_t n[3];
    TD_TRY(take_along(c, "the index", &x, n));
    return tide_select(c->ctx, x, n[0], n[1], tl_result(c, 0));
}

static tide_status narrow(tl_call *c)
{
    const tide_tensor *x;
    int64_t n[3];
    TD_TRY(take_along(c, "the first index", &x, n));
    TD_TRY(tl_take_size(c, "the length", &n[2]));
    return tide_narrow(c->ctx, x, n[0], n[1], n[2], tl_result(c, 0));
}

static tide_status unfold(tl_call *c)
{
    const tide_tensor *x;
    int64_t n[3];
    TD_TRY(take_along(c, "the size", &x, n));
    TD_TRY(tl_take_integer(c, "the step", &n[2]));
    return tide_unfold(c->ctx, x, n[0], n[1], n[2], tl_result(c, 0));
}

static tide_status broadcast_shapes(tl_call *c)
{
    tide_list shape = {0}, next;
    while (c->next <= c->total) {
        TD_TRY(tl_read_sizes(c, tl_take(c), "a size", &next));
        TD_TRY(tide_broadcast_shapes(c->ctx, &shape, &next, &shape));
    }
    return tl_return_list(c, shape);
}

const tl_entry tl_view_entries[] = {
    {"reshape", to_shape, TL_ANY, 1, .variant = RESHAPE},
    {"broadcast_to", to_shape, TL_ANY, 1, .variant = BROADCAST},
    {"expand", to_shape, TL_ANY, 1, .variant = BROADCAST},
    {"expand_as", expand_as, 2, .results = 1},
    {"flatten", flatten, 3, 1, .options = TL_WITH(dim)},
    {"transpose", transpose, 3, 1, .options = TL_WITH(dim)},
    {"diagonal", diagonal, 4, 1, .options = TL_WITH(dim) | TL_WITH(offset)},
    {"squeeze", squeeze, 2, 1, .options = TL_WITH(dim)},
    {"permute", permute, TL_ANY, 1, .options = TL_WITH(dim)},
    {"T", reversed, 1, 1, .place = TL_FIELD},
    {"unsqueeze", unsqueeze, 2, 1, .options = TL_WITH(dim)},
    {"select", select_one, 3, 1, .options = TL_WITH(dim)},
    {"narrow", narrow, 4, 1, .options = TL_WITH(dim)},
    {"unfold", unfold, 4, 1, .options = TL_WITH(dim)},
    {"broadcast_shapes", broadcast_shapes, TL_ANY, .place = TL_MODULE},
    {0},
};
