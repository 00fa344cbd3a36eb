"""Times an epoch of the models of scripts/models/fashion_mnist.lua in Tide and in PyTorch.

usage: PYTHON_WITH_PEERS epoch.py [--tide build/tide] [--device cpu|cuda] [--epochs 3] [--side SIDE]... [MODEL...]

Every side starts from the same weights, with the data in memory, and does the same work: shuffle, gather, standardise,
forward, backward, AdamW and the schedule. The sides take turns, an epoch each, so that a machine whose speed drifts
treats them alike. The time is that of a side's best epoch, and the mean loss of its last shows that they learn alike.
PyTorch has its fused AdamW, and for the CNN also runs with channels last. torch.compile runs only if it is named.
"""

import argparse
import gzip
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import nn

HERE = Path(__file__).resolve().parent
SIDES = {
    "compiled": "Tide, compiled",
    "eager": "Tide, eager",
    "torch": "PyTorch",
    "channels_last": "PyTorch, channels last",
    "inductor": "torch.compile",
}
BATCH_SIZE, EPOCHS = 128, {"mlp": 5, "cnn": 4}

Epoch = Callable[[], tuple[float, float]]


def make_model(name: str) -> nn.Module:
    if name == "mlp":
        return nn.Sequential(
            nn.Flatten(), nn.Linear(784, 256), nn.ReLU(), nn.Linear(256, 128), nn.ReLU(), nn.Linear(128, 10)
        )
    return nn.Sequential(
        *(nn.Conv2d(1, 16, 3, padding=1), nn.MaxPool2d(2), nn.ReLU()),
        *(nn.Conv2d(16, 32, 3, padding=1), nn.MaxPool2d(2), nn.ReLU()),
        *(nn.Flatten(), nn.Linear(32 * 7 * 7, 128), nn.ReLU(), nn.Dropout(0.2), nn.Linear(128, 10)),
    )


def read_idx(path: Path, header: int) -> torch.Tensor:
    return torch.frombuffer(bytearray(gzip.decompress(path.read_bytes())[header:]), dtype=torch.uint8)


def torch_side(folder: Path, name: str, side: str, device: str) -> Epoch:
    data = load_file(folder / "data.safetensors", device=device)
    model = make_model(name).to(device)
    model.load_state_dict(load_file(folder / f"{name}.safetensors"))
    if side == "channels_last":
        model = model.to(memory_format=torch.channels_last)
    batches = -(-len(data["labels"]) // BATCH_SIZE)
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, EPOCHS[name] * batches)

    def loss_of(pixels: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        return nn.functional.cross_entropy(model((pixels.unsqueeze(1) / 255 - 0.286) / 0.353), labels)

    forward = torch.compile(loss_of) if side == "inductor" else loss_of

    def epoch() -> tuple[float, float]:
        start, total = time.perf_counter(), torch.zeros((), device=device)
        for rows in torch.randperm(len(data["labels"]), device=device).split(BATCH_SIZE):
            optimizer.zero_grad()
            loss = forward(data["pixels"].index_select(0, rows), data["labels"].index_select(0, rows))
            loss.backward()
            optimizer.step()
            schedule.step()
            total += loss.detach()
        mean = total.item() / batches
        return time.perf_counter() - start, mean

    return epoch


def tide_side(command: list[str | Path], children: ExitStack) -> Epoch:
    child = children.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True))

    def answer() -> list[str]:
        words = child.stdout.readline().split()
        if not words:
            raise SystemExit("Tide's side failed")
        return words

    def epoch() -> tuple[float, float]:
        print(file=child.stdin, flush=True)
        seconds, loss = answer()
        return float(seconds), float(loss)

    answer()
    return epoch


def compare(options: argparse.Namespace, folder: Path, name: str) -> None:
    save_file(make_model(name).state_dict(), folder / f"{name}.safetensors")
    usual = [side for side in SIDES if side != "inductor" and (side != "channels_last" or name == "cnn")]
    with ExitStack() as children:
        epochs = {
            side: tide_side([options.tide, HERE / "epoch.lua", folder, name, side, options.device], children)
            if SIDES[side].startswith("Tide")
            else torch_side(folder, name, side, options.device)
            for side in options.side or usual
        }
        rounds = [{side: epoch() for side, epoch in epochs.items()} for _ in range(options.epochs)]
    for side in epochs:
        seconds = min(outcomes[side][0] for outcomes in rounds)
        print(f"{name:6}{SIDES[side]:24}{seconds:8.2f} s    loss {rounds[-1][side][1]:.4f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tide", default="build/tide")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--data", type=Path, default=Path("/usr/share/datasets/fashion-mnist"))
    parser.add_argument("--images", type=int, default=60000)
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--side", action="append", choices=list(SIDES))
    parser.add_argument("models", nargs="*", default=list(EPOCHS), metavar="mlp|cnn")
    options = parser.parse_args()
    if not set(options.models) <= set(EPOCHS):
        parser.error("the models are mlp and cnn")
    pixels = read_idx(options.data / "train-images-idx3-ubyte.gz", 16).reshape(-1, 28, 28)[: options.images]
    labels = read_idx(options.data / "train-labels-idx1-ubyte.gz", 8).long()[: options.images]
    print(f"{len(labels)} images on {options.device}; PyTorch {torch.__version__}, {torch.get_num_threads()} threads")
    with tempfile.TemporaryDirectory() as folder:
        save_file({"pixels": pixels, "labels": labels}, Path(folder) / "data.safetensors")
        for name in options.models:
            compare(options, Path(folder), name)


if __name__ == "__main__":
    main()
