#!/usr/bin/env python3
"""Times Tercel on the GPU and prints a Markdown table of times and errors, beside PyTorch's on the same card.

A model's inputs and expected outputs are NAME.in0.npy... and NAME.out0.npy... beside it. Times are the network's
alone, in median ms, with input and output on the device. The ratio is the peer's `graph` time over Tercel's.
int8 is calibrated on the inputs that are timed.
"""

import argparse
import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from workloads import arrays_beside, find_models, relative_error

ROOT = Path(__file__).resolve().parent.parent


def call(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def measure(tercel: Path, model: Path, precision: str, tune: bool) -> tuple[float, float]:
    """The network's time, and the relative L2 error of its worst output."""
    options = ["--device", "cuda", "--precision", precision]
    inputs = sorted(model.parent.glob(f"{model.stem}.in*.npy"))
    expected = arrays_beside(model, "out")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        building = ["--tune"] if tune else []
        if precision == "int8":
            building.append(f"--calibration={folder}")
            for file in inputs:
                shutil.copy(file, folder)
        if tune:  # Once, so that the kernels that are timed are those that are checked.
            call(tercel, "build", model, *options, *building, "-o", model := folder / "tuned.tercel")
        else:
            options += building
        options += [f"--input={file}" for file in inputs]
        call(tercel, "run", model, *options, "-o", folder / "out")
        outputs = [np.load(folder / "out" / f"{index}.npy") for index in range(len(expected))]
        report = json.loads(call(tercel, "bench", model, *options, "--runs", "300", "--json"))
    return report["stages"]["network"], relative_error(outputs, expected)


def time_peers(script: Path, names: list[str]) -> dict[str, dict[str, float]]:
    """The script prints the card, then lines such as `yolov4 128.39 GFLOP eager 10.6 ms graph 2.126 ms`."""
    card, *lines = call(sys.executable, script, *names).splitlines()
    print(card, end="\n\n")
    return {line.split()[0]: {kind: float(ms) for kind, ms in re.findall(r"(\w+) ([\d.]+) ms", line)} for line in lines}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="+", type=Path, help="models, or folders of them")
    parser.add_argument(
        "--peers", type=Path, metavar="SCRIPT", help="times the models in PyTorch, as gpu_others.py does"
    )
    parser.add_argument("--precision", nargs="+", choices=["half", "fp32", "int8"], default=["half", "fp32"])
    parser.add_argument("--tune", action="store_true", help="also time half and int8 with tuned kernels")
    parser.add_argument("--tercel", type=Path, default=ROOT / "build" / "bin" / "tercel")
    args = parser.parse_args()
    models = [model for model in find_models(args.models) if arrays_beside(model, "out")]
    if not models:
        parser.error("no models with expected outputs found")

    tuned = [precision for precision in args.precision if args.tune and precision != "fp32"]
    columns = {f"{precision}, tuned": (precision, True) for precision in tuned}
    columns |= {precision: (precision, False) for precision in args.precision}
    peers = time_peers(args.peers, sorted({model.stem for model in models})) if args.peers else {}
    header = ["Network", *columns, "graph", "convs", f"Ratio ({next(iter(columns))})"]
    print("|", " | ".join(header), "|\n|" + " --- |" * len(header))
    for model in models:
        results = [measure(args.tercel, model, *column) for column in columns.values()]
        peer = peers.get(model.stem, {})
        cells = [model.name, *(f"{ms:.3f} ({error:.1e})" for ms, error in results)]
        cells += [f"{peer[kind]:.3f}" if kind in peer else "-" for kind in ("graph", "convs")]
        print("|", " | ".join(cells), f"| {peer['graph'] / results[0][0]:.2f} |" if peer else "| - |", flush=True)


if __name__ == "__main__":
    try:
        main()
    except subprocess.CalledProcessError as failure:
        sys.exit(failure.returncode)  # The command has said why.
