/* Primitives, and `td_apply`, the one function that every op ends in. */
#ifndef TD_APPLY_H
#define TD_APPLY_H

#include "kernel/kernel.h"

enum { TD_MAX_INPUTS = TIDE_MAX_ARITY, TD_MAX_RESULTS = 3, TD_MAX_TEMPORARIES = 2 };

typedef struct td_primitive td_primitive;
typedef struct td_gradient td_gradient;

/* One use of a primitive. */
typedef struct td_node {
    const td_primitive *primitive;
    const tide_value *inputs;
    int input_count, result_count;
    const void *attributes; /* plain data, of a type that the primitive knows */
} td_node;

/* What a primitive lowers into. */
typedef struct td_lowering {
    const td_spec *specs;              /* as inferred; a destination's dtype may differ */
    const tide_tensor *const *results; /* where to store */
    int temporary_count;
    tide_tensor *temporaries[TD_MAX_TEMPORARIES];
    td_kernel kernel;
} td_lowering;

enum { TD_MOST_ATTRIBUTE_BYTES = 512, TD_MOST_ATTRIBUTE_DIMS = TIDE_MAX_DIMS + 4 };

/* Where a primitive's attributes hold dims, so that a trace can keep them, and put in each call's values. */
typedef struct td_attributes {
    size_t bytes;
    size_t shape_end;       /* the offset just past a td_shape, or 0 */
    size_t dims, dim_count; /* the offset of some further dims, side by side */
} td_attributes;

#define TD_PLAIN(Type) .attributes = {sizeof(Type), 0, 0, 0}
#define TD_SHAPED(Type, shape) .attributes = {sizeof(Type), offsetof(Type, shape) + sizeof(td_shape), 0, 0}
#define TD_SIZED(Type, first, count) .attributes = {sizeof(Type), 0, offsetof(Type, first), count}
#define TD_SHAPED_AND_SIZED(Type, shape, first, count) \
    .attributes = {sizeof(Type), offsetof(Type, shape) + sizeof(td_shape), offsetof(Type, first), count}

/* A primitive has `infer`, and one of `lower`, `place` and `run`. With `lower` it may have a `shortcut`. */
struct td_primitive {
    const char *name;
    /* The shape rule: it sees only dtypes and dims, through core/dim.h. A result's device is its inputs' unless it
     * names a GPU. */
    tide_status (*infer)(tide_context *ctx, const td_node *node, td_spec *results);
    /* Builds the kernel that computes the results. */
    tide_status (*lower)(tide_context *ctx, const td_node *node, td_lowering *lowering);
    /* Places a view within `x`; false when only a contiguous copy of it has such a view. */
    bool (*place)(const td_node *node, const tide_tensor *x, td_dims result, td_placement *placement);
    /* Computes the result by one call to a loop, where building the kernel would take longer. False if it cannot. */
    bool (*shortcut)(tide_context *ctx, const td_node *node, const tide_tensor *result);
    /* Computes the results by other means than a kernel of the IR. Unless they are destinations, they are row-major. */
    tide_status (*run)(tide_context *ctx, const td_node *node, const tide_tensor *const *results);
    /* Each element comes from the same position of the inputs, so a result takes their order in memory. */
    bool elementwise;
    /* Its result is on the device that it infers, wherever its input is. */
    bool moves;
    /* Its `run` only applies other primitives, whose kernels can then be fused. */
    bool is_composed;
    /* Its `run` checks something, or moves a generator on, and so matters even if no result is used. */
    bool has_effect;
    /* Its results do not vary with its inputs, so they need no gradient. */
    bool is_flat;
    /* Its `run` calls the host, and so needs the caller's own stack. */
    bool is_foreign;
    /* It reads its destination too. */
    bool updates;
    /* Whether a view is in its input's family, in a new one, or in a new one that gradients are taken by. */
    enum td_kinship { TD_KIN, TD_DETACHED, TD_WATCHED } kinship;
    /* Unless it is flat or gives no floats. */
    const td_gradient *gradient;
    td_attributes attributes;
};

/* Lists the dims in a primitive's attributes, which may be NULL, and gives their count. */
int td_attribute_dims(const td_primitive *primitive, void *attributes, td_dim **dims);

/* Takes what ops would run, while the context's tensors have no memory. */
typedef struct td_capture td_capture;
struct td_capture {
    tide_status (*kernel)(td_capture *self, tide_context *ctx, const td_kernel *kernel);
    tide_status (*call)(td_capture *self, tide_context *ctx, const td_node *node, const tide_tensor *const *results);
};

/* Runs a kernel on its device, unless it is being captured. */
tide_status td_run_kernel(tide_context *ctx, const td_kernel *kernel);

/* Infers, then runs or records. It writes over `destinations` if they are given, and otherwise makes new tensors in
 * `out`. */
tide_status td_apply(tide_context *ctx, const td_node *node, const tide_tensor *const *destinations, tide_tensor **out);

/* The same, unseen by the tape. */
tide_status td_apply_plainly(tide_context *ctx, const td_node *node, const tide_tensor *const *destinations,
                             tide_tensor **out);

/* Starts the lowering's kernel over a space, on the results' device. */
static inline td_kernel *td_start_lowering(td_lowering *lowering, td_dims space)
{
    td_kernel_start(&lowering->kernel, space, lowering->specs[0].device);
    return &lowering->kernel;
}

/* Checks that a tensor is on `*device`, which it sets if that is TIDE_EVERY_DEVICE. */
tide_status td_require_same_device(tide_context *ctx, const tide_tensor *x, tide_device *device);
/* A tensor that lives while the kernel runs, for one stage to hand values to the next. */
tide_status td_new_temporary(tide_context *ctx, td_lowering *lowering, const td_spec *spec, const tide_tensor **out);
/* Rounds a value to the dtype of result `number`, and stores it there. The result lacks the axes in `missing`. */
void td_store_result(td_lowering *lowering, int number, td_axes missing, td_value value);

#endif
