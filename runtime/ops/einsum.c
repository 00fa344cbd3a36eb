/* einsum, as views, sums and products of pairs. The order of the pairs follows from the labels, never from sizes. */
#include "ops/equation.h"
#include "ops/matrices.h"

/* The search for the best pair is quadratic, so it looks at only this many terms. */
enum { SEARCHED_TERMS = 32 };

/* The terms that are still to be multiplied. It owns their tensors. */
typedef struct contraction {
    tide_context *ctx;
    td_equation equation;
    tide_dtype dtype;
    size_t count;
    tide_tensor **tensors;
    td_subscripts *subscripts;
} contraction;

typedef tide_status (*view_op)(tide_context *ctx, const tide_tensor *x, const tide_list *list, tide_tensor **out);

static bool has_label(td_labels set, int label)
{
    return (set >> label) & 1;
}

/* Puts `*made` in the place of term `i`, if `status` is good. */
static tide_status replace(contraction *c, size_t i, tide_status status, tide_tensor *const *made)
{
    TD_TRY(status);
    tide_release(c->ctx, c->tensors[i]);
    c->tensors[i] = *made;
    return TIDE_OK;
}

static tide_status change(contraction *c, size_t i, view_op op, const tide_list *list)
{
    tide_tensor *made;
    return replace(c, i, op(c->ctx, c->tensors[i], list, &made), &made);
}

static tide_list as_list(const td_shape *shape)
{
    tide_list list = {.count = shape->rank};
    for (int axis = 0; axis < shape->rank; axis++)
        list.items[axis] = td_encode_dim(shape->at[axis]);
    return list;
}

/* Gives term `i` the sizes of some labels, by `op`. Those that are not in `present` get size 1. */
static tide_status resize(contraction *c, size_t i, view_op op, const td_subscripts *labels, td_labels present)
{
    td_shape shape = {.rank = labels->rank};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.at[axis] = has_label(present, labels->at[axis]) ? c->equation.sizes[labels->at[axis]] : td_dim_of(1);
    tide_list sizes = as_list(&shape);
    return change(c, i, op, &sizes);
}

/* Appends the labels of `from` that are in a set. */
static void append(td_subscripts *to, const td_subscripts *from, td_labels set)
{
    for (int axis = 0; axis < from->rank; axis++)
        if (has_label(set, from->at[axis]))
            to->at[to->rank++] = from->at[axis];
}

static void keep_labels(td_subscripts *subscripts, td_labels set)
{
    td_subscripts all = *subscripts;
    subscripts->rank = 0;
    append(subscripts, &all, set);
}

/* Puts the axes of term `i` in the order of `wanted`, which may have further labels. */
static tide_status reorder(contraction *c, size_t i, const td_subscripts *wanted)
{
    tide_list dims = {0};
    for (int place = 0; place < wanted->rank; place++) {
        int axis = td_find_label(&c->subscripts[i], wanted->at[place]);
        if (axis >= 0)
            dims.items[dims.count++] = axis + 1;
    }
    return change(c, i, tide_permute, &dims);
}

/* ---- One term ---- */

static tide_status take_diagonals(contraction *c, size_t i)
{
    td_subscripts *own = &c->subscripts[i];
    for (int axis = 1; axis < own->rank; axis++) {
        int twin = td_find_label(own, own->at[axis]), kept = 0;
        if (twin == axis)
            continue;
        tide_tensor *made;
        TD_TRY(replace(c, i, tide_diagonal(c->ctx, c->tensors[i], 0, twin + 1, axis + 1, &made), &made));
        uint8_t label = own->at[axis];
        for (int other = 0; other < own->rank; other++)
            if (other != axis && other != twin)
                own->at[kept++] = own->at[other];
        own->at[kept] = label;
        own->rank--;
        axis = 0;
    }
    return TIDE_OK;
}

/* Sums over the labels that nothing else needs. */
static tide_status sum_all_but(contraction *c, size_t i, td_labels needed)
{
    tide_list dims = {0};
    for (int axis = 0; axis < c->subscripts[i].rank; axis++)
        if (!has_label(needed, c->subscripts[i].at[axis]))
            dims.items[dims.count++] = axis + 1;
    if (dims.count == 0)
        return TIDE_OK;
    tide_reduce_options options = TIDE_REDUCE_DEFAULTS;
    options.dims = &dims;
    options.dtype = c->dtype;
    keep_labels(&c->subscripts[i], needed);
    tide_tensor *made;
    return replace(c, i, tide_reduce(c->ctx, TIDE_SUM, c->tensors[i], &options, &made), &made);
}

/* ---- Two terms ---- */

/* A 0-d term stays so, which lets it go to any device. */
static tide_status align(contraction *c, size_t i, const td_subscripts *labels)
{
    if (c->subscripts[i].rank == 0)
        return TIDE_OK;
    TD_TRY(reorder(c, i, labels));
    return resize(c, i, tide_reshape, labels, td_label_set(&c->subscripts[i]));
}

/* Makes term `i` a batch of matrices, whose rows and whose columns each run over a group of labels. */
static tide_status make_matrices(contraction *c, size_t i, const td_subscripts groups[3])
{
    td_subscripts order = {0};
    td_shape shape = {0};
    for (int g = 0; g < 3; g++) {
        td_shape sizes = {.rank = groups[g].rank};
        for (int axis = 0; axis < sizes.rank; axis++)
            sizes.at[axis] = c->equation.sizes[groups[g].at[axis]];
        append(&order, &groups[g], ~(td_labels)0);
        td_dim count;
        TD_TRY(td_dims_count(c->ctx, td_shape_dims(&sizes), &count));
        if (g == 0)
            shape = sizes;
        else
            TD_TRY(td_shape_insert(c->ctx, &shape, shape.rank, count));
    }
    TD_TRY(reorder(c, i, &order));
    tide_list sizes = as_list(&shape);
    return change(c, i, tide_reshape, &sizes);
}

/* Makes term `i` the product of terms `i` and `j`, summed over the labels that are not `needed`. */
static tide_status multiply_pair(contraction *c, size_t i, size_t j, td_labels needed)
{
    td_labels left = td_label_set(&c->subscripts[i]), right = td_label_set(&c->subscripts[j]);
    if (__builtin_popcountll((left | right) & needed) > TIDE_MAX_DIMS)
        return td_fail(c->ctx, TIDE_BAD_SHAPE, "a product on the way would have more than %d dims", TIDE_MAX_DIMS);
    td_subscripts batch = {0}, rows = {0}, summed = {0}, columns = {0};
    append(&batch, &c->subscripts[i], right & needed);
    append(&rows, &c->subscripts[i], ~right);
    append(&summed, &c->subscripts[i], right & ~needed);
    append(&columns, &c->subscripts[j], ~left);
    td_subscripts result = batch;
    append(&result, &rows, left);
    append(&result, &columns, right);

    tide_tensor *made;
    if (summed.rank == 0) {
        TD_TRY(align(c, i, &result));
        TD_TRY(align(c, j, &result));
        const tide_value both[TIDE_MAX_ARITY] = {{.tensor = c->tensors[i]}, {.tensor = c->tensors[j]}};
        TD_TRY(replace(c, i, tide_map(c->ctx, &td_ops[TD_OP_mul], both, &made), &made));
    } else {
        TD_TRY(make_matrices(c, i, (td_subscripts[]){batch, rows, summed}));
        TD_TRY(make_matrices(c, j, (td_subscripts[]){batch, summed, columns}));
        TD_TRY(replace(c, i, tide_matmul(c->ctx, c->tensors[i], c->tensors[j], &made), &made));
        TD_TRY(resize(c, i, tide_reshape, &result, left | right));
    }
    c->subscripts[i] = result;
    return TIDE_OK;
}

/* ---- All the terms ---- */

/* The labels that are in at least two terms, and in at least three. The output counts as two. */
typedef struct census {
    td_labels twice, thrice;
} census;

static census take_census(const contraction *c)
{
    td_labels once = td_label_set(&c->equation.output);
    census found = {once, 0};
    for (size_t i = 0; i < c->count; i++) {
        td_labels own = td_label_set(&c->subscripts[i]);
        found.thrice |= found.twice & own;
        found.twice |= once & own;
        once |= own;
    }
    return found;
}

/* Multiplies the pair whose product has the fewest dims; of those, the first that sums over the most. */
static tide_status multiply_best_pair(contraction *c)
{
    td_labels elsewhere = take_census(c).thrice, best_needed = 0;
    size_t best_i = 0, best_j = 1;
    int best = INT32_MAX;
    for (size_t j = 1; j < c->count && j < SEARCHED_TERMS; j++) {
        for (size_t i = 0; i < j; i++) {
            td_labels left = td_label_set(&c->subscripts[i]), right = td_label_set(&c->subscripts[j]);
            td_labels summed = left & right & ~elsewhere, needed = (left | right) & ~summed;
            int cost = __builtin_popcountll(needed) * TD_MAX_LABELS - __builtin_popcountll(summed);
            if (cost < best)
                best = cost, best_i = i, best_j = j, best_needed = needed;
        }
    }
    TD_TRY(multiply_pair(c, best_i, best_j, best_needed));
    tide_release(c->ctx, c->tensors[best_j]);
    c->count--;
    c->tensors[best_j] = c->tensors[c->count];
    c->subscripts[best_j] = c->subscripts[c->count];
    return TIDE_OK;
}

static tide_status contract(contraction *c, tide_tensor **out)
{
    td_labels shared = take_census(c).twice;
    /* A plain sum of integers is int64, as that of sum() is. */
    if (c->count == 1 && !td_is_float(c->dtype) && td_label_set(&c->subscripts[0]) != shared)
        c->dtype = TIDE_INT64;
    for (size_t i = 0; i < c->count; i++) {
        tide_tensor *made;
        TD_TRY(take_diagonals(c, i));
        TD_TRY(sum_all_but(c, i, shared));
        TD_TRY(replace(c, i, tide_to(c->ctx, c->tensors[i], c->dtype, c->tensors[i]->device, &made), &made));
        TD_TRY(resize(c, i, tide_broadcast_to, &c->subscripts[i], shared));
    }
    while (c->count > 1)
        TD_TRY(multiply_best_pair(c));
    TD_TRY(reorder(c, 0, &c->equation.output));
    *out = tide_retain(c->tensors[0]);
    return TIDE_OK;
}

tide_status tide_einsum(tide_context *ctx, const char *equation, const tide_tensor *const *operands, size_t count,
                        tide_tensor **out)
{
    if (count == 0)
        return td_fail(ctx, TIDE_BAD_ARGUMENT, "it takes an equation and at least one operand");
    contraction c = {.ctx = ctx, .dtype = TIDE_AUTO, .count = count};
    tide_device device = TIDE_EVERY_DEVICE;
    for (size_t i = 0; i < count; i++) {
        c.dtype = td_promote(c.dtype, operands[i]->dtype);
        if (!td_goes_anywhere(operands[i]))
            TD_TRY(td_require_same_device(ctx, operands[i], &device));
    }
    void *block;
    size_t bytes = count * (sizeof(tide_tensor *) + sizeof(td_subscripts));
    TD_TRY(td_allocate(ctx, bytes, 0, &block));
    c.tensors = block;
    c.subscripts = (td_subscripts *)(c.tensors + count);
    for (size_t i = 0; i < count; i++)
        c.tensors[i] = tide_retain(operands[i]);
    tide_status status = td_read_equation(ctx, equation, operands, count, &c.equation, c.subscripts);
    if (status == TIDE_OK)
        status = contract(&c, out);
    for (size_t i = 0; i < c.count; i++)
        tide_release(ctx, c.tensors[i]);
    td_deallocate(&ctx->allocator, block, bytes, 0);
    return status;
}
