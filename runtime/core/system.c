/* What is the same on every system. */
#include "core/system.h"

#include <stdlib.h>
#include <string.h>

#include "core/file.h"
#include "core/thread.h"

const char *td_setting(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

const char *td_bind_library(void *library, const td_symbol *symbols, int count, void *table)
{
    const char *missing = NULL;
    for (int i = 0; !missing && i < count; i++) {
        void *function = td_find_symbol(library, symbols[i].name);
        memcpy((char *)table + symbols[i].offset, &function, sizeof function);
        missing = function ? NULL : symbols[i].name;
    }
    td_close_library(library);
    return missing;
}

uint64_t td_temporary_tag(void)
{
    return (uint64_t)td_process() << 40 ^ (uint64_t)(tide_clock() * 1e9);
}
