import csv

import numpy as np
import pytest
from formats.agreement import onnx_runtime

QUICKLY = ["--seconds", 0.01]


@pytest.fixture
def sample(samples, tmp_path):
    np.save(tmp_path / "x.npy", samples[-1])
    return tmp_path / "x.npy"


def test_a_device_agrees_with_the_reference(tercel, network, sample, device):
    (report,) = tercel.json("compare", network, "--device", device, "--against", "reference", "-i", sample, *QUICKLY)
    assert report["first_diverging"] is None and report["output_error"] < 1e-4 and len(report["nodes"]) > 10
    assert all(0 < side["p10_ms"] <= side["median_ms"] <= side["p90_ms"] for side in report["latency"])


def test_only_the_altered_node_has_an_error_of_its_own(tercel, network, altered, samples, sample):
    path, name = altered
    (report,) = tercel.json("compare", path, "--against-model", network, "-i", sample, *QUICKLY)
    assert report["first_diverging"] == name
    assert [node["name"] for node in report["nodes"] if node["own_error"] > 1e-4] == [name]
    assert report["nodes"][-1]["accumulated_error"] > 0.01
    [actual], [expected] = (onnx_runtime(model, [samples[-1]]) for model in (path, network))
    assert report["output_error"] == pytest.approx(np.linalg.norm(actual - expected) / np.linalg.norm(expected), 1e-3)


def test_quantisation_counts_towards_its_layer(tercel, network, calibration, sample):
    (report,) = tercel.json(
        "compare", network, "--precision", "int8", "--calibration", calibration, "-i", sample, *QUICKLY
    )
    errors = [node["own_error"] for node in report["nodes"] if node["operator"] == "Conv"]
    assert len(errors) == 5 and 1e-3 < max(errors) < 0.03


def test_detections_gained_and_lost(tercel, shared, coco):
    model, dog = shared / "models/yolox-nano/yolox_nano.onnx", shared / "data/photos/darknet/dog.jpg"
    (same,) = tercel.json("compare", model, "--image", dog, "--at", 0.5, *QUICKLY)
    assert (same["baseline_detections"], same["gained"], same["lost"]) == (3, 0, 0)
    (blind,) = tercel.json("compare", model, "--image", dog, "--at", 0.5, "--precision", "e8m1", *QUICKLY)
    assert {row["label"] for row in blind["changes"] if row["change"] == "lost"} == {"dog", "bicycle", "car"}
    (scored,) = tercel.json("compare", model, coco, "--limit", 20, "--precision", "half", *QUICKLY)
    assert scored["baseline_map"] == tercel.json("eval", model, coco, "--limit", 20)[0]["map"]
    assert scored["loss"] == scored["baseline_map"] - scored["map"]


def test_sweep_finds_the_cheapest_format(tercel, run_model, network, samples, sample, tmp_path):
    (report,) = tercel.json("sweep", network, "-i", sample, "--noise", "-o", tmp_path / "formats.csv")
    [exact] = onnx_runtime(network, [samples[-1]])

    def error(*options):
        return np.linalg.norm(run_model(network, [samples[-1]], *options)[0] - exact) / np.linalg.norm(exact)

    assert [row["fraction_bits"] for row in report["formats"]] == list(range(2, 21))
    assert report["formats"][3]["error"] == pytest.approx(error("--precision", "e8m5"), 1e-3)
    exponent, fraction = map(int, report["cheapest"][1:].split("m"))
    assert error("--precision", report["cheapest"]) <= 0.01 < error("--precision", f"e8m{fraction - 1}")
    assert not error("--precision", f"e{exponent - 1}m{fraction}") <= 0.01
    settings = [f"--set=format.{layer['name']}={layer['format']}" for layer in report["layers"]]
    assert len(settings) == 6 and error(*settings) <= 0.01 and report["mean_fraction_bits"] <= fraction
    noisy = [row["error"] for row in report["noise"] if row["format"] == "fp32"]
    assert noisy[0] == 0 and noisy == sorted(noisy)
    with (tmp_path / "formats.csv").open() as file:
        assert [row["format"] for row in csv.DictReader(file)] == [row["format"] for row in report["formats"]]


def test_sweep_on_a_data_set(tercel, shared):
    model, digits = shared / "models/mnist-cntk/mnist.onnx", shared / "data/mnist"
    (report,) = tercel.json("sweep", model, digits, "--limit", 200, "--from", 1, "--to", 6)
    cheapest = tercel.json("eval", model, digits, "--limit", 200, "--precision", report["cheapest"])[0]["accuracy"]
    assert report["formats"][0]["loss"] > 0.01 >= report["fp32"] - cheapest
