/* tide.load and tide.save, which go by the end of a file's name, and tide.decode and tide.encode. */
#include "files.h"

#include "module.h"

tide_status tl_take_format(tl_call *c, tide_format *format)
{
    const char *name;
    TD_TRY(tl_read_string(c, tl_take_optional(c), "the format", &name));
    return tide_find_format(c->ctx, name, format);
}

tide_status tl_option_character(tl_call *c, tl_option option, const char *what, char *character)
{
    const char *text;
    if (!tl_has(c, option))
        return TIDE_OK;
    TD_TRY(tl_read_string(c, c->options[option], what, &text));
    if (!text[0] || text[1])
        return tl_mismatch(c, c->options[option], what, "one character");
    *character = text[0];
    return TIDE_OK;
}

#define LOADING \
    (TL_WITH(device) | TL_WITH(dtype) | TL_WITH(columns) | TL_WITH(delimiter) | TL_WITH(header) | TL_WITH(decimal))
#define SAVING (TL_WITH(names) | TL_WITH(delimiter) | TL_WITH(metadata) | TL_WITH(compress))

const tl_entry tl_file_entries[] = {
    {"load", tl_load, 1, 1, LOADING | TL_EAGER, TL_MODULE, TL_IN_FILE},
    {"decode", tl_load, 2, 1, LOADING | TL_EAGER, TL_MODULE, TL_IN_MEMORY},
    {"save", tl_save, 2, 0, SAVING | TL_EAGER | TL_BY_NAME(2), TL_MODULE, TL_IN_FILE},
    {"encode", tl_save, 2, 1, SAVING | TL_EAGER | TL_BY_NAME(1), TL_MODULE, TL_IN_MEMORY},
    {0},
};
