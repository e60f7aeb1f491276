import subprocess

import numpy as np
import onnx
import pytest
from conformance.models import floats, model, node
from onnx import helper


def test_the_custom_operator_example(tercel, tmp_path):
    network = model(
        [node("Gamma", ["x"], ["g"], domain="com.example", gamma=2.0), node("Neg", ["g"], ["y"])],
        {"x": floats([0] * 5)},
    )
    network.opset_import.append(helper.make_opsetid("com.example", 1))
    onnx.save(network, tmp_path / "gamma.onnx")
    printed = subprocess.check_output([tercel.binary.with_name("custom_operator"), tmp_path / "gamma.onnx"], text=True)
    assert np.float32(printed.split()) == pytest.approx(-(np.linspace(0, 1, 5) ** 2))
    assert "com.example.Gamma" in tercel.error("inspect", tmp_path / "gamma.onnx")
