/* Launching convolutions and poolings. Their grids depend on shapes alone, so their bits do too. */
#include "cuda/routines/convolve.h"
#include "cuda/algebra.h"
#include "cuda/library.h"
#include "cuda/routines/product.h"

enum {
    FEW_ROWS = 8, /* with fewer, most of a tile would be padding */
    SHORTEST_CHUNK = 512,
    MOST_CHUNKS = 1024,
    MOST_PARTIAL_SUMS = 1 << 22
};

/* Whether 32 bits hold a number, with room for a tile or a chunk more. */
static bool is_narrow(double number)
{
    return number < 0x1p30;
}

static bool are_narrow(const td_images *x, int64_t images, int64_t channels, int64_t rows, int64_t columns)
{
    return is_narrow((double)(images * channels * rows * columns)) &&
           is_narrow((double)images * (double)x->image + (double)channels * (double)x->channel +
                     (double)rows * (double)x->row + (double)columns * (double)x->column);
}

static bool slides_narrowly(const td_slide *s)
{
    return is_narrow((double)s->outputs * (double)s->stride + (double)s->taps * (double)s->dilation +
                     (double)s->inputs + (double)s->padding);
}

static bool needs_64_bits(const td_convolution *c)
{
    int64_t channels = c->groups * c->channels, filters = c->groups * c->filters;
    return !(are_narrow(&c->input, c->batch, channels, c->down.inputs, c->across.inputs) &&
             are_narrow(&c->output, c->batch, filters, c->down.outputs, c->across.outputs) &&
             are_narrow(&c->weight, filters, c->channels, c->down.taps, c->across.taps) && slides_narrowly(&c->down) &&
             slides_narrowly(&c->across));
}

/* Gives how many chunks the depth is cut into. Only a weight has too few elements to keep a card busy without. */
static int64_t describe(const td_convolution *c, bool wide, td_convolve_parameters *p)
{
    bool by_input = c->unknown == TD_FIND_INPUT, by_weight = c->unknown == TD_FIND_WEIGHT;
    int64_t height = by_input ? c->down.inputs : c->down.outputs,
            width = by_input ? c->across.inputs : c->across.outputs;
    int64_t pixels = c->batch * height * width;
    int64_t terms = (by_input ? c->filters : c->channels) * c->down.taps * c->across.taps;
    *p = (td_convolve_parameters){*c,
                                  .rows = by_input ? c->channels : c->filters,
                                  .columns = by_weight ? terms : pixels,
                                  .depth = by_weight ? pixels : terms,
                                  .groups = td_divider_for(c->groups, wide),
                                  .pixel_columns = td_divider_for(width, wide),
                                  .pixel_rows = td_divider_for(height, wide),
                                  .tap_columns = td_divider_for(c->across.taps, wide),
                                  .tap_rows = td_divider_for(c->down.taps, wide),
                                  .down_stride = td_divider_for(c->down.stride, wide),
                                  .across_stride = td_divider_for(c->across.stride, wide)};
    p->chunk_step = c->groups * p->rows * p->columns;
    int64_t chunks = td_min(td_min(p->depth / SHORTEST_CHUNK, MOST_CHUNKS), MOST_PARTIAL_SUMS / p->chunk_step);
    p->chunk = td_ceil_div(p->depth, by_weight ? td_max(chunks, 1) : 1);
    return td_ceil_div(p->depth, p->chunk);
}

static tide_status launch(td_gpu *gpu, tide_context *ctx, td_convolve_parameters *p, int64_t chunks, bool wide)
{
    bool tiled = p->rows >= FEW_ROWS;
    int64_t side = tiled ? TD_PRODUCT_TILE : 1, down = td_ceil_div(p->rows, side),
            across = td_ceil_div(p->columns, side);
    int64_t count = chunks * p->c.groups * down * across;
    int64_t in_a_block = tiled ? 1 : p->c.unknown == TD_FIND_WEIGHT ? TD_BLOCK_THREADS / TD_WARP : TD_BLOCK_THREADS;
    p->count = (uint64_t)count;
    p->across = td_divider_for(across, wide);
    p->down = td_divider_for(down, wide);
    td_routine routine = {
        "convolve",
        (uint8_t)p->c.dtype,
        {[TD_CONVOLVE_UNKNOWN] = (uint8_t)p->c.unknown, [TD_CONVOLVE_TILED] = tiled, [TD_CONVOLVE_WIDE] = wide}};
    return td_gpu_run_routine(gpu, ctx, &routine, td_ceil_div(count, in_a_block), p);
}

static tide_status convolve(td_gpu *gpu, tide_context *ctx, const td_convolution *c)
{
    td_convolve_parameters p;
    bool wide = needs_64_bits(c);
    int64_t chunks = describe(c, wide, &p);
    if (chunks == 1)
        return launch(gpu, ctx, &p, chunks, wide);
    tide_dtype dtype = (tide_dtype)c->dtype;
    char *sums;
    TD_TRY(td_gpu_borrow_pointer(gpu, ctx, (size_t)(chunks * p.chunk_step * td_dtype_bytes(dtype)), &sums));
    p.c.weight.data = sums;
    tide_status status = launch(gpu, ctx, &p, chunks, wide);
    if (status == TIDE_OK)
        status = td_add_up_chunks(ctx, TIDE_CUDA(gpu->ordinal), dtype, sums, chunks, p.chunk_step, c->weight.data);
    td_gpu_give_back(gpu, (uintptr_t)sums);
    return status;
}

tide_status td_gpu_convolve(td_backend *self, tide_context *ctx, const td_convolution *convolution)
{
    td_gpu *gpu = (td_gpu *)self;
    TD_TRY(td_gpu_enter(gpu, ctx, "convolving"));
    return td_gpu_leave_with(gpu, convolve(gpu, ctx, convolution));
}

tide_status td_gpu_pool(td_backend *self, tide_context *ctx, const td_pooling *pooling)
{
    td_gpu *gpu = (td_gpu *)self;
    int64_t rows = pooling->backward ? pooling->down.inputs : pooling->down.outputs;
    int64_t columns = pooling->backward ? pooling->across.inputs : pooling->across.outputs;
    int64_t count = pooling->batch * pooling->channels * rows * columns;
    td_pool_parameters p = {*pooling, (uint64_t)count, td_divider_for(columns, true), td_divider_for(rows, true),
                            td_divider_for(pooling->channels, true)};
    td_routine routine = {"pool", (uint8_t)pooling->dtype, {pooling->kind == TD_POOL_MAX, pooling->backward}};
    TD_TRY(td_gpu_enter(gpu, ctx, "pooling"));
    return td_gpu_leave_with(gpu, td_gpu_run_routine(gpu, ctx, &routine, td_ceil_div(count, TD_BLOCK_THREADS), &p));
}
