/* Decompositions on the CPU. Small LU and Cholesky factors are computed here, in float64 and on all threads, since a
 * call to LAPACK takes longer than their arithmetic. */
#include <math.h>

#include "core/float_mode.h"
#include "cpu/algebra.h"

#define INLINE static inline __attribute__((always_inline))

enum { LARGEST_SMALL = 16, LAPACK_COST = 512 /* of an element of a small matrix */ };

/* [column][row] */
typedef double small_matrix[LARGEST_SMALL][LARGEST_SMALL];

INLINE void read_column(const td_decomposition *d, double *to, const char *from, int64_t column, int n)
{
    for (int i = 0; i < n; i++)
        to[i] =
            d->dtype == TIDE_FLOAT64 ? ((const double *)from)[column * n + i] : ((const float *)from)[column * n + i];
}

INLINE void write_column(const td_decomposition *d, char *to, const double *from, int64_t column, int n)
{
    for (int i = 0; i < n; i++) {
        if (d->dtype == TIDE_FLOAT64)
            ((double *)to)[column * n + i] = from[i];
        else
            ((float *)to)[column * n + i] = (float)from[i];
    }
}

INLINE void swap(double *x, int i, int j)
{
    double kept = x[i];
    x[i] = x[j];
    x[j] = kept;
}

/* Takes `scale` times a column from another, in rows [first, end). */
INLINE void subtract(double *from, const double *column, double scale, int first, int end)
{
    for (int i = first; i < end; i++)
        from[i] -= column[i] * scale;
}

/* These two give LAPACK's `info`. */
INLINE int factorise_lu(small_matrix a, int32_t *pivots, int n)
{
    int info = 0;
    for (int k = 0; k < n; k++) {
        int best = k;
        for (int i = k + 1; i < n; i++)
            best = fabs(a[k][i]) > fabs(a[k][best]) ? i : best;
        pivots[k] = best + 1;
        if (a[k][best] == 0) {
            info = info ? info : k + 1;
            continue;
        }
        for (int j = 0; best != k && j < n; j++)
            swap(a[j], k, best);
        for (int i = k + 1; i < n; i++)
            a[k][i] /= a[k][k];
        for (int j = k + 1; j < n; j++)
            subtract(a[j], a[k], a[j][k], k + 1, n);
    }
    return info;
}

INLINE int factorise_cholesky(small_matrix a, int n)
{
    for (int k = 0; k < n; k++) {
        if (!(a[k][k] > 0))
            return k + 1;
        a[k][k] = sqrt(a[k][k]);
        for (int i = k + 1; i < n; i++)
            a[k][i] /= a[k][k];
        for (int j = k + 1; j < n; j++)
            subtract(a[j], a[k], a[k][j], j, n);
    }
    return 0;
}

INLINE void substitute(small_matrix factors, const int32_t *pivots, double *x, int n)
{
    for (int i = 0; i < n; i++) {
        double rest = x[pivots[i] - 1];
        x[pivots[i] - 1] = x[i];
        for (int k = 0; k < i; k++)
            rest -= factors[k][i] * x[k];
        x[i] = rest;
    }
    for (int i = n - 1; i >= 0; i--) {
        double rest = x[i];
        for (int k = n - 1; k > i; k--)
            rest -= factors[k][i] * x[k]; /* NOLINT(clang-analyzer-core.*): `n` is at most LARGEST_SMALL */
        x[i] = rest / factors[i][i];
    }
}

INLINE void decompose_one(const td_decomposition *d, int n)
{
    small_matrix a;
    for (int j = 0; j < n; j++)
        read_column(d, a[j], d->a, j, n);
    int32_t *pivots = d->pivots; /* which only LU has */
    int info = pivots ? factorise_lu(a, pivots, n) : factorise_cholesky(a, n);
    *d->outcomes = info;
    for (int j = 0; j < n; j++)
        write_column(d, d->a, a[j], j, n);
    for (int side = 0; info == 0 && pivots && d->b && side < d->sides; side++) {
        double x[LARGEST_SMALL];
        read_column(d, x, d->b, side, n);
        substitute(a, pivots, x, n);
        write_column(d, d->b, x, side, n);
    }
}

static void decompose_small(const void *argument, int64_t first, int64_t end, char *scratch)
{
    (void)scratch;
    for (int64_t i = first; i < end; i++) {
        td_decomposition one = td_decomposition_part(argument, i, 1);
        /* The sizes of geometry are worth unrolling. */
        if (one.rows == 3)
            decompose_one(&one, 3);
        else if (one.rows == 4)
            decompose_one(&one, 4);
        else
            decompose_one(&one, one.rows);
    }
}

typedef struct errand {
    td_cpu *cpu;
    tide_context *ctx;
    td_decomposition part;
    tide_status status;
} errand;

static void call_lapack(void *argument)
{
    errand *e = argument;
    uint64_t host_mode = td_enter_float_mode();
    e->status = td_lapack_decompose(e->cpu, e->ctx, &e->part);
    td_leave_float_mode(host_mode);
}

tide_status td_cpu_decompose(td_backend *self, tide_context *ctx, const td_decomposition *d)
{
    td_cpu *cpu = (td_cpu *)self;
    int64_t n = d->rows;
    if (n <= LARGEST_SMALL && (d->method == TD_LU || d->method == TD_CHOLESKY))
        return td_cpu_spread(cpu, ctx, &(td_work){decompose_small, d, d->count, 16 * n * n * (n + d->sides), 0});
    if (ctx->is_rehearsing)
        return TIDE_INTERRUPTED;
    /* LAPACK cannot stop within a matrix. */
    int64_t most = td_items_in_stretch(ctx, td_min(n * d->columns, TD_PARALLEL_COST) * LAPACK_COST);
    errand e = {cpu, ctx, .status = TIDE_OK};
    for (int64_t first = 0; e.status == TIDE_OK && first < d->count; first += most) {
        TD_TRY(td_check_in(ctx));
        e.part = td_decomposition_part(d, first, td_min(d->count - first, most));
        td_call_at_home(ctx, call_lapack, &e);
    }
    return e.status;
}
