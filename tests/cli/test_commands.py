import json
import re
from pathlib import Path

import numpy as np
import pytest
import tiny_models
from PIL import Image


@pytest.fixture
def model(tmp_path):
    return tiny_models.one_box(tmp_path)


@pytest.fixture
def image(tmp_path):
    Image.new("RGB", (64, 64)).save(tmp_path / "image.png")
    return tmp_path / "image.png"


def test_every_command_has_an_example_and_is_documented(tercel):
    commands = re.findall(r"^  (\w+)  ", tercel("--help").stdout.split("Subcommands:")[1], re.MULTILINE)
    manual = "".join(page.read_text() for page in (Path(__file__).parents[2] / "docs").glob("*.md"))
    assert {"detect", "run", "bench", "inspect"} <= set(commands)
    for command in commands:
        text = tercel(command, "--help").stdout
        assert f"Examples:\n  tercel {command} " in text
        assert [option for option in re.findall(r"--[a-z-]+", text) if option not in manual] == []


@pytest.mark.parametrize(
    "arguments",
    [
        "",
        "frobnicate",
        "detect",
        "detect m.onnx",
        "detect m.onnx a.jpg --threshold 2",
        "detect m.onnx a.jpg --iou nan",
        "run m.onnx",
        "bench m.onnx --threads 1.5",
        "bench m.onnx --shape 1xa",
        "bench m.onnx --what",
        "bench m.onnx --log-level loud",
    ],
)
def test_wrong_call_has_status_2(tercel, arguments):
    process = tercel(*arguments.split(), status=2)
    assert process.stdout == "" and len(process.stderr.splitlines()) == 1


@pytest.mark.parametrize("name", ["missing.onnx", "empty.onnx", "cut.onnx", "net.cfg"])
def test_bad_model_gives_one_message(tercel, tmp_path, model, image, name):
    (tmp_path / "empty.onnx").touch()
    (tmp_path / "cut.onnx").write_bytes(tiny_models.yolov8(tmp_path / "whole.onnx").read_bytes()[:5000])
    (tmp_path / "net.weights").write_bytes((tmp_path / "net.weights").read_bytes()[:-8])
    (message,) = tercel("detect", tmp_path / name, image, status=1).stderr.splitlines()
    assert Path(name).stem in message


def test_unsupported_operators_are_listed_together(tercel, tmp_path, image):
    net = tiny_models.Net()
    message = tercel.error("detect", net.save(tmp_path / "m.onnx", {"y": net.Twirl(net.Frobnicate("images"))}), image)
    assert "Twirl" in message and "Frobnicate" in message


def test_absent_device_is_an_error(tercel, model, image, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert "cuda" in tercel.error("detect", model, image, "--device", "cuda").lower()
    assert "abacus" in tercel.error("detect", model, image, "--device", "abacus")


def test_config_sets_any_option_and_the_command_line_wins(tercel, tmp_path, model, image):
    options = {
        "model": str(model),
        "input": [str(image)],
        "threshold": 0.2,
        "json": True,
        "shape": [1, 3, 32, 32],
        "set": {"labels": "cow"},
        "log_level": "error",
        "runs": 3,
    }
    (tmp_path / "options.json").write_text("\ufeff" + json.dumps(options))
    assert json.loads(tercel("detect", "--config", tmp_path / "options.json").stdout)["detections"][0]["label"] == "cow"
    assert tercel.json("detect", "--config", tmp_path / "options.json", "--threshold", 0.3)[0]["detections"] == []


@pytest.mark.parametrize(("text", "cause"), [('{"treshold": 1}', "treshold"), ("{", "line 1"), ("[]", "object")])
def test_bad_config(tercel, tmp_path, model, image, text, cause):
    (tmp_path / "options.json").write_text(text)
    assert cause in tercel.error("detect", model, image, "--config", tmp_path / "options.json")


def test_log_file_and_level(tercel, tmp_path, model):
    assert "nowhere.png" in tercel.error("detect", model, "nowhere.png", "--log-file", tmp_path / "log")
    assert "nowhere.png" in (tmp_path / "log").read_text()
    assert tercel("detect", model, "nowhere.png", "--log-level", "off", status=1).stderr == ""


def test_run_gives_darknets_raw_head(run_model, tmp_path, device):
    cfg = "[net] width=1 height=1 channels=6 / [region] num=1 classes=1 softmax=1 anchors=1,1"
    batch = np.arange(12, dtype=np.float32).reshape(2, 6, 1, 1)
    (output,) = run_model(tiny_models.darknet(tmp_path, cfg, []), [batch], "--shape", "2x6x1x1", "--device", device)
    np.testing.assert_array_equal(output, batch)


def test_run_never_overwrites_an_input(tercel, tmp_path, model):
    np.save(tmp_path / "0.npy", np.zeros((1, 3, 32, 32), np.float32))
    assert "would overwrite" in tercel.error("run", model, "--input", tmp_path / "0.npy", "-o", tmp_path)


@pytest.mark.parametrize("whole_frame", [False, True])
def test_bench(tercel, model, image, device, whole_frame):
    options = ["--image", image] if whole_frame else []
    (result,) = tercel.json("bench", model, "--runs", 7, "--layers", "--device", device, *options)
    assert result["runs"] == 7 and 0 < result["min_ms"] <= result["median_ms"] <= result["p99_ms"] <= result["max_ms"]
    assert list(result["stages"]) == ["upload", "preprocess", "network", "postprocess", "download"]
    assert result["stages"]["network"] > 0
    assert ("DetectBoxes" in [layer["operator"] for layer in result["layers"]]) == whole_frame


def test_inspect(tercel, model, device):
    (result,) = tercel.json("inspect", model, "--device", device)
    assert (result["parameters"], result["flops"]) == (24, 2 * 6 * 3)
    assert result["outputs"][0]["shape"] == "1x6x1x1" and list(result["placement"]) == [device]
    assert bool(result["passes"]) == (device != "reference")
    assert "1x3x32x32" in tercel("inspect", model).stdout
