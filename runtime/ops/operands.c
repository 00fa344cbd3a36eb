#include "ops/operands.h"

#include <math.h>

#include "core/context.h"
#include "ops/create.h"

static bool is_weak(tide_value value)
{
    return !value.tensor || value.weak;
}

static tide_kind kind_of(tide_value value)
{
    return value.tensor ? td_kind(value.tensor->dtype) : value.number.kind;
}

/* The dtype that numbers make with no tensor beside them. */
static tide_dtype dtype_alone(const tide_context *ctx, tide_kind kind, td_rule rule)
{
    if (kind == TIDE_KIND_BOOL)
        return TIDE_BOOL;
    return kind == TIDE_KIND_INTEGER && (rule == TD_RULE_BITWISE || rule == TD_RULE_COMPARE) ? TIDE_INT64
                                                                                             : ctx->default_dtype;
}

static tide_dtype promote_values(const tide_context *ctx, const tide_op *op, const tide_value *values)
{
    int count = op->rule == TD_RULE_FIRST || op->rule == TD_RULE_MASK ? 1 : op->arity;
    tide_dtype strong = TIDE_AUTO;
    tide_kind weak = TIDE_KIND_BOOL;
    for (int i = op->rule == TD_RULE_WHERE; i < count; i++) {
        if (!is_weak(values[i]))
            strong = td_promote(strong, values[i].tensor->dtype);
        else if (kind_of(values[i]) > weak)
            weak = kind_of(values[i]);
    }
    if (strong == TIDE_AUTO)
        return dtype_alone(ctx, weak, op->rule);
    if (weak <= td_kind(strong))
        return strong;
    return weak == TIDE_KIND_INTEGER ? TIDE_INT64 : ctx->default_dtype;
}

static tide_status run_fits(tide_context *ctx, const td_node *node, const tide_tensor *const *results)
{
    (void)results;
    return td_require_value_fits(ctx, node->inputs[0], *(const tide_dtype *)node->attributes);
}

static const td_primitive FITS = {"fits", td_infer_nothing, .run = run_fits, .has_effect = true, TD_PLAIN(tide_dtype)};

tide_status td_require_value_fits(tide_context *ctx, tide_value value, tide_dtype dtype)
{
    if (!is_weak(value) || td_kind(dtype) != TIDE_KIND_INTEGER)
        return TIDE_OK;
    if (!value.tensor)
        return td_require_holds(ctx, dtype, value.number);
    if (td_promote(value.tensor->dtype, dtype) == dtype)
        return TIDE_OK;
    if (td_is_traced(value.tensor))
        return td_apply(ctx, &(td_node){&FITS, &value, 1, 0, &dtype}, NULL, NULL);
    tide_tensor *list;
    TD_TRY(td_on_host(ctx, value.tensor, &list));
    tide_status status = TIDE_OK;
    for (int64_t i = 0; status == TIDE_OK && i < list->count; i++)
        status =
            td_require_holds(ctx, dtype, tide_decode_scalar(list->dtype, list->data + i * td_dtype_bytes(list->dtype)));
    tide_release(ctx, list);
    return status;
}

/* ---- Exact comparisons ---- */

/* A fraction lies between two integers, and one of them gives the same answers: x < 2.5 is x < 3, x <= 2.5 is x <= 2.
 */
static tide_scalar whole_stand_in(td_op op, bool on_right, tide_scalar number)
{
    if (number.kind != TIDE_KIND_FLOAT || op == TD_OP_eq || op == TD_OP_ne)
        return number;
    return td_real((op == TD_OP_lt || op == TD_OP_ge) == on_right ? ceil(number.real) : floor(number.real));
}

static bool is_exactly_in(tide_dtype dtype, tide_scalar number)
{
    int64_t wanted, held;
    return td_as_integer(number, &wanted) && td_holds(dtype, number) &&
           td_as_integer(td_round_to(dtype, number), &held) && held == wanted;
}

/* Settles a comparison of a tensor with a number or a list, so that neither side is rounded or wraps. */
static void make_exact(td_typed_op *typed)
{
    bool on_right = is_weak(typed->values[1]);
    tide_value *weak = &typed->values[on_right];
    tide_dtype dtype = typed->values[!on_right].tensor->dtype;
    tide_kind kind = kind_of(*weak);
    if (kind == TIDE_KIND_BOOL || (kind == TIDE_KIND_FLOAT && td_is_float(dtype)))
        return;
    if (!weak->tensor)
        weak->number = whole_stand_in(typed->op->id, on_right, weak->number);
    if (!weak->tensor && is_exactly_in(dtype, weak->number))
        typed->operands = dtype;
    else
        typed->operands = kind == TIDE_KIND_FLOAT || td_is_float(dtype) ? TIDE_FLOAT64 : TIDE_INT64;
    if (typed->operands == TIDE_FLOAT64 && dtype == TIDE_INT64)
        typed->int64_operand = !on_right;
    else if (td_is_float(dtype) && (weak->tensor || !is_exactly_in(TIDE_FLOAT64, weak->number)))
        typed->int64_operand = on_right;
}

/* Rounding an int64 to float64 keeps its order with a float, unless it makes them equal; then what it lost decides. */
static void break_ties(td_kernel *k, td_value integer, td_value *rounded, td_value *real)
{
    td_value tied = TD_EMIT(k, eq, *rounded, *real);
    td_value past_int64 = td_emit_cast(k, TD_EMIT(k, ge, *real, td_emit_like(k, *real, 0x1p63)), TIDE_INT64);
    td_value lost = TD_EMIT(k, sub, TD_EMIT(k, sub, integer, td_emit_cast(k, *real, TIDE_INT64)), past_int64);
    *rounded = TD_EMIT(k, where, tied, td_emit_cast(k, lost, TIDE_FLOAT64), *rounded);
    *real = TD_EMIT(k, where, tied, td_emit_like(k, *real, 0), *real);
}

/* ---- The rules ---- */

static tide_status check_condition(tide_context *ctx, tide_value condition)
{
    if (!condition.tensor)
        return td_fail(ctx, TIDE_BAD_DTYPE,
                       "the condition is a plain %s, not a tensor; x == y tests identity, so use x:eq(y)",
                       condition.number.kind == TIDE_KIND_BOOL ? "boolean" : "number");
    if (condition.tensor->dtype != TIDE_BOOL)
        return td_fail(ctx, TIDE_BAD_DTYPE, "the condition is %s, not bool; compare it first, as in x:ne(0)",
                       tide_dtype_name(condition.tensor->dtype));
    return TIDE_OK;
}

tide_status td_type_op(tide_context *ctx, const tide_op *op, const tide_value *operands, td_typed_op *typed)
{
    for (int i = 0; i < op->arity; i++) {
        int64_t whole;
        typed->values[i] = operands[i];
        /* As in Lua, x << 2.0 is x << 2. */
        if (op->rule == TD_RULE_BITWISE && !operands[i].tensor && operands[i].number.kind == TIDE_KIND_FLOAT &&
            td_as_integer(operands[i].number, &whole))
            typed->values[i].number = td_integer(whole);
    }
    int condition = td_condition_operand(op->rule);
    if (condition >= 0)
        TD_TRY(check_condition(ctx, operands[condition]));
    tide_dtype dtype = op->rule == TD_RULE_LOGIC ? TIDE_BOOL : promote_values(ctx, op, typed->values);
    if (op->rule == TD_RULE_FLOAT && !td_is_float(dtype))
        dtype = ctx->default_dtype;
    bool shifts = op->id == TD_OP_bitwise_left_shift || op->id == TD_OP_bitwise_right_shift;
    if ((op->rule == TD_RULE_NUMBER || shifts) && dtype == TIDE_BOOL)
        return td_fail(ctx, TIDE_BAD_DTYPE,
                       "bool has no such arithmetic; use ~ for logic, or convert with to(\"int64\")");
    if (op->rule == TD_RULE_BITWISE && td_is_float(dtype))
        return td_fail(ctx, TIDE_BAD_DTYPE, "it takes integers or bool, not %s", tide_dtype_name(dtype));

    typed->op = op;
    typed->operands = dtype;
    typed->int64_operand = -1;
    typed->result = op->rule == TD_RULE_COMPARE ? TIDE_BOOL : dtype;
    if (op->rule == TD_RULE_COMPARE && op->arity == 2 && is_weak(operands[0]) != is_weak(operands[1]))
        make_exact(typed);
    for (int i = 0; i < op->arity; i++)
        if (i != condition && is_weak(operands[i]))
            TD_TRY(td_require_value_fits(ctx, typed->values[i], typed->operands));
    return TIDE_OK;
}

tide_status td_broadcast_inputs(tide_context *ctx, const td_node *node, td_shape *shape)
{
    td_shape_set(shape, td_value_dims(node->inputs[0]));
    for (int i = 1; i < node->input_count; i++)
        if (node->inputs[i].tensor)
            TD_TRY(td_broadcast(ctx, shape, td_tensor_dims(node->inputs[i].tensor)));
    return TIDE_OK;
}

td_value td_emit_value(td_kernel *kernel, tide_value value, tide_dtype dtype)
{
    if (!value.tensor)
        return td_emit_constant(kernel, value.number, dtype);
    return td_emit_cast(kernel, td_emit_load(kernel, td_add_operand(kernel, value.tensor)), dtype);
}

td_value td_emit_reduced(td_kernel *kernel, td_fold fold, td_value value, td_axes axes)
{
    td_value folded = td_emit_fold(kernel, fold, value);
    td_start_finish(kernel, axes);
    return td_emit_result(kernel, folded, 0);
}

static td_value emit_operand(td_kernel *kernel, const td_typed_op *typed, int number, tide_value value)
{
    td_rule rule = typed->op->rule;
    int condition = td_condition_operand(rule);
    if (condition >= 0)
        return td_emit_value(kernel, value, number == condition ? TIDE_BOOL : typed->operands);
    /* So that a float16 0.1 equals the number 0.1. In arithmetic the number keeps float32's range and digits. */
    bool rounds_first = rule == TD_RULE_COMPARE && is_weak(value);
    tide_dtype dtype = td_arithmetic_dtype(typed->operands);
    return td_emit_cast(kernel, td_emit_value(kernel, value, rounds_first ? typed->operands : dtype), dtype);
}

void td_emit_operands(td_kernel *kernel, const td_typed_op *typed, const tide_value *values, int count,
                      td_value *arguments)
{
    int wide = typed->int64_operand;
    td_value integer = wide >= 0 ? td_emit_value(kernel, values[wide], TIDE_INT64) : 0;
    for (int i = 0; i < count; i++)
        arguments[i] =
            i == wide ? td_emit_cast(kernel, integer, TIDE_FLOAT64) : emit_operand(kernel, typed, i, values[i]);
    if (wide >= 0)
        break_ties(kernel, integer, &arguments[wide], &arguments[!wide]);
}
