"""Describes what the benchmark runs on. It is run by the peers' Python.

usage: machine.py DEVICE      prints JSON: the hardware, the peers' versions and, for cuda, the card's copy rate
"""

import json
import os
import platform
import sys
from importlib import metadata
from pathlib import Path

COPY_BYTES, COPY_ROUNDS = 2 << 30, 20


def version(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return "missing"


def describe_cpu() -> dict[str, str]:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return {"hardware": f"{next(models, platform.machine())}, {len(os.sched_getaffinity(0))} cores"}


def describe_card() -> dict[str, str | float]:
    """The copy rate is bytes read plus written per second, at the best of several copies far larger than the cache."""
    import torch

    size = min(COPY_BYTES, torch.cuda.mem_get_info()[0] // 4)
    source = torch.rand(size // 4, dtype=torch.float32, device="cuda")
    target = torch.empty_like(source)
    # All are queued before any is waited for, so that no copy's time includes a wait for the host.
    marks = [torch.cuda.Event(enable_timing=True) for _ in range(COPY_ROUNDS + 1)]
    for mark in marks:
        target.copy_(source)
        mark.record()
    torch.cuda.synchronize()
    seconds = min(marks[i].elapsed_time(marks[i + 1]) for i in range(COPY_ROUNDS)) / 1e3
    return {"hardware": torch.cuda.get_device_name(), "copy_rate": 2 * source.nbytes / seconds}


def main(device: str) -> None:
    names = {"NumPy": "numpy", "PyTorch": "torch", "JAX": "jax"}
    peers = ", ".join(f"{title} {version(package)}" for title, package in names.items())
    print(json.dumps({"peers": peers, **(describe_cpu() if device == "cpu" else describe_card())}))


if __name__ == "__main__":
    main(*sys.argv[1:])
