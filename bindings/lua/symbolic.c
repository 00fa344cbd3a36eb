#include "symbolic.h"

#include "core/context.h"
#include "module.h"
#include "read.h"

bool tl_to_symbolic(lua_State *L, const tl_state *state, int index, td_dim *dim)
{
    const tl_symbolic *held = index != 0 ? tl_tagged(L, index, sizeof(tl_symbolic), &state->symbolic_tag) : NULL;
    if (held)
        *dim = held->dim;
    return held && td_is_symbolic(*dim);
}

tide_status tl_require_current(tide_context *ctx, td_dim dim)
{
    if (td_expression_of(dim)->owner != ctx->symbols)
        return td_fail(ctx, TIDE_BAD_ARGUMENT, "%s is a symbol of another trace, and has no value here",
                       td_dim_text(dim).chars);
    return TIDE_OK;
}

tl_symbolic *tl_push_symbolic(lua_State *L, const tl_state *state)
{
    tl_symbolic *held = lua_newuserdatauv(L, sizeof *held, 0);
    *held = (tl_symbolic){&state->symbolic_tag, td_dim_of(0)};
    lua_rawgetp(L, LUA_REGISTRYINDEX, &state->symbolic_tag);
    lua_setmetatable(L, -2);
    return held;
}

void tl_hold_dim(tl_symbolic *held, td_dim dim)
{
    held->dim = dim;
    td_expression_of(dim)->owner->owners++;
}

void tl_push_dim(lua_State *L, const tl_state *state, td_dim dim)
{
    if (td_is_symbolic(dim))
        tl_hold_dim(tl_push_symbolic(L, state), dim);
    else
        lua_pushinteger(L, dim.bits);
}

void tl_push_dims(lua_State *L, const tl_state *state, td_dims dims)
{
    lua_createtable(L, dims.rank, 0);
    for (int axis = 0; axis < dims.rank; axis++) {
        tl_push_dim(L, state, dims.at[axis]);
        lua_rawseti(L, -2, axis + 1);
    }
}

tide_status tl_whole_dim(tide_context *ctx, td_dim *dim)
{
    if (!td_dim_is_real(*dim))
        return TIDE_OK;
    td_dim whole = td_intern(td_expression_of(*dim)->owner, TD_WHOLE, 0, dim, 1);
    if (!td_dims_equal(ctx, whole, *dim))
        return td_fail(ctx, TIDE_BAD_ARGUMENT, "%s is %.14g, but must be an integer", td_dim_text(*dim).chars,
                       td_example_of(*dim).real);
    *dim = whole;
    return TIDE_OK;
}

/* ---- Operators ---- */

enum { ADD, SUB, MUL, DIV, IDIV, MOD, POW, UNM, LT, LE, EQ };

static const char *const EVENTS[] = {"__add", "__sub", "__mul", "__div", "__idiv", "__mod",
                                     "__pow", "__unm", "__lt",  "__le",  "__eq"};

/* Both operands as expressions of one table. */
static tide_status read_operands(tl_call *c, td_dim sides[2])
{
    const tl_state *state = c->function->state;
    bool symbolic[2] = {tl_to_symbolic(c->L, state, 1, &sides[0]), tl_to_symbolic(c->L, state, 2, &sides[1])};
    if (!symbolic[0] && !symbolic[1])
        return tl_refuse(c, "neither operand is a symbolic dim");
    td_symbols *symbols = td_expression_of(sides[!symbolic[0]])->owner;
    for (int i = 0; i < 2; i++) {
        tide_scalar number;
        if (symbolic[i] ? td_expression_of(sides[i])->owner != symbols : lua_type(c->L, i + 1) != LUA_TNUMBER)
            return symbolic[i] ? tl_refuse(c, "the two are symbols of different traces")
                               : tl_mismatch(c, i + 1, "the other operand", "a number or a tensor");
        if (!symbolic[i] && tl_to_scalar(c->L, i + 1, &number))
            sides[i] = td_number_dim(symbols, number);
    }
    return TIDE_OK;
}

static tide_status compute(tl_call *c, td_dim a, td_dim b, td_dim *result)
{
    int op = c->function->entry.variant;
    if (op == UNM) {
        b = td_dim_of(-1);
        op = MUL;
    }
    if (td_dim_is_real(a) || td_dim_is_real(b) || op == DIV || op == POW) {
        *result = td_intern(td_symbols_of(a, b), (td_form)(TD_REAL_ADD + op), 0, (const td_dim[]){a, b}, 2);
    } else if (op <= MUL) {
        *result = op == MUL ? td_symbolic_mul(a, b) : td_symbolic_add(a, b, op == ADD ? 1 : -1);
    } else {
        if (td_is_symbolic(b) ? !td_symbolic_require(TD_UNEQUAL, b, td_dim_of(0)) : td_dim_is(b, 0))
            return tl_refuse(c, "it divides an integer by 0");
        *result = td_symbolic_floor_div(a, b);
        if (op == MOD)
            *result = td_symbolic_remainder(a, b, *result);
    }
    return td_symbols_of(a, b)->out_of_memory ? td_fail_memory(c->ctx) : TIDE_OK;
}

/* The trace then serves the calls in which the answer is the same. */
static tide_status compare(tl_call *c, td_dim a, td_dim b)
{
    int op = c->function->entry.variant;
    const td_symbols *symbols = td_symbols_of(a, b);
    bool answer = a.bits == b.bits;
    if (symbols != c->ctx->symbols || !symbols->has_examples) {
        if (op != EQ)
            return tl_refuse(c, "%s and %s are only symbols here, and have no order", td_dim_text(a).chars,
                             td_dim_text(b).chars);
    } else {
        answer = td_symbolic_decide(op == EQ ? TD_EQUAL : op == LE ? TD_AT_MOST : TD_BELOW, a, b, false);
    }
    lua_pushboolean(c->L, answer);
    return tl_return(c, 1);
}

static tide_status operate(tl_call *c)
{
    int op = c->function->entry.variant;
    td_dim sides[2] = {{0}}, result = {0};
    if (op != EQ && tl_to_handle(c->L, c->function->state, 2)) { /* Lua asks the left operand first */
        lua_getfield(c->L, TL_METATABLE_UPVALUE, EVENTS[op]);
        lua_pushvalue(c->L, 1);
        lua_pushvalue(c->L, 2);
        lua_call(c->L, 2, 1);
        return tl_return(c, 1);
    }
    tl_symbolic *held = op < LT ? tl_push_symbolic(c->L, c->function->state) : NULL;
    tide_status status = read_operands(c, sides);
    if (status != TIDE_OK && op == EQ) {
        lua_pushboolean(c->L, false);
        return tl_return(c, 1);
    }
    TD_TRY(status);
    if (!held)
        return compare(c, sides[0], sides[1]);
    TD_TRY(compute(c, sides[0], sides[1], &result));
    if (td_is_symbolic(result))
        tl_hold_dim(held, result);
    else
        lua_pushinteger(c->L, result.bits);
    return tl_return(c, 1);
}

static tide_status to_text(tl_call *c)
{
    td_dim dim = td_dim_of(0);
    tl_to_symbolic(c->L, c->function->state, 1, &dim);
    lua_pushstring(c->L, td_dim_text(dim).chars);
    return tl_return(c, 1);
}

static int collect(lua_State *L)
{
    const tl_state *state = tl_state_of(L);
    td_dim dim;
    if (state->ctx && tl_to_symbolic(L, state, 1, &dim)) {
        ((tl_symbolic *)lua_touserdata(L, 1))->dim = td_dim_of(0);
        td_symbols_release(td_expression_of(dim)->owner);
    }
    return 0;
}

void tl_add_symbolic(const tl_module *m)
{
    static const char *const names[] = {"+", "-", "*", "/", "//", "%", "^", "-", "<", "<=", "=="};
    tl_push_class(m, "symbolic dim", collect);
    for (int op = 0; op < TD_COUNT(EVENTS); op++)
        tl_add_to_class(m, EVENTS[op], &(tl_entry){names[op], operate, 2, .place = TL_METAMETHOD, .variant = op});
    tl_add_to_class(m, "__tostring", &(tl_entry){"tostring", to_text, 1, .place = TL_METAMETHOD});
    lua_getfield(m->L, m->metatable, "__concat");
    lua_setfield(m->L, -2, "__concat");
    lua_rawsetp(m->L, LUA_REGISTRYINDEX, &m->state->symbolic_tag);
}
