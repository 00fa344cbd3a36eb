/* The functions that copy elements into other places. */
#include <inttypes.h>

#include "core/dtype.h"
#include "core/shape.h"
#include "core/util.h"
#include "module.h"
#include "take.h"

enum { DIAG, TRIL, TRIU };

static tide_status tile(tl_call *c)
{
    const tide_tensor *x;
    tide_list counts;
    TD_TRY(tl_take_tensor(c, &x));
    TD_TRY(tl_take_sizes(c, "a count", 0, &counts));
    return tide_tile(c->ctx, x, &counts, tl_result(c, 0));
}

static tide_status flip(tl_call *c)
{
    const tide_tensor *x;
    tide_list dims;
    const tide_list *chosen;
    TD_TRY(tl_take_tensor(c, &x));
    TD_TRY(tl_take_dims(c, &dims, &chosen));
    return tide_flip(c->ctx, x, chosen, tl_result(c, 0));
}

/* Without a dim, the elements move along their row-major order. */
static tide_status roll_all(tl_call *c, const tide_tensor *x, int64_t shift)
{
    tide_list shape = tide_shape(x);
    tide_tensor *flat, *rolled;
    TD_TRY(tide_flatten(c->ctx, x, 1, -1, &flat));
    TD_TRY(tide_roll(c->ctx, tl_temporary(c, flat), shift, 1, &rolled));
    return tide_reshape(c->ctx, tl_temporary(c, rolled), &shape, tl_result(c, 0));
}

static tide_status refuse_repeats(tl_call *c, const tide_list *dims, int64_t rank)
{
    for (int i = 0; i < dims->count; i++)
        for (int j = 0; j < i; j++) {
            int64_t low = td_min(dims->items[i], dims->items[j]), high = td_max(dims->items[i], dims->items[j]);
            if (low == high || (low < 0 && high > 0 && low + rank + 1 == high))
                return tl_refuse(c, "dim %" PRId64 " is repeated in %s", high, td_list_text(dims).chars);
        }
    return TIDE_OK;
}

static tide_status roll(tl_call *c)
{
    const tide_tensor *x;
    tide_list shifts, dims;
    const tide_list *chosen;
    TD_TRY(tl_take_tensor(c, &x));
    TD_TRY(tl_read_list(c, tl_take(c), "a shift", &shifts));
    TD_TRY(tl_take_dims(c, &dims, &chosen));
    if (shifts.count == 0 || shifts.count != (chosen ? dims.count : 1))
        return tl_refuse(c, "it needs one shift for each dim, but got %d for %d", shifts.count,
                         chosen ? dims.count : 0);
    if (!chosen)
        return roll_all(c, x, shifts.items[0]);
    TD_TRY(refuse_repeats(c, &dims, td_max(tide_ndim(x), 1)));
    for (int i = 0; i < dims.count; i++) {
        tide_tensor *before = *tl_result(c, 0);
        TD_TRY(tide_roll(c->ctx, before ? before : x, shifts.items[i], dims.items[i], tl_result(c, 0)));
        tide_release(c->ctx, before);
    }
    return TIDE_OK;
}

static tide_status pad(tl_call *c)
{
    static const char *const modes[] = {"constant", "reflect", "replicate", "circular"};
    const tide_tensor *x;
    tide_list widths;
    int64_t dim = -1;
    int mode = TIDE_PAD_CONSTANT;
    tide_scalar value = td_integer(0);
    TD_TRY(tl_take_tensor(c, &x));
    TD_TRY(tl_read_list(c, tl_take(c), "a width", &widths));
    if (widths.count != 2)
        return tl_refuse(c, "the widths are { before, after } for one dim, but %d %s given", widths.count,
                         widths.count == 1 ? "is" : "are");
    TD_TRY(tl_take_dim(c, &dim));
    if (tl_has(c, TL_OPTION_mode))
        TD_TRY(tl_read_choice(c, c->options[TL_OPTION_mode], "the mode", modes, TD_COUNT(modes), &mode));
    if (tl_has(c, TL_OPTION_value) && mode != TIDE_PAD_CONSTANT)
        return tl_refuse(c, "the mode '%s' takes no value", modes[mode]);
    if (tl_has(c, TL_OPTION_value))
        TD_TRY(tl_read_scalar(c, c->options[TL_OPTION_value], "the value", &value));
    return tide_pad(c->ctx, x, widths.items[0], widths.items[1], dim, (tide_pad_mode)mode, value, tl_result(c, 0));
}

static tide_status diff(tl_call *c)
{
    const tide_tensor *x;
    int64_t dim = -1;
    TD_TRY(tl_take_tensor(c, &x));
    TD_TRY(tl_take_dim(c, &dim));
    return tide_diff(c->ctx, x, dim, tl_result(c, 0));
}

static tide_status by_diagonal(tl_call *c)
{
    const tide_tensor *x;
    int64_t offset = 0;
    int variant = c->function->entry.variant;
    TD_TRY(tl_take_tensor(c, &x));
    TD_TRY(tl_take_named_integer(c, TL_OPTION_diagonal, &offset));
    return (variant == DIAG ? tide_diag : variant == TRIL ? tide_tril : tide_triu)(c->ctx, x, offset, tl_result(c, 0));
}

const tl_entry tl_arrange_entries[] = {
    {"tile", tile, TL_ANY, .results = 1},
    {"flip", flip, 2, 1, .options = TL_WITH(dim)},
    {"roll", roll, 3, 1, .options = TL_WITH(dim)},
    {"pad", pad, 3, 1, .options = TL_WITH(dim) | TL_WITH(mode) | TL_WITH(value)},
    {"diff", diff, 2, 1, .options = TL_WITH(dim)},
    {"diag", by_diagonal, 2, 1, TL_WITH(diagonal), .variant = DIAG},
    {"tril", by_diagonal, 2, 1, TL_WITH(diagonal), .variant = TRIL},
    {"triu", by_diagonal, 2, 1, TL_WITH(diagonal), .variant = TRIU},
    {0},
};
