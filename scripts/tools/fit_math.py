#!/usr/bin/env python3
"""Fits the polynomials behind float32 exp, log, tanh and erf, and prints runtime/kernel/polynomials.h.

usage: fit_math.py > runtime/kernel/polynomials.h      (needs NumPy)
Afterwards, check every input with `build/tests/test_ulp --exhaustive`.
"""

import math
from collections.abc import Callable

import numpy as np

Function = Callable[[float], float]


def fit(target: Function, weight: Function, low: float, high: float, degree: int) -> list[float]:
    """Float32 coefficients, lowest power first, that nearly minimise the largest weighted error.

    Lawson's reweighting turns least squares into minimax. Each coefficient is rounded to float32 before the
    higher ones are fitted again, so that they make up for its rounding.
    """
    x = (low + high) / 2 + (high - low) / 2 * np.cos(np.pi * (np.arange(2000) + 0.5) / 2000)
    rest, scale = np.array([target(v) for v in x]), np.array([weight(v) for v in x])
    coefficients: list[float] = []
    for power in range(degree + 1):
        basis = x[:, None] ** np.arange(power, degree + 1)
        emphasis = np.ones_like(x)
        for _ in range(200):
            rows = scale * np.sqrt(emphasis)
            solution = np.linalg.lstsq(basis * rows[:, None], rest * rows, rcond=None)[0]
            emphasis *= np.abs(basis @ solution - rest) * scale + 1e-30
            emphasis /= emphasis.max()
        coefficients.append(float(np.float32(solution[0])))
        rest = rest - coefficients[-1] * x**power
    return coefficients


def emit(name: str, meaning: str, coefficients: list[float]) -> None:
    literals = [f"{value:.9e}f" for value in reversed(coefficients)]
    print(f"\n/* {meaning} */\nTD_SCALAR float td_{name}_polynomial(float x)\n{{\n    float p = {literals[0]};")
    for literal in literals[1:]:
        print(f"    p = TD_FMAF(p, x, {literal});")
    print("    return p;\n}")


def tanh_ratio(square: float) -> float:
    return math.tanh(math.sqrt(square)) / math.sqrt(square)


def erf_ratio(square: float) -> float:
    return math.erf(math.sqrt(square)) / math.sqrt(square)


def main() -> None:
    print("/* Printed by scripts/tools/fit_math.py, for scalar_math.h alone. */")
    half_ln2 = math.log(2) / 2 + 1e-4
    emit(
        "exp",
        "(exp(x) - 1 - x) / x^2, for |x| <= ln(2) / 2.",
        fit(lambda x: (math.expm1(x) - x) / x**2, lambda x: x * x / abs(math.expm1(x)), -half_ln2, half_ln2, 4),
    )
    emit(
        "log",
        "(log(1 + x) - x) / x^2, for 1 + x from sqrt(1/2) to sqrt(2).",
        fit(lambda x: (math.log1p(x) - x) / x**2, lambda x: x * x / abs(math.log1p(x)), 0.5**0.5 - 1, 2**0.5 - 1, 7),
    )
    emit(
        "tanh",
        "(tanh(t) / t - 1) / x with x = t^2, for |t| <= ln(2) / 4.",
        fit(lambda x: (tanh_ratio(x) - 1) / x, lambda x: x / tanh_ratio(x), 0, (half_ln2 / 2) ** 2, 1),
    )
    emit(
        "erf_near",
        "erf(t) / t - 1 with x = t^2, for t <= 1.",
        fit(lambda x: erf_ratio(x) - 1, lambda x: 1 / erf_ratio(x), 0, 1, 6),
    )
    emit(
        "erf_far",
        "log(1 - erf(1 + x)), for x from 0 to 3.",
        fit(lambda x: math.log(math.erfc(1 + x)), lambda x: math.erfc(1 + x), 0, 3, 6),
    )


if __name__ == "__main__":
    main()
