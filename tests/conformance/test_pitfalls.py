"""Faults that other runtimes have shipped, with the values that ONNX's specification gives."""

import numpy as np
import pytest
from conformance.models import floats, integers, model, node, single


@pytest.fixture(params=["fp32", "half"])
def check(request, run_model, device):
    if (device, request.param) == ("reference", "half"):
        pytest.skip("the reference has only fp32")

    def run(network, inputs, *expected):
        outputs = run_model(network, inputs, "--device", device, "--precision", request.param)
        for actual, wanted in zip(outputs, expected, strict=True):
            np.testing.assert_allclose(
                actual, wanted, rtol=2e-3 if request.param == "half" else 1e-5, atol=1e-4, strict=True
            )

    return run


def row(*values):
    return floats(values, (1, 1, 1, -1))


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ("half_pixel", [0, 3, 9, 12]),
        ("pytorch_half_pixel", [0, 3, 9, 12]),
        ("asymmetric", [0, 6, 12, 12]),
        ("align_corners", [0, 4, 8, 12]),
    ],
)
@pytest.mark.parametrize(("opset", "absent"), [(11, floats([])), (13, None)])
def test_linear_resize(check, mode, expected, opset, absent):
    x = row(0, 12)
    network = single(
        "Resize",
        x,
        absent,
        absent,
        integers([1, 1, 1, 4]),
        opset=opset,
        mode="linear",
        coordinate_transformation_mode=mode,
    )
    check(network, [x], row(*expected))


def test_ceil_mode_starts_no_window_in_the_padding(check):
    x = row(1, 2, 3, 4, 5)
    check(
        single("MaxPool", x, opset=14, kernel_shape=[1, 3], strides=[1, 3], pads=[0, 1, 0, 1], ceil_mode=1),
        [x],
        row(2, 5),
    )


def test_same_padding_follows_the_dilated_kernel(check):
    x = row(1, 2, 3, 4, 5)
    check(single("Conv", x, row(1, 1, 1), dilations=[1, 2], auto_pad="SAME_UPPER"), [x], row(4, 6, 9, 6, 8))


def test_output_padding_is_computed(check):
    x = row(1, 2)
    network = single("ConvTranspose", x, row(1, 10, 100), strides=[1, 2], pads=[0, 1, 0, 1], output_padding=[0, 1])
    check(network, [x], row(10, 102, 20, 200))


def test_grouped_transposed_convolution(check):
    x = floats([1, 2, 3], (1, 3, 1, 1))
    network = single("ConvTranspose", x, np.ones((3, 1, 4, 4), np.float32), group=3, strides=[2, 2], pads=[1, 1, 1, 1])
    check(network, [x], np.broadcast_to(x, (1, 3, 2, 2)))


def test_focus_order(check):
    x = floats([1, 2, 3, 4], (1, 1, 2, 2))
    constants = {f"start{i}": integers(start) for i, start in enumerate([[0, 0], [1, 0], [0, 1], [1, 1]])}
    constants |= {"ends": integers([2**63 - 1] * 2), "axes": integers([2, 3]), "steps": integers([2, 2])}
    nodes = [node("Slice", ["x", f"start{i}", "ends", "axes", "steps"], [f"s{i}"]) for i in range(4)]
    nodes.append(node("Concat", ["s0", "s1", "s2", "s3"], ["y"], axis=1))
    check(model(nodes, {"x": x}, constants=constants), [x], floats([1, 3, 2, 4], (1, 4, 1, 1)))


def test_broadcast_reaches_every_row(check):
    a, b = floats([[1, 2, 3], [4, 5, 6]]), floats([[10, 20, 30]])
    check(model([node("Add", ["a", "b"], ["y"])], {"a": a, "b": b}), [a, b], floats([[11, 22, 33], [14, 25, 36]]))


def test_constant_first_operand(check):
    x = floats([0, 1, 2, 3, 4])
    check(
        model([node("Sub", ["c", "x"], ["y"])], {"x": x}, constants={"c": floats([1])}), [x], floats([1, 0, -1, -2, -3])
    )


def test_concat_keeps_a_constant(check):
    x = row(1, 2)
    check(single("Concat", x, row(7, 8), axis=1), [x], floats([1, 2, 7, 8], (1, 2, 1, 2)))


@pytest.mark.parametrize(("channels", "step"), [(180, 200), (228, 250)])
@pytest.mark.parametrize("first", ["Identity", "Relu"])
def test_concat_of_unaligned_widths(check, channels, step, first):
    parts = {f"x{k}": floats(step * k + np.indices((1, channels, 10, 10))[1]) for k in range(4)}
    nodes = [node(first, [name], [f"{name}_"]) for name in parts]
    nodes.append(node("Concat", [f"{name}_" for name in parts], ["y"], axis=1))
    check(model(nodes, parts), list(parts.values()), np.concatenate(list(parts.values()), 1))


def test_box_decoding_around_a_concat(check):
    d = floats([1, 3], (1, 2, 1))
    nodes = [
        node("Split", ["d"], ["l", "r"], axis=1),
        node("Sub", ["a", "l"], ["p"]),
        node("Add", ["a", "r"], ["q"]),
        node("Add", ["p", "q"], ["sum"]),
        node("Div", ["sum", "two"], ["centre"]),
        node("Sub", ["q", "p"], ["size"]),
        node("Concat", ["centre", "size"], ["y"], axis=1),
    ]
    check(model(nodes, {"d": d}, constants={"a": floats([5]), "two": floats(2)}), [d], floats([6, 4], (1, 2, 1)))


def test_mish_does_not_overflow(check):
    x = floats([-20, -1, 0, 12, 100])
    nodes = [node("Softplus", ["x"], ["s"]), node("Tanh", ["s"], ["t"]), node("Mul", ["x", "t"], ["y"])]
    check(
        model(nodes, {"x": x}, ["s", "y"]), [x], floats([0, 0.3133, 0.6931, 12, 100]), floats([0, -0.3034, 0, 12, 100])
    )


@pytest.mark.parametrize(("opset", "mode"), [(16, "bilinear"), (20, "linear")])
def test_grid_sample_under_both_names(check, opset, mode):
    x = row(0, 10)
    grid = floats([-0.5, 0, 0.5, 0], (1, 1, 2, 2))
    check(single("GridSample", x, grid, opset=opset, mode=mode, align_corners=1), [x], row(2.5, 7.5))
