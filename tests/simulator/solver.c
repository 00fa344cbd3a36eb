/* cuSOLVER's Cholesky factors, eigenvectors and singular vectors. */
#include <math.h>

#include "library.h"

enum { LARGEST_JACOBI = 32, SWEEPS = 100 };

/* The arguments of any of them. A plain routine has a `count` of 1, and no `settings`. */
typedef struct {
    cusolverDnHandle_t handle;
    cudaDataType type;
    bool modes_known; /* The lower triangle, and the vectors too. */
    sim_matrix a;
    int *info;
    int count;
    void *work;
    int length;
    void *values;
    const void *settings;
    sim_matrix u, v;
} request;

static sim_call begin(const request *r, sim_kind settings)
{
    sim_call call = sim_begin(r->handle, KIND_SOLVER, r->type);
    sim_require(&call, r->modes_known, "the modes must be LOWER, and VECTOR or S");
    sim_require(&call, r->a.rows >= r->a.columns && r->count > 0, "there must be a matrix, and not a wide one");
    if (settings) {
        sim_require(&call, sim_object_find(r->settings, settings), "the settings must be live");
        sim_require(&call, r->a.rows <= LARGEST_JACOBI, "a batched iteration takes at most 32 rows");
    }
    return call;
}

static void use_workspace(sim_call *call, const request *r)
{
    sim_use_workspace(call, r->work, r->length, sim_workspace_length(r->a.rows, r->a.columns, r->count));
}

static int sweeps_for(sim_kind settings)
{
    return settings ? (int)sim_setting("TIDE_SIMULATOR_SWEEPS", SWEEPS, 1, SWEEPS) : SWEEPS;
}

static sim_matrix nth(const sim_call *call, sim_matrix first, int index)
{
    return sim_advance(call, first, (long long)index * first.lead * first.columns);
}

static void write_values(sim_call *call, const request *r, int index, sim_dense values)
{
    sim_write(call, nth(call, (sim_matrix){r->values, r->a.columns, 1, r->a.columns}, index), values);
}

static int potrf(const request *r, bool listed)
{
    sim_call call = begin(r, 0);
    if (!listed)
        use_workspace(&call, r);
    for (int i = 0; !call.failed && i < r->count; i++) {
        sim_matrix matrix = listed ? sim_listed(&call, r->a, i) : r->a;
        sim_dense a = sim_read(&call, matrix);
        sim_report(&call, r->info + i, sim_cholesky(a));
        /* The batched routine has the other triangle for its workspace. */
        for (int column = 1; listed && column < a.columns; column++)
            for (int row = 0; row < column; row++)
                AT(a, row, column) = NAN;
        sim_write(&call, matrix, a);
    }
    return sim_end(&call);
}

static int syev(const request *r, sim_kind settings)
{
    sim_call call = begin(r, settings);
    use_workspace(&call, r);
    for (int i = 0, n = r->a.rows; !call.failed && i < r->count; i++) {
        sim_dense a = sim_read(&call, nth(&call, r->a, i));
        sim_dense values = sim_scratch(&call, n, 1), vectors = sim_scratch(&call, n, n);
        bool converged = !call.failed && sim_eigh(a, values.elements, vectors, sweeps_for(settings));
        sim_report(&call, r->info + i, converged ? 0 : n + 1);
        sim_write(&call, nth(&call, r->a, i), vectors);
        write_values(&call, r, i, values);
    }
    return sim_end(&call);
}

/* The plain routine gives the transpose of V, and the batched one V itself. */
static int gesvd(const request *r, sim_kind settings)
{
    sim_call call = begin(r, settings);
    use_workspace(&call, r);
    for (int i = 0, n = r->a.columns; !call.failed && i < r->count; i++) {
        sim_dense a = sim_read(&call, nth(&call, r->a, i)), values = sim_scratch(&call, n, 1);
        sim_dense u = sim_scratch(&call, r->u.rows, r->u.columns), v = sim_scratch(&call, n, n);
        bool converged = !call.failed && sim_svd(a, values.elements, u, v, sweeps_for(settings));
        sim_report(&call, r->info + i, converged ? 0 : n + 1);
        sim_write(&call, nth(&call, r->a, i), a);
        sim_write(&call, nth(&call, r->u, i), u);
        sim_write(&call, nth(&call, r->v, i), settings ? v : sim_transposed(&call, v));
        write_values(&call, r, i, values);
    }
    return sim_end(&call);
}

#define LOWER (triangle == CUBLAS_FILL_MODE_LOWER)
#define VECTORS (job == CUSOLVER_EIG_MODE_VECTOR)

/* The sizes alone say how much workspace a routine needs. */
#define MEASURE(name, rows, lead, count, ...)                                                         \
    int name(cusolverDnHandle_t handle, __VA_ARGS__)                                                  \
    {                                                                                                 \
        return SIM_CALL(name, sim_measure(handle, (sim_matrix){NULL, rows, n, lead}, count, length)); \
    }
#pragma GCC diagnostic ignored "-Wunused-parameter"

#define IN_PRECISION(P, T, type)                                                                                       \
    MEASURE(cusolverDn##P##potrf_bufferSize, n, lda, 1, int triangle, int n, T *a, int lda, int *length)               \
    MEASURE(cusolverDn##P##syevd_bufferSize, n, lda, 1, int job, int triangle, int n, const T *a, int lda,             \
            const T *values, int *length)                                                                              \
    MEASURE(cusolverDn##P##syevjBatched_bufferSize, n, lda, count, int job, int triangle, int n, const T *a, int lda,  \
            const T *values, int *length, syevjInfo_t settings, int count)                                             \
    MEASURE(cusolverDn##P##gesvd_bufferSize, m, m, 1, int m, int n, int *length)                                       \
    MEASURE(cusolverDn##P##gesvdjBatched_bufferSize, m, lda, count, int job, int m, int n, const T *a, int lda,        \
            const T *values, const T *u, int ldu, const T *v, int ldv, int *length, gesvdjInfo_t settings, int count)  \
    int cusolverDn##P##potrf(cusolverDnHandle_t handle, int triangle, int n, T *a, int lda, T *work, int length,       \
                             int *info)                                                                                \
    {                                                                                                                  \
        request r = {handle, type, LOWER, {a, n, n, lda}, info, 1, work, .length = length};                            \
        return SIM_CALL(cusolverDn##P##potrf, potrf(&r, false));                                                       \
    }                                                                                                                  \
    int cusolverDn##P##potrfBatched(cusolverDnHandle_t handle, int triangle, int n, T *a[], int lda, int *info,        \
                                    int count)                                                                         \
    {                                                                                                                  \
        request r = {handle, type, LOWER, {a, n, n, lda}, info, .count = count};                                       \
        return SIM_CALL(cusolverDn##P##potrfBatched, potrf(&r, true));                                                 \
    }                                                                                                                  \
    int cusolverDn##P##syevd(cusolverDnHandle_t handle, int job, int triangle, int n, T *a, int lda, T *values,        \
                             T *work, int length, int *info)                                                           \
    {                                                                                                                  \
        request r = {handle, type, LOWER && VECTORS, {a, n, n, lda}, info, 1, work, length, .values = values};         \
        return SIM_CALL(cusolverDn##P##syevd, syev(&r, 0));                                                            \
    }                                                                                                                  \
    int cusolverDn##P##syevjBatched(cusolverDnHandle_t handle, int job, int triangle, int n, T *a, int lda, T *values, \
                                    T *work, int length, int *info, syevjInfo_t settings, int count)                   \
    {                                                                                                                  \
        request r = {handle, type, LOWER && VECTORS, {a, n, n, lda}, info,                                             \
                     count,  work, length,           values,         .settings = settings};                            \
        return SIM_CALL(cusolverDn##P##syevjBatched, syev(&r, KIND_EIGH_SETTINGS));                                    \
    }                                                                                                                  \
    int cusolverDn##P##gesvd(cusolverDnHandle_t handle, signed char u_job, signed char vh_job, int m, int n, T *a,     \
                             int lda, T *values, T *u, int ldu, T *vh, int ldvh, T *work, int length, T *unconverged,  \
                             int *info)                                                                                \
    {                                                                                                                  \
        request r = {handle,         type,           u_job == 'S' && vh_job == 'S',                                    \
                     {a, m, n, lda}, info,           1,                                                                \
                     work,           length,         values,                                                           \
                     NULL,           {u, m, n, ldu}, {vh, n, n, ldvh}};                                                \
        return SIM_CALL(cusolverDn##P##gesvd, gesvd(&r, 0));                                                           \
    }                                                                                                                  \
    int cusolverDn##P##gesvdjBatched(cusolverDnHandle_t handle, int job, int m, int n, T *a, int lda, T *values, T *u, \
                                     int ldu, T *v, int ldv, T *work, int length, int *info, gesvdjInfo_t settings,    \
                                     int count)                                                                        \
    {                                                                                                                  \
        request r = {handle, type,   VECTORS, {a, m, n, lda}, info,           count,                                   \
                     work,   length, values,  settings,       {u, m, m, ldu}, {v, n, n, ldv}};                         \
        return SIM_CALL(cusolverDn##P##gesvdjBatched, gesvd(&r, KIND_SVD_SETTINGS));                                   \
    }

/* NOLINTBEGIN(misc-unused-parameters): the prototypes are cuSOLVER's. */
IN_PRECISION(S, float, CUDA_R_32F)
IN_PRECISION(D, double, CUDA_R_64F)
/* NOLINTEND(misc-unused-parameters) */
