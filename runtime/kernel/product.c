#include "kernel/product.h"

#include "core/context.h"

void td_remove_batch_axis(td_product *product, int axis)
{
    for (product->rank--; axis < product->rank; axis++) {
        product->sizes[axis] = product->sizes[axis + 1];
        product->a.strides[axis] = product->a.strides[axis + 1];
        product->b.strides[axis] = product->b.strides[axis + 1];
        product->c.strides[axis] = product->c.strides[axis + 1];
    }
}

static void transpose(td_matrices *matrices)
{
    int64_t row = matrices->row;
    matrices->row = matrices->column;
    matrices->column = row;
}

void td_transpose_product(td_product *product)
{
    td_matrices a = product->a;
    int64_t rows = product->rows;
    product->a = product->b;
    product->b = a;
    product->rows = product->columns;
    product->columns = rows;
    transpose(&product->a);
    transpose(&product->b);
    transpose(&product->c);
}

static bool continues_next(const td_product *product, const td_matrices *matrices, int axis)
{
    return matrices->strides[axis] == matrices->strides[axis + 1] * product->sizes[axis + 1];
}

static bool merge_with_next(td_product *product, int axis)
{
    if (axis + 1 == product->rank || !continues_next(product, &product->a, axis) ||
        !continues_next(product, &product->b, axis) || !continues_next(product, &product->c, axis))
        return false;
    product->sizes[axis + 1] *= product->sizes[axis];
    return true;
}

/* Lengthens the rows or the columns by a batch axis, if it goes on where they end in both the operand and `c`. */
static bool lengthen(int64_t *length, int64_t *step, int64_t *c_step, int64_t size, int64_t stride, int64_t c_stride)
{
    if (*length == 1) {
        *step = stride;
        *c_step = c_stride;
    } else if (stride != *length * *step || c_stride != *length * *c_step) {
        return false;
    }
    *length *= size;
    return true;
}

/* Only the last batch axis is tried, which keeps the rows or the columns of `c` contiguous. */
static bool fold_last_axis(td_product *p)
{
    int axis = p->rank - 1;
    int64_t size = p->sizes[axis], a = p->a.strides[axis], b = p->b.strides[axis], c = p->c.strides[axis];
    return (b == 0 && lengthen(&p->rows, &p->a.row, &p->c.row, size, a, c)) ||
           (a == 0 && lengthen(&p->columns, &p->b.column, &p->c.column, size, b, c));
}

void td_simplify_product(td_product *product)
{
    for (int axis = product->rank - 1; axis >= 0; axis--)
        if (product->sizes[axis] == 1 || merge_with_next(product, axis))
            td_remove_batch_axis(product, axis);
    while (product->rank > 0 && fold_last_axis(product))
        product->rank--;
}

int td_add_matrices(td_kernel *kernel, const td_matrices *matrices, int rank, tide_dtype dtype)
{
    td_operand *operand = &kernel->operands[kernel->operand_count];
    *operand = (td_operand){.data = matrices->data, .dtype = dtype, .device = kernel->device};
    for (int axis = 0; axis < rank; axis++)
        operand->strides[axis] = matrices->strides[axis];
    operand->strides[rank] = matrices->row;
    operand->strides[rank + 1] = matrices->column;
    return kernel->operand_count++;
}

tide_status td_add_up_chunks(tide_context *ctx, tide_device device, tide_dtype dtype, char *sums, int64_t chunks,
                             int64_t count, char *total)
{
    td_matrices from = {sums, count, 1, {0}}, to = {total, 0, 1, {0}};
    td_kernel kernel, *k = &kernel;
    td_kernel_start(k, (td_dims){2, (td_dim[]){td_dim_of(chunks), td_dim_of(count)}}, device);
    td_value sum = td_emit_fold(k, TD_FOLD_sum, td_emit_load(k, td_add_matrices(k, &from, 0, dtype)));
    td_start_finish(k, 1);
    td_emit_store(k, td_add_matrices(k, &to, 0, dtype), td_emit_result(k, sum, 0));
    return ctx->devices[device]->run(ctx->devices[device], ctx, k);
}
