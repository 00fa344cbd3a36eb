#include "kernel/kernel.h"

#include "core/layout.h"

void td_kernel_start(td_kernel *kernel, td_dims space, tide_device device)
{
    kernel->device = device;
    kernel->is_fused = false;
    kernel->blocks = 1;
    kernel->memo = NULL;
    kernel->rank = space.rank;
    for (int axis = 0; axis < space.rank; axis++)
        kernel->sizes[axis] = td_dim_value(space.at[axis]);
    kernel->operand_count = kernel->instruction_count = kernel->stage_count = 0;
    td_start_stage(kernel);
}

void td_start_stage(td_kernel *kernel)
{
    int here = kernel->instruction_count;
    kernel->stages[kernel->stage_count++] = (td_stage){here, TD_MAX_INSTRUCTIONS, here, 0};
}

void td_start_finish(td_kernel *kernel, td_axes folded)
{
    td_stage *stage = &kernel->stages[kernel->stage_count - 1];
    stage->finish = kernel->instruction_count;
    stage->folded = folded;
}

/* An index has no tensor. */
static td_operand *new_operand(td_kernel *kernel, const tide_tensor *x)
{
    td_operand *operand = &kernel->operands[kernel->operand_count++];
    operand->data = x ? x->data : NULL;
    operand->storage = x ? x->storage : NULL;
    operand->is_scratch = false;
    operand->dtype = x ? x->dtype : TIDE_INT64;
    operand->device = x ? x->device : kernel->device;
    return operand;
}

int td_add_operand(td_kernel *kernel, const tide_tensor *x)
{
    td_operand *operand = new_operand(kernel, x);
    for (int axis = 0; axis < kernel->rank; axis++)
        operand->strides[axis] = td_broadcast_stride(x, kernel->rank, axis);
    return kernel->operand_count - 1;
}

int td_add_reduced_operand(td_kernel *kernel, const tide_tensor *x, td_axes missing)
{
    td_operand *operand = new_operand(kernel, x);
    for (int axis = 0, own = 0; axis < kernel->rank; axis++)
        operand->strides[axis] = td_has_axis(missing, axis) ? 0 : td_broadcast_stride(x, x->rank, own++);
    return kernel->operand_count - 1;
}

static td_value emit(td_kernel *kernel, td_code code, tide_dtype dtype, int what, td_value argument)
{
    uint8_t a = (uint8_t)argument;
    kernel->instructions[kernel->instruction_count] =
        (td_instruction){(uint8_t)code, (uint8_t)dtype, (uint8_t)what, {a, a, a, a}, 0};
    kernel->stages[kernel->stage_count - 1].end = ++kernel->instruction_count;
    return kernel->instruction_count - 1;
}

td_value td_emit_load(td_kernel *kernel, int operand)
{
    const td_operand *view = &kernel->operands[operand];
    if (view->device != kernel->device && td_has_elements(view->storage))
        return td_emit_constant(kernel, tide_decode_scalar(view->dtype, view->data), view->dtype);
    return emit(kernel, TD_LOAD, view->dtype, operand, 0);
}

td_value td_emit_index(td_kernel *kernel, const int64_t *strides)
{
    td_operand *operand = new_operand(kernel, NULL);
    int64_t row_major = 1;
    for (int axis = kernel->rank - 1; axis >= 0; axis--) {
        operand->strides[axis] = strides ? strides[axis] : row_major;
        row_major *= kernel->sizes[axis];
    }
    return emit(kernel, TD_INDEX, TIDE_INT64, kernel->operand_count - 1, 0);
}

td_value td_emit_constant(td_kernel *kernel, tide_scalar number, tide_dtype dtype)
{
    td_value value = emit(kernel, TD_CONSTANT, dtype, 0, 0);
    td_encode(number, dtype, &kernel->instructions[value].constant);
    return value;
}

td_value td_emit_cast(td_kernel *kernel, td_value value, tide_dtype dtype)
{
    tide_dtype from = td_value_dtype(kernel, value);
    if (from == dtype)
        return value;
    /* A 16-bit float converts only to float32, and only from a wider float that holds the value. */
    if (td_is_half(from) && dtype != TIDE_FLOAT32)
        value = emit(kernel, TD_CAST, TIDE_FLOAT32, 0, value);
    else if (td_is_half(dtype) && !td_is_float(from))
        value = emit(kernel, TD_CAST, td_dtype_bytes(from) <= 2 ? TIDE_FLOAT32 : TIDE_FLOAT64, 0, value);
    return emit(kernel, TD_CAST, dtype, 0, value);
}

td_value td_emit_op(td_kernel *kernel, const tide_op *op, const td_value *arguments)
{
    tide_dtype dtype = td_value_dtype(kernel, arguments[td_typing_operand(op->rule)]);
    td_value value = emit(kernel, TD_APPLY, op->rule == TD_RULE_COMPARE ? TIDE_BOOL : dtype, (int)op->id, arguments[0]);
    for (int i = 1; i < op->arity; i++)
        kernel->instructions[value].arguments[i] = (uint8_t)arguments[i];
    kernel->instructions[value].constant = (uintptr_t)td_as_host_op(op);
    return value;
}

td_value td_emit_apply(td_kernel *kernel, td_op op, const td_value *arguments)
{
    return td_emit_op(kernel, &td_ops[op], arguments);
}

td_value td_emit_fold(td_kernel *kernel, td_fold fold, td_value value)
{
    tide_dtype dtype = td_fold_input(fold, td_value_dtype(kernel, value));
    return emit(kernel, TD_FOLD, dtype, (int)fold, td_emit_cast(kernel, value, dtype));
}

td_value td_emit_result(td_kernel *kernel, td_value fold, int output)
{
    tide_dtype dtype = td_fold_output((td_fold)kernel->instructions[fold].what, td_value_dtype(kernel, fold));
    return emit(kernel, TD_RESULT, dtype, output, fold);
}

void td_emit_store(td_kernel *kernel, int operand, td_value value)
{
    tide_dtype dtype = kernel->operands[operand].dtype;
    emit(kernel, TD_STORE, dtype, operand, td_emit_cast(kernel, value, dtype));
}
