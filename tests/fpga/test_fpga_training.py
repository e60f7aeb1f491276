"""The FPGA's training core through the command line."""

import struct

import numpy as np
import onnx
import pytest
import tiny_models
from formats.agreement import assert_agree, onnx_runtime
from onnx import numpy_helper
from PIL import Image

SHAPE = (1, 1, 28, 28)
PLAIN_SGD = ("--batch", 1, "--optimiser", "sgd", "--momentum", 0, "--weight-decay", 0)


@pytest.fixture(scope="module")
def bars(tmp_path_factory):
    """Three classes, each a bar at its own height."""
    folder, random = tmp_path_factory.mktemp("bars"), np.random.default_rng(0)
    labels = np.arange(60, dtype=np.uint8) % 3
    images = np.zeros((60, 28, 28), np.uint8)
    for image, label in zip(images, labels, strict=True):
        image[4 + 8 * label : 7 + 8 * label, 4:24] = random.integers(100, 255, (3, 20))
    (folder / "train-images-idx3-ubyte").write_bytes(struct.pack(">4I", 0x803, *images.shape) + images.tobytes())
    (folder / "train-labels-idx1-ubyte").write_bytes(struct.pack(">2I", 0x801, 60) + labels.tobytes())
    Image.fromarray(images[2]).save(folder.parent / "low.png")
    return folder


def save_network(path, between="Relu", hidden=19, stem=False):
    """Dense layers as PyTorch and as Keras export them."""
    net = tiny_models.Net(shape=SHAPE)

    def weights(*shape):
        return net.random.normal(size=shape) / np.sqrt(max(shape))

    x = net.Conv("images", weights(1, 1, 1, 1)) if stem else "images"
    x = net.Gemm(net.Flatten(x), weights(hidden, 784), weights(hidden), transB=1)
    x = net.Relu(getattr(net, between)(x)) if between == "Dropout" else getattr(net, between)(x)
    net.nodes[-1].name = "between"
    x = net.Relu(net.Add(net.MatMul(x, weights(hidden, 11)), weights(11)))
    return net.save(path, {"scores": net.Softmax(net.MatMul(x, weights(11, 3)))})


def weights_of(path):
    return [numpy_helper.to_array(tensor) for tensor in onnx.load(path).graph.initializer]


@pytest.mark.parametrize("precision", ["fp32", "e6m9"])
def test_the_rtl_writes_the_twins_file(tercel, bars, tmp_path, precision):
    options = ["train", "digits", bars, "--steps", 3, "--precision", precision, "--set", "fpga.stalls=2"]
    rtl, twin = (
        tercel.json(*options, "-o", tmp_path / f"{d}.onnx", "--device", d)[0] for d in ("fpga-sim", "fpga-model")
    )
    assert (tmp_path / "fpga-sim.onnx").read_bytes() == (tmp_path / "fpga-model.onnx").read_bytes()
    assert 0 < rtl["forward_cycles"] < rtl["backward_cycles"] and "forward_cycles" not in twin


def test_digits_learn_and_classify_on_the_core(tercel, bars, tmp_path):
    model, image = tmp_path / "bars.onnx", bars.parent / "low.png"
    assert tercel.json("train", "digits", bars, "-o", model, "--device", "fpga-model")[0]["accuracy"] == 1
    cpu, rtl, twin = (
        tercel.json("classify", model, image, "--device", d)[0]["classes"] for d in ("cpu", "fpga-sim", "fpga-model")
    )
    assert rtl == twin and rtl[0]["class"] == 2 and rtl[0]["score"] == pytest.approx(cpu[0]["score"], abs=1e-5)
    (plan,) = tercel.json("inspect", model, "--device", "fpga-sim")
    assert [step["kernel"] for step in plan["steps"] if step["device"] == "fpga-sim"] == ["784-256-256-10"]


@pytest.mark.parametrize("frozen", [False, True])
def test_it_learns_what_the_cpu_does(tercel, bars, tmp_path, frozen):
    model = save_network(tmp_path / "start.onnx", stem=frozen)
    options = ["train", model, bars, "--steps", 40, "--learning-rate", 0.02, *PLAIN_SGD, *["--freeze"] * frozen]
    for device in ("cpu", "fpga-model"):
        tercel(*options, "--validation", 0, "-o", tmp_path / f"{device}.onnx", "--device", device)
    for cpu, twin in zip(weights_of(tmp_path / "cpu.onnx"), weights_of(tmp_path / "fpga-model.onnx"), strict=True):
        np.testing.assert_allclose(twin, cpu, atol=1e-5)
    before, after = ({w.shape: w for w in weights_of(path)}[11, 3] for path in (model, tmp_path / "fpga-model.onnx"))
    assert np.abs(after - before).max() > 1e-3


def test_a_checkpoint_of_the_rtl_goes_on_on_the_twin(tercel, bars, tmp_path):
    options = ["train", "digits", bars, "--steps", 200]
    tercel(*options, "-o", tmp_path / "whole.onnx", "--device", "fpga-model")
    (part,) = tercel.json(*options, "-o", tmp_path / "parts.onnx", "--device", "fpga-sim", "--stop-after", 0.001)
    tercel(*options, "-o", tmp_path / "parts.onnx", "--device", "fpga-model")
    assert 0 < part["steps"] < 200
    assert (tmp_path / "parts.onnx").read_bytes() == (tmp_path / "whole.onnx").read_bytes()


@pytest.mark.parametrize("between", ["Relu", "Tanh"])
def test_dense_networks_run_in_floats(run_model, tmp_path, between):
    model = save_network(tmp_path / "model.onnx", between)
    sample = [np.random.default_rng(1).normal(size=SHAPE).astype(np.float32)]
    wanted = onnx_runtime(model, sample)
    assert_agree(run_model(model, sample, "--device", "fpga-sim"), wanted, 1e-5)
    assert_agree(run_model(model, sample, "--device", "fpga-sim", "--set", "fpga.design=zybo_train16"), wanted, 2e-2)


def test_inspect_counts_the_float_multipliers(tercel, tmp_path):
    (plan,) = tercel.json("inspect", save_network(tmp_path / "model.onnx", "Relu"), "--device", "fpga-model")
    assert 0 < plan["utilisation"] <= 1


def test_refusals(tercel, bars, tmp_path):
    def refusal(network, *options):
        return tercel.error("train", network, bars, "-o", tmp_path / "out.onnx", "--device", "fpga-sim", *options)

    model = tmp_path / "model.onnx"
    message = refusal(save_network(model, "Tanh"))
    assert "between" in message and "dense layers with ReLUs" in message and "Tanh" in message
    assert "Dropout" in refusal(save_network(model, "Dropout"))
    assert "Conv" in refusal(save_network(model, stem=True))
    assert "holds 16384 numbers" in refusal(save_network(model, hidden=7801))
    assert "--batch 2" in refusal("digits", "--batch", 2)
    assert "plain SGD" in refusal("digits", "--optimiser", "adamw")
    assert "plain SGD" in refusal("digits", "--momentum", 0.9)
    assert "fpga-model has every format" in refusal("digits", "--precision", "e5m10")
    assert "--precision chooses" in refusal("digits", "--set", "fpga.design=zybo_train16")
    assert "rounds to nearest" in refusal("digits", "--precision", "e6m9", "--set", "rounding=zero")
    assert "NaN" in refusal("digits", "--learning-rate", 1e30, "--steps", 5)
