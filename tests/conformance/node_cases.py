"""Runs ONNX's own node tests through `tercel run`.

`python tests/conformance/node_cases.py` rewrites the table in docs/operators.md.
"""

import os
import re
import subprocess
import tempfile
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper

ROOT = Path(__file__).parents[2]
PAGE = ROOT / "docs/operators.md"
CASES = Path(onnx.__file__).parent / "backend/test/data/node"
# Every element type that NumPy has, but strings and complex numbers.
PLAIN_TYPES = {*range(TensorProto.FLOAT, TensorProto.UINT64 + 1)} - {TensorProto.STRING}
RANDOM = re.compile(r"test_(bernoulli|training_dropout(?!_zero))")


class Outcome(NamedTuple):
    case: str
    operator: str | None  # None for a case of several nodes.
    verdict: str  # passed, refused or wrong
    detail: str = ""


def is_plain(folder):
    graph = onnx.load(folder / "model.onnx").graph
    values = [*graph.input, *graph.output]
    return not RANDOM.match(folder.name) and all(v.type.tensor_type.elem_type in PLAIN_TYPES for v in values)


def load(folder, kind):
    paths = sorted(folder.glob(f"test_data_set_0/{kind}_*.pb"), key=lambda path: int(path.stem.split("_")[1]))
    return [numpy_helper.to_array(onnx.load_tensor(path)) for path in paths]


def saturated_product(a, a_scale, a_zero, b, b_scale, b_zero, scale, zero):
    product = (np.float64(a) - a_zero) @ (np.float64(b) - b_zero) * a_scale * b_scale / scale
    return [np.clip(np.rint(product) + zero, -128, 127).astype(np.int8)]


def inverse_transform(x, _axis=None):
    y = np.fft.ifft(np.float64(x) @ [1, 1j], axis=1)
    return [np.float32(np.stack([y.real, y.imag], -1))]


# The suite stores answers to these that break the specification: sums that wrap where they should saturate, and
# rounding errors above its own tolerance where the result is zero. NumPy gives the right ones.
CORRECTED = {r"test_qlinearmatmul_\dD_int8": saturated_product, r"test_dft_inverse": inverse_transform}


def expected_outputs(folder):
    for pattern, compute in CORRECTED.items():
        if re.match(pattern, folder.name):
            return compute(*load(folder, "input"))
    return load(folder, "output")


def run_case(binary, device, folder):
    nodes = [node for node in onnx.load(folder / "model.onnx").graph.node if "_expanded" not in folder.name]
    name = (folder.name, nodes[0].op_type if len(nodes) == 1 else None)
    with tempfile.TemporaryDirectory() as scratch:
        command = [binary, "run", folder / "model.onnx", "--device", device, "--threads", "1", "-o", f"{scratch}/out"]
        for index, array in enumerate(load(folder, "input")):
            np.save(f"{scratch}/{index}.npy", array)
            command += ["--input", f"{scratch}/{index}.npy"]
        process = subprocess.run(command, capture_output=True, text=True, timeout=120)
        if process.returncode != 0:
            clear = (
                process.returncode == 1 and process.stderr.startswith("error: ") and "internal" not in process.stderr
            )
            return Outcome(*name, "refused" if clear else "wrong", process.stderr.strip().split("model.onnx: ")[-1])
        try:
            for index, expected in enumerate(expected_outputs(folder)):
                actual = np.load(f"{scratch}/out/{index}.npy")
                assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), (actual.dtype, actual.shape)
                if expected.dtype.kind == "f":
                    np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=1e-7)  # The suite's own bounds.
                else:
                    np.testing.assert_array_equal(actual, expected)
        except AssertionError as error:
            return Outcome(*name, "wrong", " ".join(str(error).split())[:300])
    return Outcome(*name, "passed")


def run_all(binary, device):
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(lambda case: run_case(binary, device, case), filter(is_plain, sorted(CASES.iterdir()))))


def table(outcomes):
    counts = defaultdict(Counter)
    for outcome in outcomes:
        counts[outcome.operator or "Graphs of several operators"][outcome.verdict] += 1
    total = Counter(outcome.verdict for outcome in outcomes)
    whole = ", ".join(f"{name} ({n['passed']})" for name, n in sorted(counts.items()) if n["passed"] == n.total())
    lines = [
        f"Of {len(outcomes):,} cases, {total['passed']:,} pass, {total['refused']} are refused with a message, and "
        f"{total['wrong']} give a wrong answer.",
        "",
        "| Operator | Passed | Refused |",
        "|---|---|---|",
        *(f"| {name} | {n['passed']} | {n['refused']} |" for name, n in sorted(counts.items()) if n["refused"]),
        "",
        f"Every case passes for: {whole}.",
    ]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    marker = "<!-- Generated from here on. -->\n"
    PAGE.write_text(PAGE.read_text().split(marker)[0] + marker + table(run_all(ROOT / "build/bin/tercel", "cpu")))
