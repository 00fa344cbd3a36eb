/* Taking a call's positional arguments in order. */
#ifndef TL_TAKE_H
#define TL_TAKE_H

#include "options.h"
#include "read.h"

/* The index of the next argument, which must be there; 0 if it is not. It may be the last table, even if empty. */
static inline int tl_take(tl_call *c)
{
    return c->next <= c->total ? c->next++ : 0;
}

/* The index of the next argument, or 0 if it is left out or nil. */
static inline int tl_take_optional(tl_call *c)
{
    int index = c->next <= c->positional ? c->next++ : 0;
    return index != 0 && !lua_isnil(c->L, index) ? index : 0;
}

static inline tide_status tl_take_tensor(tl_call *c, const tide_tensor **x)
{
    return tl_read_tensor(c, tl_take(c), "the input", x);
}

static inline tide_status tl_take_destination(tl_call *c, const tide_tensor **x)
{
    return tl_read_handle(c, tl_take(c), "the destination", x);
}

static inline tide_status tl_take_integer(tl_call *c, const char *what, int64_t *value)
{
    return tl_read_integer(c, tl_take_optional(c), what, value);
}

static inline tide_status tl_take_size(tl_call *c, const char *what, int64_t *value)
{
    return tl_read_size(c, tl_take_optional(c), what, value);
}

/* The index of the next argument or of the option that may name it, but not both; 0 if neither is there. */
tide_status tl_take_or_option(tl_call *c, tl_option option, int *index);

/* These three leave the value alone when the argument is left out. */
tide_status tl_take_optional_integer(tl_call *c, const char *what, int64_t *value);
/* The argument may be named by an option instead. */
tide_status tl_take_optional_number(tl_call *c, tl_option option, double *value);
tide_status tl_take_named_integer(tl_call *c, tl_option option, int64_t *value);

/* The index of the option if it was given, and otherwise of the next argument; 0 if neither is there. */
int tl_take_named(tl_call *c, tl_option option);
/* One dim, as the next argument or as `dim =`. Unless `*dim` is 0, it is the default. */
tide_status tl_take_dim(tl_call *c, int64_t *dim);
/* Any dims, as the next argument or as `dim =`. `*chosen` is `dims`, or NULL for all. */
tide_status tl_take_dims(tl_call *c, tide_list *dims, const tide_list **chosen);
/* A list, or else the arguments that remain but the last `spare`. */
tide_status tl_take_list_by(tl_call *c, tl_integer_reader read, const char *what, int spare, tide_list *list);
#define tl_take_list(c, ...) tl_take_list_by(c, tl_read_integer, __VA_ARGS__)
#define tl_take_sizes(c, ...) tl_take_list_by(c, tl_read_size, __VA_ARGS__)

#endif
