#!/usr/bin/env python3
"""Times loading a large safetensors file and two large CSV files beside the peers, and checks that all agree.

usage: files.py [--tide build/tide] [--folder FOLDER] [--rounds N] [safetensors] [csv]
Run it with a Python that has NumPy and safetensors. Exits 1 if a result differs or a target is missed.
The files are in the page cache. Each round is a new process that times one load, so no memory is reused, and the
contenders take turns. The median round counts.
"""

import argparse
import math
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import safetensors.numpy

TENSORS, TENSOR_SHAPE, CSV_BYTES, CSV_COLUMNS = 60, (2048, 2048), 10**8, 10

TIDE = """
local tide = require "tide"
%s
local start = tide.clock()
local loaded = tide.load [[%s]]
local seconds, sum = tide.clock() - start, 0
for _, x in pairs(tide.is_tensor(loaded) and { loaded } or loaded) do sum = sum + x:sum { dtype = "float64" }:item() end
print(seconds, ("%%.17g"):format(sum))
"""
PYTHON = """
import mmap, os, sys, time, numpy, safetensors.numpy
path, loaded = sys.argv[1], []
start = time.perf_counter()
%s
seconds = time.perf_counter() - start
print(seconds, sum(x.sum(dtype="float64") for x in loaded) if loaded else "nan")
"""
# Plain reads at their best: in huge pages, as Tide's are, and aligned, since some processors copy to the start of a
# bytearray or a NumPy array several times more slowly.
MEMORY = "memory = mmap.mmap(-1, %s, mmap.MAP_PRIVATE); memory.madvise(mmap.MADV_HUGEPAGE); file = open(path, 'rb', 0)"
READ = MEMORY % "os.path.getsize(path)" + "\nfile.readinto(memory)"
SCAN = MEMORY % "1 << 20" + "\nwhile file.readinto(memory): pass"


def race(commands: dict[str, list[str]], rounds: int, wanted: float, rival: str, target: float) -> bool:
    times: dict[str, list[float]] = {name: [] for name in commands}
    agree = True
    for _ in range(rounds):
        for name, command in commands.items():
            seconds, total = map(float, subprocess.check_output(command, text=True).split())
            times[name].append(seconds)
            if name not in ("read into memory", "read and discard") and not math.isclose(total, wanted, rel_tol=1e-9):
                print(f"  {name} gives the sum {total}, not {wanted}")
                agree = False
    medians = {name: statistics.median(seconds) for name, seconds in times.items()}
    for name, seconds in medians.items():
        print(f"  {name:22} {seconds:7.3f} s   Tide takes {medians['Tide'] / seconds:.2f} of it")
    met = medians["Tide"] <= target * medians[rival]
    print(f"  target, at most {target} of '{rival}': {'met' if met else 'MISSED'}")
    return agree and met


def contenders(tide: str, path: Path, peers: dict[str, str]) -> dict[str, list[str]]:
    commands = {"Tide": [tide, "-e", TIDE % ("", path)]}
    if path.suffix == ".safetensors":
        commands["Tide, one thread"] = [tide, "-e", TIDE % ("tide.set_num_threads(1)", path)]
    return commands | {name: [sys.executable, "-c", PYTHON % code, str(path)] for name, code in peers.items()}


def time_safetensors(tide: str, folder: Path, rounds: int) -> bool:
    path, x = folder / "model.safetensors", np.random.default_rng(1).random(TENSOR_SHAPE, "float32")
    safetensors.numpy.save_file({f"layer.{i}": x for i in range(TENSORS)}, path)
    print(f"safetensors: {TENSORS} float32 tensors, {path.stat().st_size / 1e9:.2f} GB")
    peers = {
        "read into memory": READ,
        "read and discard": SCAN,
        "safetensors.numpy": "loaded = safetensors.numpy.load_file(path).values()",
    }
    return race(contenders(tide, path, peers), rounds, TENSORS * x.sum(dtype="float64"), "read into memory", 1.2)


def time_csv(tide: str, folder: Path, rounds: int, style: str) -> bool:
    path, block = folder / "table.csv", np.random.default_rng(1).lognormal(2, 2, (10000, CSV_COLUMNS))
    np.savetxt(path, block, style, ",")
    total, text = np.loadtxt(path, delimiter=",").sum(), path.read_bytes()
    copies = math.ceil(CSV_BYTES / len(text))
    path.write_bytes(text * copies)
    print(f"CSV: {CSV_COLUMNS} columns written as {style}, {path.stat().st_size / 1e6:.0f} MB")
    peers = {"numpy.loadtxt": "loaded = [numpy.loadtxt(path, delimiter=',')]"}
    return race(contenders(tide, path, peers), rounds, total * copies, "numpy.loadtxt", 1.0)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tide", default=str(Path(__file__).resolve().parents[2] / "build/tide"))
    parser.add_argument("--folder", help="where to write the files; it needs 1.1 GB")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("formats", nargs="*", default=["safetensors", "csv"])
    given = parser.parse_args()
    if unknown := set(given.formats) - {"safetensors", "csv"}:
        parser.error(f"unknown format {unknown.pop()}")
    print(f"NumPy {np.__version__}, safetensors {safetensors.__version__}")
    results = []
    with tempfile.TemporaryDirectory(dir=given.folder) as folder:
        if "safetensors" in given.formats:
            results.append(time_safetensors(given.tide, Path(folder), given.rounds))
        if "csv" in given.formats:
            results += [time_csv(given.tide, Path(folder), given.rounds, style) for style in ("%.4f", "%.18e")]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
