"""The peers' side of the benchmark. workloads.lua holds the same workloads, under the same names.

usage: peers.py PEER DEVICE NAME...      prints "name seconds checksum" per workload
PEER is numpy, torch, inductor (torch.compile), inductor1 (the same without vectors, which sometimes wins)
or jax (jax.jit).
"""

import ctypes
import math
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from timing import best_call

SEVEN_D, GRID, MILLION = (7, 9, 11, 13, 15, 17, 19), (8192, 4096), 1 << 20


def noise(shape: tuple[int, ...], salt: int, dtype: type = np.float32) -> np.ndarray:
    wave = np.sin(np.arange(salt, salt + math.prod(shape), dtype=np.float64)) * 43758.5453
    return (wave % 1).reshape(shape).astype(dtype)


def indices(count: int, limit: int, salt: int) -> np.ndarray:
    return np.floor(noise((count,), salt, np.float64) * limit).astype(np.int64)


def layers(*widths: int) -> list[np.ndarray]:
    """The weight and the bias of each linear layer."""
    shapes = enumerate(zip(widths[1:], widths, strict=False), 1)
    return [x for i, shape in shapes for x in ((noise(shape, i) - 0.5) * 0.1, noise(shape[:1], 10 + i) * 0.1)]


class NumPy:
    """What the peers spell differently; everything else goes through `xp`."""

    xp = np

    def __init__(self, device: str) -> None:
        self.device = device

    def put(self, array: np.ndarray) -> Any:
        return array

    def fetch(self, result: Any) -> np.ndarray:
        return np.asarray(result)

    def prepare(self, function: Callable) -> Callable:
        return function

    def runner(self, function: Callable) -> Callable:
        return function

    def wait(self) -> None:
        pass

    def var(self, x: Any, dims: int | tuple[int, ...]) -> Any:
        return x.var(dims, ddof=1)

    def rsqrt(self, x: Any) -> Any:
        return 1 / self.xp.sqrt(x)

    def sort(self, x: Any) -> Any:
        """As Tide's and PyTorch's do, it also finds the order."""
        return x[self.xp.argsort(x, stable=True)]

    def softmax(self, x: Any) -> Any:
        raised = self.xp.exp(x - x.max(1, keepdims=True))
        return raised / raised.sum(1, keepdims=True)

    def relu(self, x: Any) -> Any:
        return self.xp.maximum(x, 0)

    def linear(self, x: Any, weight: Any, bias: Any) -> Any:
        return x @ weight.T + bias

    def grad(self, loss: Callable, count: int) -> Callable:
        """A function that gives the gradients by the first `count` arguments."""
        raise NotImplementedError

    def cross_entropy(self, logits: Any, labels: Any) -> Any:
        raise NotImplementedError

    def conv(self, x: Any, weight: Any) -> Any:
        raise NotImplementedError


class Torch(NumPy):
    def __init__(self, device: str) -> None:
        import torch

        self.xp, self.device = torch, device

    def put(self, array: np.ndarray) -> Any:
        return self.xp.from_numpy(np.asarray(array)).to(self.device)

    def fetch(self, result: Any) -> np.ndarray:
        return result.cpu().numpy()

    def wait(self) -> None:
        if self.device != "cpu":
            self.xp.cuda.synchronize()

    def var(self, x: Any, dims: int | tuple[int, ...]) -> Any:
        return x.var(dims)

    def sort(self, x: Any) -> Any:
        return x.sort(stable=True).values

    def softmax(self, x: Any) -> Any:
        return x.softmax(1)

    def rsqrt(self, x: Any) -> Any:
        return x.rsqrt()

    def relu(self, x: Any) -> Any:
        return x.relu()

    def linear(self, x: Any, weight: Any, bias: Any) -> Any:
        return self.xp.nn.functional.linear(x, weight, bias)

    def grad(self, loss: Callable, count: int) -> Callable:
        def gradients(*inputs: Any) -> Any:
            leaves = [x.detach().requires_grad_() for x in inputs[:count]]
            return self.xp.autograd.grad(loss(*leaves, *inputs[count:]), leaves)

        return gradients

    def cross_entropy(self, logits: Any, labels: Any) -> Any:
        return self.xp.nn.functional.cross_entropy(logits, labels)

    def conv(self, x: Any, weight: Any) -> Any:
        return self.xp.nn.functional.conv2d(x, weight, padding=1)


class Inductor(Torch):
    def __init__(self, device: str) -> None:
        # conda-forge's PyTorch keeps SLEEF apart; unless it is loaded, torch.compile quietly emits scalar code.
        for sleef in Path(sys.prefix).glob("lib/libsleef.so.3"):
            os.environ["LD_PRELOAD"] = str(sleef)
            ctypes.CDLL(str(sleef), ctypes.RTLD_GLOBAL)
        super().__init__(device)

    def prepare(self, function: Callable) -> Callable:
        return self.xp.compile(function)

    def grad(self, loss: Callable, count: int) -> Callable:
        return self.xp.func.grad(loss, tuple(range(count)))


class ScalarInductor(Inductor):
    def prepare(self, function: Callable) -> Callable:
        return self.xp.compile(function, options={"cpp.simdlen": 1})


class Jax(NumPy):
    def __init__(self, device: str) -> None:
        import jax

        jax.config.update("jax_enable_x64", True)
        jax.config.update("jax_default_matmul_precision", "highest")
        self.jax, self.xp, self.device = jax, jax.numpy, jax.devices(device)[0]

    def put(self, array: np.ndarray) -> Any:
        return self.jax.device_put(array, self.device)

    def prepare(self, function: Callable) -> Callable:
        return self.jax.jit(function)

    def runner(self, function: Callable) -> Callable:
        return lambda *inputs: function(*inputs).block_until_ready()

    def rsqrt(self, x: Any) -> Any:
        return self.jax.lax.rsqrt(x)

    def grad(self, loss: Callable, count: int) -> Callable:
        return self.jax.grad(loss, tuple(range(count)))

    def cross_entropy(self, logits: Any, labels: Any) -> Any:
        return -self.jax.nn.log_softmax(logits)[self.xp.arange(len(labels)), labels].mean()

    def conv(self, x: Any, weight: Any) -> Any:
        return self.jax.lax.conv(x, weight, (1, 1), "SAME")


def workloads(p: NumPy) -> dict[str, Callable[[], tuple]]:
    """name -> a function that returns (the function to time, its arguments...)."""
    xp = p.xp
    add, mul, matmul = (lambda a, b: a + b), (lambda a, b: a * b), (lambda a, b: a @ b)

    def where(cond: Any, a: Any, b: Any) -> Any:
        return xp.where(cond, a, b)

    def composed_var(x: Any) -> Any:
        deviation = x - xp.broadcast_to(x.mean((1, 3, 4), keepdims=True), x.shape)
        return (deviation**2).sum((1, 3, 4)) / (x.shape[1] * x.shape[3] * x.shape[4] - 1)

    def gelu(x: Any) -> Any:
        return 0.5 * x * (1 + xp.tanh(0.7978845608 * (x + 0.044715 * x * x * x)))

    def layer_norm(x: Any, scale: Any, shift: Any) -> Any:
        centred = x - x.mean(1, keepdims=True)
        return centred * p.rsqrt((centred * centred).mean(1, keepdims=True) + 1e-5) * scale + shift

    def bounce(position: Any, velocity: Any) -> Any:
        speed = xp.sqrt((velocity * velocity).sum(1, keepdims=True))
        moved = position + (velocity - 0.1 * speed * velocity) * 0.25
        return xp.where(moved > 1, 2 - moved, moved)

    def nbody(position: Any) -> Any:
        offset = position[None] - position[:, None]
        inverse = p.rsqrt((offset * offset).sum(2, keepdims=True) + 0.01)
        return (offset * (inverse * inverse * inverse)).sum(1)

    def policy(x: Any, *weights: Any) -> Any:
        for i in range(0, len(weights), 2):
            x = p.linear(p.relu(x) if i > 0 else x, *weights[i : i + 2])
        return x

    def mlp_gradient() -> tuple:
        first, *rest = layers(784, 256, 128, 10)
        gradients = p.grad(lambda weight, x, labels, *others: p.cross_entropy(policy(x, weight, *others), labels), 1)
        return lambda *inputs: gradients(*inputs)[0], first, noise((128, 784), 1), indices(128, 10, 2), *rest

    def where_gradient() -> tuple:
        gradients = p.grad(lambda a, b, cond: (xp.where(cond, a, b) ** 2).sum(), 2)
        inputs = noise((128, 128, 1), 1), noise((128, 512), 2), noise((128, 1, 512), 3) > 0.5
        return lambda *given: xp.concatenate([x.reshape(-1) for x in gradients(*given)]), *inputs

    square = (4096, 4096)
    return {
        "var_7d": lambda: (lambda x: p.var(x, (1, 3, 4)), noise(SEVEN_D, 1, np.float64)),
        "sum_all": lambda: (lambda x: x.sum(), noise(GRID, 1)),
        "sum_rows": lambda: (lambda x: x.sum(1), noise(GRID, 1)),
        "sum_cols": lambda: (lambda x: x.sum(0), noise(GRID, 1)),
        "var_rows": lambda: (lambda x: p.var(x, 1), noise(GRID, 1)),
        "var_cols": lambda: (lambda x: p.var(x, 0), noise(GRID, 1)),
        "max_rows": lambda: (lambda x: xp.amax(x, 1), noise(GRID, 1)),
        "argmax_rows": lambda: (lambda x: x.argmax(1), noise(GRID, 1)),
        "mean_points": lambda: (lambda x: x.mean(0), noise((8 * MILLION, 3), 1)),
        "sum_xyz": lambda: (lambda x: x.sum(1), noise((8 * MILLION, 3), 1)),
        "add_bias": lambda: (add, noise(square, 1), noise((4096,), 2)),
        "add_outer": lambda: (add, noise((4096, 1), 1), noise((1, 4096), 2)),
        "add_transposed": lambda: (lambda x: x + x.T, noise((4000, 4000), 1)),
        "scale_xyz": lambda: (mul, noise((4 * MILLION, 3), 1), noise((4 * MILLION, 1), 2)),
        "where_full": lambda: (where, noise(square, 1) > 0.5, noise(square, 2), noise(square, 3)),
        "where_broadcast": lambda: (
            where,
            noise((16, 1, 512, 512), 1) > 0.5,
            noise((16, 4, 512, 512), 2),
            noise((), 3),
        ),
        "exp": lambda: (lambda x: xp.exp(x), noise((MILLION,), 1)),
        "tanh": lambda: (lambda x: xp.tanh(x), noise((MILLION,), 1)),
        "add_16k": lambda: (add, noise((16384,), 1), noise((16384,), 2)),
        "tiny_add": lambda: (add, noise((3,), 1), noise((3,), 2)),
        "tiny_where": lambda: (where, noise((4, 1), 1) > 0.5, noise((4, 4), 2), noise((4,), 3)),
        "tiny_var": lambda: (lambda x: p.var(x, 0), noise((8, 4), 1)),
        "matmul_1024": lambda: (matmul, noise((1024, 1024), 1), noise((1024, 1024), 2)),
        "matmul_batched": lambda: (matmul, noise((96, 128, 64), 1), noise((96, 64, 128), 2)),
        "matmul_4x4s": lambda: (matmul, noise((65536, 4, 4), 1), noise((65536, 4, 4), 2)),
        "matvec": lambda: (matmul, noise(square, 1), noise((4096,), 2)),
        "softmax_rows": lambda: (p.softmax, noise((4096, 1024), 1)),
        "cumsum_rows": lambda: (lambda x: x.cumsum(1), noise((4096, 1024), 1)),
        "take_rows": lambda: (lambda x, rows: x[rows], noise((50000, 256), 1), indices(32768, 50000, 2)),
        "mask_select": lambda: (lambda x, mask: x[mask], noise((4 * MILLION,), 1), noise((4 * MILLION,), 2) > 0.5),
        "sort": lambda: (p.sort, noise((MILLION,), 1)),
        "fused_var_7d": lambda: (composed_var, noise(SEVEN_D, 1, np.float64)),
        "fused_gelu": lambda: (gelu, noise((4096, 1024), 1)),
        "fused_layer_norm": lambda: (layer_norm, noise((16384, 1024), 1), noise((1024,), 2), noise((1024,), 3)),
        "fused_particles": lambda: (bounce, noise((MILLION, 3), 1), noise((MILLION, 3), 2)),
        "fused_tiny": lambda: (bounce, noise((16, 3), 1), noise((16, 3), 2)),
        "fused_nbody": lambda: (nbody, noise((2048, 3), 1)),
        "policy_1": lambda: (policy, noise((1, 64), 1), *layers(64, 128, 128, 8)),
        "policy_1024": lambda: (policy, noise((1024, 64), 1), *layers(64, 128, 128, 8)),
        "mlp_gradient": mlp_gradient,
        "conv_3x3": lambda: (p.conv, noise((8, 64, 56, 56), 1), noise((64, 64, 3, 3), 2)),
        "where_gradient": where_gradient,
        "fused_where_gradient": where_gradient,
    }


def measure(peer: NumPy, run: Callable, inputs: list) -> float:
    """Best batch of calls over about a second."""

    def run_batch(calls: int) -> None:
        for _ in range(calls):
            run(*inputs)
        peer.wait()

    return best_call(run_batch, 0.05, lambda spent, batches: spent < 1 or batches < 5)


def main(peer_name: str, device: str, *names: str) -> None:
    peer = {"numpy": NumPy, "torch": Torch, "inductor": Inductor, "inductor1": ScalarInductor, "jax": Jax}[peer_name](
        device
    )
    for name in names:
        try:
            function, *arrays = workloads(peer)[name]()
            run, inputs = peer.runner(peer.prepare(function)), [peer.put(a) for a in arrays]
            flat = np.abs(peer.fetch(run(*inputs)).astype(np.float64)).ravel()
        except Exception as problem:  # A peer that cannot run a workload sits out.
            print(f"{name}: {peer_name} sits out ({type(problem).__name__})", file=sys.stderr)
            continue
        checksum = float((flat * (np.arange(1, flat.size + 1) % 7 + 1)).sum())
        print(f"{name} {measure(peer, run, inputs):.6e} {checksum:.9e}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
