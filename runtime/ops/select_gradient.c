/* The gradients of gathers and scatters. */
#include "ops/gradient.h"
#include "ops/select.h"
#include "ops/view.h"

const tide_tensor *td_scatter_back(td_chain *c, const td_pullback *p, int input, td_selection selection,
                                   const tide_tensor *index)
{
    const tide_tensor *sum = td_room_to_add(c, p, input);
    TD_DO(c, td_scatter, sum, selection, index, td_tensor_value(p->gradients[0]), TD_ADD);
    return sum;
}

static const tide_tensor *pull_gather(td_chain *c, const td_pullback *p, int input)
{
    return td_scatter_back(c, p, input, *(const td_selection *)p->attributes, p->inputs[1].tensor);
}

const td_gradient td_gather_gradient = {pull_gather, .needs = {TD_NEEDS_INPUT(1)}};

static const tide_tensor *pull_compact(td_chain *c, const td_pullback *p, int input)
{
    const tide_tensor *places = TD_STEP(c, td_compact, NULL, p->inputs[0].tensor);
    return td_scatter_back(c, p, input, (td_selection){td_all_axes(p->like[input]->dims.rank), .distinct = true},
                           places);
}

const td_gradient td_compact_gradient = {pull_compact, .needs = {0, TD_NEEDS_INPUT(0)}};

/* ---- scatter ---- */

enum { INDEX, SOURCE, TABLE };

typedef struct scatter {
    td_chain *c;
    const td_scattering *how;
    const tide_tensor *index;
} scatter;

static const tide_tensor *picked(scatter s, const tide_tensor *table)
{
    return TD_STEP(s.c, td_gather, table, s.how->selection, s.index);
}

static const tide_tensor *combined(scatter s, const tide_tensor *table, const tide_tensor *source, td_move how)
{
    table = TD_STEP(s.c, tide_clone, table);
    TD_DO(s.c, td_scatter, table, s.how->selection, s.index, td_tensor_value(source), how);
    return table;
}

/* A source for each element may be larger than the index, and only this part of it is used. */
static const tide_tensor *used_part(scatter s, const tide_tensor *source)
{
    for (int axis = 0; source && s.how->selection.place == TD_ALONG && axis < source->rank; axis++)
        if (td_size(source, axis) > td_size(s.index, axis))
            source = TD_STEP(s.c, td_window, source, axis, td_dim_of(0), s.index->sizes[axis], false);
    return source;
}

/* Of the values that are put in one place, only the last has any effect. Turns are counted along the index alone. */
static const tide_tensor *only_last(scatter s, const tide_tensor *g)
{
    td_selection selection = s.how->selection;
    if (!g || selection.distinct || s.index->count <= 1)
        return g;
    td_spec table = s.how->table;
    table.dtype = TIDE_INT64;
    for (int axis = 0; selection.place != TD_ALONG && axis < table.shape.rank; axis++)
        if (!td_has_axis(selection.axes, axis))
            table.shape.at[axis] = td_dim_of(1);
    td_shape shape;
    TD_DO(s.c, td_selected_shape, td_shape_dims(&table.shape), selection, s.index, &shape);
    const tide_tensor *turns =
        TD_STEP(s.c, tide_range, td_integer(1), td_integer(s.index->count), td_integer(1), TIDE_INT64, g->device);
    turns = TD_STEP(s.c, td_reshape_to, turns, td_shape_dims(&shape));
    const tide_tensor *latest = TD_STEP(s.c, td_filled, &table, td_integer(0));
    TD_DO(s.c, td_scatter, latest, selection, s.index, td_tensor_value(turns), TD_PUT);
    latest = picked(s, latest);
    const tide_tensor *is_last = TD_MAP(s.c, eq, TD_TENSOR(latest), TD_TENSOR(turns));
    return TD_MAP(s.c, where, TD_TENSOR(is_last), TD_TENSOR(g), TD_INTEGER(0));
}

static const tide_tensor *as_ones(td_chain *c, const tide_tensor *truth, const tide_tensor *like)
{
    return TD_STEP(c, td_convert, truth, td_arithmetic_dtype(like->dtype), truth->device);
}

/* The values that tie for a maximum or a minimum share its gradient. */
static const tide_tensor *pull_extreme(scatter s, const td_pullback *p, int input, const tide_tensor *source)
{
    td_chain *c = s.c;
    const tide_tensor *y = p->results[0], *reached = picked(s, y);
    const tide_tensor *sent = TD_MAP(c, eq, TD_TENSOR(source), TD_TENSOR(reached)),
                      *stayed = TD_MAP(c, eq, p->inputs[TABLE], TD_TENSOR(y));
    const tide_tensor *own = as_ones(c, stayed, y), *others = as_ones(c, sent, y),
                      *ties = combined(s, own, others, TD_ADD);
    const tide_tensor *share = TD_MAP(c, div, TD_TENSOR(p->gradients[0]), TD_TENSOR(ties));
    share = input == TABLE ? share : picked(s, share);
    return TD_MAP(c, where, TD_TENSOR(input == TABLE ? stayed : sent), TD_TENSOR(share), TD_INTEGER(0));
}

/* The product of the other factors is that of all that are not 0, over its own, unless one of the others is 0. */
static const tide_tensor *pull_product(scatter s, const td_pullback *p, int input, const tide_tensor *source)
{
    td_chain *c = s.c;
    const tide_tensor *g = p->gradients[0], *factors[] = {source, p->inputs[TABLE].tensor}, *zeros[2];
    for (int i = 0; i < 2; i++) {
        const tide_tensor *is_zero = TD_MAP(c, eq, TD_TENSOR(factors[i]), TD_INTEGER(0));
        zeros[i] = as_ones(c, is_zero, g);
        factors[i] = TD_MAP(c, where, TD_TENSOR(is_zero), TD_INTEGER(1), TD_TENSOR(factors[i]));
    }
    const tide_tensor *all = combined(s, factors[1], factors[0], TD_MULTIPLY),
                      *count = combined(s, zeros[1], zeros[0], TD_ADD);
    all = TD_MAP(c, mul, TD_TENSOR(all), TD_TENSOR(g));
    if (input == SOURCE) {
        all = picked(s, all);
        count = picked(s, count);
    }
    const tide_tensor *others = TD_MAP(c, div, TD_TENSOR(all), TD_TENSOR(factors[input == TABLE])),
                      *counts = TD_MAP(c, eq, TD_TENSOR(count), TD_TENSOR(zeros[input == TABLE]));
    return TD_MAP(c, where, TD_TENSOR(counts), TD_TENSOR(others), TD_INTEGER(0));
}

static const tide_tensor *pull_combination(scatter s, const td_pullback *p, int input)
{
    const tide_tensor *g = p->gradients[0], *source = p->inputs[SOURCE].tensor;
    if (s.how->how == TD_ADD)
        return input == TABLE ? g : picked(s, g);
    if (s.how->how == TD_PUT && input == SOURCE)
        return only_last(s, picked(s, g));
    if (s.how->how == TD_PUT) {
        g = td_gradient_to_change(s.c, p);
        TD_DO(s.c, td_scatter, g, s.how->selection, s.index, (tide_value)TD_INTEGER(0), TD_PUT);
        return g;
    }
    source = source ? TD_STEP(s.c, td_convert, source, g->dtype, g->device)
                    : TD_STEP(s.c, td_constant, td_as_real(p->inputs[SOURCE].number), g->dtype);
    return (s.how->how == TD_MULTIPLY ? pull_product : pull_extreme)(s, p, input, used_part(s, source));
}

static const tide_tensor *pull_scatter(td_chain *c, const td_pullback *p, int input)
{
    scatter s = {c, p->attributes, p->inputs[INDEX].tensor};
    const tide_tensor *g = pull_combination(s, p, input);
    td_dims dims = p->like[input]->dims;
    if (!g || input == TABLE || s.how->selection.place != TD_ALONG || dims.rank == 0 ||
        td_shapes_equal(c->ctx, dims, td_tensor_dims(g)))
        return g;
    const tide_tensor *sum = td_room_to_add(c, p, input), *part = used_part(s, sum);
    TD_DO(c, tide_map_into, &td_ops[TD_OP_add], ((const tide_value[]){TD_TENSOR(part), TD_TENSOR(g)}), part);
    return sum;
}

static unsigned scatter_needs(const td_node *node, int input)
{
    td_move how = ((const td_scattering *)node->attributes)->how;
    if (how <= TD_ADD)
        return how == TD_ADD && input == TABLE ? 0 : TD_NEEDS_INPUT(INDEX);
    return TD_NEEDS_INPUT(INDEX) | TD_NEEDS_INPUT(SOURCE) | TD_NEEDS_INPUT(TABLE) |
           (how == TD_MULTIPLY ? 0 : TD_NEEDS_RESULT(0));
}

const td_gradient td_scatter_gradient = {pull_scatter, .needs_for = scatter_needs};
