/* LU factorisations and their solutions: cuSOLVER's for one matrix, and cuBLAS's for a list. */
#include "library.h"

static void factorise(sim_call *call, sim_matrix a, int *pivots, int *info)
{
    sim_require(call, a.rows == a.columns, "the matrix must be square");
    int *rows = sim_reach(call, pivots, a.rows, sizeof *pivots);
    sim_dense factors = sim_read(call, a);
    sim_report(call, info, sim_lu(factors, rows));
    sim_write(call, a, factors);
}

static void solve(sim_call *call, cublasOperation_t form, sim_matrix a, const int *pivots, sim_matrix b)
{
    sim_require(call, form == CUBLAS_OP_N, "the operation must be N");
    const int *rows = sim_reach(call, pivots, a.rows, sizeof *pivots);
    for (int i = 0; rows && i < a.rows; i++)
        sim_require(call, rows[i] > i && rows[i] <= a.rows, "the pivots must be those of a factorisation");
    sim_dense factors = sim_read(call, a), sides = sim_read(call, b);
    sim_lu_solve(factors, rows, sides);
    sim_write(call, b, sides);
}

static int getrf(cusolverDnHandle_t handle, cudaDataType type, sim_matrix a, void *work, int *pivots, int *info)
{
    sim_call call = sim_begin(handle, KIND_SOLVER, type);
    int length = sim_workspace_length(a.rows, a.columns, 1);
    sim_use_workspace(&call, work, length, length);
    factorise(&call, a, pivots, info);
    return sim_end(&call);
}

static int getrs(cusolverDnHandle_t handle, cudaDataType type, cublasOperation_t form, sim_matrix a, const int *pivots,
                 sim_matrix b, int *info)
{
    sim_call call = sim_begin(handle, KIND_SOLVER, type);
    solve(&call, form, a, pivots, b);
    sim_report(&call, info, 0);
    return sim_end(&call);
}

static int getrf_batched(cublasHandle_t handle, cudaDataType type, sim_matrix list, int *pivots, int *info, int count)
{
    sim_call call = sim_begin(handle, KIND_BLAS, type);
    for (int i = 0; !call.failed && i < count; i++)
        factorise(&call, sim_listed(&call, list, i), pivots + (long)i * list.rows, info + i);
    return sim_end(&call);
}

/* Unlike every other, this `info` is on the host. */
static int getrs_batched(cublasHandle_t handle, cudaDataType type, cublasOperation_t form, sim_matrix a,
                         const int *pivots, sim_matrix b, int *info, int count)
{
    sim_call call = sim_begin(handle, KIND_BLAS, type);
    for (int i = 0; !call.failed && i < count; i++)
        solve(&call, form, sim_listed(&call, a, i), pivots + (long)i * a.rows, sim_listed(&call, b, i));
    *info = 0;
    return sim_end(&call);
}

#define IN_PRECISION(P, T, type)                                                                                       \
    int cusolverDn##P##getrf_bufferSize(cusolverDnHandle_t handle, int m, int n, T *a, int lda, int *length)           \
    {                                                                                                                  \
        return SIM_CALL(cusolverDn##P##getrf_bufferSize, sim_measure(handle, (sim_matrix){a, m, n, lda}, 1, length));  \
    }                                                                                                                  \
    int cusolverDn##P##getrf(cusolverDnHandle_t handle, int m, int n, T *a, int lda, T *work, int *pivots, int *info)  \
    {                                                                                                                  \
        return SIM_CALL(cusolverDn##P##getrf, getrf(handle, type, (sim_matrix){a, m, n, lda}, work, pivots, info));    \
    }                                                                                                                  \
    int cusolverDn##P##getrs(cusolverDnHandle_t handle, cublasOperation_t form, int n, int sides, const T *a, int lda, \
                             const int *pivots, T *b, int ldb, int *info)                                              \
    {                                                                                                                  \
        sim_matrix left = {a, n, n, lda}, right = {b, n, sides, ldb};                                                  \
        return SIM_CALL(cusolverDn##P##getrs, getrs(handle, type, form, left, pivots, right, info));                   \
    }                                                                                                                  \
    int cublas##P##getrfBatched(cublasHandle_t handle, int n, T *const a[], int lda, int *pivots, int *info,           \
                                int count)                                                                             \
    {                                                                                                                  \
        sim_matrix list = {a, n, n, lda};                                                                              \
        return SIM_CALL(cublas##P##getrfBatched, getrf_batched(handle, type, list, pivots, info, count));              \
    }                                                                                                                  \
    int cublas##P##getrsBatched(cublasHandle_t handle, cublasOperation_t form, int n, int sides, const T *const a[],   \
                                int lda, const int *pivots, T *const b[], int ldb, int *info, int count)               \
    {                                                                                                                  \
        sim_matrix left = {a, n, n, lda}, right = {b, n, sides, ldb};                                                  \
        return SIM_CALL(cublas##P##getrsBatched, getrs_batched(handle, type, form, left, pivots, right, info, count)); \
    }

IN_PRECISION(S, float, CUDA_R_32F)
IN_PRECISION(D, double, CUDA_R_64F)
