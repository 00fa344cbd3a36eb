/* The elementwise functions, their in-place forms and the operators, all made from the runtime's op table. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "core/context.h"
#include "core/dtype.h"
#include "core/tensor.h"
#include "core/util.h"
#include "kernel/op.h"
#include "module.h"
#include "symbolic.h"
#include "take.h"

/* Bits of an entry's variant. */
enum { IN_PLACE = 1, CONDITION_SECOND = 2 };

static const char *const ORDINALS[TIDE_MAX_ARITY] = {"the first operand", "the second operand", "the third operand",
                                                     "the fourth operand"};

static tide_status take_operands(tl_call *c, int count, tide_value *operands)
{
    for (int i = 0; i < count; i++)
        TD_TRY(tl_read_value(c, tl_take(c), ORDINALS[i], &operands[i]));
    return TIDE_OK;
}

/* Applies the op into a new tensor, into `out =`, or in place into the argument at `own`. */
static tide_status finish(tl_call *c, const tide_op *op, const tide_value *operands, int own)
{
    bool in_place = c->function->entry.variant & IN_PLACE;
    if (!in_place && !tl_has(c, TL_OPTION_out))
        return tide_map(c->ctx, op, operands, tl_result(c, 0));
    int index = in_place ? own : c->options[TL_OPTION_out];
    const tide_tensor *destination;
    TD_TRY(tl_read_handle(c, index, "the destination", &destination));
    return tl_return_index(c, tide_map_into(c->ctx, op, operands, destination), index);
}

/* As in Lua, x << 2.0 is x << 2, also when the 2.0 is dynamic. */
static __attribute__((cold)) tide_status make_whole(tl_call *c)
{
    td_dim dim;
    for (int index = 1; c->function->op->rule == TD_RULE_BITWISE && index <= c->positional; index++) {
        if (!tl_to_symbolic(c->L, c->function->state, index, &dim) || !td_dim_is_real(dim))
            continue;
        tl_symbolic *held = tl_push_symbolic(c->L, c->function->state);
        if (tl_to_symbolic(c->L, c->function->state, index, &dim)) {
            TD_TRY(tl_require_current(c->ctx, dim));
            TD_TRY(tl_whole_dim(c->ctx, &dim));
            tl_hold_dim(held, dim);
        }
        lua_replace(c->L, index);
    }
    return TIDE_OK;
}

static tide_status plain(tl_call *c)
{
    tide_value operands[TIDE_MAX_ARITY];
    if (c->ctx->trace)
        TD_TRY(make_whole(c));
    TD_TRY(take_operands(c, tide_op_arity(c->function->op), operands));
    return finish(c, c->function->op, operands, 1);
}

static tide_status where(tl_call *c)
{
    tide_value given[TIDE_MAX_ARITY];
    TD_TRY(take_operands(c, 3, given));
    if (c->function->entry.variant & CONDITION_SECOND)
        return finish(c, c->function->op, (tide_value[]){given[1], given[0], given[2]}, 1);
    return finish(c, c->function->op, given, 2);
}

static tide_status take_bound(tl_call *c, tl_option option, tide_value *operands, int *count)
{
    int index;
    TD_TRY(tl_take_or_option(c, option, &index));
    return index != 0 ? tl_read_value(c, index, tl_option_name(option), &operands[(*count)++]) : TIDE_OK;
}

static tide_status clamp(tl_call *c)
{
    tide_value operands[TIDE_MAX_ARITY];
    int count = 1;
    TD_TRY(take_operands(c, 1, operands));
    TD_TRY(take_bound(c, TL_OPTION_min, operands, &count));
    bool has_low = count == 2;
    TD_TRY(take_bound(c, TL_OPTION_max, operands, &count));
    if (count == 1)
        return tl_refuse(c, "it needs a low bound, a high bound, or both");
    /* At a bound the whole gradient goes to the input, where a maximum would share it. */
    if (count == 2 && operands[0].tensor && tide_requires_grad(c->ctx, operands[0].tensor)) {
        operands[2] = operands[1];
        operands[has_low ? 2 : 1] = (tide_value){.number = td_real(has_low ? INFINITY : -INFINITY)};
        count++;
    }
    return finish(c, count == 3 ? c->function->op : tide_find_op(has_low ? "maximum" : "minimum"), operands, 1);
}

static tide_status gelu(tl_call *c)
{
    tide_value operands[TIDE_MAX_ARITY];
    const char *approximate = "none";
    TD_TRY(take_operands(c, 1, operands));
    if (tl_has(c, TL_OPTION_approximate))
        TD_TRY(tl_read_string(c, c->options[TL_OPTION_approximate], "approximate", &approximate));
    bool by_tanh = strcmp(approximate, "tanh") == 0;
    if (!by_tanh && strcmp(approximate, "none") != 0)
        return tl_mismatch(c, c->options[TL_OPTION_approximate], "approximate", "'tanh' or 'none'");
    return finish(c, by_tanh ? tide_find_op("gelu_tanh") : c->function->op, operands, 1);
}

static tide_status nan_to_num(tl_call *c)
{
    const tide_tensor *x;
    TD_TRY(tl_take_tensor(c, &x));
    bool is_float = td_is_float(tide_dtype_of(x));
    double largest = td_as_real(tide_dtype_largest(tide_dtype_of(x))), numbers[] = {0, largest, -largest};
    const tl_option names[] = {TL_OPTION_nan, TL_OPTION_posinf, TL_OPTION_neginf};
    tide_value operands[TIDE_MAX_ARITY] = {{.tensor = x}};
    for (int i = 0; i < TD_COUNT(names); i++) {
        TD_TRY(tl_take_optional_number(c, names[i], &numbers[i]));
        operands[i + 1].number = td_real(is_float ? numbers[i] : 0); /* integers have nothing to replace */
    }
    return finish(c, c->function->op, operands, 1);
}

/* `<` and `<=`, into which Lua also turns `>` and `>=`. */
static tide_status compare(tl_call *c)
{
    tide_value operands[TIDE_MAX_ARITY];
    TD_TRY(td_require_values(c->ctx));
    TD_TRY(take_operands(c, 2, operands));
    for (int i = 0; i < 2; i++)
        if (operands[i].tensor && tide_numel(operands[i].tensor) != 1)
            return tl_refuse(c, "<, <=, > and >= give one Lua boolean, so each side needs one element; "
                                "for a tensor of answers use x:lt(y), x:le(y), x:gt(y) or x:ge(y)");
    tide_tensor *answer;
    tide_scalar value;
    TD_TRY(tide_map(c->ctx, c->function->op, operands, &answer));
    TD_TRY(tide_item(c->ctx, tl_temporary(c, answer), &value));
    tl_push_scalar(c->L, value);
    return tl_return(c, 1);
}

/* The ops whose arguments are more than their operands. One with no body is reached only through another. */
static const tl_entry SPECIAL[] = {
    {"where", where, 3, .place = TL_MODULE},
    {"where", where, 3, .place = TL_METHOD, .variant = CONDITION_SECOND},
    {"clamp", clamp, 3, .options = TL_WITH(min) | TL_WITH(max)},
    {"gelu", gelu, 1, .options = TL_WITH(approximate)},
    {"gelu_tanh", .body = NULL},
    {"nan_to_num", nan_to_num, 4, .options = TL_WITH(nan) | TL_WITH(posinf) | TL_WITH(neginf)},
};

static const char *const OPERATORS[][2] = {
    {"__add", "add"},
    {"__sub", "sub"},
    {"__mul", "mul"},
    {"__div", "div"},
    {"__idiv", "floor_divide"},
    {"__mod", "remainder"},
    {"__pow", "pow"},
    {"__unm", "neg"},
    {"__band", "bitwise_and"},
    {"__bor", "bitwise_or"},
    {"__bxor", "bitwise_xor"},
    {"__bnot", "bitwise_not"},
    {"__shl", "bitwise_left_shift"},
    {"__shr", "bitwise_right_shift"},
};

static void add_both_forms(const tl_module *m, const tide_op *op, tl_entry entry)
{
    tl_entry in_place = entry;
    char name[TL_NAME_SIZE];
    (void)snprintf(name, sizeof name, "%s_", entry.name);
    in_place.name = name;
    in_place.variant |= IN_PLACE;
    tl_add(m, name, &in_place)->op = op;
    entry.results = 1;
    entry.options |= TL_WITH(out);
    tl_add(m, entry.name, &entry)->op = op;
}

void tl_add_op(const tl_module *m, const tide_op *op)
{
    bool special = false;
    for (int i = 0; i < TD_COUNT(SPECIAL); i++) {
        if (strcmp(SPECIAL[i].name, tide_op_name(op)) != 0)
            continue;
        special = true;
        if (SPECIAL[i].body)
            add_both_forms(m, op, SPECIAL[i]);
    }
    if (!special)
        add_both_forms(m, op, (tl_entry){tide_op_name(op), plain, .most = tide_op_arity(op)});
}

void tl_add_elementwise(const tl_module *m)
{
    for (int position = 1; tide_op_at(position); position++)
        tl_add_op(m, tide_op_at(position));
    for (int i = 0; i < TD_COUNT(OPERATORS); i++)
        tl_add(m, OPERATORS[i][0], &(tl_entry){OPERATORS[i][1], plain, 2, 1, .place = TL_METAMETHOD})->op =
            tide_find_op(OPERATORS[i][1]);
    tl_add(m, "__lt", &(tl_entry){"comparison", compare, 2, .place = TL_METAMETHOD})->op = tide_find_op("lt");
    tl_add(m, "__le", &(tl_entry){"comparison", compare, 2, .place = TL_METAMETHOD})->op = tide_find_op("le");
}
