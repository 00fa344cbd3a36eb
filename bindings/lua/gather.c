/* The functions that take an index tensor, or count into bins. */
#include "core/dtype.h"
#include "core/util.h"
#include "module.h"
#include "take.h"

enum { INDEX_SELECT, GATHER };
/* A scatter's variant is one of these, with IN_PLACE or without. */
enum { SCATTER, SCATTER_ADD, SCATTER_REDUCE, INDEX_ADD, IN_PLACE };

static tide_status take_index(tl_call *c, tide_device device, const tide_tensor **index)
{
    int at = tl_take(c);
    if (at != 0 && lua_type(c->L, at) == LUA_TBOOLEAN)
        return tl_refuse(c, "the index is a plain boolean; x == y tests identity, so use x:eq(y)");
    return tl_read_beside(c, at, "the index", TIDE_INT64, device, index);
}

static tide_status gather(tl_call *c)
{
    const tide_tensor *x, *index;
    int64_t dim = 0;
    TD_TRY(tl_take_tensor(c, &x));
    TD_TRY(tl_take_dim(c, &dim));
    TD_TRY(take_index(c, tide_device_of(x), &index));
    return (c->function->entry.variant == GATHER ? tide_gather : tide_index_select)(c->ctx, x, dim, index,
                                                                                    tl_result(c, 0));
}

static tide_status take_combine(tl_call *c, tide_combine *combine, bool *include_self)
{
    static const char *const names[] = {"sum", "prod", "mean", "amax", "amin", "max", "min"};
    static const tide_combine meanings[] = {TIDE_COMBINE_SUM, TIDE_COMBINE_PROD, TIDE_COMBINE_MEAN, TIDE_COMBINE_MAX,
                                            TIDE_COMBINE_MIN, TIDE_COMBINE_MAX,  TIDE_COMBINE_MIN};
    int choice;
    TD_TRY(tl_read_choice(c, tl_take_optional(c), "the reduction", names, TD_COUNT(names), &choice));
    *combine = meanings[choice];
    return tl_option_boolean(c, TL_OPTION_include_self, include_self);
}

static tide_status scatter(tl_call *c)
{
    int which = c->function->entry.variant % IN_PLACE;
    bool in_place = c->function->entry.variant >= IN_PLACE, include_self = true;
    tide_combine combine = which == SCATTER ? TIDE_ASSIGN : TIDE_COMBINE_SUM;
    const tide_tensor *x, *index;
    int64_t dim = 0;
    tide_value source;
    TD_TRY(in_place ? tl_take_destination(c, &x) : tl_take_tensor(c, &x));
    TD_TRY(tl_take_dim(c, &dim));
    TD_TRY(take_index(c, tide_device_of(x), &index));
    TD_TRY(tl_read_source(c, tl_take(c), tide_dtype_of(x), &source));
    if (which == SCATTER_REDUCE)
        TD_TRY(take_combine(c, &combine, &include_self));
    if (!in_place) {
        TD_TRY(tide_clone(c->ctx, x, tl_result(c, 0)));
        x = *tl_result(c, 0);
    }
    tide_status status = which == INDEX_ADD ? tide_index_add(c->ctx, x, dim, index, source)
                                            : tide_scatter(c->ctx, x, dim, index, source, combine, include_self);
    return in_place ? tl_return_index(c, status, 1) : status;
}

static tide_status nonzero(tl_call *c)
{
    const tide_tensor *x;
    TD_TRY(tl_take_tensor(c, &x));
    return tide_nonzero(c->ctx, x, tl_result(c, 0));
}

static tide_status one_hot(tl_call *c)
{
    const tide_tensor *index;
    int64_t classes;
    tl_placement to = {0};
    TD_TRY(take_index(c, TIDE_CPU, &index));
    int given = tl_take_optional(c);
    if (given != 0)
        TD_TRY(tl_read_size(c, given, "the number of classes", &classes));
    TD_TRY(tl_option_placement(c, &to));
    return tide_one_hot(c->ctx, index, given != 0 ? &classes : NULL, to.dtype, tl_result(c, 0));
}

static tide_status option_weights(tl_call *c, const tide_tensor *x, const tide_tensor **weights)
{
    *weights = NULL;
    if (!tl_has(c, TL_OPTION_weights))
        return TIDE_OK;
    return tl_read_beside(c, c->options[TL_OPTION_weights], "the weights", TIDE_FLOAT64, tide_device_of(x), weights);
}

static tide_status bincount(tl_call *c)
{
    const tide_tensor *index, *weights;
    int64_t size;
    TD_TRY(take_index(c, TIDE_CPU, &index));
    TD_TRY(option_weights(c, index, &weights));
    if (tl_has(c, TL_OPTION_size))
        TD_TRY(tl_read_size(c, c->options[TL_OPTION_size], "the size", &size));
    return tide_bincount(c->ctx, index, weights, tl_has(c, TL_OPTION_size) ? &size : NULL, tl_result(c, 0));
}

static tide_status read_range(tl_call *c, int index, double range[2])
{
    if (lua_type(c->L, index) != LUA_TTABLE || lua_rawlen(c->L, index) != 2)
        return tl_mismatch(c, index, "the range", "{ low, high }");
    for (int i = 0; i < 2; i++, lua_pop(c->L, 1)) {
        lua_rawgeti(c->L, index, i + 1);
        TD_TRY(tl_read_number(c, -1, "an end of the range", &range[i]));
    }
    return TIDE_OK;
}

/* The bins are a count, or their edges. */
static tide_status take_edges(tl_call *c, const tide_tensor *x, tide_tensor **out)
{
    int at = tl_take(c);
    const tl_handle *handle = at != 0 ? tl_to_handle(c->L, c->function->state, at) : NULL;
    bool has_range = tl_has(c, TL_OPTION_range);
    if (handle ? handle->tensor && tide_ndim(handle->tensor) > 0
               : at != 0 && at <= c->positional && lua_istable(c->L, at)) {
        const tide_tensor *edges;
        tide_dtype dtype = td_is_float(tide_dtype_of(x)) ? tide_dtype_of(x) : TIDE_FLOAT64;
        if (has_range)
            return tl_refuse(c, "the bins are given by their edges, so they take no range");
        TD_TRY(tl_read_beside(c, at, "the edges", dtype, tide_device_of(x), &edges));
        return tide_clone(c->ctx, edges, out);
    }
    int64_t bins;
    double range[2];
    TD_TRY(tl_read_integer(c, at <= c->positional ? at : 0, "the number of bins", &bins));
    if (has_range)
        TD_TRY(read_range(c, c->options[TL_OPTION_range], range));
    return tide_histogram_edges(c->ctx, x, bins, has_range ? range : NULL, out);
}

static tide_status histogram(tl_call *c)
{
    const tide_tensor *x, *weights;
    TD_TRY(tl_take_tensor(c, &x));
    TD_TRY(take_edges(c, x, tl_result(c, 1)));
    TD_TRY(option_weights(c, x, &weights));
    return tide_histogram(c->ctx, x, *tl_result(c, 1), weights, tl_result(c, 0));
}

#define SCATTERS(name, most, options, variant)                                              \
    {name, scatter, most, 1, TL_WITH(dim) | (options), TL_BOTH, variant},                   \
    {                                                                                       \
        name "_", scatter, most, 0, TL_WITH(dim) | (options), TL_BOTH, IN_PLACE + (variant) \
    }

const tl_entry tl_gather_entries[] = {
    {"index_select", gather, 3, 1, TL_WITH(dim), .variant = INDEX_SELECT},
    {"gather", gather, 3, 1, TL_WITH(dim), .variant = GATHER},
    SCATTERS("scatter", 4, 0, SCATTER),
    SCATTERS("scatter_add", 4, 0, SCATTER_ADD),
    SCATTERS("scatter_reduce", 5, TL_WITH(include_self), SCATTER_REDUCE),
    SCATTERS("index_add", 4, 0, INDEX_ADD),
    {"nonzero", nonzero, 1, .results = 1},
    {"one_hot", one_hot, 2, 1, .options = TL_WITH(dtype)},
    {"bincount", bincount, 1, 1, .options = TL_WITH(weights) | TL_WITH(size)},
    {"histogram", histogram, 2, 2, .options = TL_WITH(weights) | TL_WITH(range)},
    {0},
};
