/* Between neighbouring fields of a host's structs and one register for each, never touching the other bytes. */
#ifndef TD_FIELDS_H
#define TD_FIELDS_H

#include "cpu/loops.h"

/* Some 4-byte fields, from 2 to TD_WIDEST_RECORD, of each of `count` records that are `pitch` elements apart. */
typedef struct td_fields {
    void *first;
    int width;
    size_t pitch, count;
} td_fields;

void td_split_fields(td_fields fields, void *const *registers);
void td_weave_fields(td_fields fields, void *const *registers);

#endif
