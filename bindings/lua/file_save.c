/* save and encode. While they own contents they allocate nothing in Lua. */
#include "files.h"
#include "io/message.h"

/* A tensor, or a number or a list made into one. */
static tide_status add_tensor(tl_call *c, int index, const char *name, tide_contents *contents)
{
    const tide_tensor *x;
    if (index != 0 && lua_istable(c->L, index) && tl_check_list_keys(c, index, lua_rawlen(c->L, index)) != TIDE_OK)
        return tl_refuse(c, "the value must be a tensor or a list, but is a table with other keys; %s",
                         name ? "flatten it, with names such as \"layer.weight\""
                              : "npz and safetensors hold tensors by name");
    TD_TRY(tl_read_tensor(c, index, "the value", &x));
    tide_status status = tide_contents_add_tensor(c->ctx, contents, name, x);
    tl_release_temporaries(c);
    return status;
}

static tide_status add_named_tensors(tl_call *c, int index, tide_format format, tide_contents *contents)
{
    lua_State *L = c->L;
    if (index == 0 || !lua_istable(L, index))
        return tl_refuse(c, "%s holds a table of tensors by name, as in { x = x }, but the value is %s",
                         tide_format_name(format), tl_describe(c, index).chars);
    for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) {
        const char *name;
        TD_TRY(tl_read_string(c, -2, "a tensor's name", &name));
        TD_TRY(td_in_member(c->ctx, name, add_tensor(c, lua_gettop(L), name, contents)));
    }
    return TIDE_OK;
}

static tide_status add_names(tl_call *c, int index, tide_contents *contents)
{
    if (!lua_istable(c->L, index))
        return tl_mismatch(c, index, "names", "a list of strings");
    for (lua_Unsigned i = 1; i <= lua_rawlen(c->L, index); i++, lua_pop(c->L, 1)) {
        const char *name;
        lua_rawgeti(c->L, index, (lua_Integer)i);
        TD_TRY(tl_read_string(c, -1, "a column's name", &name));
        TD_TRY(tide_contents_add_column(c->ctx, contents, name));
    }
    return TIDE_OK;
}

static tide_status add_metadata(tl_call *c, int index, tide_contents *contents)
{
    if (!lua_istable(c->L, index))
        return tl_mismatch(c, index, "metadata", "a table of strings by name");
    for (lua_pushnil(c->L); lua_next(c->L, index); lua_pop(c->L, 1)) {
        const char *name, *text;
        TD_TRY(tl_read_string(c, -2, "a name in the metadata", &name));
        TD_TRY(td_in_member(c->ctx, name, tl_read_string(c, -1, "metadata", &text)));
        TD_TRY(tide_contents_add_metadata(c->ctx, contents, name, text));
    }
    return TIDE_OK;
}

static tide_status gather(tl_call *c, int value, tide_format format, tide_contents *contents)
{
    TD_TRY(tl_make_room(c));
    if (tl_has(c, TL_OPTION_names))
        TD_TRY(add_names(c, c->options[TL_OPTION_names], contents));
    if (tl_has(c, TL_OPTION_metadata))
        TD_TRY(add_metadata(c, c->options[TL_OPTION_metadata], contents));
    return tide_format_has_names(format) ? add_named_tensors(c, value, format, contents)
                                         : add_tensor(c, value, NULL, contents);
}

/* Writes to the path, or if that is NULL, to the first result. */
static tide_status write_value(tl_call *c, int value, tide_format format, const char *path)
{
    tide_save_options options = TIDE_SAVE_DEFAULTS;
    tide_contents *contents;
    TD_TRY(tl_option_boolean(c, TL_OPTION_compress, &options.compress));
    TD_TRY(tl_option_character(c, TL_OPTION_delimiter, "delimiter", &options.delimiter));
    TD_TRY(tide_contents_new(c->ctx, &contents));
    tide_status status = gather(c, value, format, contents);
    if (status == TIDE_OK)
        status = path ? tide_save(c->ctx, path, format, contents, &options)
                      : tide_encode(c->ctx, format, contents, &options, tl_result(c, 0));
    tide_contents_free(c->ctx, contents);
    return status;
}

static tide_status save(tl_call *c)
{
    TD_TRY(tl_require_no_sandbox(c, "files"));
    const char *path;
    tide_format format;
    if (c->total > 1 && lua_type(c->L, 1) != LUA_TSTRING && lua_type(c->L, 2) == LUA_TSTRING)
        return tl_refuse(c, "the path comes first, as in tide.save(\"x.npy\", x)");
    TD_TRY(tl_read_string(c, tl_take(c), "the path", &path));
    TD_TRY(tide_format_of_path(c->ctx, path, &format));
    TD_TRY(write_value(c, tl_take(c), format, path));
    return tl_return(c, 0);
}

static tide_status encode(tl_call *c)
{
    tide_format format;
    int value = tl_take(c);
    TD_TRY(tl_take_format(c, &format));
    TD_TRY(write_value(c, value, format, NULL));
    const tide_tensor *bytes = *tl_result(c, 0);
    lua_pushlstring(c->L, tide_data(bytes), (size_t)tide_numel(bytes));
    tl_free_handle(c->function->state, c->results[0]);
    return tl_return(c, 1);
}

tide_status tl_save(tl_call *c)
{
    return c->function->entry.variant == TL_IN_FILE ? save(c) : encode(c);
}
