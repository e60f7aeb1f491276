"""eval and sweep of a pilot on a tub."""

import json

import numpy as np
import pytest
import tiny_models
import tiny_pilots
from PIL import Image

REDS = np.arange(20) * 12
STEERING = np.sin(np.arange(20))


@pytest.fixture
def tub(tmp_path):
    for number, (red, steering) in enumerate(zip(REDS, STEERING, strict=True)):
        Image.new("RGB", (160, 120), (red, 51, 0)).save(tmp_path / f"{number}.png")
        record = {"cam/image_array": f"{number}.png", "user/angle": steering, "user/throttle": 0}
        (tmp_path / f"record_{number}.json").write_text(json.dumps(record))
    return tmp_path


@pytest.fixture
def red_pilot(tmp_path):
    """Steers by the red, and opens the throttle by the green."""
    net = tiny_models.Net(tiny_pilots.FRAME)
    colour = net.ReduceMean("images", axes=[2, 3], keepdims=0)
    return net.save(tmp_path / "pilot.onnx", {"controls": net.MatMul(colour, np.eye(3, 2))})


def test_the_figures_are_those_of_numpy(tercel, tub, red_pilot):
    (tub / "record_20.json").write_text('{"cam/ima')
    process = tercel("eval", red_pilot, tub, "--json")
    report, squares = json.loads(process.stdout), (REDS / 255 - STEERING) ** 2
    assert "skipped 1 torn line" in process.stderr
    expected = {
        "steering_rmse": squares.mean() ** 0.5,
        "relative_steering_mse": squares.mean() / STEERING.var(),
        "steering_mae": (squares**0.5).mean(),
        "accuracy": (np.round(REDS / 255 * 7) == np.round(STEERING * 7)).mean(),
        "throttle_mse": 0.04,
        "frames": 20,
        "torn": 1,
    }
    assert {name: report[name] for name in expected} == pytest.approx(expected, rel=1e-3)
    assert report["fifths"][-1]["relative_steering_mse"] == pytest.approx(
        squares[16:].mean() / STEERING[16:].var(), rel=1e-3
    )


def test_a_sweep_loses_when_the_error_rises(tercel, tub, red_pilot):
    for number, red in enumerate(REDS):
        record = json.loads((tub / f"record_{number}.json").read_text())
        (tub / f"record_{number}.json").write_text(json.dumps(record | {"user/angle": red / 255}))
    process = tercel("sweep", red_pilot, tub, "--to", 8, "--tolerance", 0.003, "--json")
    report = json.loads(process.stdout)
    assert "ImageNet" not in process.stderr
    fraction, exponent = np.frexp(REDS / 255)
    bits = np.arange(2, 9)[:, None]
    rounded = np.ldexp(np.round(fraction * 2 ** (bits + 1)), exponent - bits - 1)
    losses = np.sqrt(np.mean((rounded - REDS / 255) ** 2, axis=1))
    assert [row["loss"] for row in report["formats"]] == pytest.approx(losses, abs=2e-4)
    assert report["cheapest"].endswith(f"m{bits[losses <= 0.003].min()}")


@pytest.mark.parametrize(("name", "frames"), [("tub_v1", 100), ("tub_v2", 1000)])
def test_real_tubs(tercel, tmp_path, shared, name, frames):
    tub = shared / "data/donkey" / name
    lines = [line for file in (*tub.glob("record_*"), *tub.glob("*.catalog")) for line in file.read_text().splitlines()]
    steering = np.array([json.loads(line)["user/angle"] for line in lines])
    (report,) = tercel.json("eval", tiny_pilots.constant(tmp_path / "pilot.onnx", [steering.mean(), 0]), tub)
    assert (report["frames"], report["relative_steering_mse"]) == (frames, pytest.approx(1))
