"""Random reductions, broadcasts and wheres. One seed gives the same cases to every side."""

import math
import random
from typing import NamedTuple

FLOATS = ["float32", "float32", "float64", "float16", "bfloat16"]
INTEGERS = ["uint8", "int8", "int16", "int32", "int64"]
DTYPES = [*FLOATS, *FLOATS, *INTEGERS, "bool"]
FAMILIES = {
    "reduce": {
        "float": "sum sum mean var std max min argmax argmin prod",
        "integer": "sum sum mean max min argmax argmin count_nonzero",
        "bool": "sum any all count_nonzero",
    },
    "broadcast": {
        "float": "add sub mul div maximum minimum lt eq",
        "integer": "add sub mul maximum minimum lt eq bitwise_and",
        "bool": "logical_and logical_or logical_xor eq",
    },
    "where": dict.fromkeys(["float", "integer", "bool"], "where"),
}


class Operand(NamedTuple):
    """A row-major tensor of `stored`, stepped along each dim, permuted, and then expanded to `shape`."""

    dtype: str
    stored: list[int]
    steps: list[int]
    order: list[int]
    shape: list[int]

    def __str__(self) -> str:
        stepped = [-(-size // step) for size, step in zip(self.stored, self.steps, strict=True)]
        strides = [math.prod(self.stored[axis + 1 :]) * step for axis, step in enumerate(self.steps)]
        strides = [strides[axis] if stepped[axis] > 1 else 0 for axis in self.order]
        return f"{self.dtype}{self.shape} by {strides}".replace(", ", ",")


class Case(NamedTuple):
    number: int
    family: str
    op: str
    operands: list[Operand]
    dims: list[int]
    elements: int

    def __str__(self) -> str:
        dims = f" over {[dim + 1 for dim in self.dims]}" if self.dims else ""
        return f"{self.op} {', '.join(map(str, self.operands))}{dims}"


def draw_shape(rng: random.Random, most: float) -> list[int]:
    """The count is log-uniform, and its logarithm is cut at random places, so long and short dims lie side by side."""
    left = 10 ** rng.uniform(1, math.log10(most))
    weights = sorted(rng.expovariate(1) for _ in range(rng.randint(1, 7)))
    shape = []
    for i, weight in enumerate(weights):
        shape.append(max(round(left ** (weight / sum(weights[i:]))), 1))
        left /= shape[-1]
    rng.shuffle(shape)
    return shape


def draw_operand(rng: random.Random, dtype: str, shape: list[int], expands: bool = False) -> Operand:
    rank = len(shape)
    order = rng.sample(range(rank), rank) if rng.random() < 0.35 else list(range(rank))
    steps = [1] * rank
    if rank and rng.random() < 0.25:
        steps[rng.randrange(rank)] = rng.choice([2, 2, 3])
    own = [1 if expands and rng.random() < 0.4 else size for size in shape]
    stored = [own[order.index(axis)] * steps[axis] for axis in range(rank)]
    return Operand(dtype, stored, steps, order, shape)


def draw_broadcast_shapes(rng: random.Random, shape: list[int], count: int) -> list[list[int]]:
    """Each is the whole shape, or lacks some of its dims. Between them they have every dim."""
    shapes = [shape[:] if rng.random() < 0.45 else [rng.choice([1, size]) for size in shape] for _ in range(count)]
    for axis, size in enumerate(shape):
        if all(own[axis] == 1 for own in shapes):
            rng.choice(shapes)[axis] = size
    return shapes


def draw_case(seed: int, number: int, most: float) -> Case:
    rng = random.Random(f"{seed} {number}")
    family, dtype, shape = rng.choice(["reduce", "reduce", *FAMILIES]), rng.choice(DTYPES), draw_shape(rng, most)
    op = rng.choice(FAMILIES[family]["float" if dtype in FLOATS else "bool" if dtype == "bool" else "integer"].split())
    if family == "reduce":
        count = 1 if op.startswith("arg") else rng.randint(1, len(shape))
        dims = sorted(rng.sample(range(len(shape)), count))
        return Case(number, family, op, [draw_operand(rng, dtype, shape, rng.random() < 0.1)], dims, math.prod(shape))
    dtypes = ["bool"] * (family == "where") + [dtype, "float32" if dtype in FLOATS and rng.random() < 0.1 else dtype]
    shapes = draw_broadcast_shapes(rng, shape, len(dtypes))
    operands = [draw_operand(rng, *pair) for pair in zip(dtypes, shapes, strict=True)]
    return Case(number, family, op, operands, [], math.prod(shape))
