/* Convolution and pooling. */
#include "core/dtype.h"
#include "core/util.h"
#include "module.h"
#include "products.h"
#include "take.h"

enum { MAXIMA, MEANS };

/* One integer for all the axes, or a list with one for each. */
static tide_status read_each(tl_call *c, tl_integer_reader read, int index, const char *what, int axes,
                             int64_t values[2])
{
    tide_list list;
    size_t count = index != 0 && lua_type(c->L, index) == LUA_TTABLE ? lua_rawlen(c->L, index) : 1;
    if (count != 1 && count != (size_t)axes)
        return tl_refuse(c, "%s must be one integer%s, but is a list of %zu", what, axes == 2 ? " or a pair" : "",
                         count);
    TD_TRY(tl_read_list_by(c, read, index, what, &list));
    values[0] = list.items[0];
    values[1] = list.items[list.count - 1];
    return TIDE_OK;
}

static tide_status option_each(tl_call *c, tl_option option, int axes, int64_t values[2])
{
    return tl_has(c, option) ? read_each(c, tl_read_integer, c->options[option], tl_option_name(option), axes, values)
                             : TIDE_OK;
}

static tide_status option_padding(tl_call *c, int axes, tide_conv_options *options)
{
    static const char *const names[] = {"valid", "same"};
    if (!tl_has(c, TL_OPTION_padding) || lua_type(c->L, c->options[TL_OPTION_padding]) != LUA_TSTRING)
        return option_each(c, TL_OPTION_padding, axes, options->padding);
    int choice;
    TD_TRY(tl_read_choice(c, c->options[TL_OPTION_padding], "padding", names, TD_COUNT(names), &choice));
    options->same = choice == 1;
    return TIDE_OK;
}

static tide_status convolve(tl_call *c)
{
    int axes = c->function->entry.variant;
    const tide_tensor *x, *weight, *bias = NULL;
    tide_conv_options options = TIDE_CONV_DEFAULTS;
    TD_TRY(tl_take_pair(c, &x, &weight));
    int index = tl_take_optional(c);
    tide_dtype dtype = td_promote(tide_dtype_of(x), tide_dtype_of(weight));
    if (index != 0)
        TD_TRY(tl_read_beside(c, index, "the bias", td_is_float(dtype) ? dtype : TIDE_AUTO, tide_device_of(x), &bias));
    TD_TRY(option_each(c, TL_OPTION_stride, axes, options.stride));
    TD_TRY(option_padding(c, axes, &options));
    TD_TRY(option_each(c, TL_OPTION_dilation, axes, options.dilation));
    if (tl_has(c, TL_OPTION_groups))
        TD_TRY(tl_read_integer(c, c->options[TL_OPTION_groups], "groups", &options.groups));
    return (axes == 1 ? tide_conv1d : tide_conv2d)(c->ctx, x, weight, bias, &options, tl_result(c, 0));
}

static tide_status pool(tl_call *c)
{
    const tide_tensor *x;
    int64_t kernel[2];
    TD_TRY(tl_take_tensor(c, &x));
    TD_TRY(read_each(c, tl_read_integer, tl_take_optional(c), "the kernel", 2, kernel));
    tide_pool_options options = TIDE_POOL_DEFAULTS(kernel[0], kernel[1]);
    TD_TRY(option_each(c, TL_OPTION_stride, 2, options.stride));
    TD_TRY(option_each(c, TL_OPTION_padding, 2, options.padding));
    TD_TRY(option_each(c, TL_OPTION_dilation, 2, options.dilation));
    TD_TRY(tl_option_boolean(c, TL_OPTION_ceil_mode, &options.ceil_mode));
    TD_TRY(tl_option_boolean(c, TL_OPTION_count_include_pad, &options.count_include_pad));
    return (c->function->entry.variant == MAXIMA ? tide_max_pool2d : tide_avg_pool2d)(c->ctx, x, &options,
                                                                                      tl_result(c, 0));
}

static tide_status pool_adaptively(tl_call *c)
{
    const tide_tensor *x;
    int64_t size[2];
    TD_TRY(tl_take_tensor(c, &x));
    TD_TRY(read_each(c, tl_read_size, tl_take_optional(c), "the size", 2, size));
    return tide_adaptive_avg_pool2d(c->ctx, x, size[0], size[1], tl_result(c, 0));
}

#define WITH_MOTION (TL_WITH(stride) | TL_WITH(padding))

const tl_entry tl_convolution_entries[] = {
    {"conv1d", convolve, 3, 1, WITH_MOTION | TL_WITH(dilation) | TL_WITH(groups), .variant = 1},
    {"conv2d", convolve, 3, 1, WITH_MOTION | TL_WITH(dilation) | TL_WITH(groups), .variant = 2},
    {"max_pool2d", pool, 2, 1, WITH_MOTION | TL_WITH(dilation) | TL_WITH(ceil_mode), .variant = MAXIMA},
    {"avg_pool2d", pool, 2, 1, WITH_MOTION | TL_WITH(ceil_mode) | TL_WITH(count_include_pad), .variant = MEANS},
    {"adaptive_avg_pool2d", pool_adaptively, 2, 1, .options = 0},
    {0},
};
