#include "cuda/math_libraries.h"

#include <stdio.h>

#include "core/context.h"
#include "cuda/algebra.h"

/* A library's `handle` is NULL until it is ready. */
typedef struct td_algebra {
    td_blas blas;
    td_solver solver;
} td_algebra;

enum { NAMED_RESULTS = 17 };

typedef struct library {
    const char *title, *file, *variable;
    int lag; /* by which its file's version is behind CUDA's */
    int out_of_memory;
    const char *results[NAMED_RESULTS];
} library;

static const library BLAS = {"cuBLAS",
                             "cublas",
                             "TIDE_CUBLAS",
                             .lag = 0,
                             .out_of_memory = 3,
                             .results = {[1] = "not initialised",
                                         [7] = "invalid value",
                                         [8] = "not for this card",
                                         [11] = "mapping error",
                                         [13] = "execution failed",
                                         [14] = "internal error",
                                         [15] = "not supported"}};
static const library SOLVER = {"cuSOLVER",
                               "cusolver",
                               "TIDE_CUSOLVER",
                               .lag = 1,
                               .out_of_memory = 2,
                               .results = {[1] = "not initialised",
                                           [3] = "invalid value",
                                           [4] = "not for this card",
                                           [5] = "mapping error",
                                           [6] = "execution failed",
                                           [7] = "internal error",
                                           [9] = "not supported"}};

static tide_status check(const td_gpu *gpu, tide_context *ctx, const library *which, const char *routine, int result)
{
    if (result == 0)
        return TIDE_OK;
    char doing[64];
    (void)snprintf(doing, sizeof doing, "running %s's %s", which->title, routine);
    if (result == which->out_of_memory)
        return td_gpu_check(gpu, ctx, doing, TD_CU_OUT_OF_MEMORY);
    const char *cause = result > 0 && result < NAMED_RESULTS ? which->results[result] : NULL;
    return td_fail(ctx, TIDE_DEVICE_FAILED, "cuda:%d failed while %s: %s (status %d)", gpu->ordinal, doing,
                   cause ? cause : "error", result);
}

tide_status td_blas_check(const td_gpu *gpu, tide_context *ctx, const char *routine, int result)
{
    return check(gpu, ctx, &BLAS, routine, result);
}

tide_status td_solver_check(const td_gpu *gpu, tide_context *ctx, const char *routine, int result)
{
    return check(gpu, ctx, &SOLVER, routine, result);
}

/* ---- Finding them ---- */

/* A stand-in for the driver may stand in for these too, and the real ones would not work with it. */
static void *find_in_driver(const char *symbol)
{
    const char *path = td_setting("TIDE_CUDA_DRIVER");
    void *driver = path ? td_open_library(path) : NULL;
    if (!driver || td_find_symbol(driver, symbol))
        return driver;
    td_close_library(driver);
    return NULL;
}

static tide_status load(tide_context *ctx, const library *which, const td_symbol *symbols, int count, void *table)
{
    const char *path = td_setting(which->variable);
    void *found = path ? td_open_library(path) : find_in_driver(symbols[0].name);
    if (path && !found)
        return td_fail(ctx, TIDE_UNAVAILABLE, "%s names a library that does not load (%s)", which->variable,
                       td_library_error().chars);
    int newest = (int)td_min(ctx->cuda->major, TD_NEWEST_CUDA);
    for (int major = newest; !found && major >= TD_OLDEST_CUDA; major--)
        found = td_find_in_toolkit(which->file, major - which->lag);
    if (!found)
        return td_fail(ctx, TIDE_UNAVAILABLE,
                       "%s was not found: this driver takes %s, from the CUDA toolkit. "
                       "Install it, or set CUDA_HOME or %s",
                       which->title, td_toolkit_file(which->file, newest - which->lag).chars, which->variable);
    return td_bind_cuda(ctx, found, which->title, symbols, count, table);
}

#define ONE(name, suffix, parameters) {#name suffix, offsetof(TABLE, name)},
#define BOTH(name, parameters) \
    {PREFIX "S" #name, offsetof(TABLE, name[0])}, {PREFIX "D" #name, offsetof(TABLE, name[1])},

#define TABLE td_blas
#define PREFIX "cublas"
static const td_symbol BLAS_SYMBOLS[] = {TD_BLAS_FUNCTIONS(ONE, BOTH)};
#undef TABLE
#undef PREFIX

#define TABLE td_solver
#define PREFIX "cusolverDn"
static const td_symbol SOLVER_SYMBOLS[] = {TD_SOLVER_FUNCTIONS(ONE, BOTH)};

/* ---- Starting and stopping them ---- */

/* Leaves `*handle` alone after a failure, when what the library put there cannot be trusted. */
static int create(int (*maker)(td_handle *), td_handle *handle)
{
    td_handle made = NULL;
    int result = maker(&made);
    if (result == 0)
        *handle = made;
    return result;
}

static void destroy(int (*destroyer)(td_handle), td_handle *handle)
{
    if (*handle)
        destroyer(*handle);
    *handle = NULL;
}

static void stop_solver(td_solver *solver)
{
    destroy(solver->cusolverDnDestroyGesvdjInfo, &solver->svd_settings);
    destroy(solver->cusolverDnDestroySyevjInfo, &solver->eigh_settings);
    destroy(solver->cusolverDnDestroy, &solver->handle);
}

static tide_status start_blas(const td_gpu *gpu, tide_context *ctx, td_blas *blas)
{
    TD_TRY(load(ctx, &BLAS, BLAS_SYMBOLS, TD_COUNT(BLAS_SYMBOLS), blas));
    int result = create(blas->cublasCreate, &blas->handle);
    result = result ? result : blas->cublasSetStream(blas->handle, gpu->stream);
    /* TF32 is off unless it is asked for. */
    result = result ? result : blas->cublasSetMathMode(blas->handle, TD_CUBLAS_FULL_PRECISION_REDUCTIONS);
    if (result != 0)
        destroy(blas->cublasDestroy, &blas->handle);
    return td_blas_check(gpu, ctx, "start-up", result);
}

static tide_status start_solver(const td_gpu *gpu, tide_context *ctx, td_solver *solver)
{
    TD_TRY(load(ctx, &SOLVER, SOLVER_SYMBOLS, TD_COUNT(SOLVER_SYMBOLS), solver));
    int result = create(solver->cusolverDnCreate, &solver->handle);
    result = result ? result : solver->cusolverDnSetStream(solver->handle, gpu->stream);
    result = result ? result : create(solver->cusolverDnCreateSyevjInfo, &solver->eigh_settings);
    result = result ? result : create(solver->cusolverDnCreateGesvdjInfo, &solver->svd_settings);
    if (result != 0)
        stop_solver(solver);
    return td_solver_check(gpu, ctx, "start-up", result);
}

static tide_status require_state(td_gpu *gpu, tide_context *ctx)
{
    if (!gpu->algebra)
        gpu->algebra = td_calloc(ctx->heap, 1, sizeof *gpu->algebra);
    return gpu->algebra ? TIDE_OK : td_fail_memory(ctx);
}

tide_status td_gpu_blas(td_gpu *gpu, tide_context *ctx, const td_blas **blas)
{
    TD_TRY(require_state(gpu, ctx));
    *blas = &gpu->algebra->blas;
    return (*blas)->handle ? TIDE_OK : start_blas(gpu, ctx, &gpu->algebra->blas);
}

tide_status td_gpu_solver(td_gpu *gpu, tide_context *ctx, const td_solver **solver)
{
    TD_TRY(require_state(gpu, ctx));
    *solver = &gpu->algebra->solver;
    return (*solver)->handle ? TIDE_OK : start_solver(gpu, ctx, &gpu->algebra->solver);
}

void td_gpu_close_algebra(td_gpu *gpu)
{
    if (!gpu->algebra)
        return;
    stop_solver(&gpu->algebra->solver);
    destroy(gpu->algebra->blas.cublasDestroy, &gpu->algebra->blas.handle);
    td_free(gpu->algebra);
}
