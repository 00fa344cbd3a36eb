#include "advice.h"

#include <stdio.h>
#include <string.h>

#include "core/tensor.h"
#include "core/util.h"

/* Whether a word is in a list with spaces between. */
static bool is_among(const char *word, const char *list)
{
    size_t length = strlen(word);
    for (const char *at = list; *at; at += strspn(at, " ")) {
        size_t span = strcspn(at, " ");
        if (span == length && strncmp(at, word, length) == 0)
            return true;
        at += span;
    }
    return false;
}

/* Each @ in the advice stands for `name`. */
static td_text fill_in(const char *advice, const char *name)
{
    td_text text = {"; "};
    size_t length = strlen(text.chars);
    for (; *advice && length + TL_NAME_SIZE < sizeof text.chars; advice++) {
        if (*advice == '@')
            length += (size_t)snprintf(text.chars + length, TL_NAME_SIZE, "%s", name);
        else
            text.chars[length++] = *advice;
    }
    return text;
}

/* ---- Names ---- */

static const struct {
    const char *owners, *names, *advice;
} NAMES[] = {
#define NAME(owners, names, advice) {owners, names, advice},
#include "advice.def"
#undef NAME
};

td_text tl_advise_on_name(const char *owner, const tl_suggestion *suggestion)
{
    if (strchr(suggestion->wanted, ':') && strcmp(owner, "tensor") == 0)
        return fill_in("a slice is a range with both ends, as in x[{ { 2, 5 } }], and {} keeps a whole dim", "");
    for (int i = 0; i < TD_COUNT(NAMES); i++)
        if (is_among(owner, NAMES[i].owners) && is_among(suggestion->wanted, NAMES[i].names))
            return fill_in(NAMES[i].advice, suggestion->wanted);
    return tl_suggestion_text(suggestion);
}

/* ---- Calls ---- */

/* An argument is a tensor, a number, a list, a string or a boolean, by its first letter. A * stands for any more. */
static const struct {
    const char *names, *arguments, *advice;
} CALLS[] = {
    {"tensor", "nn*", "the elements go in a list, as in tide.tensor { 1, 2, 3 }"},
    {"cat stack", "tt*", "write tide.@ { a, b }"},
    {"randint", "nl*", "it takes both ends, and includes them, as in tide.randint(0, 9, { 3 })"},
    {"linspace", "nn", "write the count third, as in tide.linspace(0, 1, 50)"},
    {"linspace", "nnl", "write the count third, as in tide.linspace(0, 1, 50)"},
    {"eye", "l", "write the sizes without braces, as in tide.eye(3)"},
    {"topk", "tl", "write the count first, as in x:topk(2)"},
    {"round", "tn", "for 2 decimals, write (x * 100):round() / 100"},
    {"add", "st", "text is joined with .., as in \"loss \" .. x"},
    {"transpose", "t", "name two dims, or write x.T for a matrix"},
    {"softmax log_softmax cumsum cumprod", "t", "name the dim, as in x:@(-1)"},
    {"sort argsort", "tnb", "write x:@(1, { descending = true })"},
    {"sum prod mean max min argmax argmin any all logsumexp", "tnb", "write x:@(1, { keepdim = true })"},
    {"var std", "tb", "write x:@ { unbiased = false }"},
    {"sub", "tnn*", "it subtracts; for a part of a tensor, write x[{ { first, last } }]"},
    {"add add_", "tnt", "write x:@(alpha * y)"},
    {"where", "t", "for the positions where it holds, write mask:nonzero()"},
    {"item", "t", "x:totable() gives all the elements, and x:get(i, j) one"},
};

static const tide_tensor *tensor_at(const tl_call *c, int index)
{
    const tl_handle *handle = index <= c->total ? tl_to_handle(c->L, c->function->state, index) : NULL;
    return handle ? handle->tensor : NULL;
}

static bool has_arguments(const tl_call *c, const char *kinds)
{
    int index = 1;
    for (; *kinds && *kinds != '*'; kinds++, index++) {
        int type = index <= c->total ? lua_type(c->L, index) : LUA_TNONE;
        int wanted = *kinds == 'n'   ? LUA_TNUMBER
                     : *kinds == 'l' ? LUA_TTABLE
                     : *kinds == 's' ? LUA_TSTRING
                                     : LUA_TBOOLEAN;
        if (*kinds == 't' ? !tensor_at(c, index) : type != wanted)
            return false;
    }
    return *kinds == '*' || index > c->total;
}

/* Torch7's * is a matrix product. */
static bool is_meant_as_product(const tl_call *c)
{
    const tide_tensor *a = tensor_at(c, 1), *b = tensor_at(c, 2);
    return c->function->entry.place == TL_METAMETHOD && strcmp(c->function->name, "mul") == 0 && a && b &&
           a->rank == 2 && b->rank == 2 && a->device == b->device &&
           td_encode_dim(a->sizes[1]) == td_encode_dim(b->sizes[0]);
}

static const char *stray_dtype(const tl_call *c)
{
    if (!(c->function->entry.options & TL_WITH(requires_grad)) || c->total < 2 ||
        lua_type(c->L, c->total) != LUA_TSTRING)
        return NULL;
    for (tide_dtype dtype = TIDE_BOOL; dtype <= TIDE_FLOAT64; dtype++)
        if (strcmp(lua_tostring(c->L, c->total), tide_dtype_name(dtype)) == 0)
            return tide_dtype_name(dtype);
    return NULL;
}

static const char *string_at(const tl_call *c, int index)
{
    return index <= c->total && lua_type(c->L, index) == LUA_TSTRING ? lua_tostring(c->L, index) : "";
}

static const char *instead_of_setting(const char *field)
{
    return is_among(field, "shape")          ? "write x = x:reshape(shape)"
           : is_among(field, "dtype device") ? "write x = x:to(@)"
           : is_among(field, "data")         ? "write x:detach():copy_(y)"
                                             : NULL;
}

static bool is_model(const tl_call *c, int index)
{
    if (index > c->total || !lua_istable(c->L, index))
        return false;
    lua_pushliteral(c->L, "_keys");
    bool has_keys = lua_rawget(c->L, index) == LUA_TTABLE;
    lua_pop(c->L, 1);
    return has_keys;
}

/* ipairs reads x[1], x[2] and so on until it gets nil, which a tensor never gives. */
static bool is_in_ipairs(const tl_call *c)
{
    lua_Debug frame;
    return strcmp(c->function->name, "index") == 0 && lua_getstack(c->L, 1, &frame) &&
           lua_getinfo(c->L, "Sn", &frame) && strcmp(frame.what, "C") == 0 && frame.name &&
           strcmp(frame.name, "for iterator") == 0;
}

td_text tl_advise_on_call(const tl_call *c)
{
    const char *name = c->function->name;
    for (int i = 0; i < TD_COUNT(CALLS); i++)
        if (is_among(name, CALLS[i].names) && has_arguments(c, CALLS[i].arguments))
            return fill_in(CALLS[i].advice, name);
    if (is_meant_as_product(c))
        return fill_in("* is elementwise; for the matrix product, write a:matmul(b)", name);
    if (stray_dtype(c))
        return fill_in("write { dtype = \"@\" }", stray_dtype(c));
    if (strcmp(name, "assignment") == 0 && instead_of_setting(string_at(c, 2)))
        return fill_in(instead_of_setting(string_at(c, 2)), string_at(c, 2));
    if (strcmp(name, "save") == 0 && is_model(c, 2))
        return fill_in("for a model, write tide.save(path, model:state_dict())", name);
    if (is_in_ipairs(c))
        return fill_in("ipairs cannot walk a tensor: write for i, row in x:rows() do", name);
    return (td_text){""};
}
