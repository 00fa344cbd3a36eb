/* The gradients of convolution and pooling. Each is the same primitive again, so they nest. */
#include "ops/convolution.h"
#include "ops/gradient.h"
#include "ops/pooling.h"

static const tide_tensor *pull_convolution(td_chain *c, const td_pullback *p, int input)
{
    td_convolving how = *(const td_convolving *)p->attributes;
    const tide_tensor *g = p->gradients[0];
    if (input == 2) {
        /* Each image is summed alone, so that what fuses with the sum has long rows. The walk sums the batch. */
        int kept = g->rank - how.axes;
        g = TD_STEP(c, td_convert, g, td_arithmetic_dtype(g->dtype), g->device);
        g = TD_STEP(c, td_reduce_axes, TIDE_SUM, g, td_all_axes(g->rank) & ~td_all_axes(kept));
        return TD_STEP(c, td_reshape_to, g, ((td_dims){kept, g->sizes}));
    }
    /* Which of the three each unknown is found from, in order. */
    static const enum td_unknown knowns[3][2] = {[TD_FIND_OUTPUT] = {TD_FIND_INPUT, TD_FIND_WEIGHT},
                                                 [TD_FIND_INPUT] = {TD_FIND_OUTPUT, TD_FIND_WEIGHT},
                                                 [TD_FIND_WEIGHT] = {TD_FIND_OUTPUT, TD_FIND_INPUT}};
    const tide_tensor *tensors[3] = {NULL};
    tensors[how.unknown] = g;
    tensors[knowns[how.unknown][!input]] = p->inputs[!input].tensor;
    how.unknown = knowns[how.unknown][input];
    td_shape_set(&how.shape, p->like[input]->dims);
    return TD_STEP(c, td_convolve, &how, tensors[knowns[how.unknown][0]], tensors[knowns[how.unknown][1]], NULL);
}

const td_gradient td_convolution_gradient = {pull_convolution, .needs = {TD_NEEDS_INPUT(1), TD_NEEDS_INPUT(0)}};

static unsigned needs_of_pooling(const td_node *node, int input)
{
    const td_pooling_how *how = node->attributes;
    return how->kind == TD_POOL_MAX && input == 0 ? TD_NEEDS_INPUT(node->input_count - 1) : 0;
}

static const tide_tensor *pull_pooling(td_chain *c, const td_pullback *p, int input)
{
    if (input == 1) /* a small change in the ranks changes no choice */
        return TD_STEP(c, td_constant, 0, p->like[1]->dtype);
    td_pooling_how how = *(const td_pooling_how *)p->attributes;
    how.backward = !how.backward;
    td_shape_set(&how.shape, p->like[0]->dims);
    return TD_STEP(c, td_apply_pooling, &how, p->gradients[0],
                   how.kind == TD_POOL_MAX ? p->inputs[p->input_count - 1].tensor : NULL);
}

const td_gradient td_pooling_gradient = {pull_pooling, .needs_for = needs_of_pooling};
