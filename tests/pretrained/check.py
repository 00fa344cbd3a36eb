"""Checks scripts/models/gpt2.lua and resnet.lua against transformers and timm, on the same weights.

usage: check.py [--tide build/tide] [--device cuda] [--gpt2 NAME]
The published models run on the CPU, and are skipped if the hub does not give them. Random ones also run on the device.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Callable
from pathlib import Path
from unittest import SkipTest

import timm
import torch
import transformers
from huggingface_hub import hf_hub_download
from PIL import Image
from safetensors.torch import load_file, save_file
from tokenizers.pre_tokenizers import ByteLevel

HERE = Path(__file__).resolve().parent
MODELS = HERE.parent.parent / "scripts" / "models"
PHOTOGRAPH = Path("/usr/share/matplotlib/mpl-data/sample_data/grace_hopper.jpg")  # Debian's python-matplotlib-data
RESNET = "timm/resnet18.a1_in1k"
PROMPTS = [
    "The history of the tides begins with",
    "She said, \"I'll pay $1,234.50 (or 7%) if they're right,\" and",
    "Die Straße nach Zürich führt über",
    "東京は日本の首都であり、",
    "def mean(values):\n\t# naïve 🙂 Привет\n    return",
]
FRAGMENTS = [
    *"aZ09 \t\n\r\v\f\x1c\x85\xa0\xad\u180e\u2003\u2028\u200b\u3000\ufeff'.,-_%<|>éßЖ字한ع٣½Ⅷ\u0301\u093f🙂\U0001d49c",
    *["'s", "'S", "'ll", "'re", "  ", "the", " the", "aaaa", "2024", "<|endoftext|>", "\r\n", "👩\u200d💻", "...."],
]


class Checks:
    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self.options, self.scratch = options, scratch

    def run(self, *words: str | Path, **variables: str) -> str:
        # The client that came with this Python is the one that the scripts find.
        path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
        return subprocess.check_output([self.options.tide, *words], env=os.environ | path | variables).decode()

    def ask(self, kind: str, folder: Path, **question: object) -> dict[str, torch.Tensor]:
        asked, answered = self.scratch / "question.json", self.scratch / "answer.safetensors"
        asked.write_text(json.dumps({"kind": kind, "folder": folder, **question}, default=str))
        answered.unlink(missing_ok=True)
        self.run(HERE / "answer.lua", asked, answered)
        return load_file(answered)

    def compare_gpt2(self, folder: Path, prompts: list[str], count: int, device: str = "cpu") -> None:
        """If each of Tide's tokens is PyTorch's likeliest after those before it, the greedy texts are the same."""
        answer = self.ask("gpt2", folder, prompts=prompts, count=count, device=device)
        model = transformers.GPT2LMHeadModel.from_pretrained(folder, dtype=torch.float32)
        tokenizer, worst = transformers.GPT2Tokenizer.from_pretrained(folder), 0.0
        for i, text in enumerate(prompts, 1):
            prompt, tokens = tokenizer.encode(text), answer[f"tokens {i}"].tolist()
            assert answer[f"prompt {i}"].tolist() == prompt, text
            read = (prompt or [tokenizer.bos_token_id]) + tokens[:-1]
            logits = model(torch.tensor([read]), logits_to_keep=count).logits[0]
            assert logits.argmax(1).tolist() == tokens, text
            worst = max(worst, difference(answer[f"logits {i}"], logits))
        assert answer["traces"] == 1
        print(f"GPT-2 on {device}: {len(prompts)} times {count} tokens agree, and logits within {worst:.1e}")

    def compare_resnet(self, folder: Path, pictures: list[Path], device: str = "cpu") -> list[str]:
        answer = self.ask("resnet", folder, pictures=pictures, device=device)
        model, worst = timm.create_model(f"local-dir:{folder}", pretrained=True).eval(), 0.0
        prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
        for i, path in enumerate(pictures, 1):
            pixels = prepare(Image.open(path).convert("RGB"))
            torch.testing.assert_close(answer[f"pixels {i}"], pixels, rtol=0, atol=1e-5)  # a level is 0.017
            worst = max(worst, difference(answer[f"logits {i}"], model(pixels[None])[0]))
        print(f"ResNet on {device}: the pixels of {len(pictures)} pictures agree, and logits within {worst:.1e}")
        return bytes(answer["names"].tolist()).decode().split("\n")

    def gpt2(self) -> Path:
        return fetch(self.options.gpt2, "config.json", "model.safetensors", "vocab.json", "merges.txt")

    def noise(self, name: str, mode: str, width: int, height: int) -> Path:
        colours = "RGBA" if "A" in mode else "RGB"
        picture = Image.frombytes(colours, (width, height), random.randbytes(len(colours) * width * height))
        picture.convert(mode).save(self.scratch / name)
        return self.scratch / name

    def test_gpt2_gives_the_same_50_tokens_on_five_prompts(self) -> None:
        self.compare_gpt2(self.gpt2(), PROMPTS, 50)

    def test_the_tokenizer_agrees_on_odd_text_and_on_any_tokens(self) -> None:
        texts = ["".join(random.choices(FRAGMENTS, k=random.randrange(12))) for _ in range(3000)]
        texts += [path.read_text() for path in (MODELS.parent.parent / "docs").glob("*.md")]
        lists = [[random.randrange(random.choice([256, 50257])) for _ in range(20)] for _ in range(500)]
        answer = self.ask("tokenizer", self.gpt2(), texts=texts, lists=lists)
        tokenizer = transformers.GPT2Tokenizer.from_pretrained(self.gpt2())
        for i, text in enumerate(texts, 1):
            assert answer[f"tokens {i}"].tolist() == tokenizer.encode(text), ascii(text[:100])
        for i, ids in enumerate(lists, 1):
            assert bytes(answer[f"text {i}"].tolist()).decode() == tokenizer.backend_tokenizer.decode(ids, False), ids

    def test_the_gpt2_command_prints_what_generate_gives(self) -> None:
        tokenizer = transformers.GPT2Tokenizer.from_pretrained(self.gpt2())
        model = transformers.GPT2LMHeadModel.from_pretrained(self.gpt2())
        tokens = model.generate(**tokenizer(PROMPTS[3], return_tensors="pt"), max_new_tokens=15, do_sample=False)[0]
        printed = self.run(MODELS / "gpt2.lua", "--model", self.options.gpt2, "--tokens", "15", PROMPTS[3])
        assert printed == tokenizer.decode(tokens, skip_special_tokens=True) + "\n", printed

    def test_a_random_gpt2_agrees_up_to_the_end_of_its_context(self) -> None:
        folder, letters = self.scratch / "gpt2", [*sorted(ByteLevel.alphabet()), "<|endoftext|>"]
        sizes = {"n_embd": 24, "n_head": 3, "n_inner": 40, "n_layer": 2, "n_positions": 300, "vocab_size": 257}
        config = transformers.GPT2Config(**sizes, bos_token_id=256, eos_token_id=256)
        randomise(transformers.GPT2LMHeadModel(config), 0.3).save_pretrained(folder)
        (folder / "vocab.json").write_text(json.dumps({letter: i for i, letter in enumerate(letters)}))
        (folder / "merges.txt").write_text("#version: 0.2\n")
        self.compare_gpt2(folder, ["", "é", "tide " * 52 + "!"], 40)
        if self.options.device:
            self.compare_gpt2(folder, ["a tide"], 3, self.options.device)

    def test_resnet_agrees_on_pictures_of_each_kind(self) -> None:
        pictures = [
            self.noise("wide.jpg", "RGB", 1301, 487),
            self.noise("tall.png", "RGBA", 235, 238),
            self.noise("small.png", "LA", 31, 17),
            self.noise("grey.jpeg", "L", 300, 400),
            self.noise("palette.png", "P", 240, 235),
            self.noise("dot.png", "RGB", 1, 1),
        ]
        names = self.compare_resnet(fetch(RESNET, "config.json", "model.safetensors"), pictures)
        assert names == [name.split(", ")[0] for name in timm.data.ImageNetInfo().label_descriptions()]

    def test_the_resnet_command_fetches_its_model_and_knows_a_bow_tie(self) -> None:
        folder = fetch(RESNET, "config.json", "model.safetensors")
        if not PHOTOGRAPH.exists():
            raise SkipTest(f"there is no {PHOTOGRAPH}")
        self.compare_resnet(folder, [PHOTOGRAPH])
        printed = self.run(MODELS / "resnet.lua", "--top", "1", PHOTOGRAPH, HF_HUB_CACHE=str(self.scratch / "hub"))
        assert printed.endswith("%  bow tie\n"), printed

    def random_resnet(self, architecture: str) -> Path:
        folder, model = self.scratch / architecture, timm.create_model(architecture, num_classes=3)
        folder.mkdir()
        save_file(randomise(model, 0.3, most_dims=1).state_dict(), folder / "model.safetensors")
        settings = {"input_size": [3, 32, 32], "crop_pct": 0.8, "interpolation": "bilinear", "num_classes": 3}
        config = {"architecture": architecture, "num_classes": 3, "label_names": ["ebb", "flood", "slack"]}
        (folder / "config.json").write_text(json.dumps(config | {"pretrained_cfg": settings}))
        return folder

    def test_random_resnets_agree(self) -> None:
        pictures = [self.noise("noise.png", "RGB", 90, 70)]
        assert self.compare_resnet(self.random_resnet("resnet50"), pictures) == ["ebb", "flood", "slack"]
        if self.options.device:
            self.compare_resnet(self.random_resnet("resnet18"), pictures, self.options.device)


def difference(ours: torch.Tensor, theirs: torch.Tensor) -> float:
    torch.testing.assert_close(ours, theirs, rtol=0, atol=1e-3)
    return float((ours - theirs).abs().max())


def randomise(model: torch.nn.Module, spread: float, most_dims: int = 4) -> torch.nn.Module:
    """A new model's biases are 0 and its norms do nothing, which would hide a mistake in either."""
    for tensor in model.state_dict().values():
        if tensor.is_floating_point() and tensor.ndim <= most_dims:
            tensor += torch.empty_like(tensor).uniform_(-spread, spread)
    return model


def fetch(name: str, *files: str) -> Path:
    try:
        return [Path(hf_hub_download(name, file)) for file in files][0].parent
    except Exception as problem:
        raise SkipTest(f"the hub did not give {name}: {str(problem).splitlines()[0]}") from problem


def outcome_of(name: str, test: Callable[[], None]) -> str:
    random.seed(1)
    torch.manual_seed(1)
    try:
        test()
    except SkipTest as reason:
        print(f"SKIP {name}: {reason}")
        return "skipped"
    except Exception:
        print(f"FAIL {name}: {traceback.format_exc()}")
        return "failed"
    return "passed"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tide", default="build/tide")
    parser.add_argument("--device")
    parser.add_argument("--gpt2", default="distilbert/distilgpt2")
    options = parser.parse_args()
    torch.set_grad_enabled(False)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    with tempfile.TemporaryDirectory() as scratch:
        checks = Checks(options, Path(scratch))
        outcomes = [outcome_of(name, getattr(checks, name)) for name in vars(Checks) if name.startswith("test_")]
    print(", ".join(f"{outcomes.count(kind)} {kind}" for kind in ["passed", "failed", "skipped"]))
    return int("failed" in outcomes)


if __name__ == "__main__":
    sys.exit(main())
