"""Times building and opening models, importing long graphs, and refusing damaged files.

python bench/loading.py build MODEL IMAGE     `build`, then `detect` from the engine to its first result
python bench/loading.py import                `convert` of chains of up to 100,000 nodes in each format
python bench/loading.py refuse MODEL          MODEL (ONNX) and its engine, damaged; cyclic and oversized graphs
"""

import argparse
import statistics
import struct
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from onnx import TensorProto, helper

TERCEL = Path(__file__).parents[1] / "build/bin/tercel"


def measure(label: str, *arguments: object, status: int = 0, runs: int = 3) -> None:
    """Prints the median time and the peak memory of the whole process."""
    seconds, peak = [], 0
    for _ in range(runs):
        start = time.perf_counter()
        command = ["/usr/bin/time", "--format=%M", str(TERCEL), *map(str, arguments)]
        process = subprocess.run(command, capture_output=True, text=True)
        seconds.append(time.perf_counter() - start)
        if process.returncode != status:
            raise SystemExit(f"{label}: status {process.returncode}\n{process.stderr}")
        peak = max(peak, int(process.stderr.split()[-1]))
    print(f"{label:36} {statistics.median(seconds):7.3f} s {peak / 1024:7.0f} MiB", flush=True)


def onnx_chain(count: int, cyclic: bool = False) -> bytes:
    """In reverse order, so that it has to be sorted."""
    x, y = (helper.make_tensor_value_info(f"v{index}", TensorProto.FLOAT, ["n"]) for index in (0, count))
    nodes = [helper.make_node("Neg", [f"v{index}"], [f"v{index + 1}"]) for index in reversed(range(count))]
    if cyclic:
        nodes[-1].input[0] = y.name
    graph = helper.make_graph(nodes, "chain", [x], [y])
    return bytes(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]).SerializeToString())


def time_imports(folder: Path) -> None:
    (folder / "m.weights").write_bytes(struct.pack("<iiiq", 0, 2, 0, 0))
    for count in [1000, 10_000, 100_000]:
        (folder / "m.onnx").write_bytes(onnx_chain(count))
        (folder / "m.cfg").write_text("[net]\nwidth=2\nheight=2\nchannels=1\n" + "[maxpool]\nsize=2\n" * count)
        subprocess.run([TERCEL, "build", folder / "m.onnx", "-o", folder / "m.tercel"], check=True, capture_output=True)
        for name in ["m.onnx", "m.cfg", "m.tercel"]:
            measure(f"{name}, {count} nodes", "convert", folder / name, "-o", folder / "out.onnx")


def damaged_files(model: Path, folder: Path) -> Iterator[tuple[str, bytes]]:
    subprocess.run([TERCEL, "build", model, "-o", folder / "m.tercel", "--no-tune"], check=True, capture_output=True)
    engine = (folder / "m.tercel").read_bytes()
    yield "truncated.onnx", model.read_bytes()[:-1000]
    yield "truncated.tercel", engine[:-1000]
    yield "altered.tercel", engine[:-1000] + bytes([engine[-1000] ^ 1]) + engine[-999:]
    yield "cycle-of-100000.onnx", onnx_chain(100_000, cyclic=True)
    yield "1000001-nodes.onnx", onnx_chain(1_000_001)
    yield "16-million-empty-nodes.onnx", b"\x3a\x80\x80\x80\x10" + b"\x0a\x00" * 2**24


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["build", "import", "refuse"])
    parser.add_argument("files", nargs="*", type=Path)
    arguments, options = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if arguments.what == "build":
            model, image = arguments.files
            measure("build", "build", model, "-o", folder / "m.tercel", *options)
            measure("first result", "detect", folder / "m.tercel", image, *options)
        elif arguments.what == "import":
            time_imports(folder)
        else:
            for file, content in damaged_files(arguments.files[0], folder):
                (folder / file).write_bytes(content)
                measure(file, "inspect", folder / file, status=1)


if __name__ == "__main__":
    main()
