/*
 * Composing an op from others. A chain owns what its steps make, and skips every step after one that fails:
 *
 *     td_chain c = TD_CHAIN(ctx);
 *     const tide_tensor *flat = TD_STEP(&c, tide_flatten, x, 1, -1);
 *     return td_end_chain(&c, TD_STEP(&c, tide_cumsum, flat, 1, TIDE_AUTO), out);
 *
 * A step that is skipped or fails gives NULL. Its arguments are evaluated only if it runs, so they may look into
 * earlier results, but must not be steps themselves.
 */
#ifndef TD_CHAIN_H
#define TD_CHAIN_H

#include "record/apply.h"

/* Every op's steps are fixed in its source, or are a few to each dim. */
enum { TD_LONGEST_CHAIN = 4 * TIDE_MAX_DIMS + 8 };

typedef struct td_chain {
    tide_context *ctx;
    tide_status status;
    int count;
    tide_tensor *made[TD_LONGEST_CHAIN];
} td_chain;

#define TD_CHAIN(context) \
    {                     \
        .ctx = (context)  \
    }

/* Calls a function whose first parameter is the context, and whose last is where its results go. Gives the first. */
#define TD_STEP(c, function, ...) \
    ((c)->status ? NULL : td_keep_step(c, function((c)->ctx, __VA_ARGS__, &(c)->made[(c)->count])))
/* The same for a function that makes nothing. */
#define TD_DO(c, function, ...) ((c)->status ? (c)->status : ((c)->status = function((c)->ctx, __VA_ARGS__)))

/* An elementwise op on tide_values, which these three make. */
#define TD_MAP(c, name, ...) \
    TD_STEP(c, tide_map, &td_ops[TD_OP_##name], ((const tide_value[TIDE_MAX_ARITY]){__VA_ARGS__}))
#define TD_TENSOR(x)  \
    {                 \
        .tensor = (x) \
    }
#define TD_INTEGER(n)           \
    {                           \
        .number = td_integer(n) \
    }
#define TD_REAL(n)           \
    {                        \
        .number = td_real(n) \
    }

const tide_tensor *td_keep_step(td_chain *c, tide_status status);

/* The second result of the step that has just made two. */
static inline const tide_tensor *td_second_result(const td_chain *c)
{
    return c->status ? NULL : c->made[c->count - 1];
}

/* Gives the caller an owner of `x`, unless a step has failed or `out` is NULL. */
void td_give(const td_chain *c, const tide_tensor *x, tide_tensor **out);
/* As td_give(), and then releases all that the chain has made. */
tide_status td_end_chain(td_chain *c, const tide_tensor *x, tide_tensor **out);

/* Steps that several ops share. */

/* A contiguous tensor of `dtype` for a back end to compute a result in: the result itself, if that will do. */
const tide_tensor *td_room_for(td_chain *c, const tide_tensor *result, tide_dtype dtype);
void td_fill_from_room(td_chain *c, const tide_tensor *result, const tide_tensor *room);
/* `x` in a dtype, and if `x` is a 0-d tensor on the CPU, on a device. Neither copies unless it must. */
tide_status td_convert(tide_context *ctx, const tide_tensor *x, tide_dtype dtype, tide_device device,
                       tide_tensor **out);
/* The same, but contiguous. */
tide_status td_dense(tide_context *ctx, const tide_tensor *x, tide_dtype dtype, tide_device device, tide_tensor **out);
/* Some axes as the columns of a matrix, with a row for each position along the others; and back again. */
tide_status td_as_rows(tide_context *ctx, const tide_tensor *x, td_axes axes, tide_tensor **out);
tide_status td_from_rows(tide_context *ctx, const tide_tensor *rows, td_dims dims, td_axes axes, tide_tensor **out);
/* Reduces some axes, which are kept. */
tide_status td_reduce_axes(tide_context *ctx, tide_reduction which, const tide_tensor *x, td_axes axes,
                           tide_tensor **out);
/* Reduces all of `x`, and reads the result. */
tide_status td_read_reduced(tide_context *ctx, tide_reduction which, const tide_tensor *x, tide_scalar *value);
/* As tide_set(), but through a view, which a trace or the tape can record. */
tide_status td_copy_to_element(tide_context *ctx, const tide_tensor *x, const tide_list *index, tide_value value);
/* A tensor of one number. */
tide_status td_filled(tide_context *ctx, const td_spec *spec, tide_scalar value, tide_tensor **out);

#endif
