#!/usr/bin/env python3
"""Counts the training core's cycles on the RTL, holds its weights to the twin's bits, and scores the twin on MNIST."""

import argparse
import gzip
import struct
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
from fpga import tercel
from onnx import numpy_helper

CHECKS = ("cycles", "bits", "small", "full")


def write_set(folder: Path, name: str, images: np.ndarray, labels: np.ndarray) -> None:
    folder.mkdir(exist_ok=True)
    (folder / f"{name}-images-idx3-ubyte").write_bytes(struct.pack(">4I", 0x803, *images.shape) + images.tobytes())
    (folder / f"{name}-labels-idx1-ubyte").write_bytes(struct.pack(">2I", 0x801, len(labels)) + labels.tobytes())


def read_set(folder: Path, name: str, count: int) -> tuple[np.ndarray, np.ndarray]:
    images, labels = (gzip.decompress(path.read_bytes()) for path in sorted(folder.glob(f"{name}-*.gz")))
    pixels = np.frombuffer(images, np.uint8, offset=16).reshape(-1, 28, 28)
    return pixels[:count], np.frombuffer(labels, np.uint8, offset=8)[:count]


def tell_cycles(name: str, run: dict) -> None:
    print(f"{name}: {run['forward_cycles']:,} cycles forward, {run['backward_cycles']:,} backward", flush=True)


class Bench:
    def __init__(self, mnist: Path, precision: str, folder: Path) -> None:
        self.mnist, self.precision, self.folder = mnist, precision, folder

    def train(self, network: str | Path, data: Path, device: str, *options: str) -> dict:
        output = self.folder / f"{device}.onnx"
        return tercel("train", network, data, "-o", output, "--device", device, "--precision", self.precision, *options)

    def cycles(self) -> None:
        """With positive weights and grey images, nothing is zero."""
        self.train("digits", self.mnist, "fpga-model", "--steps=1")
        model = onnx.load(self.folder / "fpga-model.onnx")
        for tensor in model.graph.initializer:
            if len(tensor.dims) == 2:
                tensor.CopyFrom(numpy_helper.from_array(np.full(tensor.dims, 1 / 256, np.float32), tensor.name))
        onnx.save(model, self.folder / "positive.onnx")
        write_set(self.folder / "grey", "train", np.full((10, 28, 28), 99, np.uint8), np.arange(10, dtype=np.uint8))
        options = ("--steps=4", "--learning-rate=0", "--no-augment")
        tell_cycles("no zeros", self.train(self.folder / "positive.onnx", self.folder / "grey", "fpga-sim", *options))
        tell_cycles("real digits", self.train("digits", self.mnist, "fpga-sim", "--steps=200"))

    def bits(self) -> None:
        devices = ("fpga-sim", "fpga-model")
        for device in devices:
            self.train("digits", self.mnist, device, "--steps=500", "--validation=0", "--set=fpga.stalls=1")
        if len({(self.folder / f"{device}.onnx").read_bytes() for device in devices}) > 1:
            sys.exit("the RTL and the twin differ")
        print("after 500 steps under stalls, the RTL and the twin agree bit for bit", flush=True)

    def small(self) -> None:
        for name, count in (("train", 7000), ("t10k", 1500)):
            write_set(self.folder / "small", name, *read_set(self.mnist, name, count))
        self.score("7,000 and 1,500 images", self.folder / "small")

    def full(self) -> None:
        self.score("all of MNIST", self.mnist)

    def score(self, name: str, data: Path) -> None:
        run = self.train("digits", data, "fpga-model")
        print(f"{name}: {run['accuracy']:.2%} after {run['steps']:,} steps, in {run['seconds']:.0f} s", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mnist", type=Path, help="the folder of its four gzipped files")
    parser.add_argument("--precision", default="fp32", help="or e6m9; small and full take any eXmY")
    parser.add_argument("--only", nargs="+", choices=CHECKS, default=CHECKS)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for check in args.only:
            getattr(Bench(args.mnist, args.precision, Path(folder)), check)()


if __name__ == "__main__":
    main()
