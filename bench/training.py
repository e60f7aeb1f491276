"""Times a training step of Tercel and of PyTorch in turn: forward, backward and AdamW, on a batch that is ready.

python bench/training.py [digits pilot pwcnet] [--device cuda --precision half] [--batch 64]

PyTorch runs in each of its quick forms, and the fastest counts. On a GPU those are CUDA graphs.
"""

import argparse
import importlib
import itertools
import json
import statistics
import struct
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import nn

Step = Callable[[], object]


def digits(batch: int) -> tuple[nn.Module, list[torch.Tensor], Callable[..., torch.Tensor]]:
    layers = [nn.Linear(784, 256, False), nn.ReLU(), nn.Linear(256, 256, False), nn.ReLU(), nn.Linear(256, 10, False)]
    data = [torch.rand(batch, 1, 28, 28), torch.randint(10, (batch,))]
    return nn.Sequential(nn.Flatten(), *layers), data, nn.functional.cross_entropy


def pilot(batch: int) -> tuple[nn.Module, list[torch.Tensor], Callable[..., torch.Tensor]]:
    layers: list[nn.Module] = []
    for shape in (3, 24, 5, 2), (24, 32, 5, 2), (32, 64, 5, 2), (64, 64, 3, 2), (64, 64, 3, 1):
        layers += [nn.Conv2d(*shape), nn.ReLU(inplace=True)]
    layers += [nn.Flatten(), nn.Linear(1152, 100), nn.Linear(100, 50), nn.Linear(50, 2)]
    return nn.Sequential(*layers), [torch.rand(batch, 3, 120, 160), torch.rand(batch, 2)], nn.functional.mse_loss


def pwcnet(batch: int) -> tuple[nn.Module, list[torch.Tensor], Callable[..., torch.Tensor]]:
    """Its definition is the class PwcNet of a module `zoo` on the PYTHONPATH."""
    data = [torch.rand(batch, 3, 384, 448), torch.rand(batch, 3, 384, 448), torch.rand(batch, 2, 96, 112)]
    return importlib.import_module("zoo").PwcNet(), data, lambda flow, truth: (flow - truth).norm(dim=1).mean()


NETWORKS = {"digits": digits, "pilot": pilot, "pwcnet": pwcnet}


def pytorch_step(name: str, batch: int, device: str, channels_last: bool, mixed: bool) -> Step:
    network, data, loss = NETWORKS[name](batch)
    layout = torch.channels_last if channels_last else torch.contiguous_format
    network.to(device=device, memory_format=layout)  # type: ignore[call-overload, unused-ignore]
    *inputs, target = [x.to(device, memory_format=layout) if x.dim() == 4 else x.to(device) for x in data]
    optimiser = torch.optim.AdamW(network.parameters(), lr=1e-6, fused=True, capturable=device == "cuda")

    def step() -> None:
        optimiser.zero_grad()
        with torch.autocast(device, torch.float16, enabled=mixed, cache_enabled=False):
            value = loss(network(*inputs), target)
        value.backward()
        optimiser.step()

    if device == "cpu":
        return step
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(3):
            step()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()

    def replay(_holder: Step = step) -> None:  # The graph works on the memory that `step` holds.
        graph.replay()

    return replay


def milliseconds(step: Step, device: str, seconds: float = 0.1) -> float:
    """The median of seven rounds, as `tercel train --profile` takes it."""

    def mean(count: int) -> float:
        start = time.perf_counter()
        for _ in range(count):
            step()
        if device == "cuda":
            torch.cuda.synchronize()
        return (time.perf_counter() - start) / count

    mean(2)
    count = int(seconds / mean(2)) + 1
    return 1000 * statistics.median(mean(count) for _ in range(7))


def write_data(name: str, folder: Path) -> list[str]:
    """Random examples, as the arguments that name them."""
    if name == "pwcnet":
        return ["generated", "--limit=8"]
    random = np.random.default_rng(0)
    if name == "pilot":
        keys = ["cam/image_array", "user/angle", "user/throttle"]
        (folder / "meta.json").write_text(json.dumps({"inputs": keys, "types": ["image_array", "float", "float"]}))
        for index in range(100):
            Image.fromarray(random.integers(256, size=(120, 160, 3), dtype="u1")).save(folder / f"{index}.jpg")
            record = dict(zip(keys, [f"{index}.jpg", *random.random(2)], strict=True))
            (folder / f"record_{index}.json").write_text(json.dumps(record))
        return [str(folder)]
    for kind, shape, levels in ("images-idx3", (999, 28, 28), 256), ("labels-idx1", (999,), 10):
        header = struct.pack(f">HBB{len(shape)}I", 0, 8, len(shape), *shape)
        (folder / f"train-{kind}-ubyte").write_bytes(header + random.integers(levels, size=shape, dtype="u1").tobytes())
    return [str(folder)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("networks", nargs="*", default=["digits", "pilot"])
    parser.add_argument("--tercel", default=str(Path(__file__).parents[1] / "build/bin/tercel"))
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--precision", default="fp32", choices=["fp32", "half"])
    parser.add_argument("--batch", type=int, default=64)
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    torch.backends.cudnn.benchmark = True
    half = options.precision == "half"
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = half

    print("| Network | Tercel, ms | PyTorch, ms | Ratio |\n|---|---|---|---|")
    for name in options.networks:
        forms = itertools.product([True, False], [True, False] if half else [False])
        steps = [pytorch_step(name, options.batch, options.device, *form) for form in forms]
        best = min(steps, key=lambda step: milliseconds(step, options.device, 0.03))
        with tempfile.TemporaryDirectory() as folder:
            command = [
                options.tercel,
                "train",
                name,
                *write_data(name, Path(folder)),
                "--profile",
                "--json",
            ]
            command += [f"--{key}={getattr(options, key)}" for key in ("device", "precision", "batch", "threads")]
            rounds = [
                (json.loads(subprocess.check_output(command))["step_ms"], milliseconds(best, options.device))
                for _ in range(options.rounds)
            ]
        ours, theirs = (statistics.median(times) for times in zip(*rounds, strict=True))
        print(f"| {name} | {ours:.3g} | {theirs:.3g} | {theirs / ours:.2f} |", flush=True)


if __name__ == "__main__":
    main()
