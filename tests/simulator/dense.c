#include "dense.h"

#include <float.h>
#include <math.h>

static void swap(double *a, double *b)
{
    double kept = *a;
    *a = *b;
    *b = kept;
}

static void swap_rows(sim_dense a, int i, int j)
{
    for (int column = 0; column < a.columns; column++)
        swap(&AT(a, i, column), &AT(a, j, column));
}

static void swap_columns(sim_dense a, int i, int j)
{
    for (int row = 0; row < a.rows; row++)
        swap(&AT(a, row, i), &AT(a, row, j));
}

int sim_lu(sim_dense a, int *pivots)
{
    int info = 0;
    for (int k = 0; k < a.rows; k++) {
        int best = k;
        for (int i = k + 1; i < a.rows; i++)
            best = fabs(AT(a, i, k)) > fabs(AT(a, best, k)) ? i : best;
        pivots[k] = best + 1;
        swap_rows(a, k, best);
        info = info == 0 && AT(a, k, k) == 0 ? k + 1 : info;
        for (int i = k + 1; i < a.rows; i++) {
            AT(a, i, k) /= AT(a, k, k);
            for (int j = k + 1; j < a.rows; j++)
                AT(a, i, j) -= AT(a, i, k) * AT(a, k, j);
        }
    }
    return info;
}

void sim_lu_solve(sim_dense factors, const int *pivots, sim_dense b)
{
    for (int k = 0; k < b.rows; k++)
        swap_rows(b, k, pivots[k] - 1);
    for (int side = 0; side < b.columns; side++) {
        for (int k = 0; k < b.rows; k++)
            for (int i = k + 1; i < b.rows; i++)
                AT(b, i, side) -= AT(factors, i, k) * AT(b, k, side);
        for (int k = b.rows - 1; k >= 0; k--) {
            AT(b, k, side) /= AT(factors, k, k);
            for (int i = 0; i < k; i++)
                AT(b, i, side) -= AT(factors, i, k) * AT(b, k, side);
        }
    }
}

int sim_cholesky(sim_dense a)
{
    for (int j = 0; j < a.rows; j++) {
        for (int i = j; i < a.rows; i++) {
            for (int k = 0; k < j; k++)
                AT(a, i, j) -= AT(a, i, k) * AT(a, j, k);
            if (i == j && !(AT(a, j, j) > 0))
                return j + 1;
            AT(a, i, j) = i == j ? sqrt(AT(a, j, j)) : AT(a, i, j) / AT(a, j, j);
        }
    }
    return 0;
}

static double dot_columns(sim_dense a, int i, int j)
{
    double sum = 0;
    for (int row = 0; row < a.rows; row++)
        sum += AT(a, row, i) * AT(a, row, j);
    return sum;
}

static double total_length(sim_dense a)
{
    double squares = 0;
    for (int column = 0; column < a.columns; column++)
        squares += dot_columns(a, column, column);
    return sqrt(squares);
}

static void rotate(sim_dense a, int i, int j, double angle)
{
    double cosine = cos(angle), sine = sin(angle);
    for (int row = 0; row < a.rows; row++) {
        double x = AT(a, row, i), y = AT(a, row, j);
        AT(a, row, i) = cosine * x + sine * y;
        AT(a, row, j) = cosine * y - sine * x;
    }
}

/* Turns each pair of columns until it is orthogonal. Tells whether any had to be. */
static bool sweep(sim_dense a, sim_dense v)
{
    bool turned = false;
    double negligible = pow(DBL_EPSILON * total_length(a), 2);
    for (int j = 1; j < a.columns; j++) {
        for (int i = 0; i < j; i++) {
            double first = dot_columns(a, i, i), second = dot_columns(a, j, j), both = dot_columns(a, i, j);
            if (fmin(first, second) <= negligible || fabs(both) <= a.rows * DBL_EPSILON * sqrt(first * second))
                continue;
            double angle = atan(2 * both / (first - second)) / 2;
            rotate(a, i, j, angle);
            rotate(v, i, j, angle);
            turned = true;
        }
    }
    return turned;
}

/* Jacobi's method: `a` becomes `a v`, whose columns are orthogonal, with `lengths` that rise or fall. */
static bool orthogonalise(sim_dense a, double *lengths, sim_dense v, int sweeps, bool rising)
{
    for (int i = 0; i < v.rows * v.columns; i++)
        v.elements[i] = i % (v.rows + 1) == 0;
    while (sweep(a, v))
        if (--sweeps <= 0)
            return false;
    for (int j = 0; j < a.columns; j++) {
        lengths[j] = sqrt(dot_columns(a, j, j));
        for (int i = j; i > 0 && (lengths[i] < lengths[i - 1]) == rising; i--) {
            swap(&lengths[i], &lengths[i - 1]);
            swap_columns(a, i, i - 1);
            swap_columns(v, i, i - 1);
        }
    }
    return true;
}

/* Makes a column a unit vector at right angles to those before it. */
static void complete(sim_dense u, int column)
{
    double length = 0;
    for (int axis = 0; axis < u.rows && length * length * u.rows < 0.5; axis++) {
        for (int row = 0; row < u.rows; row++)
            AT(u, row, column) = row == axis;
        for (int earlier = 0; earlier < column; earlier++) {
            double along = dot_columns(u, earlier, column);
            for (int row = 0; row < u.rows; row++)
                AT(u, row, column) -= along * AT(u, row, earlier);
        }
        length = sqrt(dot_columns(u, column, column));
    }
    for (int row = 0; row < u.rows; row++)
        AT(u, row, column) /= length;
}

bool sim_svd(sim_dense a, double *values, sim_dense u, sim_dense v, int sweeps)
{
    if (!orthogonalise(a, values, v, sweeps, false))
        return false;
    double negligible = 2 * DBL_EPSILON * total_length(a);
    for (int column = 0; column < u.columns; column++) {
        if (column >= a.columns || values[column] <= negligible)
            complete(u, column);
        else
            for (int row = 0; row < u.rows; row++)
                AT(u, row, column) = AT(a, row, column) / values[column];
    }
    return true;
}

/* A shift makes the matrix positive definite, and then its singular values are its eigenvalues. */
bool sim_eigh(sim_dense a, double *values, sim_dense vectors, int sweeps)
{
    for (int j = 1; j < a.rows; j++)
        for (int i = 0; i < j; i++)
            AT(a, i, j) = AT(a, j, i);
    double shift = 2 * total_length(a);
    for (int i = 0; i < a.rows; i++)
        AT(a, i, i) += shift;
    if (!orthogonalise(a, values, vectors, sweeps, true))
        return false;
    for (int i = 0; i < a.rows; i++)
        values[i] -= shift;
    return true;
}
