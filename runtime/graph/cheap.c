#include "graph/cheap.h"

#include <string.h>

enum {
    MOST_OPS = 2,          /* which one loop does */
    MOST_OPS_ON_SMALL = 4, /* when nothing large is read, a whole trip to memory is saved */
    SMALL_PART = 4         /* an operand that broadcasts this many times costs little to load */
};

static bool is_light(const td_instruction *at)
{
    return at->code == TD_CAST ||
           (at->code == TD_APPLY && (at->what <= TD_OP_mul || at->what == TD_OP_square || at->what == TD_OP_where));
}

static bool is_small(const td_step *step, const td_reach *reach)
{
    td_axes still = 0;
    for (int axis = 0; axis < step->rank; axis++)
        still |= (td_axes)(reach->strides[axis] == 0) << axis;
    return td_step_count(step, still) >= SMALL_PART;
}

/* Beside small operands, it may read one that is laid out like the value and is no wider. */
static bool is_cheap(const td_step *map)
{
    const td_reach *stored = &map->reaches[map->instructions[map->end - 1].what];
    int ops = 0, large = 0;
    for (const td_instruction *at = map->instructions; at < map->instructions + map->end - 1; at++) {
        const td_reach *reach = at->code == TD_LOAD ? &map->reaches[at->what] : NULL;
        if (reach && !is_small(map, reach) &&
            (++large > 1 || td_dtype_bytes(reach->dtype) > td_dtype_bytes(stored->dtype) ||
             memcmp(reach->strides, stored->strides, (size_t)map->rank * sizeof(int64_t)) != 0))
            return false;
        if (!reach && at->code != TD_CONSTANT && !is_light(at))
            return false;
        ops += !reach && at->code != TD_CONSTANT;
    }
    return ops <= (large > 0 ? MOST_OPS : MOST_OPS_ON_SMALL);
}

bool td_isolate_cheap_store(td_draft *d, const tide_context *ctx, const td_step *step, int store)
{
    bool is_needed[UINT8_MAX] = {false};
    uint8_t values[UINT8_MAX];
    is_needed[store] = true;
    for (int i = store; i >= 0; i--)
        for (int a = 0; is_needed[i] && step->instructions[i].code >= TD_CAST && a < TIDE_MAX_ARITY; a++)
            is_needed[step->instructions[i].arguments[a]] = true;
    td_start_draft(d, ctx, step, -1);
    for (int i = 0; i <= store; i++)
        if (is_needed[i])
            td_draft_copy(d, step, i, i + 1, TD_WHOLE_SPACE, values);
    return td_end_draft(d) && is_cheap(&d->step);
}
