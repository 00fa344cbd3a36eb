/* tide.set_printoptions */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "print.h"
#include "read.h"

static const char OPTIONS_KEY;

static const struct {
    const char *name;
    int64_t usual, least, most;
} NUMBERS[TL_PRINT_NUMBERS] = {
    [TL_PRECISION] = {"precision", 4, 0, 17},
    [TL_THRESHOLD] = {"threshold", 1000, 0, 1 << 24},
    [TL_EDGE_ITEMS] = {"edgeitems", 3, 1, 1 << 10},
    [TL_LINE_WIDTH] = {"linewidth", 100, 1, 1 << 30},
};

tl_print_options *tl_print_options_of(lua_State *L)
{
    lua_rawgetp(L, LUA_REGISTRYINDEX, &OPTIONS_KEY);
    tl_print_options *options = lua_touserdata(L, -1);
    lua_pop(L, 1);
    return options;
}

static tide_status read_number(tl_call *c, int which, int64_t *value)
{
    if (lua_type(c->L, -1) == LUA_TNUMBER && lua_tonumber(c->L, -1) == HUGE_VAL)
        *value = NUMBERS[which].most;
    else
        TD_TRY(tl_read_integer(c, -1, NUMBERS[which].name, value));
    if (*value < NUMBERS[which].least || *value > NUMBERS[which].most)
        return tl_refuse(c, "%s must be from %" PRId64 " to %" PRId64 ", but is %" PRId64, NUMBERS[which].name,
                         NUMBERS[which].least, NUMBERS[which].most, *value);
    return TIDE_OK;
}

static tide_status read_sci_mode(tl_call *c, tl_print_options *options)
{
    options->has_sci_mode = lua_isboolean(c->L, -1);
    options->sci_mode = lua_toboolean(c->L, -1);
    if (options->has_sci_mode || (lua_type(c->L, -1) == LUA_TSTRING && strcmp(lua_tostring(c->L, -1), "auto") == 0))
        return TIDE_OK;
    return tl_mismatch(c, -1, "sci_mode", "true, false or 'auto'");
}

/* Its name and its value are on top of the stack. */
static tide_status read_option(tl_call *c, tl_print_options *options)
{
    tl_suggestion suggestion = {0};
    TD_TRY(tl_read_string(c, -2, "an option's name", &suggestion.wanted));
    if (strcmp(suggestion.wanted, "sci_mode") == 0)
        return read_sci_mode(c, options);
    tl_consider(&suggestion, "sci_mode");
    for (int which = 0; which < TL_PRINT_NUMBERS; which++) {
        if (strcmp(suggestion.wanted, NUMBERS[which].name) == 0)
            return read_number(c, which, &options->numbers[which]);
        tl_consider(&suggestion, NUMBERS[which].name);
    }
    return tl_refuse(c, "unknown option '%.40s' (it takes precision, threshold, edgeitems, linewidth, sci_mode)%s",
                     suggestion.wanted, tl_suggestion_text(&suggestion).chars);
}

static void push_options(lua_State *L, const tl_print_options *options)
{
    lua_createtable(L, 0, TL_PRINT_NUMBERS + 1);
    for (int which = 0; which < TL_PRINT_NUMBERS; which++) {
        lua_pushinteger(L, options->numbers[which]);
        lua_setfield(L, -2, NUMBERS[which].name);
    }
    if (options->has_sci_mode)
        lua_pushboolean(L, options->sci_mode);
    else
        lua_pushliteral(L, "auto");
    lua_setfield(L, -2, "sci_mode");
}

static tide_status get_print_options(tl_call *c)
{
    push_options(c->L, tl_print_options_of(c->L));
    return tl_return(c, 1);
}

static tide_status set_print_options(tl_call *c)
{
    tl_print_options options = *tl_print_options_of(c->L);
    if (!lua_istable(c->L, 1))
        return tl_mismatch(c, c->total > 0 ? 1 : 0, "its argument", "a table, such as { precision = 8 }");
    for (lua_pushnil(c->L); lua_next(c->L, 1); lua_pop(c->L, 1))
        TD_TRY(read_option(c, &options));
    *tl_print_options_of(c->L) = options;
    return TIDE_OK;
}

void tl_add_print_options(const tl_module *m)
{
    tl_print_options *options = lua_newuserdatauv(m->L, sizeof *options, 0);
    *options = (tl_print_options){0};
    for (int which = 0; which < TL_PRINT_NUMBERS; which++)
        options->numbers[which] = NUMBERS[which].usual;
    lua_rawsetp(m->L, LUA_REGISTRYINDEX, &OPTIONS_KEY);
    tl_add(m, "get_printoptions", &(tl_entry){"get_printoptions", get_print_options, .place = TL_MODULE});
    tl_add(m, "set_printoptions",
           &(tl_entry){"set_printoptions", set_print_options, 1, 0, TL_BY_NAME(1), .place = TL_MODULE});
}
