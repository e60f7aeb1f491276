#!/usr/bin/env python3
"""Networks from torchvision that the kernels were not developed on, with seeded weights, for gpu.py.

With --write, exports them with an input and its output. Without, times them as gpu.py's peer: in fp16, channels last,
batch norms folded, replayed as a CUDA graph.
"""

import argparse
import multiprocessing
import statistics
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torchvision
from torch.fx.experimental.optimization import fuse


def build(name: str) -> tuple[torch.nn.Module, torch.Tensor]:
    """The network, its batch norms fitted to its input, and that input."""
    torch.manual_seed(0)
    net = torchvision.models.get_model(name).eval().requires_grad_(False)
    images = torch.rand(2, 3, 224, 224)
    for module in net.modules():
        if isinstance(module, torch.nn.Linear) and not module.weight.any():
            module.reset_parameters()
        if isinstance(module, torch.nn.LayerNorm):  # Ones and zeros would be simplified away.
            module.weight.uniform_(0.8, 1.2)
            module.bias.uniform_(-0.1, 0.1)
        if isinstance(module, torch.nn.BatchNorm2d):
            module.train().momentum = 1.0
    net(images)
    return net.eval(), images[:1]


def write(name: str, folder: Path) -> None:
    torch.set_num_threads(2)
    net, image = build(name)
    np.save(folder / f"{name}.in0.npy", image.numpy())
    np.save(folder / f"{name}.out0.npy", net(image).numpy())
    torch.backends.mha.set_fastpath_enabled(False)  # The exporter lacks that operator.
    torch.onnx.export(net, (image,), folder / f"{name}.onnx", opset_version=17, dynamo=False)


def graph_ms(name: str) -> float:
    net, image = build(name)
    if any(isinstance(module, torch.nn.BatchNorm2d) for module in net.modules()):
        net = fuse(net)
    place: dict[str, Any] = {"device": "cuda", "dtype": torch.half, "memory_format": torch.channels_last}
    net, image = net.to(**place), image.to(**place)
    for _ in range(3):
        net(image)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        net(image)
    times = []
    for _ in range(200):
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        times.append(start.elapsed_time(end))
    return statistics.median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="+", help="such as vit_b_16")
    parser.add_argument("--write", type=Path, metavar="FOLDER")
    args = parser.parse_args()
    if args.write:
        args.write.mkdir(parents=True, exist_ok=True)
        with multiprocessing.Pool() as pool:
            pool.starmap(write, [(name, args.write) for name in args.names])
        return
    torch.backends.cudnn.benchmark = True
    print(torch.cuda.get_device_name(), "torch", torch.__version__)
    with torch.no_grad():
        for name in args.names:
            print(f"{name} graph {graph_ms(name):.3f} ms", flush=True)


if __name__ == "__main__":
    main()
