"""The group "pretrained" of compare: published models in float32, beside PyTorch on the same weights.

The sides take turns, so that a machine whose speed drifts treats them alike. Speed is a side's best round. A launch is
a new process up to its first result, with the files in the page cache, and the time is the median. Memory is the most
that the command has resident.
"""

import argparse
import json
import math
import os
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
PROMPT = "The history of the tides begins with"
LONG_PROMPT = " ".join([PROMPT] * 121)  # 968 tokens, so that 50 more nearly fill the context
ROUNDS, LAUNCHES = 3, 3
SLOW_LAUNCH = 3  # seconds, past which one sample of a peer is enough
FETCH = (
    "import sys; from huggingface_hub import hf_hub_download as fetch; "
    "print([fetch(sys.argv[1], file) for file in sys.argv[2:]][0])"
)

Command = list[str | Path]


class Model(NamedTuple):
    name: str
    files: list[str]
    unit: str
    count: int  # of units in a round
    peers: list[str]
    speed_target: float  # the least that the fastest peer's time may be over Tide's
    launch_target: float | None


MODELS = {
    "gpt2": Model(
        "distilbert/distilgpt2", ["vocab.json", "merges.txt"], "token", 50, ["transformers", "plain", "copied"], 1.3, 5
    ),
    "resnet": Model("timm/resnet18.a1_in1k", [], "image", 10, ["timm", "channels_last", "frozen"], 1.0, None),
}
MEMORY_TARGET = 1.2


def weight_bytes(path: Path) -> int:
    """Not the causal masks, which GPT-2's files hold too."""
    with path.open("rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
    unused = (".attn.bias", "__metadata__")
    return sum(4 * math.prod(entry["shape"]) for name, entry in header.items() if not name.endswith(unused))


def time_rounds(commands: dict[str, Command]) -> dict[str, tuple[float, float]]:
    """Gives each side's best seconds, and its checksum."""
    rounds = {side: [] for side in commands}
    with ExitStack() as stack:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        children = {side: stack.enter_context(subprocess.Popen(words, **pipes)) for side, words in commands.items()}
        for _ in range(ROUNDS):
            for side, child in children.items():
                time.sleep(0.25)  # until the threads of the side before have stopped spinning
                print(file=child.stdin, flush=True)
                seconds, checksum = child.stdout.readline().split()
                rounds[side].append((float(seconds), float(checksum)))
    return {side: min(outcomes) for side, outcomes in rounds.items()}


def launch(command: Command) -> tuple[float, int]:
    """Gives the seconds until its first output, and its peak of resident bytes."""
    start = time.perf_counter()
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as child:
        child.stdin.write(b"\n")
        child.stdin.close()
        child.stdout.read(1)
        seconds = time.perf_counter() - start
        child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        raise subprocess.CalledProcessError(status, command)
    return seconds, usage.ru_maxrss * 1024


def verdict(kind: str, figure: str, target: float, met: bool) -> bool:
    print(f"{kind}: {figure} (target {target}){'' if met else ': MISSED'}", flush=True)
    return met


def fills_context(script: Command, weights: int) -> bool:
    memory = launch([*script, LONG_PROMPT])[1] / weights
    return verdict("gpt2", f"{memory:.3f} times its weights with a full context", MEMORY_TARGET, memory < MEMORY_TARGET)


def measure(kind: str, options: argparse.Namespace, folder: Path, given: str) -> bool:
    model, device = MODELS[kind], options.device

    def peer(side: str, count: int) -> Command:
        return [options.python, HERE / "pretrained_peers.py", kind, side, folder, device, given, str(count)]

    ours = [options.tide, HERE / "pretrained.lua", kind, folder, device, given, str(model.count)]
    speeds = time_rounds({"tide": ours} | {side: peer(side, model.count) for side in model.peers})
    # The script prints each token as it comes, so one run gives both its launch and its memory.
    script = [options.tide, HERE.parent / "models" / f"{kind}.lua", "--model", folder, "--device", device, given]
    commands = {"tide": script} | {side: peer(side, 1) for side in model.peers[: 2 if model.launch_target else 1]}
    runs = {side: [launch(command)] for side, command in commands.items()}
    for side in [side for side in commands if side == "tide" or runs[side][0][0] < SLOW_LAUNCH] * (LAUNCHES - 1):
        runs[side].append(launch(commands[side]))
    starts = {side: median(seconds for seconds, _ in runs[side]) for side in commands}
    peaks = {side: max(peak for _, peak in runs[side]) for side in commands}

    print(f"{model.name:24}{'ms each ' + model.unit:>16}{'launch, s':>16}{'peak, MB':>16}")
    for side, (seconds, _) in speeds.items():
        rest = f"{starts[side]:16.2f}{peaks[side] / 1e6:16.1f}" if side in starts else ""
        print(f"{side:24}{seconds * 1e3:16.2f}{rest}")
    (seconds, checksum), start = speeds.pop("tide"), starts.pop("tide")
    if not all(math.isclose(checksum, theirs, rel_tol=1e-6) for _, theirs in speeds.values()):
        print(f"{kind}: WRONG")
        return False
    speed, sooner = min(speeds.values())[0] / seconds, min(starts.values()) / start
    weights = weight_bytes(folder / "model.safetensors")
    memory = peaks["tide"] / weights
    return all(
        [
            kind != "gpt2" or device != "cpu" or fills_context(script[:-1], weights),
            verdict(
                kind, f"{speed:.2f} times the fastest peer's speed", model.speed_target, speed >= model.speed_target
            ),
            not model.launch_target
            or verdict(kind, f"starts {sooner:.1f} times sooner", model.launch_target, sooner >= model.launch_target),
            device != "cpu"
            or verdict(kind, f"{memory:.2f} times its {weights / 1e6:.1f} MB", MEMORY_TARGET, memory < MEMORY_TARGET),
        ]
    )


def compare(kind: str, options: argparse.Namespace) -> bool:
    """Prints a model's table, and returns whether it meets its targets. One that cannot run misses them."""
    print()
    model = MODELS[kind]
    try:
        fetch = [options.python, "-c", FETCH, model.name, "model.safetensors", "config.json", *model.files]
        folder = Path(subprocess.check_output(fetch, text=True).strip()).parent
        with tempfile.TemporaryDirectory() as scratch:
            picture = f"{scratch}/noise.png"
            draw = f"tide = require 'tide' tide.save([[{picture}]], tide.randint(0, 255, {{480, 640, 3}}):to 'uint8')"
            subprocess.run([options.tide, "-e", draw], check=True)
            return measure(kind, options, folder, PROMPT if kind == "gpt2" else picture)
    except (subprocess.CalledProcessError, OSError, ValueError) as problem:
        print(f"{kind}: missing, since it needs Tide, transformers, timm and the weights of {model.name}: {problem}")
        return False
