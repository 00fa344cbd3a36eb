#include "kernel/moves.h"

#include <inttypes.h>

static bool follows_on(const td_move_axis *inner, const td_move_axis *outer)
{
    return outer->table == inner->table * inner->size && outer->index == inner->index * inner->size &&
           outer->other == inner->other * inner->size;
}

static void simplify_parts(td_moves *moves)
{
    struct td_part *parts = moves->parts;
    int kept = 0;
    for (int i = 0; i < moves->part_count; i++) {
        if (parts[i].size == 1)
            continue;
        if (kept > 0 && parts[i].stride == parts[kept - 1].stride * parts[kept - 1].size)
            parts[kept - 1].size *= parts[i].size;
        else
            parts[kept++] = parts[i];
    }
    if (kept == 0)
        parts[kept++] = (struct td_part){1, 0};
    moves->part_count = kept;
}

void td_simplify_moves(td_moves *moves)
{
    td_move_axis *axes = moves->axes;
    int kept = 0;
    for (int i = 0; i < moves->rank; i++) {
        if (axes[i].size == 1)
            continue;
        if (kept > 0 && follows_on(&axes[kept - 1], &axes[i]))
            axes[kept - 1].size *= axes[i].size;
        else
            axes[kept++] = axes[i];
    }
    if (kept == 0)
        axes[kept++] = (td_move_axis){.size = 1};
    moves->rank = kept;
    simplify_parts(moves);
}

td_moves td_check_of(const td_moves *moves)
{
    td_moves check = *moves;
    check.how = TD_CHECK;
    for (int i = 0; i < check.rank; i++)
        check.axes[i] =
            (td_move_axis){.size = moves->axes[i].index ? moves->axes[i].size : 1, .index = moves->axes[i].index};
    td_simplify_moves(&check);
    return check;
}

int64_t td_count_moves(const td_moves *moves)
{
    int64_t count = 1;
    for (int i = 0; i < moves->rank; i++)
        count *= moves->axes[i].size;
    return count;
}

tide_status td_fail_index(tide_context *ctx, const char *when, int64_t index, int64_t limit, bool wraps)
{
    if (index == 0)
        return td_fail(ctx, TIDE_BAD_INDEX, "%san index tensor holds 0, but indices count from 1", when);
    return td_fail(ctx, TIDE_BAD_INDEX,
                   "%san index tensor holds %" PRId64 ", which is out of range for a size of %" PRId64 "%s", when,
                   index, limit, index < 0 && !wraps ? "; only brackets and index_select count from the end" : "");
}
