/* Reading one value on Lua's stack. `what` names it in errors; index 0 is a missing argument. Tables are read raw. */
#ifndef TL_READ_H
#define TL_READ_H

#include "call.h"

/* Fails with "what must be expected, but is ...". A macro for the same reason as td_fail(). */
#define tl_mismatch(c, index, what, expected) \
    tl_refuse(c, "%s must be %s, but is %s", what, expected, tl_describe(c, index).chars)
td_text tl_describe(const tl_call *c, int index);

/* False when the value is no number or boolean. */
bool tl_to_scalar(lua_State *L, int index, tide_scalar *value);
/* A number, a boolean, or a 0-d tensor. */
tide_status tl_read_scalar(tl_call *c, int index, const char *what, tide_scalar *value);
tide_status tl_read_number(tl_call *c, int index, const char *what, double *value);
/* 2.0 serves as 2. */
tide_status tl_read_integer(tl_call *c, int index, const char *what, int64_t *value);
tide_status tl_read_boolean(tl_call *c, int index, const char *what, bool *value);
tide_status tl_read_string(tl_call *c, int index, const char *what, const char **text);
tide_status tl_read_dtype(tl_call *c, int index, tide_dtype *dtype);
/* Reads a device's name, and opens it. */
tide_status tl_read_device(tl_call *c, int index, tide_device *device);
/* The readers above pin a symbolic number to its value. This gives its code, for the runtime functions that take one.
 */
tide_status tl_read_size(tl_call *c, int index, const char *what, int64_t *value);

typedef tide_status (*tl_integer_reader)(tl_call *c, int index, const char *what, int64_t *value);
/* A list of integers, or one alone. */
tide_status tl_read_list_by(tl_call *c, tl_integer_reader read, int index, const char *what, tide_list *list);
#define tl_read_list(c, ...) tl_read_list_by(c, tl_read_integer, __VA_ARGS__)
#define tl_read_sizes(c, ...) tl_read_list_by(c, tl_read_size, __VA_ARGS__)

/* A tensor and nothing else, as a destination must be. */
tide_status tl_read_handle(tl_call *c, int index, const char *what, const tide_tensor **x);
/* A tensor, or a number, boolean or nested list that takes its dtype from the tensors beside it. */
tide_status tl_read_value(tl_call *c, int index, const char *what, tide_value *value);
/* As tl_read_value(), for what is to be written into a tensor of `dtype`. */
tide_status tl_read_source(tl_call *c, int index, tide_dtype dtype, tide_value *value);
/* A tensor, or a number, boolean or nested list made into one for the length of the call. */
tide_status tl_read_tensor(tl_call *c, int index, const char *what, const tide_tensor **x);

/* As tl_read_tensor(), but a number or a list is made in `dtype`, which may be TIDE_AUTO, and on a device. */
tide_status tl_read_beside(tl_call *c, int index, const char *what, tide_dtype dtype, tide_device device,
                           const tide_tensor **x);
/* The position of a string among `count` choices. */
tide_status tl_read_choice(tl_call *c, int index, const char *what, const char *const *choices, int count, int *choice);

/* Fails unless the key on top of the stack is a position in a list of this length. */
tide_status tl_check_list_key(tl_call *c, lua_Unsigned length);
/* Fails if a table that is to be a plain list has any other key. */
tide_status tl_check_list_keys(tl_call *c, int index, lua_Unsigned length);

/* In a trace, a few huge integers are the codes of expressions, and a script must not be able to write one. */
tide_status tl_require_no_code(tl_call *c, const char *what, int64_t value);

#endif
