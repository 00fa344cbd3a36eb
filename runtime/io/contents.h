/* What the formats need of a tide_contents beyond its public functions. */
#ifndef TD_CONTENTS_H
#define TD_CONTENTS_H

#include "io/buffer.h"

typedef struct td_member {
    const char *name;
    const tide_tensor *tensor; /* NULL in metadata */
    const char *text;
} td_member;

/* Lists a section as td_members in the order of their names, which must be distinct and UTF-8. */
tide_status td_list_members(tide_context *ctx, const tide_contents *contents, tide_section section, td_buffer *members);

/* Adds a tensor if `status` is good, with the dtype and device that the options want. It releases `x` either way. */
tide_status td_hand_over(tide_context *ctx, tide_status status, tide_tensor *x, const char *name,
                         const tide_load_options *options, tide_contents *contents);

#endif
