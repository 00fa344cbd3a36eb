#include "scratch.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/file.h"
#include "core/system.h"

static char folder[256];

static void remove_folder(void)
{
    rmdir(folder);
}

td_text scratch(const char *name)
{
    if (!folder[0]) {
        const char *above = td_setting("TEMP"); /* as on Windows */
        (void)snprintf(folder, sizeof folder, "%s/tide-%" PRIx64, above ? above : "/tmp", td_temporary_tag());
        td_make_folder(folder);
        (void)atexit(remove_folder);
    }
    td_text path;
    (void)snprintf(path.chars, sizeof path.chars, "%s/%s", folder, name);
    return path;
}
