/* Nested Lua lists to tensors and back. */
#ifndef TL_NESTED_H
#define TL_NESTED_H

#include "call.h"

enum { TL_MOST_TABLE_ENTRIES = 1 << 27 };

/* The dtype that data makes, by the highest kind of number in it. */
typedef struct tl_dtypes {
    tide_dtype by_kind[TIDE_KIND_FLOAT + 1];
    tide_dtype when_empty;
} tl_dtypes;

/* Always `dtype`; or for TIDE_AUTO, bool for booleans and the default float for numbers. */
tl_dtypes tl_dtypes_or_usual(const tl_call *c, tide_dtype dtype);

/* Whether the value at `index`, which may be 0, is a number, a boolean or a list. A symbolic number is one. */
bool tl_is_data(const tl_call *c, int index);
/* Whether it is one number whose value a trace does not have: a symbolic one, or a 0-d tensor. */
bool tl_is_recorded_scalar(const tl_call *c, int index);

/* Makes a tensor of the number, boolean or nested list at `index`. It allocates nothing in Lua. */
tide_status tl_nested_to_tensor(tl_call *c, int index, const tl_dtypes *dtypes, tide_tensor **out);
/* The same for one that is only read. In a trace it may be a constant, where the other is a copy that each call makes.
 */
tide_status tl_nested_to_operand(tl_call *c, int index, const tl_dtypes *dtypes, tide_tensor **out);

/* What the tensors among some operands have in common. All zeros is that there are none. */
typedef struct tl_company {
    tide_dtype dtype;
    tide_device device;
} tl_company;

void tl_add_to_company(tl_company *others, const tide_tensor *x);
/* As tl_nested_to_tensor(), on the others' device, and in their dtype unless its own kind is higher. */
tide_status tl_nested_beside(tl_call *c, int index, tl_company others, tide_tensor **out);

/* Pushes zeroed room for something of each of a list's entries. It allocates in Lua. */
tide_status tl_push_array(tl_call *c, size_t count, size_t size, void **array);
/* Fails if the tensor is too large to become nested lists. */
tide_status tl_check_table_size(tl_call *c, const tide_tensor *x);
/* Pushes the elements of a held tensor on the CPU as nested lists, or as one number if it is 0-d. */
tide_status tl_push_nested(tl_call *c, const tide_tensor *x);

#endif
