#!/usr/bin/env python3
"""Times an emulated matrix product in Tercel and in APyTypes, with every product and partial sum rounded to nearest."""

import argparse
import json
import subprocess
import tempfile
import timeit
from pathlib import Path

import apytypes
import numpy as np
import onnx
from onnx import helper, numpy_helper

TERCEL = Path(__file__).parents[1] / "build/bin/tercel"


def save_product(path: Path, right: np.ndarray) -> None:
    x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, right.shape) for name in "xy")
    node = helper.make_node("MatMul", ["x", "w"], ["y"])
    onnx.save(
        helper.make_model(helper.make_graph([node], "product", [x], [y], [numpy_helper.from_array(right, "w")])), path
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=256)
    parser.add_argument("--format", type=int, nargs=2, default=[8, 7], metavar=("EXPONENT", "FRACTION"))
    args = parser.parse_args()
    left, right = np.random.default_rng(0).standard_normal((2, args.size, args.size), dtype=np.float32)

    apytypes.reset_thread_pool(1)
    a, b = (apytypes.APyFloatArray.from_array(matrix, *args.format) for matrix in (left, right))
    with apytypes.APyFloatAccumulatorContext(*args.format):
        expected = (a @ b).to_numpy()
        theirs = 1e3 * float(np.median(timeit.repeat(lambda: a @ b, number=1, repeat=5)))

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        save_product(folder / "product.onnx", right)
        np.save(folder / "x.npy", left)
        options = [f"{folder}/product.onnx", f"--input={folder}/x.npy", "--threads=1"]
        options.append("--precision=e{}m{}".format(*args.format))
        subprocess.run([TERCEL, "run", *options, "-o", folder / "out"], check=True, stdout=subprocess.DEVNULL)
        equal = np.mean(np.load(folder / "out/0.npy") == expected)
        ours = json.loads(subprocess.check_output([TERCEL, "bench", *options, "--json"]))["median_ms"]
    print(f"One thread: Tercel {ours:.3g} ms, APyTypes {theirs:.3g} ms, ratio {theirs / ours:.1f}; {equal:.2%} equal")


if __name__ == "__main__":
    main()
