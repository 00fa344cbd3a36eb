/* tostring(x) and `..`: the elements, aligned and abridged when there are many, then the dtype, shape and device. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "core/context.h"
#include "core/dtype.h"
#include "core/tensor.h"
#include "module.h"
#include "print.h"
#include "read.h"
#include "symbolic.h"
#include "versions.h"

enum { CELL_SIZE = 352 }; /* for the largest float64 with every digit */

typedef struct printer {
    tide_context *ctx;
    const tide_tensor *x;
    tl_print_options options;
    tide_status status;
    tide_list shape, index;
    int64_t edge;             /* how many positions are shown at each end of a dim */
    double largest, smallest; /* of the finite magnitudes shown, other than 0 */
    bool whole;               /* whether they all are whole numbers */
    int width, column;
    luaL_Buffer *buffer;
} printer;

typedef void (*visitor)(printer *p, tide_scalar value);

static void format_cell(const printer *p, tide_scalar value, char cell[CELL_SIZE])
{
    bool scientific = p->largest >= 1e8 || (!p->whole && (p->smallest < 1e-4 || p->largest > 1e4 * p->smallest));
    int precision = (int)p->options.numbers[TL_PRECISION];
    if (value.kind == TIDE_KIND_BOOL)
        (void)snprintf(cell, CELL_SIZE, "%s", value.integer ? "true" : "false");
    else if (value.kind == TIDE_KIND_INTEGER)
        (void)snprintf(cell, CELL_SIZE, "%" PRId64, value.integer);
    else if (isnan(value.real))
        (void)snprintf(cell, CELL_SIZE, "nan");
    else if (p->options.has_sci_mode ? p->options.sci_mode : scientific)
        (void)snprintf(cell, CELL_SIZE, "%.*e", precision, value.real);
    else
        (void)snprintf(cell, CELL_SIZE, "%.*f", p->whole ? 1 : precision, value.real);
}

static void note_magnitude(printer *p, tide_scalar value)
{
    double size = fabs(td_as_real(value));
    if (size == 0 || !isfinite(size))
        return;
    p->largest = fmax(p->largest, size);
    p->smallest = fmin(p->smallest, size);
    p->whole &= size == floor(size);
}

static void note_width(printer *p, tide_scalar value)
{
    char cell[CELL_SIZE];
    format_cell(p, value, cell);
    p->width = (int)td_max(p->width, (int64_t)strlen(cell));
}

/* Writes `text` and then `spaces`, unless this pass only measures. */
static void put(printer *p, const char *text, int spaces)
{
    if (!p->buffer)
        return;
    luaL_addstring(p->buffer, text);
    const char *line = strrchr(text, '\n');
    p->column = (line ? (int)strlen(line + 1) : p->column + (int)strlen(text)) + spaces;
    while (spaces-- > 0)
        luaL_addchar(p->buffer, ' ');
}

static void put_cell(printer *p, tide_scalar value)
{
    char cell[CELL_SIZE];
    format_cell(p, value, cell);
    put(p, "", p->width - (int)strlen(cell));
    put(p, cell, 0);
}

static void put_separator(printer *p, int axis)
{
    int inner = p->shape.count - 1 - axis;
    if (inner == 0 && p->column + 2 + p->width + p->shape.count <= p->options.numbers[TL_LINE_WIDTH])
        put(p, ",", 1);
    else
        put(p, inner > 1 ? ",\n\n" : ",\n", axis + 1);
}

/* Elements are fetched one by one, since those shown may be a few of billions on a GPU. */
static void walk(printer *p, int axis, visitor visit) /* NOLINT(misc-no-recursion): one level a dim */
{
    if (axis == p->shape.count) {
        tide_scalar value;
        if (p->status == TIDE_OK && (p->status = tide_get(p->ctx, p->x, &p->index, &value)) == TIDE_OK)
            visit(p, value);
        return;
    }
    int64_t size = p->shape.items[axis];
    put(p, "[", 0);
    for (int64_t i = 0; i < size; i++) {
        if (i > 0)
            put_separator(p, axis);
        if (i == p->edge && size - i > p->edge) {
            put(p, "...", 0);
            put_separator(p, axis);
            i = size - p->edge;
        }
        p->index.items[axis] = i + 1;
        walk(p, axis + 1, visit);
    }
    put(p, "]", 0);
}

/* 0 when there are so many dims that even their corners are too many to show. */
static int64_t choose_edge(const printer *p)
{
    enum { USUAL_MOST = 1000 };
    int64_t threshold = p->options.numbers[TL_THRESHOLD];
    if (tide_numel(p->x) <= threshold)
        return threshold;
    for (int64_t edge = p->options.numbers[TL_EDGE_ITEMS];; edge--) {
        int64_t shown = 1;
        for (int axis = 0; axis < p->shape.count; axis++)
            shown *= td_min(p->shape.items[axis], 2 * edge);
        if (shown <= td_max(threshold, USUAL_MOST) || edge == 0)
            return edge;
    }
}

static tide_status to_text(tl_call *c)
{
    const tide_tensor *x;
    const tl_handle *handle = tl_to_handle(c->L, c->function->state, 1);
    if (handle && !handle->tensor) {
        lua_pushliteral(c->L, "(freed tensor)");
        return tl_return(c, 1);
    }
    TD_TRY(tl_read_handle(c, 1, "the tensor", &x));
    if (c->ctx->trace) {
        lua_pushfstring(c->L, "(traced %s %s %s)", tide_dtype_name(x->dtype), td_dims_text(td_tensor_dims(x)).chars,
                        td_device_text(x->device).chars);
        return tl_return(c, 1);
    }
    tl_hold(c, c->results[0], x);
    printer p = {c->ctx,
                 x,
                 *tl_print_options_of(c->L),
                 TIDE_OK,
                 tide_shape(x),
                 .index.count = tide_ndim(x),
                 .smallest = INFINITY,
                 .whole = true};
    p.edge = choose_edge(&p);
    luaL_Buffer buffer;
    luaL_buffinit(c->L, &buffer);
    if (tide_numel(x) > 0 && p.edge > 0) {
        walk(&p, 0, note_magnitude);
        walk(&p, 0, note_width);
        p.buffer = &buffer;
        walk(&p, 0, put_cell);
    } else {
        luaL_addstring(&buffer, tide_numel(x) > 0 ? "[...]" : "[]");
    }
    TD_TRY(p.status);
    luaL_addchar(&buffer, luaL_bufflen(&buffer) > (size_t)p.column && p.buffer ? '\n' : ' ');
    lua_pushfstring(c->L, "(%s %s %s%s)", tide_dtype_name(tide_dtype_of(x)), td_list_text(&p.shape).chars,
                    td_device_text(tide_device_of(x)).chars, tide_requires_grad(c->ctx, x) ? ", requires grad" : "");
    luaL_addvalue(&buffer);
    luaL_pushresult(&buffer);
    tl_free_handle(c->function->state, c->results[0]);
    return tl_return(c, 1);
}

static tide_status concatenate(tl_call *c)
{
    for (int index = 1; index <= 2; index++)
        if (!lua_isstring(c->L, index) && !tl_to_symbolic(c->L, c->function->state, index, &(td_dim){0}) &&
            !tl_to_handle(c->L, c->function->state, index))
            return tl_mismatch(c, index, "the other side of ..", "a string, a number or a tensor");
    luaL_tolstring(c->L, 1, NULL);
    luaL_tolstring(c->L, 2, NULL);
    lua_concat(c->L, 2);
    return tl_return(c, 1);
}

static int compiled_to_text(lua_State *L)
{
    const tl_state *state = tl_state_of(L);
    const tl_compiled *f = tl_tagged(L, 1, sizeof(tl_compiled), &state->compiled_tag);
    if (!f) {
        lua_pushliteral(L, "(collected compiled function)");
        return 1;
    }
    td_text text;
    (void)snprintf(text.chars, sizeof text.chars, "%.200s, %" PRId64 " trace%s", tl_describe_compiled(L, 1).chars,
                   f->traces, f->traces == 1 ? "" : "s");
    lua_pushstring(L, text.chars);
    return 1;
}

td_text tl_describe_compiled(lua_State *L, int index)
{
    td_text text = {"compiled function"};
    lua_Debug source;
    if (lua_getiuservalue(L, index, TL_FUNCTION_VALUE) != LUA_TFUNCTION)
        lua_pop(L, 1);
    else if (lua_getinfo(L, ">S", &source) && source.linedefined >= 0)
        (void)snprintf(text.chars, sizeof text.chars, "compiled function (%s:%d)", source.short_src,
                       source.linedefined);
    return text;
}

void tl_add_printing(const tl_module *m)
{
    tl_add_print_options(m);
    lua_rawgetp(m->L, LUA_REGISTRYINDEX, &m->state->compiled_tag);
    tl_set_raw_function(m, -1, "__tostring", compiled_to_text);
    lua_pop(m->L, 1);
    tl_add(m, "__tostring", &(tl_entry){"tostring", to_text, 1, 1, .place = TL_METAMETHOD});
    tl_add(m, "__concat", &(tl_entry){"concatenation", concatenate, 2, .place = TL_METAMETHOD});
}
