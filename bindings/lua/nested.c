#include "nested.h"

#include <inttypes.h>
#include <string.h>

#include "core/context.h"
#include "ops/chain.h"
#include "read.h"
#include "record/trace.h"
#include "symbolic.h"

enum { MOST_TRACED_ENTRIES = 64 };

tl_dtypes tl_dtypes_or_usual(const tl_call *c, tide_dtype dtype)
{
    tide_dtype numbers = dtype != TIDE_AUTO ? dtype : tide_get_default_dtype(c->ctx);
    return (tl_dtypes){{dtype != TIDE_AUTO ? dtype : TIDE_BOOL, numbers, numbers}, numbers};
}

bool tl_is_data(const tl_call *c, int index)
{
    int type = index == 0 ? LUA_TNONE : lua_type(c->L, index);
    return type == LUA_TTABLE || type == LUA_TNUMBER || type == LUA_TBOOLEAN ||
           tl_to_symbolic(c->L, c->function->state, index, &(td_dim){0});
}

bool tl_is_recorded_scalar(const tl_call *c, int index)
{
    if (index == 0)
        return false;
    const tl_handle *handle = tl_to_handle(c->L, c->function->state, index);
    if (!handle)
        return c->ctx->trace && tl_to_symbolic(c->L, c->function->state, index, &(td_dim){0});
    return handle->tensor && handle->tensor->rank == 0 &&
           (c->ctx->trace || (tide_is_grad_enabled(c->ctx) && td_is_tracked(handle->tensor)));
}

/* How many entries the lists of a shape have in all, down to `depth` levels. */
static double count_entries(const tide_list *shape, int depth)
{
    double total = 0, level = 1;
    for (int axis = 0; axis < depth; axis++) {
        level *= (double)shape->items[axis];
        total += level;
    }
    return total;
}

typedef struct filling {
    tl_call *c;
    const tl_dtypes *dtypes;
    tide_list shape;
    tide_dtype dtype;
    tide_kind kind; /* the highest met so far */
    char *cursor;
    int traced_count;
    struct traced_entry { /* is written by an op, which a trace or the tape records */
        const char *element;
        const tide_tensor *tensor;
        td_dim number;
    } * traced;
} filling;

static bool needs_wider_dtype(const filling *f)
{
    return f->dtypes->by_kind[f->kind] != f->dtype;
}

/* Takes the shape, and a first guess at the kind, from the first entry of each level. */
static tide_status survey(filling *f, int index)
{
    lua_State *L = f->c->L;
    int top = lua_gettop(L);
    for (lua_pushvalue(L, index); lua_type(L, -1) == LUA_TTABLE; lua_rawgeti(L, -1, 1)) {
        if (f->shape.count == TIDE_MAX_DIMS)
            return tl_refuse(f->c, "the list has more than %d levels, or contains itself", TIDE_MAX_DIMS);
        f->shape.items[f->shape.count++] = (int64_t)lua_rawlen(L, -1);
    }
    tide_scalar first = {.kind = TIDE_KIND_BOOL};
    tl_to_scalar(L, -1, &first);
    f->kind = first.kind;
    lua_settop(L, top);
    /* Lists that share their sublists can stand for more than could ever be walked. */
    if (count_entries(&f->shape, f->shape.count - 1) > TL_MOST_TABLE_ENTRIES)
        return tl_refuse(f->c, "a list of shape %s has more than 2^27 sublists", td_list_text(&f->shape).chars);
    return TIDE_OK;
}

/* Gives a 0 of the entry's kind to stand in for it. */
static tide_status note_traced(filling *f, tide_scalar *value)
{
    const tl_handle *handle = tl_to_handle(f->c->L, f->c->function->state, -1);
    if (f->traced_count == MOST_TRACED_ENTRIES)
        return tl_refuse(f->c,
                         "the list has more than %d entries that are traced or require a gradient; stack joins any "
                         "number of tensors",
                         MOST_TRACED_ENTRIES);
    struct traced_entry *entry = &f->traced[f->traced_count++];
    *entry = (struct traced_entry){f->cursor, handle ? handle->tensor : NULL, {0}};
    tl_to_symbolic(f->c->L, f->c->function->state, -1, &entry->number);
    *value = (tide_scalar){.kind = handle ? td_kind(handle->tensor->dtype) : td_example_of(entry->number).kind};
    return handle ? TIDE_OK : tl_require_current(f->c->ctx, entry->number);
}

static tide_status fill_element(filling *f)
{
    tide_scalar value;
    if (!tl_to_scalar(f->c->L, -1, &value)) {
        if (lua_type(f->c->L, -1) == LUA_TTABLE)
            return tl_refuse(f->c, "the list is ragged: level %d has both numbers and lists", f->shape.count);
        const tl_handle *handle = tl_to_handle(f->c->L, f->c->function->state, -1);
        if (handle && handle->tensor && tide_ndim(handle->tensor) > 0)
            return tl_refuse(f->c, "the list holds a tensor that is not 0-d; stack joins tensors");
        TD_TRY(tl_is_recorded_scalar(f->c, -1) ? note_traced(f, &value)
                                               : tl_read_scalar(f->c, -1, "an entry of the list", &value));
    }
    f->kind = value.kind > f->kind ? value.kind : f->kind;
    if (needs_wider_dtype(f))
        return TIDE_OK;
    if (value.kind == TIDE_KIND_INTEGER && value.integer == 0 && td_is_float(f->dtype))
        value = td_real(lua_tonumber(f->c->L, -1)); /* in LuaJIT it may be -0 */
    TD_TRY(tide_encode_scalar(f->c->ctx, value, f->dtype, f->cursor));
    f->cursor += tide_dtype_size(f->dtype);
    return TIDE_OK;
}

/* Reads the value on top of the stack, which is `level` lists deep. It stops early when the dtype must widen. */
static tide_status fill(filling *f, int level) /* NOLINT(misc-no-recursion): at most TIDE_MAX_DIMS deep */
{
    lua_State *L = f->c->L;
    if (level == f->shape.count)
        return fill_element(f);
    int64_t length = f->shape.items[level];
    if (lua_type(L, -1) != LUA_TTABLE)
        return tl_refuse(f->c, "the list is ragged: level %d has a %s among its lists", level, luaL_typename(L, -1));
    if (lua_rawlen(L, -1) != (lua_Unsigned)length)
        return tl_refuse(f->c, "the list is ragged: at level %d, one has %" PRId64 " entries and another %llu",
                         level + 1, length, lua_rawlen(L, -1));
    /* The outermost list of an ordinary call has been checked already, and may carry options. */
    if (level > 0 || f->c->function->entry.place == TL_METAMETHOD)
        TD_TRY(tl_check_list_keys(f->c, -1, (lua_Unsigned)length));
    for (int64_t i = 1; i <= length && !needs_wider_dtype(f); i++) {
        lua_rawgeti(L, -1, i);
        TD_TRY(fill(f, level + 1));
        lua_pop(L, 1);
    }
    return TIDE_OK;
}

/* Real even in a trace, since it is about to be written. */
static tide_status make_real(tide_context *ctx, const filling *f, tide_tensor **out)
{
    td_trace *trace = ctx->trace;
    ctx->trace = NULL;
    tide_status status = tide_empty(ctx, &f->shape, f->dtype, TIDE_CPU, out);
    ctx->trace = trace;
    return status;
}

/* Records a copy of the plain entries, and then the writing of the others. */
static tide_status copy_by_ops(tide_context *ctx, const filling *f, const tide_tensor *plain, tide_tensor **out)
{
    td_chain c = TD_CHAIN(ctx);
    const tide_tensor *copy = TD_STEP(&c, tide_clone, plain), *flat = TD_STEP(&c, tide_flatten, copy, 1, -1);
    for (const struct traced_entry *entry = f->traced; entry < f->traced + f->traced_count && c.status == TIDE_OK;
         entry++) {
        td_chain one = TD_CHAIN(ctx);
        const tide_tensor *place =
            TD_STEP(&one, tide_select, flat, 1, (entry->element - plain->data) / td_dtype_bytes(f->dtype) + 1);
        const tide_tensor *value = entry->tensor ? entry->tensor : TD_STEP(&one, td_trace_number, entry->number);
        TD_DO(&one, tide_copy, place, ((tide_value){.tensor = value, .weak = true}));
        c.status = td_end_chain(&one, NULL, NULL);
    }
    return td_end_chain(&c, copy, out);
}

static tide_status convert(tl_call *c, int index, const tl_dtypes *dtypes, bool is_operand, tide_tensor **out)
{
    struct traced_entry traced[MOST_TRACED_ENTRIES];
    filling f = {.c = c, .dtypes = dtypes, .traced = traced};
    TD_TRY(tl_make_room(c));
    TD_TRY(survey(&f, index));
    tl_dtypes of_nothing = tl_dtypes_or_usual(c, dtypes->when_empty);
    if (f.shape.count > 0 && f.shape.items[f.shape.count - 1] == 0)
        f.dtypes = &of_nothing;
    for (;;) {
        tide_tensor *x;
        f.dtype = f.dtypes->by_kind[f.kind];
        f.traced_count = 0;
        TD_TRY(make_real(c->ctx, &f, &x));
        f.cursor = tide_data(x);
        lua_pushvalue(c->L, index);
        tide_status status = fill(&f, 0);
        lua_pop(c->L, 1);
        bool is_done = status == TIDE_OK && !needs_wider_dtype(&f);
        if (is_done && f.traced_count == 0 && (!c->ctx->trace || is_operand)) {
            *out = x;
            return TIDE_OK;
        }
        status = is_done ? copy_by_ops(c->ctx, &f, x, out) : status;
        tide_release(c->ctx, x);
        if (is_done || status != TIDE_OK)
            return status;
    }
}

tide_status tl_nested_to_tensor(tl_call *c, int index, const tl_dtypes *dtypes, tide_tensor **out)
{
    return convert(c, index, dtypes, false, out);
}

tide_status tl_nested_to_operand(tl_call *c, int index, const tl_dtypes *dtypes, tide_tensor **out)
{
    return convert(c, index, dtypes, true, out);
}

void tl_add_to_company(tl_company *others, const tide_tensor *x)
{
    others->dtype = td_promote(others->dtype, tide_dtype_of(x));
    others->device = others->device == TIDE_CPU ? tide_device_of(x) : others->device;
}

tide_status tl_nested_beside(tl_call *c, int index, tl_company others, tide_tensor **out)
{
    tl_dtypes dtypes = tl_dtypes_or_usual(c, others.dtype);
    if (!td_is_float(others.dtype))
        dtypes.by_kind[TIDE_KIND_FLOAT] = tide_get_default_dtype(c->ctx);
    if (others.dtype == TIDE_BOOL)
        dtypes.by_kind[TIDE_KIND_INTEGER] = TIDE_INT64;
    tide_tensor *here;
    TD_TRY(tl_nested_to_tensor(c, index, &dtypes, &here));
    tide_status status = tide_to(c->ctx, here, TIDE_AUTO, others.device, out);
    tide_release(c->ctx, here);
    return status;
}

tide_status tl_push_array(tl_call *c, size_t count, size_t size, void **array)
{
    if (count > TL_MOST_TABLE_ENTRIES)
        return tl_refuse(c, "the list has more than 2^27 entries");
    *array = memset(lua_newuserdatauv(c->L, count * size, 0), 0, count * size);
    return TIDE_OK;
}

typedef struct reading {
    lua_State *L;
    tide_dtype dtype;
    tide_list shape, strides;
} reading;

static void push_level(const reading *r, const char *first, int axis) /* NOLINT(misc-no-recursion): as above */
{
    if (axis == r->shape.count) {
        tl_push_scalar(r->L, tide_decode_scalar(r->dtype, first));
        return;
    }
    int64_t size = r->shape.items[axis], step = r->strides.items[axis] * (int64_t)tide_dtype_size(r->dtype);
    lua_createtable(r->L, (int)size, 0);
    for (int64_t i = 0; i < size; i++) {
        push_level(r, first + i * step, axis + 1);
        lua_rawseti(r->L, -2, i + 1);
    }
}

tide_status tl_check_table_size(tl_call *c, const tide_tensor *x)
{
    tide_list shape = tide_shape(x);
    if (count_entries(&shape, shape.count) > TL_MOST_TABLE_ENTRIES)
        return tl_refuse(c, "%s would make more than 2^27 table entries; take a part of it, or use tobytes",
                         td_list_text(&shape).chars);
    return TIDE_OK;
}

tide_status tl_push_nested(tl_call *c, const tide_tensor *x)
{
    reading r = {c->L, tide_dtype_of(x), tide_shape(x), tide_numel(x) > 0 ? tide_strides(x) : (tide_list){0}};
    TD_TRY(tl_make_room(c));
    push_level(&r, tide_data(x), 0);
    return TIDE_OK;
}
