/* tide.spec, tide.infer and tide.evaluate. */
#include <stdlib.h>
#include <string.h>

#include "core/context.h"
#include "module.h"
#include "symbolic.h"
#include "take.h"
#include "tracing.h"

enum { LONGEST_NAME = 31 };

/* A size is its name, or if that is empty, its number. */
typedef struct spec {
    const char *tag;
    tl_placement placement;
    int rank;
    struct named_size {
        char name[LONGEST_NAME + 1];
        int64_t number;
    } sizes[TIDE_MAX_DIMS];
} spec;

static tide_status read_size(tl_call *c, struct named_size *size)
{
    const char *name;
    td_dim checked;
    if (lua_type(c->L, -1) != LUA_TSTRING) {
        TD_TRY(tl_read_integer(c, -1, "a size that is no name", &size->number));
        return size->number > TD_LARGEST_SIZE ? tl_refuse(c, "a size is too large")
                                              : td_size_to_dim(c->ctx, "size", size->number, &checked);
    }
    TD_TRY(tl_read_string(c, -1, "a name", &name));
    if (!*name || strlen(name) > LONGEST_NAME)
        return tl_mismatch(c, -1, "a size's name", "of 1 to 31 bytes");
    memcpy(size->name, name, strlen(name));
    return TIDE_OK;
}

static tide_status make_spec(tl_call *c)
{
    spec made = {&c->function->state->spec_tag, {tide_get_default_dtype(c->ctx), TIDE_CPU}, 0, {{"", 0}}};
    int shape = tl_take(c), dtype;
    if (shape == 0 || !lua_istable(c->L, shape) || lua_rawlen(c->L, shape) > TIDE_MAX_DIMS)
        return tl_mismatch(c, shape, "the shape", "a list of at most 16 sizes and names");
    for (; made.rank < (int)lua_rawlen(c->L, shape); made.rank++, lua_pop(c->L, 1)) {
        lua_rawgeti(c->L, shape, made.rank + 1);
        TD_TRY(read_size(c, &made.sizes[made.rank]));
    }
    TD_TRY(tl_take_or_option(c, TL_OPTION_dtype, &dtype));
    if (dtype != 0)
        TD_TRY(tl_read_dtype(c, dtype, &made.placement.dtype));
    TD_TRY(tl_option_placement(c, &made.placement));
    *(spec *)lua_newuserdatauv(c->L, sizeof made, 0) = made;
    lua_rawgetp(c->L, LUA_REGISTRYINDEX, made.tag);
    lua_setmetatable(c->L, -2);
    return tl_return(c, 1);
}

static tide_status spec_to_text(tl_call *c)
{
    const spec *s = tl_tagged(c->L, 1, sizeof(spec), &c->function->state->spec_tag);
    if (!s)
        return tl_mismatch(c, 1, "the value", "a spec");
    char sizes[TIDE_MAX_DIMS * (LONGEST_NAME + 2) + 1] = "";
    for (int axis = 0, length = 0; axis < s->rank; axis++) {
        const char *name = s->sizes[axis].name;
        length += snprintf(sizes + length, sizeof sizes - (size_t)length, "%s%.31s", axis > 0 ? ", " : "",
                           *name ? name : td_dim_text(td_dim_of(s->sizes[axis].number)).chars);
    }
    lua_pushfstring(c->L, "spec (%s [%s] %s)", tide_dtype_name(s->placement.dtype), sizes,
                    td_device_text(s->placement.device).chars);
    return tl_return(c, 1);
}

/* ---- infer ---- */

static td_dim symbol_named(td_symbols *symbols, const char *name)
{
    for (int id = 0; id < symbols->expressions.count; id++)
        if (symbols->expressions.at[id]->name && strcmp(symbols->expressions.at[id]->name, name) == 0)
            return td_dim_for(symbols->expressions.at[id]);
    return td_new_symbol(symbols, name, true, td_integer(1));
}

typedef struct replacing {
    tl_copier copier;
    tl_state *state;
} replacing;

static bool replace_spec(tl_copier *copier, int index)
{
    lua_State *L = copier->L;
    tl_state *state = ((replacing *)copier)->state;
    const spec *given = tl_tagged(L, index, sizeof(spec), &state->spec_tag);
    if (!given)
        return false;
    td_spec made = {given->placement.dtype, given->placement.device, {.rank = given->rank}};
    for (int axis = 0; axis < given->rank; axis++) {
        const struct named_size *size = &given->sizes[axis];
        made.shape.at[axis] = size->name[0] ? symbol_named(state->ctx->symbols, size->name) : td_dim_of(size->number);
    }
    tl_push_argument(L, state, &made, NULL, "infer");
    return true;
}

static bool replace_tensor(tl_copier *copier, int index)
{
    lua_State *L = copier->L;
    tl_state *state = ((replacing *)copier)->state;
    const tl_handle *handle = tl_to_handle(L, state, index);
    if (!handle || !handle->tensor)
        return false;
    td_shape shape;
    td_shape_set(&shape, td_tensor_dims(handle->tensor));
    tl_push_dims(L, state, td_shape_dims(&shape));
    return true;
}

static void push_constraints(lua_State *L, const td_symbols *symbols)
{
    lua_createtable(L, symbols->constraints.count, 0);
    for (int i = 0; i < symbols->constraints.count; i++) {
        lua_pushstring(L, td_constraint_text(&symbols->constraints.at[i]).chars);
        lua_rawseti(L, -2, i + 1);
    }
}

/* Takes the state, the function and its arguments, and gives a list of the shapes and the constraints. */
static int record(lua_State *L)
{
    tl_state *state = lua_touserdata(L, 1);
    replacing r = {{L, "infer", replace_spec, 0}, state};
    for (int index = 3; index <= lua_gettop(L); index++) {
        tl_push_copy(&r.copier, index);
        lua_replace(L, index);
    }
    tl_call_traced(L, "infer", lua_gettop(L) - 2);
    int count = lua_gettop(L) - 1;
    r.copier.replace = replace_tensor;
    lua_createtable(L, 2, 0);
    lua_createtable(L, count, 0);
    for (int i = 1; i <= count; i++) {
        tl_push_copy(&r.copier, i + 1);
        lua_rawseti(L, -2, i);
    }
    lua_rawseti(L, -2, 1);
    if (td_check_trace(state->ctx, state->ctx->trace) != TIDE_OK)
        return tl_raise(L, "infer", tide_error(state->ctx));
    push_constraints(L, state->ctx->symbols);
    lua_rawseti(L, -2, 2);
    return 1;
}

static int infer(lua_State *L)
{
    tl_state *state = tl_open_state(L, "infer");
    td_trace trace = {0};
    tl_check_callable(L, 1, "infer");
    bool good = tl_trace(L, state, &trace, false, record, state, lua_gettop(L));
    td_free_trace(state->ctx, &trace);
    if (!good)
        return lua_error(L);
    lua_rawgeti(L, 1, 1);
    lua_rawgeti(L, 1, 2);
    return 2;
}

/* ---- evaluate ---- */

/* `given` has room for the symbols, and `needed` starts as false. It reads only the symbols that the dim is made of. */
static tide_status read_symbols(tl_call *c, const td_expression *top, tide_scalar *given, bool *needed)
{
    needed[top->id] = true;
    for (int id = top->id; id >= 0; id--) {
        const td_expression *e = top->owner->expressions.at[id];
        for (int i = 0; needed[id] && i < e->count; i++)
            if (td_is_symbolic(e->operands[i]))
                needed[td_expression_of(e->operands[i])->id] = true;
        if (e->form != TD_SYMBOL)
            continue;
        given[e->number] = td_integer(1);
        if (!needed[id])
            continue;
        lua_pushstring(c->L, e->name);
        lua_rawget(c->L, 2);
        TD_TRY(tl_read_integer(c, -1, e->name, &given[e->number].integer));
        if (given[e->number].integer < 0)
            return tl_mismatch(c, -1, e->name, "a size, which is 0 or more");
        lua_pop(c->L, 1);
    }
    return TIDE_OK;
}

static tide_status require_agreement(tl_call *c, const td_expression *top, const tide_scalar *values,
                                     const bool *needed)
{
    for (int id = 0; id <= top->id; id++) {
        const td_expression *e = top->owner->expressions.at[id];
        for (int i = 0; needed[id] && e->form == TD_BROADCAST && i < e->count; i++)
            if (!td_relation_holds(TD_BROADCASTABLE, values[id], td_value_of(e->operands[i], values)))
                return td_fail(c->ctx, TIDE_BAD_SHAPE, "%s has no value, since those sizes do not broadcast",
                               td_dim_text(td_dim_for(e)).chars);
    }
    return TIDE_OK;
}

static tide_status evaluate(tl_call *c)
{
    td_dim dim;
    if (c->total < 2 || !lua_istable(c->L, 2))
        return tl_mismatch(c, c->total < 2 ? 0 : 2, "the second argument", "a table of sizes by name");
    if (lua_type(c->L, 1) == LUA_TNUMBER)
        return tl_return_index(c, TIDE_OK, 1);
    tl_symbolic *held = tl_push_symbolic(c->L, c->function->state);
    if (!tl_to_symbolic(c->L, c->function->state, 1, &dim))
        return tl_mismatch(c, 1, "the dim", "a number or a symbolic dim");
    tl_hold_dim(held, dim);
    const td_expression *top = td_expression_of(dim);
    size_t count = (size_t)top->id + 1, bytes = count * (2 * sizeof(tide_scalar) + sizeof(bool));
    tide_scalar *given = memset(lua_newuserdatauv(c->L, bytes, 0), 0, bytes), *values = given + count;
    bool *needed = (bool *)(values + count);
    TD_TRY(read_symbols(c, top, given, needed));
    td_evaluate(top->owner, (int)count, given, values);
    TD_TRY(require_agreement(c, top, values, needed));
    tl_push_scalar(c->L, values[top->id]);
    return tl_return(c, 1);
}

void tl_add_infer(const tl_module *m)
{
    tl_add(m, "spec", &(tl_entry){"spec", make_spec, 2, 0, TL_WITH(dtype) | TL_WITH(device), .place = TL_MODULE});
    tl_add(m, "evaluate", &(tl_entry){"evaluate", evaluate, 2, 0, TL_BY_NAME(2), .place = TL_MODULE});
    tl_set_raw_function(m, m->functions, "infer", infer);
    lua_newtable(m->L);
    tl_set_string(m->L, -1, "__metatable", "spec");
    tl_add_to_class(m, "__tostring", &(tl_entry){"tostring", spec_to_text, 1, .place = TL_METAMETHOD});
    lua_rawsetp(m->L, LUA_REGISTRYINDEX, &m->state->spec_tag);
}
