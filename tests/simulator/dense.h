/* Textbook factorisations of column-major matrices of doubles, for the stand-ins of cuBLAS and cuSOLVER. */
#ifndef SIM_DENSE_H
#define SIM_DENSE_H

#include <stdbool.h>

typedef struct {
    double *elements;
    int rows, columns;
} sim_dense;

#define AT(matrix, row, column) (matrix).elements[(long)(column) * (matrix).rows + (row)]

/* These two give LAPACK's `info`. As on a card, a pivot of 0 does not stop the division by it. */
int sim_lu(sim_dense a, int *pivots);
int sim_cholesky(sim_dense a);
void sim_lu_solve(sim_dense factors, const int *pivots, sim_dense b);

/* `a` is not wide, and is destroyed. `u` has as many columns as `a` or more. False if `sweeps` are too few. */
bool sim_svd(sim_dense a, double *values, sim_dense u, sim_dense v, int sweeps);
/* Reads the lower triangle of `a`, which it destroys. */
bool sim_eigh(sim_dense a, double *values, sim_dense vectors, int sweeps);

#endif
