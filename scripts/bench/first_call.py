#!/usr/bin/env python3
"""Times the first call of each fused workload beside a later one, for Tide, torch.compile and JAX.

usage: first_call.py [--tide build/tide] [--python PYTHON_WITH_PEERS] [--device cpu|cuda] [--side SIDE]... [NAME...]

Each workload and side gets a new process and empty caches of compiled code. The clock starts once the library is
imported and the inputs are made. The first call is one sample, and a later call is the median of five.

A first call also pays page faults for the fresh memory of its result, which has nothing to do with compiling. So Tide
has three more columns: a later call after tide.empty_cache(), which pays those faults again; the part of the first
call that traces and plans; and how much longer an eager ones_like() of the result takes on fresh memory than on cached.
Tracing is timed as explain(), which does all but run; the first call is the sum of it and of the call that follows.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

HERE = Path(__file__).resolve().parent
NAMES = ["fused_var_7d", "fused_gelu", "fused_layer_norm", "fused_particles", "fused_tiny", "fused_nbody"]
SIDES = {"tide": "Tide", "inductor": "torch.compile", "jax": "JAX"}
COLUMNS = ["first call", "later call", "fresh memory", "trace, plan", "eager faults"]
CACHES = ["TIDE_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR", "CUDA_CACHE_PATH"]
ROUNDS = 5


def time_peer(side: str, device: str, name: str) -> None:
    """Runs in the peers' Python."""
    import peers

    peer = {"inductor": peers.Inductor, "jax": peers.Jax}[side](device)
    function, *arrays = peers.workloads(peer)[name]()
    run, inputs = peer.runner(peer.prepare(function)), [peer.put(array) for array in arrays]
    times = []
    for _ in range(1 + ROUNDS):
        peer.wait()
        start = time.perf_counter()
        run(*inputs)
        peer.wait()
        times.append(time.perf_counter() - start)
    print(times[0], median(times[1:]))


def measure(options: argparse.Namespace, side: str, name: str) -> list[float]:
    if side == "tide":
        command = [options.tide, HERE / "first_call.lua", options.device, name]
    else:
        command = [options.python, "-B", __file__, "--in-peer", "--side", side, "--device", options.device, name]
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | dict.fromkeys(CACHES, cache)
        child = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, check=True)
    return [float(word) for word in child.stdout.split()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tide", default="build/tide")
    parser.add_argument("--python", default=sys.executable)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--side", action="append", choices=list(SIDES))
    parser.add_argument("--in-peer", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("names", nargs="*", default=NAMES)
    options = parser.parse_args()
    if options.in_peer:
        time_peer(options.side[0], options.device, options.names[0])
        return
    print(f"{'milliseconds':32}" + "".join(f"{column:>14}" for column in COLUMNS))
    for name in options.names:
        for side in options.side or SIDES:
            figures = "".join(f"{seconds * 1e3:14.3f}" for seconds in measure(options, side, name))
            print(f"{name:18}{SIDES[side]:14}{figures}", flush=True)


if __name__ == "__main__":
    main()
