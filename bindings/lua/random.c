/* Random numbers, and the generators that scripts hold. */
#include "creation.h"
#include "module.h"
#include "ops/draws.h"

enum { UNIFORM, NORMAL };

typedef struct generator_handle {
    const char *tag;
    tide_generator *generator; /* NULL once collected */
} generator_handle;

static generator_handle *to_generator(lua_State *L, const tl_state *state, int index)
{
    return tl_tagged(L, index, sizeof(generator_handle), &state->generator_tag);
}

static tide_status read_generator(tl_call *c, int index, tide_generator **generator)
{
    const generator_handle *handle = index != 0 ? to_generator(c->L, c->function->state, index) : NULL;
    if (!handle || !handle->generator)
        return tl_mismatch(c, index, "the generator", "made by tide.Generator(seed)");
    *generator = handle->generator;
    return TIDE_OK;
}

static tide_status option_generator(tl_call *c, tide_generator **generator)
{
    *generator = NULL;
    return tl_has(c, TL_OPTION_generator) ? read_generator(c, c->options[TL_OPTION_generator], generator) : TIDE_OK;
}

static tide_status fill(tl_call *c, const tide_tensor *x, double a, double b)
{
    tide_generator *generator;
    TD_TRY(option_generator(c, &generator));
    bool uniform = (c->function->entry.variant & ~TL_LIKE) == UNIFORM;
    return (uniform ? tide_fill_uniform : tide_fill_normal)(c->ctx, generator, x, a, b);
}

static tide_status fresh(tl_call *c)
{
    TD_TRY(tl_take_and_make(c, TIDE_AUTO));
    return fill(c, *tl_result(c, 0), 0, 1);
}

static tide_status in_place(tl_call *c)
{
    const tide_tensor *x;
    double a = 0, b = 1;
    bool uniform = c->function->entry.variant == UNIFORM;
    TD_TRY(tl_take_destination(c, &x));
    TD_TRY(tl_take_optional_number(c, uniform ? TL_OPTION_min : TL_OPTION_mean, &a));
    TD_TRY(tl_take_optional_number(c, uniform ? TL_OPTION_max : TL_OPTION_std, &b));
    return tl_return_index(c, fill(c, x, a, b), 1);
}

static tide_status randint(tl_call *c)
{
    int64_t low, high;
    tide_generator *generator;
    TD_TRY(tl_take_integer(c, "the low end", &low));
    TD_TRY(tl_take_integer(c, "the high end", &high));
    TD_TRY(option_generator(c, &generator));
    TD_TRY(tl_take_and_make(c, TIDE_INT64));
    return tide_fill_integers(c->ctx, generator, *tl_result(c, 0), low, high);
}

static tide_status randperm(tl_call *c)
{
    int64_t count;
    tl_placement to = {0};
    tide_generator *generator;
    TD_TRY(tl_take_size(c, "the count", &count));
    TD_TRY(tl_option_placement(c, &to));
    TD_TRY(option_generator(c, &generator));
    return tide_randperm(c->ctx, generator, count, to.dtype, to.device, tl_result(c, 0));
}

static tide_status bernoulli(tl_call *c)
{
    const tide_tensor *p;
    tide_tensor *moved;
    tide_generator *generator;
    TD_TRY(tl_take_tensor(c, &p));
    tl_placement to = {TIDE_AUTO, tide_device_of(p)};
    TD_TRY(tl_option_placement(c, &to));
    TD_TRY(option_generator(c, &generator));
    TD_TRY(tide_to(c->ctx, p, TIDE_AUTO, to.device, &moved));
    return tide_bernoulli(c->ctx, generator, tl_temporary(c, moved), to.dtype, tl_result(c, 0));
}

static tide_status multinomial(tl_call *c)
{
    const tide_tensor *weights;
    int64_t count;
    bool replacement = false;
    tide_generator *generator;
    TD_TRY(tl_take_tensor(c, &weights));
    TD_TRY(tl_take_size(c, "the count", &count));
    TD_TRY(tl_option_boolean(c, TL_OPTION_replacement, &replacement));
    TD_TRY(option_generator(c, &generator));
    return tide_multinomial(c->ctx, generator, weights, count, replacement, tl_result(c, 0));
}

/* tide.seed(n), and generator:seed(n), which takes one argument more. */
static tide_status seed(tl_call *c)
{
    tide_generator *generator = NULL;
    int64_t number;
    if (c->function->entry.most == 2)
        TD_TRY(read_generator(c, tl_take(c), &generator));
    TD_TRY(tl_take_integer(c, "the seed", &number));
    return td_seed(c->ctx, generator, number);
}

/* tide.get_rng_state(), and generator:get_state(). */
static tide_status get_state(tl_call *c)
{
    tide_generator *generator = NULL;
    if (c->function->entry.most == 1)
        TD_TRY(read_generator(c, tl_take(c), &generator));
    tide_generator_state state = tide_get_generator_state(c->ctx, generator);
    const int64_t words[] = {state.seed, state.counter};
    return tide_from_bytes(c->ctx, words, sizeof words, TIDE_INT64, &(tide_list){1, {2}}, tl_result(c, 0));
}

/* tide.set_rng_state(state), and generator:set_state(state). */
static tide_status set_state(tl_call *c)
{
    tide_generator *generator = NULL;
    const tide_tensor *x;
    tide_scalar words[2];
    if (c->function->entry.most == 2)
        TD_TRY(read_generator(c, tl_take(c), &generator));
    TD_TRY(tl_take_tensor(c, &x));
    if (tide_dtype_of(x) != TIDE_INT64 || tide_ndim(x) != 1 || tide_numel(x) != 2)
        return tl_refuse(c, "the state is %s %s, not the int64 [2] that a generator gives",
                         tide_dtype_name(tide_dtype_of(x)), td_dims_text(td_tensor_dims(x)).chars);
    for (int i = 0; i < 2; i++)
        TD_TRY(tide_get(c->ctx, x, &(tide_list){1, {i + 1}}, &words[i]));
    tide_set_generator_state(c->ctx, generator, (tide_generator_state){words[0].integer, words[1].integer});
    return tl_return(c, 0);
}

static tide_status new_generator(tl_call *c)
{
    const tl_state *state = c->function->state;
    int64_t number;
    TD_TRY(tl_take_integer(c, "the seed", &number));
    generator_handle *handle = lua_newuserdatauv(c->L, sizeof *handle, 0);
    *handle = (generator_handle){&state->generator_tag, NULL};
    lua_rawgetp(c->L, LUA_REGISTRYINDEX, &state->generator_tag);
    lua_setmetatable(c->L, -2);
    TD_TRY(tide_generator_new(c->ctx, number, &handle->generator));
    /* So that one made in a trace starts afresh at each call. */
    return tl_return_index(c, td_seed(c->ctx, handle->generator, number), -1);
}

static int collect_generator(lua_State *L)
{
    const tl_state *state = tl_state_of(L);
    generator_handle *handle = to_generator(L, state, 1);
    if (handle && state->ctx) {
        tide_generator_free(state->ctx, handle->generator);
        handle->generator = NULL;
    }
    return 0;
}

void tl_add_generators(const tl_module *m)
{
    lua_State *L = m->L;
    tl_push_class(m, "generator", collect_generator);
    lua_createtable(L, 0, 3);
    tl_add_to_class(m, "seed", &(tl_entry){"seed", seed, .most = 2});
    tl_add_to_class(m, "get_state", &(tl_entry){"get_state", get_state, 1, 1, .options = TL_EAGER});
    tl_add_to_class(m, "set_state", &(tl_entry){"set_state", set_state, 2, .options = TL_EAGER});
    lua_setfield(L, -2, "__index");
    lua_rawsetp(L, LUA_REGISTRYINDEX, &m->state->generator_tag);
}

#define DRAWN (TL_WITH_PLACEMENT | TL_WITH(generator))

const tl_entry tl_random_entries[] = {
    {"seed", seed, 1, .place = TL_MODULE},
    {"get_rng_state", get_state, 0, 1, TL_EAGER, .place = TL_MODULE},
    {"set_rng_state", set_state, 1, 0, TL_EAGER, .place = TL_MODULE},
    {"Generator", new_generator, 1, .place = TL_MODULE},
    {"rand", fresh, TL_ANY, 1, DRAWN, TL_MODULE, UNIFORM},
    {"randn", fresh, TL_ANY, 1, DRAWN, TL_MODULE, NORMAL},
    {"rand_like", fresh, 1, 1, DRAWN, TL_BOTH, UNIFORM | TL_LIKE},
    {"randn_like", fresh, 1, 1, DRAWN, TL_BOTH, NORMAL | TL_LIKE},
    {"uniform_", in_place, 3, 0, TL_WITH(generator), TL_BOTH, UNIFORM},
    {"normal_", in_place, 3, 0, TL_WITH(generator) | TL_WITH(mean) | TL_WITH(std), TL_BOTH, NORMAL},
    {"randint", randint, TL_ANY, 1, DRAWN, .place = TL_MODULE},
    {"randperm", randperm, 1, 1, DRAWN, .place = TL_MODULE},
    {"bernoulli", bernoulli, 1, 1, .options = DRAWN},
    {"multinomial", multinomial, 2, 1, .options = TL_WITH(generator) | TL_WITH(replacement)},
    {0},
};
