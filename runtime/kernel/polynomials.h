/* Printed by scripts/tools/fit_math.py, for scalar_math.h alone. */

/* (exp(x) - 1 - x) / x^2, for |x| <= ln(2) / 2. */
TD_SCALAR float td_exp_polynomial(float x)
{
    float p = 1.387064578e-03f;
    p = TD_FMAF(p, x, 8.366257884e-03f);
    p = TD_FMAF(p, x, 4.166743532e-02f);
    p = TD_FMAF(p, x, 1.666654646e-01f);
    p = TD_FMAF(p, x, 4.999999702e-01f);
    return p;
}

/* (log(1 + x) - x) / x^2, for 1 + x from sqrt(1/2) to sqrt(2). */
TD_SCALAR float td_log_polynomial(float x)
{
    float p = 8.739430457e-02f;
    p = TD_FMAF(p, x, -1.430936009e-01f);
    p = TD_FMAF(p, x, 1.491692513e-01f);
    p = TD_FMAF(p, x, -1.657010913e-01f);
    p = TD_FMAF(p, x, 1.996215135e-01f);
    p = TD_FMAF(p, x, -2.500178218e-01f);
    p = TD_FMAF(p, x, 3.333394825e-01f);
    p = TD_FMAF(p, x, -4.999999106e-01f);
    return p;
}

/* (tanh(t) / t - 1) / x with x = t^2, for |t| <= ln(2) / 4. */
TD_SCALAR float td_tanh_polynomial(float x)
{
    float p = 1.311059892e-01f;
    p = TD_FMAF(p, x, -3.333127201e-01f);
    return p;
}

/* erf(t) / t - 1 with x = t^2, for t <= 1. */
TD_SCALAR float td_erf_near_polynomial(float x)
{
    float p = 7.806903159e-05f;
    p = TD_FMAF(p, x, -7.997853099e-04f);
    p = TD_FMAF(p, x, 5.187162198e-03f);
    p = TD_FMAF(p, x, -2.685334720e-02f);
    p = TD_FMAF(p, x, 1.128357872e-01f);
    p = TD_FMAF(p, x, -3.761262596e-01f);
    p = TD_FMAF(p, x, 1.283791661e-01f);
    return p;
}

/* log(1 - erf(1 + x)), for x from 0 to 3. */
TD_SCALAR float td_erf_far_polynomial(float x)
{
    float p = 8.992479707e-05f;
    p = TD_FMAF(p, x, -1.480679144e-03f);
    p = TD_FMAF(p, x, 9.452439845e-03f);
    p = TD_FMAF(p, x, -4.126216471e-02f);
    p = TD_FMAF(p, x, -8.431723714e-01f);
    p = TD_FMAF(p, x, -2.638962746e+00f);
    p = TD_FMAF(p, x, -1.849605560e+00f);
    return p;
}
