/* load and decode. How many results there are is known only afterwards, so they are made in a protected call. */
#include "files.h"
#include "nested.h"

static tide_status read_column(tl_call *c, int index, tide_column *column)
{
    *column = (tide_column){0};
    if (lua_type(c->L, index) == LUA_TSTRING)
        return tl_read_string(c, index, "a column's name", &column->name);
    if (lua_type(c->L, index) != LUA_TNUMBER)
        return tl_mismatch(c, index, "a column", "a name or a position");
    return tl_read_integer(c, index, "a column's position", &column->position);
}

/* A list, or one alone. The names stay alive in the list, since nothing is allocated in Lua after this. */
static tide_status read_columns(tl_call *c, int index, tide_load_options *options)
{
    bool is_list = lua_istable(c->L, index);
    size_t count = is_list ? lua_rawlen(c->L, index) : 1;
    void *room;
    TD_TRY(tl_push_array(c, count, sizeof(tide_column), &room));
    tide_column *columns = room;
    options->columns = columns;
    options->column_count = count;
    if (!is_list)
        return read_column(c, index, columns);
    for (size_t i = 0; i < count; i++, lua_pop(c->L, 1)) {
        lua_rawgeti(c->L, index, (lua_Integer)i + 1);
        TD_TRY(read_column(c, -1, &columns[i]));
    }
    return TIDE_OK;
}

static tide_status read_options(tl_call *c, tide_load_options *options)
{
    tl_placement placement = {0};
    bool header = false;
    TD_TRY(tl_option_placement(c, &placement));
    TD_TRY(tl_option_boolean(c, TL_OPTION_header, &header));
    TD_TRY(tl_option_character(c, TL_OPTION_delimiter, "delimiter", &options->delimiter));
    TD_TRY(tl_option_character(c, TL_OPTION_decimal, "decimal", &options->decimal));
    options->device = placement.device;
    options->dtype = placement.dtype;
    if (tl_has(c, TL_OPTION_header))
        options->header = header ? TIDE_HEADER_PRESENT : TIDE_HEADER_ABSENT;
    return tl_has(c, TL_OPTION_columns) ? read_columns(c, c->options[TL_OPTION_columns], options) : TIDE_OK;
}

typedef struct loaded {
    tl_state *state;
    tide_format format;
    tide_contents *contents;
} loaded;

/* Columns are a list, and the other sections are tables by name. */
static void push_section(lua_State *L, const loaded *file, tide_section section)
{
    lua_newtable(L);
    for (int64_t i = 1; i <= tide_contents_count(file->contents, section); i++) {
        if (section == TIDE_SECTION_COLUMNS)
            lua_pushinteger(L, i);
        lua_pushstring(L, tide_contents_name(file->contents, section, i));
        if (section == TIDE_SECTION_TENSORS)
            tl_push_tensor(L, file->state, tide_contents_tensor(file->contents, i));
        if (section == TIDE_SECTION_METADATA)
            lua_pushstring(L, tide_contents_metadata(file->contents, i));
        lua_rawset(L, -3);
    }
}

static int push_results(lua_State *L)
{
    const loaded *file = lua_touserdata(L, lua_upvalueindex(1));
    if (tide_format_has_names(file->format))
        push_section(L, file, TIDE_SECTION_TENSORS);
    else
        tl_push_tensor(L, file->state, tide_contents_tensor(file->contents, 1));
    for (tide_section section = TIDE_SECTION_COLUMNS; section <= TIDE_SECTION_METADATA; section++)
        if (tide_contents_count(file->contents, section) > 0)
            push_section(L, file, section);
    return lua_gettop(L);
}

/* Makes the results with the closure at `pusher`, and frees the contents whatever happens. */
static tide_status deliver(tl_call *c, int pusher, const loaded *file)
{
    int top = lua_gettop(c->L);
    lua_pushvalue(c->L, pusher);
    int outcome = lua_pcall(c->L, 0, LUA_MULTRET, 0);
    tide_contents_free(c->ctx, file->contents);
    if (outcome == LUA_ERRMEM)
        return td_fail(c->ctx, TIDE_OUT_OF_MEMORY, "out of memory: Lua has none for the results");
    if (outcome != LUA_OK)
        return tl_refuse(c, "%s", lua_type(c->L, -1) == LUA_TSTRING ? lua_tostring(c->L, -1) : "it was interrupted");
    return tl_return(c, lua_gettop(c->L) - top);
}

tide_status tl_load(tl_call *c)
{
    lua_State *L = c->L;
    TD_TRY(tl_make_room(c));
    loaded *file = lua_newuserdatauv(L, sizeof *file, 0);
    *file = (loaded){.state = c->function->state};
    lua_pushvalue(L, TL_METATABLE_UPVALUE);
    lua_pushcclosure(L, push_results, 2);
    int pusher = lua_gettop(L), first = tl_take(c);

    tide_load_options options = TIDE_LOAD_DEFAULTS;
    TD_TRY(read_options(c, &options));
    if (c->function->entry.variant == TL_IN_FILE) {
        const char *path;
        TD_TRY(tl_require_no_sandbox(c, "files"));
        TD_TRY(tl_read_string(c, first, "the path", &path));
        TD_TRY(tide_format_of_path(c->ctx, path, &file->format));
        TD_TRY(tide_load(c->ctx, path, file->format, &options, &file->contents));
    } else {
        if (first == 0 || lua_type(L, first) != LUA_TSTRING)
            return tl_mismatch(c, first, "the first argument", "a string of bytes");
        TD_TRY(tl_take_format(c, &file->format));
        TD_TRY(
            tide_decode(c->ctx, lua_tostring(L, first), lua_rawlen(L, first), file->format, &options, &file->contents));
    }
    return deliver(c, pusher, file);
}
