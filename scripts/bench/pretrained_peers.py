"""PyTorch's side of pretrained.py. usage: pretrained_peers.py WORKLOAD SIDE FOLDER DEVICE INPUT COUNT

For each line that it reads, it does a round and prints the seconds for a token or an image, and a checksum.
Each side imports only what it needs, since that is most of its time to start.
"""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

import torch
from torch.nn import functional

Round = Callable[[], float]


def plain_gpt2(side: str, folder: Path, device: str, prompt: str, count: int) -> Round:
    """The least that PyTorch can do: its functions alone, on mapped weights, with a cache that is written in place."""
    from safetensors.torch import load_file
    from tokenizers import ByteLevelBPETokenizer

    config = json.loads((folder / "config.json").read_text())
    layers, heads, width = config["n_layer"], config["n_head"], config["n_embd"]
    w = {name.removeprefix("transformer."): x for name, x in load_file(folder / "model.safetensors", device).items()}
    if side == "copied":  # it starts later, but the weights are aligned, as they are not in the file
        w = {name: x.clone() for name, x in w.items()}
    start = ByteLevelBPETokenizer(str(folder / "vocab.json"), str(folder / "merges.txt")).encode(prompt).ids

    def linear(x: torch.Tensor, name: str) -> torch.Tensor:
        return torch.addmm(w[f"{name}.bias"], x, w[f"{name}.weight"])

    def norm(x: torch.Tensor, name: str) -> torch.Tensor:
        return functional.layer_norm(x, (width,), w[f"{name}.weight"], w[f"{name}.bias"])

    def step(tokens: list[int], past: int, cache: torch.Tensor) -> int:
        end = past + len(tokens)
        x = w["wte.weight"][tokens] + w["wpe.weight"][past:end]
        for i in range(layers):
            parts = linear(norm(x, f"h.{i}.ln_1"), f"h.{i}.attn.c_attn").view(1, len(x), 3, heads, -1)
            parts = parts.permute(2, 0, 3, 1, 4)
            cache[i, :, :, :, past:end] = parts[1:]
            mixed = functional.scaled_dot_product_attention(parts[0], *cache[i, :, :, :, :end], is_causal=past == 0)
            x = x + linear(mixed.transpose(1, 2).reshape(x.shape), f"h.{i}.attn.c_proj")
            hidden = functional.gelu(linear(norm(x, f"h.{i}.ln_2"), f"h.{i}.mlp.c_fc"), approximate="tanh")
            x = x + linear(hidden, f"h.{i}.mlp.c_proj")
        return int(functional.linear(norm(x[-1:], "ln_f"), w["wte.weight"]).argmax())

    def generate() -> float:
        cache = torch.empty(layers, 2, 1, heads, len(start) + count, width // heads, device=device)
        tokens = [step(start, 0, cache)]
        while len(tokens) < count:
            tokens.append(step(tokens[-1:], len(start) + len(tokens) - 1, cache))
        return sum(tokens)

    return generate


def transformers_gpt2(folder: Path, device: str, prompt: str, count: int) -> Round:
    from transformers import GPT2LMHeadModel, GPT2Tokenizer, logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    model = GPT2LMHeadModel.from_pretrained(folder, dtype=torch.float32).to(device)
    start = GPT2Tokenizer.from_pretrained(folder)(prompt, return_tensors="pt").to(device)
    return lambda: int(model.generate(**start, max_new_tokens=count, do_sample=False)[0, -count:].sum())


def timm_resnet(side: str, folder: Path, device: str, picture: str, count: int) -> Round:
    import timm
    from PIL import Image

    model = timm.create_model(f"local-dir:{folder}", pretrained=True).eval().to(device)
    prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    images = prepare(Image.open(picture).convert("RGB"))[None].to(device)
    if side in ("channels_last", "frozen"):
        model, images = model.to(memory_format=torch.channels_last), images.to(memory_format=torch.channels_last)
    if side == "frozen":  # folds the batch norms, and packs the weights for oneDNN once
        model = torch.jit.optimize_for_inference(torch.jit.trace(model, images))
    return lambda: [float(model(images).abs().sum()) for _ in range(count)][-1]


def main(workload: str, side: str, folder: str, device: str, given: str, count: str) -> None:
    torch.set_grad_enabled(False)
    torch.backends.cudnn.allow_tf32 = False
    arguments = Path(folder), device, given, int(count)
    if side == "transformers":
        run = transformers_gpt2(*arguments)
    else:
        run = (plain_gpt2 if workload == "gpt2" else timm_resnet)(side, *arguments)
    for _ in sys.stdin:
        start = time.perf_counter()
        with torch.inference_mode():
            checksum = run()
        print((time.perf_counter() - start) / int(count), checksum, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
