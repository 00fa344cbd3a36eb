"""The peers' side of the sweep. sweep.lua makes the same data, and times it in the same way.

usage: sweep_peers.py numpy|torch      reads a case as JSON from each line, and prints "number seconds checksum"
"""

import json
import math
import sys
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from peers import noise
from timing import best_call

PERIOD, SAMPLES = 1000003, 4099
NOISE = noise((PERIOD,), 1, np.float64)
TORCH_NAMES = {"max": "amax", "min": "amin"}
NUMPY_NAMES = {"sub": "subtract", "mul": "multiply", "div": "divide", "lt": "less", "eq": "equal"}


def values(dtype: str, op: str, salt: int) -> np.ndarray:
    """Products stay in range, and `any` and `all` meet their first exception after a thousand or so."""
    fractions = np.roll(NOISE, -1000 * salt)
    if dtype == "bool":
        return fractions > {"any": 0.999, "all": 0.001}.get(op, 0.5)
    if "int" in dtype:
        return np.floor(fractions * 100)
    return 1 + (np.floor(fractions * 3) - 1) * (fractions * 1e4 % 1 < 0.01) / 128 if op == "prod" else fractions + 0.5


def make(xp: Any, operand: list, op: str, salt: int) -> Any:
    dtype, stored, steps, order, shape = operand
    count = math.prod(stored)
    period = xp.asarray(values(dtype, op, salt)[:count], dtype=getattr(xp, dtype))
    x = xp.tile(period, (-(-count // PERIOD),))[:count].reshape(stored)
    x = x[tuple(slice(None, None, step) for step in steps)]
    return xp.broadcast_to(x.transpose(order) if xp is np else x.permute(order), shape)


def bind(xp: Any, op: str, dims: list[int], operands: list) -> Callable:
    x, axes = operands[0], dims[0] if len(dims) == 1 else tuple(dims)
    if not dims:
        function = getattr(xp, NUMPY_NAMES.get(op, op) if xp is np else op)
        return lambda: function(*operands)
    if xp is np and op == "count_nonzero":
        return lambda: np.count_nonzero(x, axes)
    method = getattr(x, op if xp is np else TORCH_NAMES.get(op, op))
    if xp is np and op in ("var", "std"):
        return lambda: method(axes, ddof=1)
    if xp is not np and op == "prod" and len(dims) > 1:
        return lambda: x.movedim(axes, tuple(range(len(dims)))).flatten(0, len(dims) - 1).prod(0)
    return lambda: method(axes)


def checksum(xp: Any, result: Any, op: str) -> float:
    flat = xp.asarray(result).reshape(-1)
    flat = np.asarray(xp.asarray(flat[:: len(flat) // SAMPLES + 1], dtype=xp.float64)) + op.startswith("arg")
    return float((np.abs(flat) * (np.arange(1, flat.size + 1) % 7 + 1)).sum())


def measure(run: Callable) -> float:
    """The best of three or more batches of calls, each of at least 2 ms, or of two that are long."""

    def run_batch(calls: int) -> None:
        for _ in range(calls):
            run()

    return best_call(run_batch, 0.002, lambda spent, n: (spent < 0.03 or n < 3) and (spent < 0.3 or n < 2))


def main(peer: str) -> None:
    xp = __import__(peer)
    warnings.simplefilter("ignore")
    for line in sys.stdin:
        number, _, op, operands, dims, _ = json.loads(line)
        try:
            inputs = [make(xp, operand, op, salt) for salt, operand in enumerate(operands)]
            run = bind(xp, op, dims, inputs)
            total = checksum(xp, run(), op)
            if op == "prod":  # A peer's own product drifts, since it rounds to the dtype at each step.
                exact = bind(xp, op, dims, [xp.asarray(inputs[0], dtype=xp.float64)])()
                total = checksum(xp, xp.asarray(exact, dtype=inputs[0].dtype), op)
        except (AttributeError, NotImplementedError, RuntimeError):  # It lacks the dtype, or the op on that dtype.
            continue
        print(f"{number} {measure(run):.6e} {total:.9e}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
