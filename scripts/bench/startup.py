#!/usr/bin/env python3
"""Times how long the REPL takes to show its prompt, beside Lua's, and Python's with NumPy or PyTorch imported.

usage: startup.py [--tide build/tide] [--python PYTHON_WITH_PEERS] [--rounds N]

Each side runs on a pseudo-terminal, from before it is spawned until its prompt has been read. The sides take turns, and
a first round that fills the file cache is not counted. The last rows run an empty script, until the process ends.
"""

import argparse
import os
import pty
import shutil
import subprocess
import sys
import tempfile
import time
from statistics import median


def time_start(command: list[str], prompt: bytes | None, home: str) -> float:
    screen, terminal = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "NO_COLOR": "1", "HOME": home}
    start = time.perf_counter()
    with subprocess.Popen(command, stdin=terminal, stdout=terminal, stderr=terminal, env=environment) as child:
        os.close(terminal)
        shown = b""
        while prompt and not shown.endswith(prompt):
            shown += os.read(screen, 4096)
        if not prompt and child.wait() != 0:
            sys.exit(f"{command[0]} failed")
        seconds = time.perf_counter() - start
        child.kill()
    os.close(screen)
    if b"Error" in shown:
        sys.exit(shown.decode())
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tide", default="build/tide")
    parser.add_argument("--python", default=sys.executable)
    parser.add_argument("--rounds", type=int, default=9)
    options = parser.parse_args()
    sides = {
        "tide, with tide and nn": ([options.tide], b"tide> "),
        "lua5.4": (["lua5.4"], b"> "),
        "python": ([options.python, "-ic", ""], b">>> "),
        "python, import numpy": ([options.python, "-ic", "import numpy"], b">>> "),
        "python, import torch": ([options.python, "-ic", "import torch"], b">>> "),
        "tide, empty script": ([options.tide, os.devnull], None),
        "lua5.4, empty script": (["lua5.4", os.devnull], None),
    }
    times: dict[str, list[float]] = {name: [] for name, side in sides.items() if shutil.which(side[0][0])}
    with tempfile.TemporaryDirectory() as home:
        for _ in range(1 + options.rounds):
            for name, samples in times.items():
                samples.append(time_start(*sides[name], home) * 1e3)
    print(f"{'milliseconds':24}{'median':>10}{'least':>10}{'most':>10}")
    for name in sides:
        samples = times.get(name, [])[1:]
        figures = "".join(f"{pick(samples):10.1f}" for pick in (median, min, max)) if samples else "   missing"
        print(f"{name:24}{figures}")


if __name__ == "__main__":
    main()
