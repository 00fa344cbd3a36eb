/* tide.load, which goes by the end of a file's name. */
#include <string.h>
#include <strings.h>

#include "core/util.h"
#include "module.h"
#include "take.h"

static const char *const IDX_ENDINGS[] = {"-ubyte", "-ubyte.gz", ".idx", ".idx.gz"};

static bool ends_with(const char *text, const char *ending)
{
    size_t length = strlen(text), size = strlen(ending);
    return length >= size && strcasecmp(text + length - size, ending) == 0;
}

static tide_status load(tl_call *c)
{
    const char *path;
    tl_placement to = {0};
    TD_TRY(tl_read_string(c, tl_take(c), "the path", &path));
    TD_TRY(tl_option_placement(c, &to));
    for (int i = 0; i < TD_COUNT(IDX_ENDINGS); i++)
        if (ends_with(path, IDX_ENDINGS[i]))
            return tl_move_result(c, tide_load_idx(c->ctx, path, tl_result(c, 0)), to.device);
    return td_fail(c->ctx, TIDE_BAD_FILE,
                   "%s: unknown format; an IDX file's name ends in -ubyte or .idx, with or without .gz", path);
}

const tl_entry tl_file_entries[] = {
    {"load", load, 1, 1, TL_WITH(device), .place = TL_MODULE},
    {0},
};
