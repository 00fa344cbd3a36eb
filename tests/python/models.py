"""PyTorch's side of tests/lua/test_pytorch.lua.

usage: models.py FOLDER

For each FOLDER/NAME.case.safetensors it writes NAME.answer.safetensors. A case has Python expressions in its metadata,
and as tensors its inputs and the weights that Tide drew.
"""

import sys
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

Tensors = dict[str, torch.Tensor]

STEPS = 10


def flatten(value: Any) -> list[torch.Tensor]:
    if isinstance(value, tuple):
        return [tensor for entry in value for tensor in flatten(entry)]
    return [] if value is None else [value]


def loss_of(outputs: list[torch.Tensor]) -> torch.Tensor:
    """Weighs each element differently, so that no gradient cancels."""
    return sum((x.flatten() * torch.arange(1, x.numel() + 1, dtype=x.dtype).cos()).sum() for x in outputs)


def answer(case: dict[str, str], given: Tensors) -> tuple[Tensors, str]:
    """Gives what PyTorch finds, and the names of the parameters in their order."""
    torch.manual_seed(1)
    torch.set_default_dtype(getattr(torch, case["dtype"]))
    found: Tensors = {}

    def part(prefix: str) -> Tensors:
        return {key.removeprefix(prefix): value for key, value in given.items() if key.startswith(prefix)}

    def note(prefix: str, tensors: dict[Any, torch.Tensor | None]) -> None:
        for key, x in tensors.items():
            if x is not None:
                found[f"{prefix}.{key}"] = x.detach().clone(memory_format=torch.contiguous_format)

    inputs = {name: x - 1 if x.dtype == torch.int64 else x for name, x in part("input.").items()}
    names = {"nn": torch.nn, "F": torch.nn.functional, "optim": torch.optim, **inputs}

    def run() -> list[torch.Tensor]:
        return flatten(eval(case["call"], names))

    model = names["m"] = eval(case["model"], names)
    model.load_state_dict(part("weights."))
    note("with_tide_weights", dict(enumerate(run(), 1)))

    model = names["m"] = eval(case["model"], names)
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += 0.1 * torch.randn_like(parameter)  # so that no weight is 1 and no bias 0
    note("weights", model.state_dict())
    for name in case["differentiable"].split():
        inputs[name].requires_grad_()
    outputs = run()
    loss_of(outputs).backward()
    note("output", dict(enumerate(outputs, 1)))
    note("grad", {name: x.grad for name, x in [*model.named_parameters(), *inputs.items()]})
    if list(model.parameters()):
        train(case, names, run)
        state = names["o"].state_dict()
        for position, tensors in state["state"].items():
            note(f"optimizer.state.{position}", tensors)
        note("optimizer.param_groups", {f"{i}.lr": torch.tensor(g["lr"]) for i, g in enumerate(state["param_groups"])})
    note("trained", model.state_dict())
    model.eval()
    note("evaluated", dict(enumerate(run(), 1)))
    return found, " ".join(name for name, _ in model.named_parameters())


def train(case: dict[str, str], names: dict[str, Any], run: Any) -> None:
    names["p"] = list(names["m"].parameters())
    optimizer = names["o"] = eval(case["optimizer"], names)
    schedule = eval(case["schedule"], names | {"optim": torch.optim.lr_scheduler}) if "schedule" in case else None
    for _ in range(STEPS):
        optimizer.zero_grad()
        loss_of(run()).backward()
        if "clip" in case:
            eval(case["clip"], names | {"optim": torch.nn.utils})
        optimizer.step()
        if schedule:
            schedule.step()


def main(folder: Path) -> None:
    torch.set_num_threads(1)
    for path in folder.glob("*.case.safetensors"):
        with safe_open(path, "pt") as file:
            case = file.metadata()
        try:
            found, order = answer(case, load_file(path))
        except Exception as problem:
            raise SystemExit(f"{case}: {problem!r}") from problem
        save_file(found, str(path).replace(".case.", ".answer."), {"parameters": order})


if __name__ == "__main__":
    main(Path(sys.argv[1]))
