/* Replacing a file all at once: the new one is written beside it, synced, and renamed over it. */
#ifndef TD_REPLACE_H
#define TD_REPLACE_H

#include <limits.h>

#include "core/status.h"
#include "core/win32.h"

typedef struct td_replacement {
    int descriptor;
#ifdef _WIN32
    wchar_t target[TD_LONGEST_PATH], temporary[TD_LONGEST_PATH + 32];
#else
    char target[PATH_MAX];         /* the path, once symbolic links are followed */
    char folder[PATH_MAX];         /* ends with a slash */
    char temporary[PATH_MAX + 32]; /* empty while the new file has no name */
#endif
} td_replacement;

/* Opens the new file. After success, td_replacement_finish() must follow. */
tide_status td_replacement_start(tide_context *ctx, const char *path, td_replacement *r);
/* Puts the new file in place if `status` is good, and otherwise leaves no trace of it. */
tide_status td_replacement_finish(tide_context *ctx, td_replacement *r, tide_status status);

#endif
