#include "ops/formula.h"

#include "core/context.h"
#include "ops/create.h"
#include "ops/operands.h"

static const td_term *argument(const td_term *term, int position)
{
    return position == 0 ? term->first : position == 1 ? term->second : term->third;
}

/* NOLINTBEGIN(misc-no-recursion): terms are fixed in the source, and a few deep */

unsigned td_leaves_of(const td_term *term)
{
    unsigned used = term->what <= TD_TERM_LEAF ? 1u << (TD_TERM_LEAF - term->what) : 0;
    for (int i = 0; term->what >= 0 && i < td_ops[term->what].arity; i++)
        used |= td_leaves_of(argument(term, i));
    return used;
}

typedef struct computation {
    td_spec result;
    const td_term *term;
    tide_dtype working;
    unsigned used; /* the node's inputs are these leaves */
    double parameter;
} computation;

static const tide_value *leaf_of(const td_node *node, const td_term *term)
{
    const computation *how = node->attributes;
    return &node->inputs[__builtin_popcount(how->used & (td_leaves_of(term) - 1))];
}

static tide_scalar number_of(const computation *how, const td_term *term)
{
    return td_real(term->what == TD_TERM_NUMBER ? term->number : how->parameter);
}

static tide_dtype argument_dtype(const computation *how, const tide_op *op, int position)
{
    return op->rule == TD_RULE_LOGIC || position == td_condition_operand(op->rule) ? TIDE_BOOL : how->working;
}

/* ---- As one kernel ---- */

static bool are_same(const td_term *a, const td_term *b)
{
    bool same = a->what == b->what && a->number == b->number;
    for (int i = 0; same && a->what >= 0 && i < td_ops[a->what].arity; i++)
        same = are_same(argument(a, i), argument(b, i));
    return same;
}

typedef struct emitter {
    td_kernel *kernel;
    const td_node *node;
    const td_term *terms[TD_MAX_INSTRUCTIONS]; /* by the value that each has been given */
} emitter;

static td_value emit(emitter *e, const td_term *term)
{
    const computation *how = e->node->attributes;
    td_value value, arguments[TIDE_MAX_ARITY] = {0};
    for (value = 0; value < e->kernel->instruction_count; value++)
        if (e->terms[value] && are_same(e->terms[value], term))
            return value;
    if (term->what >= 0) {
        const tide_op *op = &td_ops[term->what];
        for (int i = 0; i < op->arity; i++)
            arguments[i] = td_emit_cast(e->kernel, emit(e, argument(term, i)), argument_dtype(how, op, i));
        value = td_emit_apply(e->kernel, op->id, arguments);
    } else if (term->what <= TD_TERM_LEAF) {
        tide_value leaf = *leaf_of(e->node, term);
        value =
            td_emit_value(e->kernel, leaf, leaf.tensor && leaf.tensor->dtype == TIDE_BOOL ? TIDE_BOOL : how->working);
    } else {
        value = td_emit_constant(e->kernel, number_of(how, term), how->working);
    }
    e->terms[value] = term;
    return value;
}

static tide_status lower_formula(tide_context *ctx, const td_node *node, td_lowering *lowering)
{
    const computation *how = node->attributes;
    td_shape space;
    TD_TRY(td_broadcast_inputs(ctx, node, &space));
    td_kernel *k = td_start_lowering(lowering, td_shape_dims(&space));
    td_value value = td_emit_cast(k, emit(&(emitter){k, node, {NULL}}, how->term), how->working);
    td_axes summed = td_repeated_axes(td_shape_dims(&space), td_shape_dims(&how->result.shape));
    td_store_result(lowering, 0, 0, summed ? td_emit_reduced(k, TD_FOLD_sum, value, summed) : value);
    return TIDE_OK;
}

static const td_primitive FORMULA = {"formula", td_infer_given, .lower = lower_formula, .elementwise = true,
                                     TD_SHAPED(computation, result.shape)};

/* ---- Op by op ---- */

static tide_status apply(tide_context *ctx, const td_node *node, const td_term *term, tide_dtype dtype,
                         tide_tensor **out)
{
    const computation *how = node->attributes;
    if (term->what < 0) {
        tide_value leaf =
            term->what <= TD_TERM_LEAF ? *leaf_of(node, term) : (tide_value){.number = number_of(how, term)};
        return leaf.tensor ? tide_to(ctx, leaf.tensor, dtype, how->result.device, out)
                           : tide_full(ctx, &(tide_list){0}, leaf.number, dtype, TIDE_CPU, out);
    }
    const tide_op *op = &td_ops[term->what];
    td_chain c = TD_CHAIN(ctx);
    tide_value arguments[TIDE_MAX_ARITY] = {{0}};
    for (int i = 0; i < op->arity; i++)
        arguments[i].tensor = TD_STEP(&c, apply, node, argument(term, i), argument_dtype(how, op, i));
    const tide_tensor *value = TD_STEP(&c, tide_map, op, arguments);
    return td_end_chain(&c, TD_STEP(&c, td_convert, value, dtype, value->device), out);
}

/* NOLINTEND(misc-no-recursion) */

tide_status td_compute(tide_context *ctx, const td_formula *formula, const td_spec *like, tide_tensor **out)
{
    computation how = {{like->dtype, formula->leaves[0].tensor->device, {0}},
                       formula->term,
                       td_arithmetic_dtype(like->dtype),
                       td_leaves_of(formula->term),
                       formula->parameter};
    tide_value inputs[TD_MAX_INPUTS];
    td_node node = {&FORMULA, inputs, 0, 1, &how};
    bool is_tracked = false;
    for (int i = 0; i < TD_MOST_LEAVES; i++) {
        const tide_value *leaf = &formula->leaves[i];
        if (!(how.used >> i & 1))
            continue;
        inputs[node.input_count++] = *leaf;
        is_tracked |= leaf->tensor && td_is_tracked(leaf->tensor);
        if (leaf->tensor && !leaf->weak)
            how.working = td_promote(how.working, leaf->tensor->dtype);
    }
    if (!how.used)
        return td_constant(ctx, formula->term->number, like->dtype, out);
    TD_TRY(td_broadcast_inputs(ctx, &node, &how.result.shape));
    td_axes summed = td_repeated_axes(td_shape_dims(&how.result.shape), td_shape_dims(&like->shape));
    if (is_tracked && !ctx->tape.is_off) {
        td_chain c = TD_CHAIN(ctx);
        const tide_tensor *value = TD_STEP(&c, apply, &node, formula->term, how.working);
        value = summed ? TD_STEP(&c, td_reduce_axes, TIDE_SUM, value, summed) : value;
        return td_end_chain(&c, TD_STEP(&c, td_convert, value, like->dtype, value->device), out);
    }
    for (int axis = 0; axis < how.result.shape.rank; axis++)
        if (td_has_axis(summed, axis))
            how.result.shape.at[axis] = td_dim_of(1);
    return td_apply(ctx, &node, NULL, out);
}

const tide_tensor *td_formula_for(td_chain *c, const td_pullback *p, int input, const td_formula *formula)
{
    if (formula->term->what == TD_TERM_LEAF)
        return formula->leaves[0].tensor;
    td_spec like = td_spec_of_output(p->like[input]);
    return TD_STEP(c, td_compute, formula, &like);
}
