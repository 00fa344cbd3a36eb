/* The gather and scatter primitives, from which all indexing by tensors is composed. */
#ifndef TD_SELECT_H
#define TD_SELECT_H

#include "kernel/moves.h"
#include "ops/gradient.h"

enum { TD_ALONG = -1 };

/* Which elements of a table an index picks, and the shape that they are laid out in. */
typedef struct td_selection {
    td_axes axes;  /* the index counts through these, in row-major order */
    int place;     /* where its dims go among the table's others; or TD_ALONG, if it has an entry for every element */
    bool wraps;    /* negative entries count from the end */
    bool distinct; /* none is repeated */
} td_selection;

/* The attributes of a scatter. */
typedef struct td_scattering {
    td_spec table;
    td_selection selection;
    td_move how;
} td_scattering;

/* Fails unless the tensor is of integers. */
tide_status td_require_index(tide_context *ctx, const tide_tensor *index);
/* Checks the entries, as a gather would. */
tide_status td_check_indices(tide_context *ctx, const tide_tensor *index, td_dim limit, bool wraps);

tide_status td_selected_shape(tide_context *ctx, td_dims table, td_selection selection, const tide_tensor *index,
                              td_shape *shape);
tide_status td_gather(tide_context *ctx, const tide_tensor *table, td_selection selection, const tide_tensor *index,
                      tide_tensor **out);
/* In place. The source broadcasts to the selected shape; with TD_ALONG it is 0-d, or at least as large in every dim. */
tide_status td_scatter(tide_context *ctx, const tide_tensor *table, td_selection selection, const tide_tensor *index,
                       tide_value source, td_move how);

/* The elements of `x` at which a mask of its shape is not 0, or for NULL their places. It reads their count. */
tide_status td_compact(tide_context *ctx, const tide_tensor *x, const tide_tensor *mask, tide_tensor **out);

/* In select_gradient.c. */
extern const td_gradient td_gather_gradient, td_scatter_gradient, td_compact_gradient;
/* The rule for a result that has the elements of an input which an index picks. */
const tide_tensor *td_scatter_back(td_chain *c, const td_pullback *p, int input, td_selection selection,
                                   const tide_tensor *index);

#endif
