#include "results.h"

#include "core/context.h"
#include "symbolic.h"

/* What stands in a pattern for a value that each call has its own of. */
typedef struct blank {
    const char *tag;
    enum sort { ARGUMENT, TENSOR, NUMBER } sort;
    int number;
} blank;

typedef struct copier {
    tl_copier walk;
    const tl_state *state;
    td_version *version;
    tl_fillings fillings;
    int argument_count;
} copier;

static bool push_blank(const copier *c, enum sort sort, int number)
{
    *(blank *)lua_newuserdatauv(c->walk.L, sizeof(blank), 0) = (blank){&c->state->blank_tag, sort, number};
    return true;
}

static bool leave_blank(tl_copier *walk, int index)
{
    const copier *c = (copier *)walk;
    lua_State *L = c->walk.L;
    tide_context *ctx = c->state->ctx;
    const tl_handle *handle = tl_to_handle(L, c->state, index);
    td_dim dim;
    for (int i = 0; lua_type(L, index) >= LUA_TTABLE && i < c->argument_count; i++)
        if (lua_rawequal(L, index, c->fillings.arguments + i))
            return push_blank(c, ARGUMENT, i);
    if (handle && handle->tensor) {
        if (td_add_result(ctx, &c->version->compiled, handle->tensor) != TIDE_OK)
            tl_raise(L, "compile", tide_error(ctx));
        return push_blank(c, TENSOR, c->version->compiled.results.count - 1);
    }
    if (!tl_to_symbolic(L, c->state, index, &dim) || td_expression_of(dim)->owner != ctx->symbols)
        return false;
    if (!TD_APPEND(ctx->heap, c->version->numbers, dim))
        tl_raise(L, "compile", "out of memory");
    return push_blank(c, NUMBER, c->version->numbers.count - 1);
}

void tl_make_pattern(lua_State *L, tl_state *state, td_version *version, int pattern, int first, int arguments,
                     int count)
{
    copier c = {{L, "compile", leave_blank, 0},
                state,
                .version = version,
                .fillings.arguments = arguments,
                .argument_count = count};
    version->result_count = lua_gettop(L) - first + 1;
    for (int i = 0; i < version->result_count; i++) {
        tl_push_copy(&c.walk, first + i);
        lua_rawseti(L, pattern, i + 1);
    }
}

static bool fill_blank(tl_copier *walk, int index)
{
    const copier *c = (copier *)walk;
    const blank *b = tl_tagged(c->walk.L, index, sizeof(blank), &c->state->blank_tag);
    if (b)
        lua_pushvalue(c->walk.L, b->number + (b->sort == ARGUMENT ? c->fillings.arguments
                                              : b->sort == TENSOR ? c->fillings.tensors
                                                                  : c->fillings.numbers));
    return b != NULL;
}

void tl_push_results(lua_State *L, const tl_state *state, int pattern, int count, tl_fillings fillings)
{
    copier c = {{L, "compile", fill_blank, 0}, state, .fillings = fillings};
    for (int i = 1; i <= count; i++) {
        luaL_checkstack(L, 1, "too many results");
        lua_rawgeti(L, pattern, i);
        tl_push_copy(&c.walk, lua_gettop(L));
        lua_replace(L, -2);
    }
}
