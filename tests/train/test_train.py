import gzip
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper
from PIL import Image


def run_onnx(path, array):
    session = onnxruntime.InferenceSession(path)
    return session.run(None, {session.get_inputs()[0].name: array.astype(np.float32)})


def weights_of(path):
    return {tensor.name: numpy_helper.to_array(tensor) for tensor in onnx.load(path).graph.initializer}


def read_idx(folder):
    images, labels = (gzip.decompress(path.read_bytes()) for path in sorted(folder.glob("t10k*")))
    return np.frombuffer(images, np.uint8, offset=16).reshape(-1, 1, 28, 28), np.frombuffer(labels, np.uint8, offset=8)


def test_digits_reach_98_percent_in_onnx_runtime_too_and_are_read_from_paper(tercel, shared, tmp_path):
    model = tmp_path / "digits.onnx"
    [result] = tercel.json("train", "digits", shared / "data/mnist", "-o", model, "--epochs", 4)
    images, labels = read_idx(shared / "data/mnist")
    assert result["accuracy"] >= 0.98
    assert np.mean(run_onnx(model, images)[0].argmax(1) == labels) == pytest.approx(result["accuracy"], abs=1e-4)
    assert tercel.json("eval", model, shared / "data/mnist")[0]["accuracy"] == pytest.approx(
        result["accuracy"], abs=1e-4
    )

    Image.fromarray(images[0, 0]).save(tmp_path / "chalk.png")
    Image.fromarray(255 - images[1, 0]).resize((84, 84), Image.BILINEAR).save(tmp_path / "ink.png")
    found = tercel.json("classify", model, tmp_path / "chalk.png", tmp_path / "ink.png")
    assert [frame["classes"][0]["class"] for frame in found] == list(labels[:2])


@pytest.mark.parametrize(("where", "precision"), [("cpu", "fp32"), ("cpu", "e5m2"), ("cuda", "fp32"), ("cuda", "half")])
def test_digits_learn_and_report(tercel, bars, tmp_path, where, precision):
    if where == "cuda" and not Path("/dev/nvidiactl").exists():
        pytest.skip("this machine has no NVIDIA GPU")
    model, page = tmp_path / "digits.onnx", tmp_path / "loss.html"
    options = ["--device", where, "--precision", precision, "--steps", 40, "--batch", 16, "--report", page]
    [result] = tercel.json("train", "digits", bars, "-o", model, *options)
    assert (result["training_examples"], result["validation_examples"], result["test_examples"]) == (570, 30, 100)
    assert result["accuracy"] > 0.9
    onnx.checker.check_model(model, full_check=True)
    assert "validation" in page.read_text()
    assert not list(tmp_path.glob("*checkpoint*"))


def test_the_seed_and_the_emulated_format_decide_the_weights(tercel, bars, tmp_path):
    def trained(*options):
        tercel("train", "digits", bars, "-o", tmp_path / "digits.onnx", "--steps", 3, "--batch", 8, *options)
        return (tmp_path / "digits.onnx").read_bytes()

    assert trained() == trained() != trained("--seed", 1)
    assert trained() != trained("--precision", "e5m2") != trained("--precision", "e5m2", "--set", "accumulator=fp32")


@pytest.mark.parametrize("variant", ["classic", "linear", "categorical"])
def test_pilots_learn_and_ignore_what_is_cropped(tercel, stripes, tmp_path, variant):
    model = tmp_path / "pilot.onnx"
    options = ["--variant", variant, "--crop", "30,10", "--steps", 150, "--batch", 8]
    [result] = tercel.json("train", "pilot", stripes, "-o", model, *options)
    assert result["steering_error"] < result["steering_error_of_mean"] / 3

    held_out = np.stack([np.asarray(Image.open(stripes / f"{index}.png")) for index in range(80, 100)])
    frames = held_out.transpose(0, 3, 1, 2) / 255
    frames[:, :, :30] = frames[:, :, 110:] = 9
    outputs = run_onnx(model, frames)
    steering = outputs[0].argmax(1) / 7 - 1 if variant == "categorical" else outputs[0][:, 0].clip(-1, 1)
    truth = np.random.default_rng(0).uniform(-1, 1, 100)[80:]
    assert np.mean((steering - truth) ** 2) == pytest.approx(result["steering_error"], rel=1e-3)


def test_damaged_records_are_counted(tercel, stripes, tmp_path):
    (stripes / "3.png").unlink()
    (stripes / "4.png").write_bytes((stripes / "4.png").read_bytes()[:200])
    (stripes / "record_99.json").write_text('{"user/angle": 0.')
    (stripes / "exclude.json").write_text("[7, 8]")
    [result] = tercel.json("train", "pilot", stripes, "-o", tmp_path / "pilot.onnx", "--epochs", 1, "--batch", 8)
    assert [result[key] for key in ("deleted", "torn", "missing", "damaged")] == [2, 1, 1, 1]


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_run_that_is_killed_and_resumed_ends_with_the_same_weights(tercel, stripes, tmp_path, stop):
    def command(name):
        options = ["--variant", "categorical", "--steps", 400, "--batch", 4, "--patience", 0]
        return ["train", "pilot", stripes, "-o", tmp_path / f"{name}.onnx", *options]

    process = subprocess.Popen([tercel.binary, *map(str, command("broken"))], stderr=subprocess.DEVNULL)
    while not (tmp_path / "broken.checkpoint.tercel").exists() and process.poll() is None:
        time.sleep(0.01)
    process.send_signal(stop)
    assert process.wait() != 0

    assert "--resume" in tercel.error(*command("broken"), "--seed", 1)
    assert "resuming" in tercel(*command("broken")).stderr
    tercel(*command("whole"))
    assert (tmp_path / "broken.onnx").read_bytes() == (tmp_path / "whole.onnx").read_bytes()


def test_a_loss_of_nan_keeps_the_last_good_checkpoint(tercel, bars, tmp_path):
    command = ["train", "digits", bars, "-o", tmp_path / "digits.onnx", "--steps", 100]
    tercel(*command, "--stop-after", 1e-9)
    checkpoint = tmp_path / "digits.checkpoint.tercel"
    good = checkpoint.read_bytes(), (tmp_path / "digits.onnx").read_bytes()
    assert "NaN" in tercel.error(*command, "--resume", "--learning-rate", 1e30)
    assert (checkpoint.read_bytes(), (tmp_path / "digits.onnx").read_bytes()) == good
    assert 0 <= tercel.json("eval", checkpoint, bars)[0]["accuracy"] < 0.9
    assert tercel.json(*command)[0]["accuracy"] > 0.9


def test_training_stops_early_and_keeps_the_best(tercel, bars, tmp_path):
    options = ["--steps", 1000, "--learning-rate", 0, "--validate-every", 2, "--patience", 3]
    [result] = tercel.json("train", "digits", bars, "-o", tmp_path / "digits.onnx", *options)
    assert (result["best_step"], result["steps"]) == (2, 8)


@pytest.mark.parametrize("freeze", [False, True])
def test_fine_tuning_replaces_the_head_of_a_model_exported_for_one_image(tercel, tmp_path, freeze):
    random = np.random.default_rng(0)
    constants = {"filters": random.normal(size=(8, 3, 3, 3)), "dense": random.normal(size=(5, 8)), "bias": np.zeros(5)}
    nodes = [
        helper.make_node("Conv", ["image", "filters"], ["sums"]),
        helper.make_node("Relu", ["sums"], ["features"]),
        helper.make_node("GlobalAveragePool", ["features"], ["means"]),
        helper.make_node("Reshape", ["means", "row"], ["flat"]),
        helper.make_node("Gemm", ["flat", "dense", "bias"], ["logits"], transB=1),
    ]
    initialisers = [numpy_helper.from_array(value.astype(np.float32), name) for name, value in constants.items()]
    image, logits = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)
        for name, shape in [("image", [1, 3, 16, 16]), ("logits", [1, 5])]
    )
    graph = helper.make_graph(
        nodes, "small", [image], [logits], [*initialisers, numpy_helper.from_array(np.array([1, -1]), "row")]
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), tmp_path / "small.onnx")
    for colour in "red", "green", "blue":
        (tmp_path / "lamps" / colour).mkdir(parents=True)
        for index in range(10):
            Image.new("RGB", (20 + index, 30), colour).save(tmp_path / "lamps" / colour / f"{index}.jpg")

    options = ["--freeze"] if freeze else ["--learning-rate", 0.003]
    [result] = tercel.json(
        "train", tmp_path / "small.onnx", tmp_path / "lamps", "-o", tmp_path / "lamps.onnx", *options
    )
    assert result["accuracy"] == 1
    assert (
        tercel.json("classify", tmp_path / "lamps.onnx", tmp_path / "lamps/green/9.jpg")[0]["classes"][0]["label"]
        == "green"
    )
    onnx.checker.check_model(tmp_path / "lamps.onnx", full_check=True)
    assert np.allclose(weights_of(tmp_path / "lamps.onnx")["filters"], constants["filters"]) == freeze


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("digitz {bars}", 2, "digitz"),
        ("digits {bars} --crop 4", 2, "--crop"),
        ("digits {bars} --steps 1 --epochs 1", 2, "--epochs"),
        ("digits {bars} --learning-rate fast", 2, "--learning-rate"),
        ("digits {bars} --precision int8", 1, "quantise"),
        ("digits {bars}/absent", 1, "absent"),
        ("pilot {bars}", 1, "tub"),
        ("pilot {bars} --crop 60", 1, "77x77"),
    ],
)
def test_refusals(tercel, bars, tmp_path, arguments, status, message):
    assert (
        message
        in tercel("train", *arguments.format(bars=bars).split(), "-o", tmp_path / "x.onnx", status=status).stderr
    )
    assert not (tmp_path / "x.onnx").exists()
