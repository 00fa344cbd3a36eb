/* What tensors remember for gradients: the nodes of the tape, and who owns them. record/tape.h says how they are made.
 */
#ifndef TD_HISTORY_H
#define TD_HISTORY_H

#include "core/shape.h"

typedef struct td_taped td_taped;

/* One result of a node. With no node, it is a value that needs no gradient. */
typedef struct td_edge {
    td_taped *node;
    int output;
} td_edge;

/* A tensor and its views, whose histories all change when one of them is written. Detaching starts another family. */
typedef struct td_family {
    int64_t members;
    td_edge whole;   /* the last value that all of them are views of */
    uint32_t writes; /* that have changed `whole` */
    bool is_leaf;    /* gradients are taken by it, so it must keep its value */
} td_family;

/* A value that a gradient needs. The alias has no history, so a node that saves its own result does not own itself. */
typedef struct td_saved {
    tide_tensor *alias;
    uint64_t version; /* of its storage */
} td_saved;

typedef struct td_taped_input {
    td_edge edge;
    td_saved saved;
    tide_value value; /* but for its tensor */
    unsigned needs;   /* the saved values that its gradient reads */
} td_taped_input;

/* What a result looked like, which its gradient must match, and where it lay in its storage. */
typedef struct td_taped_output {
    tide_dtype dtype;
    tide_device device;
    td_dims dims;
    const int64_t *strides;
    int64_t offset;
    td_saved saved;
} td_taped_output;

/* The gradient of an op that the host defines. */
typedef struct td_custom {
    int owners;
    /* `values` are the gradients of the results, the results, and the inputs. It gives a gradient or NULL for each
     * input.
     */
    tide_status (*run)(struct td_custom *self, const tide_tensor *const *values, tide_tensor **gradients);
    void (*free)(struct td_custom *self);
} td_custom;

typedef enum td_taped_kind {
    TD_APPLIED, /* a primitive */
    TD_LEAF,    /* it collects `grad` */
    TD_READ,    /* a view of its input, which is a storage as one row */
    TD_WRITTEN, /* such a row: its first input where that lies, and its second elsewhere */
    TD_CUSTOM
} td_taped_kind;

/* One block, with its inputs, outputs and attributes. */
struct td_taped {
    td_taped *previous, *next;
    size_t bytes;
    int64_t owners;
    int64_t sequence; /* its inputs have smaller ones */
    td_taped_kind kind;
    int mark;       /* for whoever is walking some nodes */
    bool is_spent;  /* a backward pass has let go of its inputs */
    bool is_frozen; /* a leaf that keeps its `grad`, but needs no more */
    int input_count, output_count;
    td_taped_input *inputs;
    td_taped_output *outputs;
    const struct td_primitive *primitive;
    void *attributes;
    td_custom *custom;
    const tide_tensor *leaf; /* NULL once that has gone */
    tide_tensor *grad;
};

typedef struct td_tape {
    td_taped *nodes; /* every live one. While there is none, ops skip the tape */
    td_taped *dying; /* freed in a loop, since a tape may be deeper than the stack */
    bool is_freeing;
    bool is_off;
    int64_t sequence;
} td_tape;

static inline td_edge td_retain_edge(td_edge edge)
{
    if (edge.node)
        edge.node->owners++;
    return edge;
}

static inline const td_taped_output *td_output_at(td_edge edge)
{
    return &edge.node->outputs[edge.output];
}

/* These two accept NULL. */
void td_release_node(tide_context *ctx, td_taped *node);
void td_release_custom(td_custom *custom);
/* Makes `*slot` an owner of `edge` instead. */
void td_set_edge(tide_context *ctx, td_edge *slot, td_edge edge);
/* Lets go of all that the node holds. */
void td_spend(tide_context *ctx, td_taped *node);

/* Move a tensor to another family of its storage, or to one of its own. */
void td_join_family(tide_context *ctx, tide_tensor *x, td_family *family);
tide_status td_start_family(tide_context *ctx, tide_tensor *x);
/* For a tensor that is being freed. */
void td_drop_history(tide_context *ctx, tide_tensor *x);
/* For a context that is closing, and frees its tensors itself. */
void td_drop_tape(tide_context *ctx);

#endif
