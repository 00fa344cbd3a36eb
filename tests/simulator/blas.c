/* cuBLAS's matrix product. */
#include "library.h"

enum { BFLOAT16_ARCHITECTURE = 80 };

typedef struct {
    sim_matrix first;
    cublasOperation_t form;
    cudaDataType type;
    long long stride;
} operand;

/* `rows` and `columns` are those that the product sees. */
static operand operand_of(const void *address, cublasOperation_t form, int rows, int columns, int lead,
                          cudaDataType type, long long stride)
{
    bool as_is = form == CUBLAS_OP_N;
    return (operand){{address, as_is ? rows : columns, as_is ? columns : rows, lead}, form, type, stride};
}

static sim_dense read_operand(sim_call *call, const operand *x, int index)
{
    sim_require(call, x->form == CUBLAS_OP_N || x->form == CUBLAS_OP_T, "an operation must be N or T");
    sim_dense stored = sim_read(call, sim_advance(call, x->first, index * x->stride));
    return x->form == CUBLAS_OP_N ? stored : sim_transposed(call, stored);
}

static double scalar(cudaDataType type, const void *value)
{
    return type == CUDA_R_64F ? *(const double *)value : *(const float *)value;
}

static void check_modes(sim_call *call, const operand x[3], const void *alpha, const void *beta,
                        cublasComputeType_t compute_type, cublasGemmAlgo_t algorithm)
{
    cudaDataType type = call->type;
    sim_require(call, type == CUDA_R_16F || type == CUDA_R_16BF || type == CUDA_R_32F || type == CUDA_R_64F,
                "the type must be a real float");
    sim_require(call, x[0].type == type && x[1].type == type, "the three types must be the same");
    sim_require(call, type != CUDA_R_16BF || sim_current_device()->architecture >= BFLOAT16_ARCHITECTURE,
                "bfloat16 needs a newer card");
    sim_require(call, compute_type == (type == CUDA_R_64F ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F),
                "the compute type must be of full precision");
    sim_require(call,
                call->library && call->library->math_mode ==
                                     (CUBLAS_DEFAULT_MATH | CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION),
                "the math mode must be of full precision");
    sim_require(call, algorithm == CUBLAS_GEMM_DEFAULT, "the algorithm must be the default");
    sim_require(call, scalar(type, alpha) == 1 && scalar(type, beta) == 0, "alpha must be 1, and beta 0");
}

static void multiply(sim_call *call, const operand x[3], int index)
{
    sim_dense a = read_operand(call, &x[0], index), b = read_operand(call, &x[1], index);
    sim_dense c = sim_scratch(call, a.rows, b.columns);
    for (int column = 0; column < c.columns; column++)
        for (int k = 0; k < a.columns; k++)
            for (int row = 0; row < c.rows; row++)
                AT(c, row, column) += AT(a, row, k) * AT(b, k, column);
    sim_write(call, sim_advance(call, x[2].first, index * x[2].stride), c);
    sim_end(call);
}

static int gemm(cublasHandle_t handle, const operand x[3], const void *alpha, const void *beta, int count,
                cublasComputeType_t compute_type, cublasGemmAlgo_t algorithm)
{
    sim_call call = sim_begin(handle, KIND_BLAS, x[2].type);
    check_modes(&call, x, alpha, beta, compute_type, algorithm);
    sim_matrix c = x[2].first;
    sim_require(&call, count == 1 || (count > 1 && x[2].stride >= (long long)(c.columns - 1) * c.lead + c.rows),
                "there must be results, and they must not overlap");
    for (int i = 0; !call.failed && i < count; i++)
        multiply(&call, x, i);
    return sim_end(&call);
}

cublasStatus_t cublasGemmStridedBatchedEx(cublasHandle_t handle, cublasOperation_t a_form, cublasOperation_t b_form,
                                          int m, int n, int k, const void *alpha, const void *a, cudaDataType a_type,
                                          int lda, long long a_stride, const void *b, cudaDataType b_type, int ldb,
                                          long long b_stride, const void *beta, void *c, cudaDataType c_type, int ldc,
                                          long long c_stride, int count, cublasComputeType_t compute_type,
                                          cublasGemmAlgo_t algorithm)
{
    const operand x[] = {operand_of(a, a_form, m, k, lda, a_type, a_stride),
                         operand_of(b, b_form, k, n, ldb, b_type, b_stride),
                         operand_of(c, CUBLAS_OP_N, m, n, ldc, c_type, c_stride)};
    return SIM_CALL(cublasGemmStridedBatchedEx, gemm(handle, x, alpha, beta, count, compute_type, algorithm));
}

static int set_math_mode(cublasHandle_t handle, cublasMath_t mode)
{
    sim_library *library = sim_object_find(handle, KIND_BLAS);
    if (!library)
        return sim_violation(CUBLAS_STATUS_NOT_INITIALIZED, "the handle must be live");
    library->math_mode = mode;
    return 0;
}

cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode)
{
    return SIM_CALL(cublasSetMathMode, set_math_mode(handle, mode));
}
