/* The order of sorting, in the subset of C that CUDA accepts. -0 equals 0, and all NaNs are equal and largest. */
#ifndef TD_KEYS_H
#define TD_KEYS_H

#include "core/half.h"

#define TD_COMES_BEFORE(a, b) (((a) < (b)) | (((b) != (b)) & ((a) == (a))))

/* The bits of infinity in a float of this unsigned type's width. */
#define TD_INFINITY_BITS(Word) ((Word)(sizeof(Word) == 4 ? 0x7f800000u : 0x7ff0000000000000u))
#define TD_SIGN_BIT(Word) ((Word)1 << (8 * sizeof(Word) - 1))

/* A key is an unsigned word that is in that order, made from the bits of a float or a signed integer. */
#define TD_KEY_FUNCTION(name, Word)                                                          \
    TD_SCALAR Word name(Word bits, int is_float)                                             \
    {                                                                                        \
        const Word sign = TD_SIGN_BIT(Word), infinity = TD_INFINITY_BITS(Word);              \
        const Word size = bits & ~sign, of_number = bits & sign ? sign - size : sign + size; \
        return !is_float ? bits ^ sign : size > infinity ? sign + infinity + 1 : of_number;  \
    }

TD_KEY_FUNCTION(td_key_32, uint32_t)
TD_KEY_FUNCTION(td_key_64, uint64_t)

#endif
