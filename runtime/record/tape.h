/*
 * Recording for gradients. An op on a tensor that needs one gives its results an edge to a new node.
 *
 * A write gives the whole family a new value. Its other members are then stale, and when one is next used it gets an
 * edge to a node that reads it out of that value. So views and writes need no rules for how they combine.
 */
#ifndef TD_TAPE_H
#define TD_TAPE_H

#include "record/apply.h"

/* A primitive that updates its destination has that as a last input. */
enum { TD_MAX_TAPED_INPUTS = TD_MAX_INPUTS + 1 };

#define TD_NEEDS_INPUT(number) (1u << (number))
#define TD_NEEDS_RESULT(number) (1u << (TD_MAX_TAPED_INPUTS + (number)))

struct td_chain;
struct td_pullback;

/* A primitive's gradient. See ops/gradient.h. */
struct td_gradient {
    const tide_tensor *(*rule)(struct td_chain *c, const struct td_pullback *p, int input);
    unsigned needs[TD_MAX_TAPED_INPUTS]; /* by input: the values that its rule reads */
    /* Optional, where the attributes decide: what stands for `needs`, and the op's name. */
    unsigned (*needs_for)(const td_node *node, int input);
    const char *(*name)(const void *attributes);
};

static inline bool td_is_stale(const tide_tensor *x)
{
    return x->writes != x->family->writes;
}

/* Whether a real tensor needs a gradient. */
static inline bool td_is_tracked(const tide_tensor *x)
{
    return td_is_stale(x) ? x->family->whole.node != NULL : x->edge.node && !x->edge.node->is_frozen;
}

/* The node that holds the tensor's `grad`, or NULL. */
static inline td_taped *td_leaf_of(const tide_tensor *x)
{
    return x->edge.node && x->edge.node->leaf == x && !td_is_stale(x) ? x->edge.node : NULL;
}

/* The tensor's edge, brought up to date. It is empty unless the tensor is tracked. */
tide_status td_edge_of(tide_context *ctx, const tide_tensor *x, td_edge *edge);
/* Makes a node whose inputs are empty, and whose outputs are like these tensors. The caller is its owner. */
tide_status td_new_node(tide_context *ctx, td_taped_kind kind, int input_count, const tide_tensor *const *outputs,
                        int output_count, size_t attribute_bytes, td_taped **out);
/* Gives an edge to a tensor that starts its family. */
void td_give_history(tide_context *ctx, const tide_tensor *x, td_edge edge);
/* The same elements, in a new family with no history. */
tide_status td_alias(tide_context *ctx, const tide_tensor *x, tide_tensor **out);
tide_status td_save(tide_context *ctx, const tide_tensor *x, td_saved *saved);

/* For td_apply(). */
tide_status td_apply_on_tape(tide_context *ctx, const td_node *node, const tide_tensor *const *destinations,
                             tide_tensor **out);

#endif
