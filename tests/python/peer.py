"""Python's side of tests/lua/test_python.lua.

usage: peer.py write PACKAGE FOLDER      writes files for Tide to load and save again under FOLDER/back
       peer.py check PACKAGE FOLDER      checks that those hold what they should, and prints how many did
"""

import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np

Arrays = dict[str, np.ndarray]

WIDENED = {"uint16": "int32", "uint32": "int64", "uint64": "int64"}
DTYPES = ["bool", "uint8", "int8", "int16", "int32", "int64", "float16", "float32", "float64", *WIDENED]
SHAPES = [(), (0,), (2, 0, 3), (7,), (2, 3, 4)]
METADATA = {"note": 'é "quoted"\n'}
IMAGES = {"png": ["1", "L", "LA", "P", "RGB", "RGBA"], "jpg": ["L", "RGB", "CMYK"]}


def sample(dtype: str, shape: tuple[int, ...]) -> np.ndarray:
    if dtype == "bool":
        values = [True, False, True]
    elif dtype.startswith("float"):
        facts = np.finfo(dtype)
        values = [0.1, -0.0, facts.max, facts.smallest_subnormal, np.inf, np.nan, -2.5]
    else:
        values = [min(np.iinfo(dtype).max, 2**63 - 1), np.iinfo(dtype).min, 1, 2, 100]
    return np.resize(np.array(values, dtype), int(np.prod(shape))).reshape(shape)


def samples() -> Arrays:
    return {
        f"{dtype}-{len(shape)}d-{int(np.prod(shape))}": sample(dtype, shape) for dtype in DTYPES for shape in SHAPES
    }


def table() -> np.ndarray:
    random = np.random.default_rng(1)
    return random.standard_normal((50, 3)) * 10.0 ** random.integers(-30, 30, (50, 3))


def same(got: Arrays, wanted: Arrays) -> int:
    assert got.keys() == wanted.keys(), got.keys()
    for name, x in wanted.items():
        x = x.astype(WIDENED.get(x.dtype.name, x.dtype))
        assert (got[name].dtype, got[name].shape, got[name].tobytes()) == (x.dtype, x.shape, x.tobytes()), name
    return len(wanted)


def write_numpy(folder: Path) -> None:
    arrays = samples()
    for number, (name, x) in enumerate(arrays.items()):
        np.save(folder / f"{name}.npy", x)
        with open(folder / f"odd-{name}.npy", "wb") as file:
            odd = x.astype(x.dtype.newbyteorder(">"), order="F")
            np.lib.format.write_array(file, odd, version=(number % 3 + 1, 0))
    np.savez(folder / "stored.npz", **arrays)
    np.savez_compressed(folder / "deflated.npz", **arrays)
    np.savez(folder / "none.npz")
    np.savetxt(folder / "table.csv", table(), delimiter=",", header="a,b,c")


def check_numpy(folder: Path) -> int:
    arrays = samples()
    count = sum(same({name: np.load(folder / f"{odd}{name}.npy") for name in arrays}, arrays) for odd in ("", "odd-"))
    count += sum(same(dict(np.load(folder / f"{name}.npz")), arrays) for name in ("stored", "deflated"))
    count += same(dict(np.load(folder / "none.npz")), {})
    count += same({"": np.loadtxt(folder / "table.csv", delimiter=",")}, {"": table()})
    return count + same({"": np.load(folder / "bfloat16.npy")}, {"": np.array([1.5, -2], "float32")})


def write_safetensors(folder: Path) -> None:
    import safetensors.numpy

    safetensors.numpy.save_file(samples(), folder / "all.safetensors", METADATA)


def check_safetensors(folder: Path) -> int:
    import safetensors.numpy

    with safetensors.safe_open(folder / "all.safetensors", "numpy") as file:
        assert file.metadata() == METADATA
    # NumPy has no bfloat16, so that one is compared as bytes.
    [(_, halves)] = safetensors.deserialize((folder / "bfloat16.safetensors").read_bytes())
    assert halves == {"dtype": "BF16", "shape": [2], "data": b"\xc0\x3f\x00\xc0"}, halves
    return same(safetensors.numpy.load_file(folder / "all.safetensors"), samples()) + 1


def write_images(folder: Path) -> None:
    from PIL import Image

    y, x = np.mgrid[:37, :53]
    picture = Image.fromarray(np.stack([x * 4, y * 6, (x + y) * 2, 255 - x], -1).astype("uint8"))
    for ending, modes in IMAGES.items():
        for mode in modes:
            source = picture if "A" in mode else picture.convert("RGB")
            source.convert(mode).save(folder / f"{mode}.{ending}", progressive=mode == "RGB")


def check_images(folder: Path) -> int:
    from PIL import Image

    for ending, modes in IMAGES.items():
        for mode in modes:
            image = Image.open(folder.parent / f"{mode}.{ending}")
            wanted = np.atleast_3d(np.array(image.convert({"1": "L", "P": "RGB", "CMYK": "RGB"}.get(mode, mode))))
            got = np.load(folder / f"{mode}.{ending}.npy")
            assert got.dtype == wanted.dtype and got.shape == wanted.shape, mode
            # Builds of libjpeg may round differently.
            assert np.abs(got.astype(int) - wanted).max() <= (2 if ending == "jpg" else 0), mode
    return sum(map(len, IMAGES.values()))


PACKAGES: dict[str, tuple[Callable[[Path], None], Callable[[Path], int]]] = {
    "numpy": (write_numpy, check_numpy),
    "safetensors": (write_safetensors, check_safetensors),
    "PIL": (write_images, check_images),
}

if __name__ == "__main__":
    action, package, place = sys.argv[1:]
    write, check = PACKAGES[package]
    if action == "write":
        write(Path(place))
    else:
        print(check(Path(place) / "back"))
