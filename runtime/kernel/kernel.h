/*
 * The kernel IR: a small typed program over an N-d index space, whose operands are strided views.
 *
 * A kernel is a list of stages, which pass data on through operands. A stage's body runs at every point of the space.
 * If the body folds values along some axes, the stage's finish then runs at every point of the other axes. A value is
 * the position of the instruction that makes it, and is used only within its own body or finish.
 *
 * A stage may store over an operand that it loads only position for position, and unless the kernel is fused, only in
 * its last instruction.
 */
#ifndef TD_KERNEL_H
#define TD_KERNEL_H

#include "core/arena.h"
#include "core/tensor.h"
#include "kernel/fold.h"
#include "kernel/op.h"

/* At these, the parameters of a CUDA kernel of any rank just fit. */
enum { TD_MAX_OPERANDS = 20, TD_MAX_INSTRUCTIONS = 96, TD_MAX_STAGES = 4, TD_MAX_FOLDS = 4 };

typedef int td_value;

typedef enum td_code {
    TD_LOAD,     /* an operand's element */
    TD_INDEX,    /* an operand's offset, as int64: the operand has strides and no memory */
    TD_CONSTANT, /* `constant` */
    TD_CAST,     /* the argument in another dtype */
    TD_APPLY,    /* the scalar op `what` on the arguments */
    TD_FOLD,     /* feeds the argument to the fold `what`; in a body */
    TD_RESULT,   /* output `what` of the fold that is its argument; in a finish */
    TD_STORE     /* writes the argument to an operand's element */
} td_code;

typedef struct td_instruction {
    uint8_t code;                      /* a td_code */
    uint8_t dtype;                     /* of the value that it makes, stores or folds */
    uint8_t what;                      /* an operand, td_op, td_fold or output */
    uint8_t arguments[TIDE_MAX_ARITY]; /* unused ones repeat the first */
    uint64_t constant;                 /* one element of `dtype`, at the start; or the address of a host's op */
} td_instruction;

typedef struct td_operand {
    char *data;
    td_storage *storage; /* while kernels are being captured */
    bool is_scratch;     /* what is stored is read again at once */
    tide_dtype dtype;
    tide_device device;
    int64_t strides[TIDE_MAX_DIMS]; /* in elements; 0 broadcasts */
} td_operand;

/* The body is instructions [first, finish), and the finish [finish, end). A stage that only maps has no finish. */
typedef struct td_stage {
    int first, finish, end;
    td_axes folded;
} td_stage;

/* Where the CPU keeps what it has prepared for a kernel that comes again, with only its data and constants changed. */
typedef struct td_memo {
    td_arena *arena;
    void *prepared;
    bool is_ready; /* false when its sizes have changed, and it must be prepared again in the same memory */
} td_memo;

typedef struct td_kernel {
    tide_device device;
    bool is_fused;  /* its programs may be long, and have several stores */
    int64_t blocks; /* it is one of this many alike, which make up its results */
    td_memo *memo;  /* or NULL */
    int rank, operand_count, instruction_count, stage_count;
    int64_t sizes[TIDE_MAX_DIMS];
    td_stage stages[TD_MAX_STAGES];
    td_operand operands[TD_MAX_OPERANDS];
    td_instruction instructions[TD_MAX_INSTRUCTIONS];
} td_kernel;

static inline bool td_stage_folds(const td_stage *stage)
{
    return stage->finish < stage->end;
}

static inline bool td_stage_has_results(const td_kernel *kernel, const td_stage *stage)
{
    for (int axis = 0; axis < kernel->rank; axis++)
        if (kernel->sizes[axis] == 0 && !td_has_axis(stage->folded, axis))
            return false;
    return true;
}

static inline tide_dtype td_value_dtype(const td_kernel *kernel, td_value value)
{
    return (tide_dtype)kernel->instructions[value].dtype;
}

/* Of a TD_APPLY. */
static inline const tide_op *td_op_of(const td_instruction *at)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    return at->what < TD_OP_COUNT ? &td_ops[at->what] : (const tide_op *)(uintptr_t)at->constant;
}

static inline bool td_is_square(const td_instruction *at)
{
    return at->code == TD_APPLY &&
           (at->what == TD_OP_square || (at->what == TD_OP_mul && at->arguments[0] == at->arguments[1]));
}

/* ---- Building. The programs are fixed in the runtime's source and fit the limits above, so nothing here fails. ----
 */

/* Starts a kernel over a space, and its first stage. */
void td_kernel_start(td_kernel *kernel, td_dims space, tide_device device);
/* Ends the current stage's body, which folds along `folded`, and starts its finish. */
void td_start_finish(td_kernel *kernel, td_axes folded);
void td_start_stage(td_kernel *kernel);

/* Adds an operand for a tensor that broadcasts to the space. */
int td_add_operand(td_kernel *kernel, const tide_tensor *x);
/* Adds an operand for a tensor that has the space's axes in order, without those in `missing`. */
int td_add_reduced_operand(td_kernel *kernel, const tide_tensor *x, td_axes missing);

/* An operand that is on the CPU when the kernel is not has one element, which becomes a constant. */
td_value td_emit_load(td_kernel *kernel, int operand);
/* The sum over the axes of the position times the stride. NULL strides give the row-major position. */
td_value td_emit_index(td_kernel *kernel, const int64_t *strides);
/* `dtype` must hold the number. */
td_value td_emit_constant(td_kernel *kernel, tide_scalar number, tide_dtype dtype);
/* Emits nothing when the value has the dtype already. */
td_value td_emit_cast(td_kernel *kernel, td_value value, tide_dtype dtype);
/* The arguments, other than a condition, have one dtype, in which the op has a loop. */
td_value td_emit_apply(td_kernel *kernel, td_op op, const td_value *arguments);
/* The same, for any op, the host's included. */
td_value td_emit_op(td_kernel *kernel, const tide_op *op, const td_value *arguments);
/* Casts the value to the dtype that the fold takes. */
td_value td_emit_fold(td_kernel *kernel, td_fold fold, td_value value);
td_value td_emit_result(td_kernel *kernel, td_value fold, int output);
/* Casts the value to the operand's dtype. */
void td_emit_store(td_kernel *kernel, int operand, td_value value);

#define TD_EMIT(kernel, name, ...) td_emit_apply(kernel, TD_OP_##name, (const td_value[TIDE_MAX_ARITY]){__VA_ARGS__})

/* A constant in int64. */
static inline td_value td_emit_integer(td_kernel *kernel, int64_t number)
{
    return td_emit_constant(kernel, td_integer(number), TIDE_INT64);
}

/* A constant in the dtype of another value. */
static inline td_value td_emit_like(td_kernel *kernel, td_value other, double number)
{
    return td_emit_constant(kernel, td_real(number), td_value_dtype(kernel, other));
}

#endif
