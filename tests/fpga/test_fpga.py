"""The FPGA's devices through the command line."""

import numpy as np
import pytest
import tiny_models
from formats.agreement import assert_agree, onnx_runtime

SHAPE = (1, 3, 48, 48)


def save_detector(path):
    """YOLOX and YOLOv4 in small: a Focus stem, a projected shortcut, CSP, Mish, SPP, upsampling and two heads."""
    net = tiny_models.Net(shape=SHAPE)

    def conv(x, inputs, outputs, size=1, **attributes):
        weights = net.random.normal(size=(outputs, inputs, size, size)) / np.sqrt(inputs) / size
        return net.Conv(x, weights, net.random.normal(size=outputs) / 4, pads=[size // 2] * 4, **attributes)

    def silu(x):
        return net.Mul(x, net.Sigmoid(x))

    def mish(x):
        return net.Mul(x, net.Tanh(net.Softplus(x)))

    phases = [net.Slice("images", [row, column], [48, 48], [2, 3], [2, 2]) for column in (0, 1) for row in (0, 1)]
    x = silu(conv(net.Concat(*phases, axis=1), 12, 16, 3))
    x = net.Relu(net.Add(conv(x, 16, 24, 3), conv(x, 16, 24)))
    fine = mish(conv(net.Concat(silu(conv(x, 24, 12)), silu(conv(x, 24, 20)), axis=1), 32, 32))
    x = net.LeakyRelu(conv(fine, 32, 16, 3, strides=[2, 2]), alpha=0.1)
    pools = [net.MaxPool(x, kernel_shape=[size] * 2, pads=[size // 2] * 4) for size in (5, 9, 13)]
    coarse = silu(conv(net.Concat(x, *pools, axis=1), 64, 16))
    larger = net.Resize(coarse, "", [1.0, 1.0, 2.0, 2.0], mode="nearest")
    levels = [(net.Concat(larger, fine, axis=1), 48), (coarse, 16)]
    heads = [net.Concat(conv(*level, 4), net.Sigmoid(conv(*level, 3)), axis=1) for level in levels]
    table = net.Concat(*(net.Reshape(head, [1, 7, -1]) for head in heads), axis=2)
    return net.save(path, {"table": net.Transpose(table, perm=[0, 2, 1])})


@pytest.fixture(scope="module")
def samples():
    return np.random.default_rng(1).normal(size=(21, *SHAPE)).astype(np.float32)


@pytest.fixture(scope="module")
def detector(tmp_path_factory):
    return save_detector(tmp_path_factory.mktemp("fpga") / "detector.onnx")


@pytest.fixture(scope="module")
def engine(tercel, tmp_path_factory, detector, samples):
    folder = tmp_path_factory.mktemp("calibration")
    np.save(folder / "all.npy", samples[:-1, 0])
    tercel("build", detector, "-o", detector.with_suffix(".tercel"), "--device", "fpga-model", "--calibration", folder)
    return detector.with_suffix(".tercel")


@pytest.mark.parametrize("design", ["ultra96", "zybo"])
def test_the_rtl_equals_the_twin_and_is_close_to_fp32(run_model, detector, engine, samples, design):
    options = ["--set", f"fpga.design={design}", "--set", "fpga.stalls=5", "--device"]
    rtl, twin = (run_model(engine, [samples[-1]], *options, device) for device in ("fpga-sim", "fpga-model"))
    np.testing.assert_array_equal(rtl, twin)
    assert_agree(twin, onnx_runtime(detector, [samples[-1]]), 0.02)


def test_all_but_the_input_runs_on_the_core_with_no_copy(tercel, engine):
    (report,) = tercel.json("inspect", engine, "--device", "fpga-sim")
    assert [step["operator"] for step in report["steps"] if step["device"] == "cpu"] == ["Copy", "Quantise"]
    on_core = {step["operator"] for step in report["steps"] if step["device"] == "fpga-sim"}
    assert on_core == {"FusedConv", "MaxPool", "Resize"}


def test_bench_counts_the_cycles_that_inspect_estimates(tercel, engine):
    (plan,) = tercel.json("inspect", engine, "--device", "fpga-sim")
    (run,) = tercel.json("bench", engine, "--device", "fpga-sim", "--layers")
    layers = [layer for layer in run["layers"] if layer["device"] == "fpga-sim"]
    assert run["cycles"] == sum(layer["cycles"] for layer in layers) == pytest.approx(plan["estimated_cycles"], rel=0.1)
    assert run["moved_bytes"] == sum(layer["moved_bytes"] for layer in layers) < 10 * run["cycles"]
    assert run["utilisation"] == pytest.approx(plan["int8_flops"] / 2 / 1024 / run["cycles"])
    assert run["core_ms"] == pytest.approx(run["cycles"] / 250e3)
    assert "cycles" not in tercel.json("bench", engine, "--device", "fpga-model", "--runs", 1)[0]


@pytest.mark.parametrize(
    ("saving", "figure"),
    [("shared-concat", "moved_bytes"), ("buffer-reuse", "arena_bytes"), ("on-chip-reuse", "moved_bytes")],
)
def test_each_saving_saves(tercel, engine, saving, figure):
    options = ["inspect", engine, "--device", "fpga-model", "--set", "fpga.design=zybo"]
    assert tercel.json(*options)[0][figure] < tercel.json(*options, "--set", f"fpga.{saving}=off")[0][figure]


def test_refusals(tercel, detector, engine):
    def refusal(model, *options):
        return tercel.error("bench", model, "--device", "fpga-sim", *options)

    assert "--calibration" in refusal(detector)
    assert "only in int8" in refusal(detector, "--precision", "fp32")
    assert "fpga.design" in refusal(engine, "--set", "fpga.desing=zybo")
    assert "ultra96" in refusal(engine, "--set", "fpga.design=zedboard")
    assert "bus error" in refusal(engine, "--set", "fpga.mishap=write-error")
    assert "too small" in refusal(engine, "--set", "fpga.buffer-mib=1", "--shape", "64x3x48x48")


def test_yolox_nano_finds_the_dog_on_the_rtl(tercel, shared, tmp_path):
    for image in sorted((shared / "data/coco/val2017").iterdir())[:16]:
        (tmp_path / image.name).symlink_to(image)
    model, engine = shared / "models/yolox-nano/yolox_nano.onnx", tmp_path / "nano.tercel"
    tercel("build", model, "-o", engine, "--device", "fpga-model", "--calibration", tmp_path)
    dog = shared / "data/photos/darknet/dog.jpg"
    (report,) = tercel.json("inspect", engine, "--image", dog, "--device", "fpga-sim")
    assert "Copy" not in [step["operator"] for step in report["steps"]]
    options = ["detect", engine, dog, "--threshold", 0.5, "--device"]
    rtl, twin = (tercel.json(*options, device)[0]["detections"] for device in ("fpga-sim", "fpga-model"))
    assert rtl == twin and sorted(found["label"] for found in rtl) == ["bicycle", "car", "dog"]
