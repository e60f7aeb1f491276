"""Operators that ONNX's pinned node tests do not reach, against NumPy."""

import numpy as np
import pytest
from conformance.models import floats, single

X = np.random.default_rng(0).uniform(-0.9, 2, (2, 3, 4, 6)).astype(np.float32)


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def windowed_attention():
    distance = np.arange(4) - np.arange(4)[:, None]
    scores = 2 * np.tanh(X @ X.swapaxes(2, 3) / np.sqrt(6) / 2)
    return softmax(np.where((distance >= -2) & (distance <= 1), scores, -np.inf)) @ X


@pytest.mark.parametrize(
    ("operator", "operands", "attributes", "expected"),
    [
        ("Log1p", [X * 1e-8], {}, np.log1p(X * 1e-8)),
        ("Expm1", [X * 1e-8], {}, np.expm1(X * 1e-8)),
        ("SwiGLU", [X, X + 1], {"alpha": 2.0}, X / (1 + np.exp(-2 * X)) * (X + 1)),
        ("Gemm", [X, X[0, 0], X[0, 0, 0, :4]], {"transB": 1}, X @ X[0, 0].T + X[0, 0, 0, :4]),
        ("Mod", [X, floats(-0.7)], {}, np.mod(X, floats(-0.7))),
        ("BitShift", [np.int8([-8, -8, 8, 8]), np.int8([1, 9, 1, -1])], {"direction": "RIGHT"}, [-4, -1, 4, 0]),
        ("HammingWindow", [np.array(9)], {"periodic": 0}, np.hamming(9)),
        (
            "SpaceToDepth",
            [X],
            {"blocksize": 2, "mode": "CRD"},
            X.reshape(2, 3, 2, 2, 3, 2).transpose(0, 1, 3, 5, 2, 4).reshape(2, 12, 2, 3),
        ),
        ("Attention", [X, X, X], {"left_window_size": 2, "right_window_size": 1, "softcap": 2.0}, windowed_attention()),
        ("Attention", [X, X, X, np.zeros((4, 4), bool)], {}, 0 * X),
    ],
)
def test_newest_opset(run_model, device, operator, operands, attributes, expected):
    (actual,) = run_model(single(operator, *operands, opset=29, **attributes), operands[:1], "--device", device)
    np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-5 * np.abs(expected).max())


@pytest.mark.parametrize(
    ("operator", "x", "attributes", "mean", "deviation"),
    [
        ("RandomUniformLike", np.zeros(40000, np.float32), {"low": 1.0, "high": 4.0}, 2.5, 3 / np.sqrt(12)),
        ("RandomNormalLike", np.zeros(40000, np.float32), {"mean": -1.0, "scale": 2.0}, -1, 2),
        ("Bernoulli", np.full(40000, 0.2, np.float32), {}, 0.2, 0.4),
        ("Multinomial", np.log(floats([[1, 2, 1]])), {"sample_size": 40000}, 1, np.sqrt(0.5)),
    ],
)
def test_random_numbers_repeat_and_have_their_distribution(run_model, operator, x, attributes, mean, deviation):
    network = single(operator, x, opset=22, **attributes)
    (first,), (second,) = run_model(network, [x]), run_model(network, [x], "--device", "reference")
    assert (first == second).all()
    assert (first.mean(), first.std()) == pytest.approx((mean, deviation), abs=0.02 * deviation)
