/* The gradients of matrix products and of linear algebra. */
#ifndef TD_ALGEBRA_GRADIENT_H
#define TD_ALGEBRA_GRADIENT_H

#include "record/apply.h"

extern const td_gradient td_matmul_gradient, td_solve_gradient, td_det_gradient, td_cholesky_gradient, td_eigh_gradient,
    td_svd_gradient, td_pinv_gradient;

#endif
