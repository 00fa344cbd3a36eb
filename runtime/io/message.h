/* Causes that are about files. A format says what is wrong, and its callers add where. */
#ifndef TD_MESSAGE_H
#define TD_MESSAGE_H

#include <string.h>

#include "core/system.h"

#define td_refuse(ctx, ...) td_fail(ctx, TIDE_BAD_FILE, __VA_ARGS__)
#define td_refuse_errno(ctx, number) td_refuse(ctx, "%s", td_errno_text(number).chars)
/* For a format whose library was left out of the build. */
#define td_refuse_without(ctx, library, format) \
    td_fail(ctx, TIDE_UNAVAILABLE, "this build of Tide has no " library ", which " format " files need")

/* Text from a file, in quotes, cut short if it is long, and with nothing in it that a terminal would obey. */
td_text td_quote(const char *text, size_t length);

static inline td_text td_quote_name(const char *name)
{
    return td_quote(name, strlen(name));
}

/* Puts "place: " before the last cause. */
void td_prefix_error(tide_context *ctx, const char *place);

/* These give `status` back, having said where it arose if it is a failure. */
static inline tide_status td_in_file(tide_context *ctx, const char *path, tide_status status)
{
    if (status != TIDE_OK)
        td_prefix_error(ctx, path);
    return status;
}

static inline tide_status td_in_member(tide_context *ctx, const char *name, tide_status status)
{
    return status == TIDE_OK ? status : td_in_file(ctx, td_quote_name(name).chars, status);
}

/* Fails unless the text is UTF-8, as Python needs names to be. */
tide_status td_require_utf8(tide_context *ctx, const char *text);

#endif
