#!/usr/bin/env python3
"""Times Tercel and other runtimes on the CPU, in alternation, and prints a Markdown table of times, ratios and errors.

The ratio is the fastest peer's median over Tercel's. A model's inputs and expected outputs are NAME.in0.npy... and
NAME.out0.npy... beside it; without them, the inputs are random and ONNX Runtime's outputs are the expected ones.
For int8, everyone calibrates on that one input.
"""

import argparse
import json
import multiprocessing
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import ClassVar

import numpy as np
from cpu_peers import PEERS, Run, quantised
from workloads import Arrays, Workload, find_models, load_workload, relative_error

ROOT = Path(__file__).resolve().parent.parent
SECONDS_TO_SETTLE = 0.05  # For the last contender's threads to stop spinning.
FEWEST_RUNS = 5


class Tercel:
    def __init__(self, program: Path, work: Workload, threads: int, precision: str) -> None:
        self.program = program
        self.options = [str(work.model), "--threads", str(threads), "--precision", precision]
        for name, array in zip(work.input_names, work.inputs, strict=True):
            self.options += ["--shape", f"{name}={'x'.join(map(str, array.shape))}"]
        self.inputs = []
        (folder := work.folder / "inputs").mkdir(exist_ok=True)
        for index, array in enumerate(work.inputs):
            np.save(folder / f"{index}.npy", array)
            self.inputs += ["--input", str(folder / f"{index}.npy")]
        if precision == "int8":
            self.call("build", "--calibration", str(folder), "-o", engine := str(work.folder / "int8.tercel"))
            self.options[0] = engine
        self.call("run", *self.inputs, "-o", str(work.folder / "out"))
        self.outputs = [np.load(work.folder / "out" / f"{index}.npy") for index in range(len(work.output_names))]

    def call(self, command: str, *options: str) -> str:
        return subprocess.run(
            [self.program, command, *self.options, *options], check=True, stdout=subprocess.PIPE, text=True
        ).stdout

    def median_ms(self, seconds: float) -> float:
        return json.loads(self.call("bench", *self.inputs, "--seconds", str(seconds), "--json"))["median_ms"]


class Peer:
    """A runtime in a process of its own, so that its threads, its messages and its crashes stay there."""

    run: ClassVar[Run]

    def __init__(self, name: str, work: Workload, threads: int, precision: str, stack: ExitStack) -> None:
        self.process = stack.enter_context(ProcessPoolExecutor(1, multiprocessing.get_context("spawn")))
        self.outputs = self.process.submit(Peer.load, name, work, threads, precision).result()

    def median_ms(self, seconds: float) -> float:
        return self.process.submit(Peer.measure, seconds).result()

    @staticmethod
    def load(name: str, work: Workload, threads: int, precision: str) -> Arrays:
        with (work.folder / f"{name}.log").open("w") as log:
            os.dup2(log.fileno(), sys.stdout.fileno())
            os.dup2(log.fileno(), sys.stderr.fileno())
        if precision == "int8":
            work = quantised(work, name)
        Peer.run = PEERS[name](work, threads, precision == "half")
        return [np.array(output) for output in Peer.run()]

    @staticmethod
    def measure(seconds: float) -> float:
        Peer.run()
        times: list[float] = []
        end = time.perf_counter() + seconds
        while (start := time.perf_counter()) < end or len(times) < FEWEST_RUNS:
            Peer.run()
            times.append(time.perf_counter() - start)
        return 1e3 * statistics.median(times)


def alternate(timers: dict[str, Callable[[float], float]], rounds: int, seconds: float) -> dict[str, float]:
    """Each contender's median over the rounds. They take turns, so that a slow spell of the machine hits them all."""
    medians: dict[str, list[float]] = {name: [] for name in timers}
    for _ in range(rounds):
        for name, timer in timers.items():
            time.sleep(SECONDS_TO_SETTLE)
            medians[name].append(timer(seconds))
    return {name: statistics.median(values) for name, values in medians.items()}


def compare(work: Workload, precision: str, args: argparse.Namespace) -> tuple[list[str], float | None]:
    """A row of the table, and its ratio."""
    with ExitStack() as stack:
        expected = work.expected or Peer("onnxruntime", work, args.threads, "fp32", stack).outputs
        contenders: dict[str, Tercel | Peer] = {"tercel": Tercel(args.tercel, work, args.threads, precision)}
        for name in args.peers:
            try:
                contenders[name] = Peer(name, work, args.threads, precision, stack)
            except Exception as error:  # Whatever a peer raises means that it cannot run this model.
                print(f"{work.name}, {precision}: no {name}: {str(error).strip()[:100]!r}", file=sys.stderr)
        times = alternate({name: each.median_ms for name, each in contenders.items()}, args.rounds, args.seconds)

    def cell(name: str) -> str:
        return f"{times[name]:.3g} ({relative_error(contenders[name].outputs, expected):.0e})" if name in times else "-"

    ratio = min((times[name] / times["tercel"] for name in args.peers if name in times), default=None)
    return [work.name, precision, f"{ratio:.2f}" if ratio else "-", *map(cell, ["tercel", *args.peers])], ratio


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="+", type=Path, help="models, or folders of them: ONNX, Darknet or Keras")
    parser.add_argument("--precision", nargs="+", choices=["fp32", "half", "int8"], default=["fp32"])
    parser.add_argument("--peers", nargs="*", choices=list(PEERS), default=list(PEERS))
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--avx2", action="store_true", help="switch AVX-512 off; of the peers, only OpenVINO can")
    parser.add_argument("--rounds", type=int, default=5, help="turns of each contender")
    parser.add_argument("--seconds", type=float, default=1, help="the length of a turn")
    parser.add_argument("--open-size", type=int, default=640, help="for open dimensions other than the batch")
    parser.add_argument("--tercel", type=Path, default=ROOT / "build" / "bin" / "tercel")
    parser.add_argument("--cache", type=Path, default=ROOT / "build" / "bench", help="for converted models and logs")
    args = parser.parse_args()
    for path in (args.tercel, *args.models):
        if not path.exists():
            parser.error(f"{path} does not exist")
    args.models = find_models(args.models)
    if not args.models:
        parser.error("no models found")
    if min(args.rounds, args.threads) < 1:
        parser.error("--rounds and --threads must be at least 1")
    if args.avx2:
        os.environ.update(TERCEL_CPU_ISA="avx2", ONEDNN_MAX_CPU_ISA="AVX2")
        args.peers = ["openvino"]
    return args


def main() -> None:
    args = parse_arguments()

    def print_row(cells: list[str]) -> None:
        print("|", " | ".join(cell.replace("|", r"\|") for cell in cells), "|", flush=True)

    print(f"Median ms on {args.threads} thread(s), with the relative L2 error of the worst output.\n")
    print_row(header := ["Network", "Precision", "Ratio", "tercel", *args.peers])
    print_row(["---"] * len(header))
    ratios: dict[str, list[float]] = {}
    for model in args.models:
        work = load_workload(model, args.tercel, args.cache, args.open_size)
        for precision in args.precision:
            row, ratio = compare(work, precision, args)
            print_row(row)
            if ratio:
                ratios.setdefault(precision, []).append(ratio)
    for precision, values in ratios.items():
        print(f"\nGeometric mean of the {precision} ratios: {statistics.geometric_mean(values):.2f}")


if __name__ == "__main__":
    try:
        main()
    except subprocess.CalledProcessError as failure:
        sys.exit(failure.returncode)  # Tercel has said why.
