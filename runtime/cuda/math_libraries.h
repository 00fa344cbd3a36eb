/* cuBLAS and cuSOLVER, each opened on first need. Only what Tide calls is declared, so building needs no toolkit. */
#ifndef TD_CUDA_MATH_LIBRARIES_H
#define TD_CUDA_MATH_LIBRARIES_H

#include "cuda/gpu.h"

/* Values from their headers. */
enum {
    TD_CUBLAS_AS_IS = 0,
    TD_CUBLAS_TRANSPOSED = 1,
    TD_CUBLAS_LOWER = 0,
    TD_CUBLAS_FULL_PRECISION_REDUCTIONS = 16,
    TD_CUBLAS_COMPUTE_32F = 68,
    TD_CUBLAS_COMPUTE_64F = 70,
    TD_CUBLAS_DEFAULT_ALGORITHM = -1,
    TD_CUDA_32F = 0,
    TD_CUDA_64F = 1,
    TD_CUDA_16F = 2,
    TD_CUDA_16BF = 14,
    TD_CUSOLVER_WITH_VECTORS = 1
};

/* Some batched routines put the batch along a side of the grid that ends here. */
enum { TD_LONGEST_LIBRARY_BATCH = 65535 };

/* X is as in libraries.h. PAIR(name, parameters) is an array of the functions for float32 and for float64. */
/* clang-format off */
#define TD_BLAS_FUNCTIONS(X, PAIR) \
    X(cublasCreate, "_v2", (td_handle *blas)) \
    X(cublasDestroy, "_v2", (td_handle blas)) \
    X(cublasSetStream, "_v2", (td_handle blas, td_handle stream)) \
    X(cublasSetMathMode, "", (td_handle blas, int mode)) \
    X(cublasGemmStridedBatchedEx, "", (td_handle blas, int a_form, int b_form, int m, int n, int k, const void *alpha, \
                                       const void *a, int a_type, int lda, long long a_stride, \
                                       const void *b, int b_type, int ldb, long long b_stride, const void *beta, \
                                       void *c, int c_type, int ldc, long long c_stride, \
                                       int count, int compute_type, int algorithm)) \
    PAIR(getrfBatched, (td_handle blas, int n, const void *a_list, int lda, int *pivots, int *info, int count)) \
    PAIR(getrsBatched, (td_handle blas, int form, int n, int sides, const void *a_list, int lda, const int *pivots, \
                        const void *b_list, int ldb, int *info_on_host, int count))

#define TD_SOLVER_FUNCTIONS(X, PAIR) \
    X(cusolverDnCreate, "", (td_handle *solver)) \
    X(cusolverDnDestroy, "", (td_handle solver)) \
    X(cusolverDnSetStream, "", (td_handle solver, td_handle stream)) \
    X(cusolverDnCreateSyevjInfo, "", (td_handle *settings)) \
    X(cusolverDnDestroySyevjInfo, "", (td_handle settings)) \
    X(cusolverDnCreateGesvdjInfo, "", (td_handle *settings)) \
    X(cusolverDnDestroyGesvdjInfo, "", (td_handle settings)) \
    PAIR(getrf_bufferSize, (td_handle solver, int m, int n, void *a, int lda, int *length)) \
    PAIR(getrf, (td_handle solver, int m, int n, void *a, int lda, void *work, int *pivots, int *info)) \
    PAIR(getrs, (td_handle solver, int form, int n, int sides, const void *a, int lda, const int *pivots, void *b, \
                 int ldb, int *info)) \
    PAIR(potrf_bufferSize, (td_handle solver, int triangle, int n, void *a, int lda, int *length)) \
    PAIR(potrf, (td_handle solver, int triangle, int n, void *a, int lda, void *work, int length, int *info)) \
    PAIR(potrfBatched, (td_handle solver, int triangle, int n, void *a_list, int lda, int *info, int count)) \
    PAIR(syevd_bufferSize, (td_handle solver, int job, int triangle, int n, const void *a, int lda, \
                            const void *values, int *length)) \
    PAIR(syevd, (td_handle solver, int job, int triangle, int n, void *a, int lda, void *values, void *work, \
                 int length, int *info)) \
    PAIR(syevjBatched_bufferSize, (td_handle solver, int job, int triangle, int n, const void *a, int lda, \
                                   const void *values, int *length, td_handle settings, int count)) \
    PAIR(syevjBatched, (td_handle solver, int job, int triangle, int n, void *a, int lda, void *values, void *work, \
                        int length, int *info, td_handle settings, int count)) \
    PAIR(gesvd_bufferSize, (td_handle solver, int m, int n, int *length)) \
    PAIR(gesvd, (td_handle solver, signed char u_job, signed char vh_job, int m, int n, void *a, int lda, \
                 void *values, void *u, int ldu, void *vh, int ldvh, void *work, int length, void *unconverged, \
                 int *info)) \
    PAIR(gesvdjBatched_bufferSize, (td_handle solver, int job, int m, int n, const void *a, int lda, \
                                    const void *values, const void *u, int ldu, const void *v, int ldv, int *length, \
                                    td_handle settings, int count)) \
    PAIR(gesvdjBatched, (td_handle solver, int job, int m, int n, void *a, int lda, void *values, void *u, int ldu, \
                         void *v, int ldv, void *work, int length, int *info, td_handle settings, int count))
/* clang-format on */

#define TD_PAIR_FIELD(name, parameters) int(*name[2]) parameters;

typedef struct td_blas {
    TD_BLAS_FUNCTIONS(TD_FIELD, TD_PAIR_FIELD)
    td_handle handle;
} td_blas;

typedef struct td_solver {
    TD_SOLVER_FUNCTIONS(TD_FIELD, TD_PAIR_FIELD)
    td_handle handle, eigh_settings, svd_settings;
} td_solver;

/* Each gives its library, working on the GPU's stream. The GPU's context must be current. */
tide_status td_gpu_blas(td_gpu *gpu, tide_context *ctx, const td_blas **blas);
tide_status td_gpu_solver(td_gpu *gpu, tide_context *ctx, const td_solver **solver);

/* Each turns its library's result into a status, whose cause names the routine. */
tide_status td_blas_check(const td_gpu *gpu, tide_context *ctx, const char *routine, int result);
tide_status td_solver_check(const td_gpu *gpu, tide_context *ctx, const char *routine, int result);

#endif
