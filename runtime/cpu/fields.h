/* Between neighbouring fields of a host's structs and one register for each, never touching the other bytes. */
#ifndef TD_FIELDS_H
#define TD_FIELDS_H

#include "cpu/loops.h"

/* Each takes `width` 4-byte fields, from 2 to TD_WIDEST_RECORD, of `count` records that are `pitch` elements apart. */
void td_split_fields(void *first, void *const *registers, size_t count, size_t pitch, int width);
void td_weave_fields(void *first, void *const *registers, size_t count, size_t pitch, int width);

#endif
