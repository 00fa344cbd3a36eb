/* Decompositions by the system's LAPACK, which is opened on first need. */
#include <math.h>

#include "core/system.h"
#include "core/thread.h"
#include "cpu/algebra.h"

/* Fortran takes everything by address, and then the length of each string. */
/* clang-format off */
#define LAPACK_FUNCTIONS(X) \
    X(getrf, (const int *m, const int *n, void *a, const int *lda, int *pivots, int *info)) \
    X(getrs, (const char *form, const int *n, const int *sides, const void *a, const int *lda, const int *pivots, \
              void *b, const int *ldb, int *info, size_t)) \
    X(potrf, (const char *triangle, const int *n, void *a, const int *lda, int *info, size_t)) \
    X(syevd, (const char *job, const char *triangle, const int *n, void *a, const int *lda, void *values, void *work, \
              const int *length, int *integers, const int *integer_count, int *info, size_t, size_t)) \
    X(gesdd, (const char *job, const int *m, const int *n, void *a, const int *lda, void *values, void *u, \
              const int *ldu, void *vh, const int *ldvh, void *work, const int *length, int *integers, int *info, \
              size_t))
/* clang-format on */

/* Each is for float32, then for float64. */
typedef struct td_lapack {
#define X(name, parameters) void(*name[2]) parameters;
    LAPACK_FUNCTIONS(X)
#undef X
} td_lapack;

/* Every context in the process shares the library, and some builds of it give wrong answers to two threads at once. */
static td_mutex lapack_lock = TD_MUTEX_START;

static tide_status find_library(tide_context *ctx, void **library)
{
#ifdef _WIN32
    static const char *const names[] = {"liblapack.dll", "libopenblas.dll", "openblas.dll"};
#else
    static const char *const names[] = {"liblapack.so.3", "libopenblas.so.0", "liblapack.so"};
#endif
    const char *path = td_setting("TIDE_LAPACK");
    *library = path ? td_open_library(path) : NULL;
    if (path && !*library)
        return td_fail(ctx, TIDE_UNAVAILABLE, "TIDE_LAPACK names a library that does not load (%s)",
                       td_library_error().chars);
    for (int i = 0; !*library && i < TD_COUNT(names); i++)
        *library = td_open_library(names[i]);
    if (!*library)
        return td_fail(ctx, TIDE_UNAVAILABLE, "LAPACK was not found. Install %s or OpenBLAS, or set TIDE_LAPACK",
                       names[0]);
    return TIDE_OK;
}

static tide_status open_lapack(td_cpu *cpu, tide_context *ctx)
{
#define X(name, parameters) \
    {"s" #name "_", offsetof(td_lapack, name[0])}, {"d" #name "_", offsetof(td_lapack, name[1])},
    static const td_symbol symbols[] = {LAPACK_FUNCTIONS(X)};
#undef X
    void *library;
    td_lapack lapack;
    TD_TRY(find_library(ctx, &library));
    const char *missing = td_bind_library(library, symbols, TD_COUNT(symbols), &lapack);
    if (missing)
        return td_fail(ctx, TIDE_UNAVAILABLE, "the library that should be LAPACK has no %s; see TIDE_LAPACK", missing);
    cpu->lapack = td_malloc(ctx->heap, sizeof lapack);
    if (!cpu->lapack)
        return td_fail_memory(ctx);
    *cpu->lapack = lapack;
    return TIDE_OK;
}

void td_cpu_close_algebra(td_cpu *cpu)
{
    td_free(cpu->lapack);
}

/* A `length` of -1 asks for the best one, which is put in `reals`. */
typedef struct workspace {
    void *reals;
    int *integers;
    int length, integer_count;
} workspace;

static void decompose_one(const td_lapack *lapack, const td_decomposition *d, const workspace *w)
{
    int wide = d->dtype == TIDE_FLOAT64, *info = d->outcomes;
    const int *m = &d->rows, *n = &d->columns;
    switch (d->method) {
    case TD_LU:
        lapack->getrf[wide](n, n, d->a, n, d->pivots, info);
        if (d->b && *info == 0)
            lapack->getrs[wide]("N", n, &d->sides, d->a, n, d->pivots, d->b, n, info, 1);
        break;
    case TD_CHOLESKY:
        lapack->potrf[wide]("L", n, d->a, n, info, 1);
        break;
    case TD_EIGH:
        lapack->syevd[wide]("V", "L", n, d->a, n, d->values, w->reals, &w->length, w->integers, &w->integer_count, info,
                            1, 1);
        break;
    case TD_SVD:
        lapack->gesdd[wide]("S", m, n, d->a, m, d->values, d->u, m, d->vh, n, w->reals, &w->length, w->integers, info,
                            1);
        break;
    }
}

/* LAPACK ends the process if a workspace is short, and its answer is a float, which may have been rounded down. */
static workspace measure_workspace(const td_lapack *lapack, const td_decomposition *d)
{
    if (d->method != TD_EIGH && d->method != TD_SVD)
        return (workspace){0};
    union {
        float narrow;
        double wide;
    } best = {.wide = 0};
    int unused;
    decompose_one(lapack, d, &(workspace){&best, &unused, -1, -1});
    double n = d->columns, least = d->method == TD_EIGH ? 2 * n * n + 6 * n + 1 : 4 * n * n + 7 * n + d->rows;
    double length = fmax(least, ceil((d->dtype == TIDE_FLOAT64 ? best.wide : best.narrow) * (1 + 0x1p-22)));
    return (workspace){.length = (int)fmin(length, INT32_MAX), .integer_count = 8 * d->columns};
}

static tide_status decompose_all(const td_lapack *lapack, tide_context *ctx, const td_decomposition *whole)
{
    workspace w = measure_workspace(lapack, whole);
    size_t real_bytes = (size_t)w.length * (size_t)td_dtype_bytes(whole->dtype);
    size_t bytes = real_bytes + (size_t)w.integer_count * sizeof(int);
    if (bytes > 0) {
        TD_TRY(td_allocate(ctx, bytes, bytes, &w.reals));
        w.integers = (int *)((char *)w.reals + real_bytes);
    }
    for (int64_t i = 0; i < whole->count; i++) {
        td_decomposition one = td_decomposition_part(whole, i, 1);
        decompose_one(lapack, &one, &w);
    }
    if (bytes > 0)
        td_deallocate(&ctx->allocator, w.reals, bytes, bytes);
    return TIDE_OK;
}

tide_status td_lapack_decompose(td_cpu *cpu, tide_context *ctx, const td_decomposition *decomposition)
{
    td_lock(&lapack_lock);
    tide_status status = cpu->lapack ? TIDE_OK : open_lapack(cpu, ctx);
    if (status == TIDE_OK)
        status = decompose_all(cpu->lapack, ctx, decomposition);
    td_unlock(&lapack_lock);
    return status;
}
