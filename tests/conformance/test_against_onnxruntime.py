"""What ONNX's node tests leave out: constant operands, old opsets and rarer attributes, from seeded choices."""

import numpy as np
import onnxruntime
import pytest
from conformance.models import floats, graph, info, integers, model, node, single
from onnx import TensorProto, helper


class Dice:
    def __init__(self, seed):
        self.random = np.random.default_rng(seed)

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def sizes(self, count, low, high):
        return self.random.integers(low, high + 1, count).tolist()

    def noise(self, *shape):
        return self.random.standard_normal(shape).astype(np.float32)


def conv(d):
    axes, group = d.pick(1, 2, 3), d.pick(1, 2)
    x = d.noise(2, 2 * group, *d.sizes(axes, 7, 9))
    padding = d.pick(
        {"auto_pad": d.pick("SAME_UPPER", "SAME_LOWER", "VALID")},
        {"pads": d.sizes(2 * axes, 0, 2), "dilations": d.sizes(axes, 1, 2)},
    )
    return single(
        "Conv",
        x,
        d.noise(3 * group, 2, *d.sizes(axes, 1, 4)),
        d.noise(3 * group),
        group=group,
        strides=d.sizes(axes, 1, 3),
        **padding,
    ), x


def conv_transpose(d):
    axes, group = d.pick(1, 2, 3), d.pick(1, 2)
    x = d.noise(1, 2 * group, *d.sizes(axes, 3, 5))
    padding = d.pick(
        {"auto_pad": d.pick("SAME_UPPER", "SAME_LOWER")},
        {"pads": d.sizes(2 * axes, 0, 2), "output_padding": d.sizes(axes, 0, 1)},
    )
    return single(
        "ConvTranspose",
        x,
        d.noise(2 * group, 3, *d.sizes(axes, 3, 5)),
        group=group,
        strides=d.sizes(axes, 2, 3),
        **padding,
    ), x


def pool(d):
    axes = d.pick(1, 2)
    x = d.noise(1, 3, *d.sizes(axes, 5, 12))
    kind = d.pick("MaxPool", "AveragePool")
    extra = {"count_include_pad": d.pick(0, 1)} if kind == "AveragePool" else {}
    window = {"kernel_shape": d.sizes(axes, 2, 4), "strides": d.sizes(axes, 1, 3), "pads": d.sizes(2 * axes, 0, 1)}
    return single(kind, x, opset=19, ceil_mode=d.pick(0, 1), **window, **extra), x


def resize(d):
    x = d.noise(1, 2, *d.sizes(2, 4, 13))
    scales = floats([1, 1, d.pick(0.5, 0.7, 1.5, 2, 3), d.pick(0.6, 1.25, 2)])
    target = d.pick((scales,), (None, integers([1, 2, *d.sizes(2, 2, 20)])))
    coordinates = d.pick("half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners")
    return single(
        "Resize", x, None, *target, opset=18, mode=d.pick("linear", "cubic"), coordinate_transformation_mode=coordinates
    ), x


def old_resize(d):
    x = d.noise(*d.pick((1, 2, 5, 6), (2, 7)))
    scales = floats([1, 1, d.pick(1, 2, 3), d.pick(1.5, 2)][-x.ndim :])
    mode = d.pick("nearest", "linear")
    return d.pick(
        single("Upsample", x, opset=7, mode=mode, scales=scales.tolist()),
        single("Resize", x, scales, opset=10, mode=mode),
    ), x


def slices(d):
    x = d.noise(5, 6, 7)
    starts = [d.pick(-(2**63), -9, -2, 0, 3, 9) for _ in range(2)]
    ends = [d.pick(-(2**63), -9, -1, 0, 4, 100) for _ in range(2)]
    return single(
        "Slice",
        x,
        integers(starts),
        integers(ends),
        integers([-1, 0]),
        integers([d.pick(1, 2, -1, -3), d.pick(1, -2, 50)]),
    ), x


def pads(d):
    x = d.noise(2, 5, 6)
    mode = d.pick("constant", "edge", "reflect")
    widths = d.sizes(4, -1 if mode == "constant" else 0, 3)
    return single("Pad", x, opset=7, pads=[0, *widths[:2], 0, *widths[2:]], mode=mode, value=1.5), x


def gather(d):
    x = d.noise(4, 6, 3)
    return single(
        "Gather", x, integers(d.pick(-1, [2, 1, 0], [[0, 2], [-2, 1]], [1, 1], [0, 2])), axis=d.pick(0, 1, -1)
    ), x


def softmax(d):
    x = d.noise(2, 3, 4, 5)
    return single(d.pick("Softmax", "LogSoftmax", "Hardmax"), x, opset=d.pick(11, 13), axis=d.pick(0, 1, 2, -1)), x


def einsum(d):
    equation, *shapes = d.pick(
        ("bhid,bhjd->bhij", (2, 3, 4, 5), (2, 3, 6, 5)),
        ("bqc,bchw->bqhw", (2, 3, 4), (2, 4, 5, 6)),
        ("...ij,jk", (2, 3, 4), (4, 5)),
        ("ij,jk,kl->li", (2, 3), (3, 4), (4, 5)),
        ("iij,k->jk", (3, 3, 2), (4,)),
        ("bmchw,bnmc->bmhwn", (1, 2, 3, 4, 5), (1, 6, 2, 3)),
    )
    x = d.noise(*shapes[0])
    return single("Einsum", x, *(d.noise(*shape) for shape in shapes[1:]), equation=equation), x


def recurrent(d):
    kind, gates = d.pick(("RNN", 1), ("GRU", 3), ("LSTM", 4))
    direction = d.pick("forward", "reverse", "bidirectional")
    ways = 1 + (direction == "bidirectional")
    x = d.noise(5, 3, 4)
    operands = [d.noise(ways, gates * 6, 4), d.noise(ways, gates * 6, 6) / 2, d.noise(ways, gates * 12)]
    operands += [d.pick(None, np.int32([5, 2, 4])), d.noise(ways, 3, 6)]
    extra = d.pick({}, {"clip": 0.8})
    if kind == "GRU":
        extra["linear_before_reset"] = d.pick(0, 1)
    if kind == "LSTM":
        operands += [d.noise(ways, 3, 6), d.pick(None, d.noise(ways, 18))]
        extra["input_forget"] = d.pick(0, 1)
    return single(kind, x, *operands, opset=14, outputs=("y", "h"), hidden_size=6, direction=direction, **extra), x


def normalisation(d):
    x = d.noise(2, 6, 4, 5)
    return d.pick(
        single("BatchNormalization", x, d.noise(6), d.noise(6), d.noise(6), abs(d.noise(6)), opset=7),
        single("InstanceNormalization", x, d.noise(6), d.noise(6)),
        single("LRN", x, size=3, alpha=0.5),
        single("PRelu", x, d.noise(6, 1, 1)),
    ), x


def roi_align(d):
    x = d.noise(2, 3, 9, 11)
    corners = floats(d.sizes(8, -4, 12), (4, 2)) * 0.9
    boxes = np.hstack([corners, corners + 9 * abs(d.noise(4, 2))])
    settings = {"mode": d.pick("avg", "max"), "sampling_ratio": d.pick(0, 2), "spatial_scale": 0.5}
    settings["coordinate_transformation_mode"] = d.pick("half_pixel", "output_half_pixel")
    return single(
        "RoiAlign", x, boxes, integers([0, 1, 1, 0]), opset=16, output_height=2, output_width=3, **settings
    ), x


def max_roi_pool(d):
    x = d.noise(2, 3, 9, 11)
    corners = floats(d.sizes(8, -4, 16), (4, 2))
    boxes = np.hstack([floats([[0], [1], [1], [0]]), corners, corners + 9 * abs(d.noise(4, 2))])
    return single("MaxRoiPool", x, boxes, pooled_shape=[2, 3], spatial_scale=0.5), x


def branch(d):
    """The branches differ in shape, read an outer tensor, and one has a data-dependent shape."""
    x = d.noise(3, 4)
    output = [helper.make_tensor_value_info("z", TensorProto.FLOAT, None)]
    positive = graph(
        [node("Greater", ["flat", "zero"], ["keep"]), node("Compress", ["flat", "keep"], ["z"])], {}, output
    )
    nodes = [
        node("Reshape", ["x", "all"], ["flat"]),
        node("ReduceSum", ["x"], ["sum"], keepdims=0),
        node("Greater", [d.pick("sum", "one"), "zero"], ["condition"]),
        node(
            "If",
            ["condition"],
            ["chosen"],
            then_branch=positive,
            else_branch=graph([node("Mul", ["x", "sum"], ["z"])], {}, output),
        ),
        node("Add", ["chosen", "sum"], ["y"]),
    ]
    return model(nodes, {"x": x}, constants={"all": integers([-1]), "zero": floats(0), "one": floats(1)}), x


def loop(d):
    """The carried tensor grows, and the loop ends by its count or by its condition."""
    x = d.noise(2)
    growing = helper.make_tensor_value_info("state", TensorProto.FLOAT, ["n"])
    body = graph(
        [
            node("Concat", ["state", "x"], ["longer"], axis=0),
            node("Mul", ["longer", "gain"], ["next"]),
            node("ReduceSumSquare", ["next"], ["energy"], keepdims=0),
            node("Less", ["energy", "limit"], ["more"]),
        ],
        {"i": integers(0), "go": np.array(True), "state": growing},
        [
            info("more", np.array(True)),
            helper.make_tensor_value_info("next", TensorProto.FLOAT, ["m"]),
            info("energy", floats(0)),
        ],
    )
    constants = {"trips": integers(d.pick(1, 3, 12)), "start": np.array(True), "gain": floats(1.2), "limit": floats(60)}
    return model(
        [node("Loop", ["trips", "start", "x"], ["y", "energies"], body=body)], {"x": x}, ["y", "energies"], constants
    ), x


def computed_shape(d):
    x = d.noise(10)
    nodes = [
        node("ArgMax", ["x"], ["end"]),
        node("Slice", ["x", "zero", "end"], ["front"]),
        node("Concat", ["front", "x"], ["y"], axis=0),
    ]
    return model(nodes, {"x": x}, constants={"zero": integers([0])}), x


MAKERS = [
    conv,
    conv_transpose,
    pool,
    resize,
    old_resize,
    slices,
    pads,
    gather,
    softmax,
    einsum,
    recurrent,
    normalisation,
    roi_align,
    max_roi_pool,
    branch,
    loop,
    computed_shape,
]


@pytest.mark.parametrize("make", MAKERS)
def test_agrees(run_model, device, make):
    for seed in range(16):
        network, x = make(Dice(seed))
        expected = onnxruntime.InferenceSession(network.SerializeToString()).run(None, {"x": x})
        for actual, wanted in zip(run_model(network, [x], "--device", device), expected, strict=True):
            message = f"seed {seed}: {helper.printable_graph(network.graph)}"
            np.testing.assert_allclose(actual, wanted, rtol=1e-4, atol=1e-4, strict=True, err_msg=message)
