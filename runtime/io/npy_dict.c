/* The one Python literal that an npy header may be: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), } */
#include <stdio.h>

#include "core/util.h"
#include "io/message.h"
#include "io/npy.h"

typedef struct parser {
    tide_context *ctx;
    const char *at;
} parser;

static tide_status refuse_syntax(const parser *p, const char *expected)
{
    return td_refuse(p->ctx, "its header is damaged: %s should come at %s", expected, td_quote_name(p->at).chars);
}

static bool accept(parser *p, const char *token)
{
    p->at += strspn(p->at, " \t\r\n");
    bool found = strncmp(p->at, token, strlen(token)) == 0;
    p->at += found ? strlen(token) : 0;
    return found;
}

/* No string that Tide knows is long, so a long one is cut. */
static tide_status read_string(parser *p, td_text *text)
{
    accept(p, "u"); /* from Python 2 */
    const char *end = *p->at == '\'' || *p->at == '"' ? strchr(p->at + 1, *p->at) : NULL;
    if (!end)
        return refuse_syntax(p, "a string");
    (void)snprintf(text->chars, sizeof text->chars, "%.*s", (int)(end - p->at - 1), p->at + 1);
    p->at = end + 1;
    return TIDE_OK;
}

static const char *kind_name(char letter)
{
    static const struct {
        char letter;
        const char *name;
    } kinds[] = {{'c', "complex"},
                 {'O', "object"},
                 {'U', "text"},
                 {'S', "text"},
                 {'a', "text"},
                 {'T', "text"},
                 {'M', "date, datetime64"},
                 {'m', "date, timedelta64"},
                 {'V', "record, or raw bytes"},
                 {'f', "long double"}};
    for (int i = 0; i < TD_COUNT(kinds); i++)
        if (kinds[i].letter == letter)
            return kinds[i].name;
    return "unknown";
}

static tide_status read_descr(parser *p, td_array *array)
{
    if (accept(p, "[") || accept(p, "("))
        return td_fail(p->ctx, TIDE_BAD_DTYPE, "its dtype is a record, %s, which Tide does not have; save each field",
                       td_quote(p->at - 1, strcspn(p->at, "]") + 1 + (strchr(p->at, ']') != NULL)).chars);
    td_text descr;
    TD_TRY(read_string(p, &descr));
    char order = descr.chars[0];
    const char *code = descr.chars + (order && strchr("<>|=", order));
    array->big_endian = order == '>' || (order != '<' && TD_BIG_ENDIAN_HOST);
    array->type = td_find_npy_type(code);
    if (!array->type)
        return td_fail(p->ctx, TIDE_BAD_DTYPE, "its dtype is %s (%s), which Tide does not have",
                       td_quote_name(descr.chars).chars, kind_name(code[0]));
    return TIDE_OK;
}

static tide_status read_order(parser *p, td_array *array)
{
    array->column_major = accept(p, "True");
    return array->column_major || accept(p, "False") ? TIDE_OK : refuse_syntax(p, "True or False");
}

static tide_status read_size(parser *p, int64_t *size)
{
    if (*p->at < '0' || *p->at > '9')
        return refuse_syntax(p, "a size");
    for (*size = 0; *p->at >= '0' && *p->at <= '9'; p->at++)
        if (__builtin_mul_overflow(*size, 10, size) || __builtin_add_overflow(*size, *p->at - '0', size))
            return td_refuse(p->ctx, "its header is damaged: a size overflows 64 bits");
    accept(p, "L"); /* from Python 2 */
    return TIDE_OK;
}

/* After an item: false unless a comma follows, or the end of its tuple or dict, which is left to be read. */
static bool separated(parser *p, char closer)
{
    return accept(p, ",") || *p->at == closer;
}

static tide_status read_shape(parser *p, td_array *array)
{
    if (!accept(p, "("))
        return refuse_syntax(p, "a tuple");
    for (array->shape.count = 0; !accept(p, ")"); array->shape.count++) {
        if (array->shape.count == TIDE_MAX_DIMS)
            return td_refuse(p->ctx, "it has too many dims: a tensor has at most %d", TIDE_MAX_DIMS);
        TD_TRY(read_size(p, &array->shape.items[array->shape.count]));
        if (!separated(p, ')'))
            return refuse_syntax(p, "a comma");
    }
    return TIDE_OK;
}

static const struct {
    const char *name;
    tide_status (*read)(parser *p, td_array *array);
} KEYS[] = {{"descr", read_descr}, {"fortran_order", read_order}, {"shape", read_shape}};

static tide_status read_item(parser *p, td_array *array, bool *seen)
{
    td_text key;
    TD_TRY(read_string(p, &key));
    if (!accept(p, ":"))
        return refuse_syntax(p, "a colon");
    for (int i = 0; i < TD_COUNT(KEYS); i++)
        if (!seen[i] && strcmp(key.chars, KEYS[i].name) == 0) {
            seen[i] = true;
            TD_TRY(KEYS[i].read(p, array));
            return separated(p, '}') ? TIDE_OK : refuse_syntax(p, "a comma");
        }
    return td_refuse(p->ctx, "its header is damaged: the key %s is unknown or repeated",
                     td_quote_name(key.chars).chars);
}

tide_status td_parse_npy_dict(tide_context *ctx, const char *text, td_array *array)
{
    parser p = {ctx, text};
    bool seen[TD_COUNT(KEYS)] = {false};
    if (!accept(&p, "{"))
        return refuse_syntax(&p, "a dict");
    while (!accept(&p, "}"))
        TD_TRY(read_item(&p, array, seen));
    for (int i = 0; i < TD_COUNT(KEYS); i++)
        if (!seen[i])
            return td_refuse(ctx, "its header is damaged: it has no '%s'", KEYS[i].name);
    accept(&p, "");
    return *p.at ? refuse_syntax(&p, "the end") : TIDE_OK;
}
