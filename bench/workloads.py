"""Finds the models to time, with inputs for them."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx

Arrays = list[np.ndarray]


@dataclass(frozen=True)
class Workload:
    name: str
    model: Path  # ONNX, which every contender reads.
    input_names: list[str]
    output_names: list[str]
    inputs: Arrays
    expected: Arrays  # Empty unless NAME.out0.npy... lie beside the model.
    folder: Path  # For converted models and other files of its own.


def find_models(paths: list[Path]) -> list[Path]:
    """The named files, and the models in the named folders. One that is there in several formats counts once."""

    def is_model(file: Path) -> bool:
        if file.suffix == ".onnx":
            return True
        importable = file.suffix in (".h5", ".keras") or (
            file.suffix == ".cfg" and file.with_suffix(".weights").exists()
        )
        return importable and not file.with_suffix(".onnx").exists()

    return [
        model for path in paths for model in (filter(is_model, sorted(path.rglob("*"))) if path.is_dir() else [path])
    ]


def arrays_beside(model: Path, kind: str) -> Arrays:
    arrays: Arrays = []
    while (file := model.with_suffix(f".{kind}{len(arrays)}.npy")).exists():
        arrays.append(np.load(file))
    return arrays


def random_input(info: onnx.ValueInfoProto, open_size: int, seed: int) -> np.ndarray:
    tensor = info.type.tensor_type
    shape = [max(size.dim_value, 0) or (open_size if axis > 0 else 1) for axis, size in enumerate(tensor.shape.dim)]
    return np.random.default_rng(seed).random(shape).astype(onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type))


def load_workload(source: Path, tercel: Path, cache: Path, open_size: int) -> Workload:
    stamp = source.stat()
    folder = cache.resolve() / f"{source.stem}-{stamp.st_size}-{stamp.st_mtime_ns}-{open_size}"
    folder.mkdir(parents=True, exist_ok=True)
    model = source.resolve()
    if source.suffix != ".onnx":
        model = folder / "converted.onnx"
        if not model.exists():
            subprocess.run([tercel, "convert", source, "-o", model], check=True, stdout=subprocess.DEVNULL)
    graph = onnx.load(model, load_external_data=False).graph
    weights = {tensor.name for tensor in graph.initializer}
    infos = [info for info in graph.input if info.name not in weights]
    inputs = arrays_beside(source, "in")
    return Workload(
        name=source.parent.name if source.stem.startswith("model") else source.stem,
        model=model,
        input_names=[info.name for info in infos],
        output_names=[info.name for info in graph.output],
        inputs=inputs or [random_input(info, open_size, seed) for seed, info in enumerate(infos)],
        expected=arrays_beside(source, "out") if inputs else [],
        folder=folder,
    )


def relative_error(outputs: Arrays, expected: Arrays) -> float:
    """The relative L2 error of the worst output; infinite if they cannot be compared."""
    if [output.size for output in outputs] != [wanted.size for wanted in expected]:
        return np.inf
    pairs = [
        (a.ravel().astype(np.float64), b.ravel().astype(np.float64)) for a, b in zip(outputs, expected, strict=True)
    ]
    return float(np.max([np.linalg.norm(a - b) / (np.linalg.norm(b) or 1) for a, b in pairs]))
