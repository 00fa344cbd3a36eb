/* Leaves and their gradients: requires_grad_, grad, detach, backward and no_grad. */
#include "gradients.h"

#include <string.h>

#include "core/context.h"
#include "take.h"
#include "tracing.h"

static tide_status set_requires_grad(tl_call *c, const tide_tensor *x, int index)
{
    bool requires_grad = true;
    if (index != 0)
        TD_TRY(tl_read_boolean(c, index, "requires_grad", &requires_grad));
    return tide_set_requires_grad(c->ctx, x, requires_grad);
}

static tide_status requires_grad_(tl_call *c)
{
    const tide_tensor *x;
    TD_TRY(tl_read_handle(c, tl_take(c), "the input", &x));
    return tl_return_index(c, set_requires_grad(c, x, tl_take_optional(c)), 1);
}

static tide_status requires_grad(tl_call *c)
{
    const tide_tensor *x;
    TD_TRY(tl_take_tensor(c, &x));
    lua_pushboolean(c->L, tide_requires_grad(c->ctx, x));
    return tl_return(c, 1);
}

static tide_status is_leaf(tl_call *c)
{
    const tide_tensor *x;
    TD_TRY(tl_take_tensor(c, &x));
    lua_pushboolean(c->L, tide_is_leaf(c->ctx, x));
    return tl_return(c, 1);
}

static tide_status grad(tl_call *c)
{
    const tide_tensor *x;
    TD_TRY(tl_take_tensor(c, &x));
    TD_TRY(tide_get_grad(c->ctx, x, tl_result(c, 0)));
    if (*tl_result(c, 0))
        return TIDE_OK;
    lua_pushnil(c->L);
    return tl_return(c, 1);
}

tide_status tl_set_field(tl_call *c)
{
    const tide_tensor *x, *gradient = NULL;
    const char *name = lua_tostring(c->L, 2);
    bool is_grad = strcmp(name, "grad") == 0;
    if (!is_grad && strcmp(name, "requires_grad") != 0)
        return tl_refuse(c, "of a tensor's fields only grad and requires_grad can be set, not '%.40s'", name);
    TD_TRY(tl_read_handle(c, 1, "the tensor", &x));
    if (!is_grad)
        return set_requires_grad(c, x, 3);
    if (!lua_isnil(c->L, 3))
        TD_TRY(tl_read_handle(c, 3, "the gradient", &gradient));
    return tide_set_grad(c->ctx, x, gradient);
}

tide_status tl_option_requires_grad(tl_call *c)
{
    tide_tensor **made = tl_result(c, 0);
    if (!lua_toboolean(c->L, c->options[TL_OPTION_requires_grad]))
        return TIDE_OK;
    if (tide_requires_grad(c->ctx, *made)) {
        const tide_tensor *computed = tl_temporary(c, *made);
        *made = NULL;
        TD_TRY(tide_detach(c->ctx, computed, made));
    }
    return tide_set_requires_grad(c->ctx, *made, true);
}

static tide_status detach(tl_call *c)
{
    const tide_tensor *x;
    TD_TRY(tl_take_tensor(c, &x));
    return tide_detach(c->ctx, x, tl_result(c, 0));
}

static tide_status backward(tl_call *c)
{
    const tide_tensor *x, *seed = NULL;
    bool retains = false, creates = false;
    TD_TRY(tl_take_tensor(c, &x));
    int given = tl_take_optional(c);
    if (given != 0)
        TD_TRY(tl_read_beside(c, given, "the seed", tide_dtype_of(x), tide_device_of(x), &seed));
    TD_TRY(tl_option_boolean(c, TL_OPTION_retain_graph, &retains));
    TD_TRY(tl_option_boolean(c, TL_OPTION_create_graph, &creates));
    tl_state *state = c->function->state;
    lua_State *outer = state->walker;
    state->walker = c->L;
    tide_status status =
        tide_backward(c->ctx, x, seed, (retains ? TIDE_RETAIN_GRAPH : 0u) | (creates ? TIDE_CREATE_GRAPH : 0u));
    state->walker = outer;
    tl_sweep_customs(c->L, state);
    TD_TRY(status);
    return tl_return(c, 0);
}

static tide_status is_grad_enabled(tl_call *c)
{
    lua_pushboolean(c->L, tide_is_grad_enabled(c->ctx));
    return tl_return(c, 1);
}

void tl_call_with_tape(lua_State *L, tl_state *state, int count, bool is_on, bool nests)
{
    bool was_on = tide_is_grad_enabled(state->ctx);
    int depth = state->grad_depth;
    tide_set_grad_enabled(state->ctx, is_on);
    state->grad_depth += nests;
    int outcome = lua_pcall(L, count, LUA_MULTRET, 0);
    state->grad_depth = depth;
    tide_set_grad_enabled(state->ctx, was_on);
    if (outcome != LUA_OK)
        lua_error(L);
}

static int switch_tape(lua_State *L, const char *name, bool is_on)
{
    tl_state *state = tl_open_state(L, name);
    tl_check_callable(L, 1, name);
    tl_call_with_tape(L, state, lua_gettop(L) - 1, is_on, false);
    return lua_gettop(L);
}

static int no_grad(lua_State *L)
{
    return switch_tape(L, "no_grad", false);
}

static int enable_grad(lua_State *L)
{
    return switch_tape(L, "enable_grad", true);
}

static const tl_entry ENTRIES[] = {
    {"grad", grad, 1, 1, .place = TL_FIELD},
    {"is_leaf", is_leaf, 1, .place = TL_FIELD},
    {"requires_grad", requires_grad, 1, .place = TL_FIELD},
    {"requires_grad_", requires_grad_, .most = 2},
    {"detach", detach, 1, .results = 1},
    {"backward", backward, 2, .options = TL_WITH(retain_graph) | TL_WITH(create_graph)},
    {"is_grad_enabled", is_grad_enabled, .place = TL_MODULE},
};

void tl_add_gradients(const tl_module *m)
{
    for (int i = 0; i < TD_COUNT(ENTRIES); i++)
        tl_add(m, ENTRIES[i].name, &ENTRIES[i]);
    tl_set_raw_function(m, m->functions, "no_grad", no_grad);
    tl_set_raw_function(m, m->functions, "enable_grad", enable_grad);
    tl_add_grad(m);
    tl_add_tree_map(m);
    tl_add_custom_gradient(m);
}
