"""Small models with seeded weights, spelled as each detector family's exporter spells them."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

HEIGHT, WIDTH = 64, 96
STRIDES = (8, 16, 32)
ANCHORS = np.array([10, 13, 16, 30, 33, 23, 30, 61, 62, 45, 59, 19, 40, 50, 56, 38, 73, 26], np.float32).reshape(
    3, 3, 2
)


class Net:
    """net.Add(a, b) appends a node. Operands that are not names become constants."""

    def __init__(self, shape=(1, 3, HEIGHT, WIDTH), levels=1):
        self.shape, self.levels = shape, levels
        self.nodes, self.constants = [], []
        self.random = np.random.default_rng(0)

    def name(self, value):
        if isinstance(value, str):
            return value
        array = np.asarray(value)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def __getattr__(self, operator):
        def add(*inputs, outputs=1, **attributes):
            names = [f"v{len(self.nodes)}_{index}" for index in range(outputs)]
            self.nodes.append(helper.make_node(operator, [self.name(x) for x in inputs], names, **attributes))
            return names[0] if outputs == 1 else names

        return add

    def cells(self, channels, stride, bias=0.0, gain=1.0):
        """[1, channels, rows, columns] of about unit size, whatever the range of the pixels."""
        weights = self.random.normal(size=(channels, 3, stride, stride))
        weights -= weights.mean(axis=(1, 2, 3), keepdims=True)
        weights *= 3 * gain / stride / self.levels
        return self.Conv("images", weights, np.full(channels, float(bias)), strides=[stride] * 2)

    def pyramid(self, channels, **options):
        """[1, channels, cells], finest grid first."""
        levels = [self.Reshape(self.cells(channels, stride, **options), [1, channels, -1]) for stride in STRIDES]
        return self.Concat(*levels, axis=2)

    def columns(self, table, start, end, axis=-1):
        return self.Slice(table, [start], [end], [axis])

    def save(self, path, outputs, **metadata):
        for name, value in outputs.items():
            self.nodes.append(helper.make_node("Identity", [value], [name]))
        graph = helper.make_graph(
            self.nodes,
            "net",
            [helper.make_tensor_value_info("images", onnx.TensorProto.FLOAT, self.shape)],
            [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in outputs],
            self.constants,
        )
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
        helper.set_model_props(model, {key: str(value) for key, value in metadata.items()})
        onnx.save(onnx.shape_inference.infer_shapes(model), path)
        return path


def grid(strides=STRIDES):
    """Each cell's (column, row), and its stride."""
    cells = [(x, y, s) for s in strides for y in range(HEIGHT // s) for x in range(WIDTH // s)]
    return np.split(np.array(cells, np.float32), [2], axis=1)


def yolox(path, decoded=False, classes=3):
    net = Net(levels=255)
    scores = net.Sigmoid(net.pyramid(1 + classes))
    table = net.Transpose(net.Concat(net.pyramid(4, bias=0.5, gain=0.3), scores, axis=1), perm=[0, 2, 1])
    if decoded:
        cell, stride = grid()
        centre = net.Mul(net.Add(net.columns(table, 0, 2), cell), stride)
        size = net.Mul(net.Exp(net.columns(table, 2, 4)), stride)
        table = net.Concat(centre, size, net.columns(table, 4, 5 + classes), axis=2)
    return net.save(path, {"output": table})


def yolov5(path, form="decoded", classes=3):
    net, fields, raw, decoded = Net(), 5 + classes, {}, []
    for stride, anchors in zip(STRIDES, ANCHORS, strict=True):
        shape = [1, 3, fields, HEIGHT // stride, WIDTH // stride]
        raw[f"p{stride}"] = net.Transpose(net.Reshape(net.cells(3 * fields, stride), shape), perm=[0, 1, 3, 4, 2])
        if form != "raw":
            t = net.Sigmoid(raw[f"p{stride}"])
            cell = grid([stride])[0].reshape(*shape[3:], 2)
            centre = net.Mul(net.Add(net.Mul(net.columns(t, 0, 2), 2.0), cell - 0.5), float(stride))
            size = net.Mul(net.Pow(net.columns(t, 2, 4), 2.0), 4 * anchors.reshape(3, 1, 1, 2))
            decoded.append(net.Reshape(net.Concat(centre, size, net.columns(t, 4, fields), axis=4), [1, -1, fields]))
    if form == "raw":
        return net.save(path, raw)
    table = net.Concat(*decoded, axis=1)
    if form == "decoded":
        return net.save(path, {"output0": table})

    to_corners = np.array([[1, 0, 1, 0], [0, 1, 0, 1], [-0.5, 0, 0.5, 0], [0, -0.5, 0, 0.5]])
    boxes = net.MatMul(net.columns(table, 0, 4), to_corners)
    scores = net.Mul(net.columns(table, 5, fields), net.columns(table, 4, 5))
    best, label = net.ReduceMax(scores, axes=[2]), net.Cast(net.ArgMax(scores, axis=2), to=1)
    kept = net.NonMaxSuppression(boxes, net.Transpose(best, perm=[0, 2, 1]), [100], [0.45], [0.25])
    rows = [net.GatherND(part, net.Gather(kept, [0, 2], axis=1)) for part in (boxes, label, best)]
    return net.save(path, {"output": net.Concat(net.Cast(net.columns(kept, 0, 1), to=1), *rows, axis=1)})


def yolov8(path, task="detect", classes=3, end_to_end=False, described=True):
    net = Net()
    cell, stride = grid()
    offsets = np.concatenate([cell, np.full_like(cell, 0.5)], axis=1).T
    scales = np.array([[1.0], [1.0], [3.0], [3.0]]) * stride.T
    boxes = net.Mul(net.Add(net.Sigmoid(net.pyramid(4)), offsets), scales)
    scores = net.Sigmoid(net.pyramid(classes, bias=-1))
    extras, outputs, metadata = [], {}, {"task": task, "names": {i: f"it's {i}" for i in range(classes)}}
    if task == "segment":
        extras, outputs["output1"] = [net.pyramid(8)], net.cells(8, 4)
    elif task == "pose":
        extras, metadata["kpt_shape"] = [net.Mul(net.Sigmoid(net.pyramid(6)), np.c_[[WIDTH, HEIGHT, 1.0] * 2])], [2, 3]
    elif task == "obb":
        extras = [net.Mul(net.Sub(net.Sigmoid(net.pyramid(1)), 0.25), np.pi)]

    if end_to_end:
        centre, half = net.columns(boxes, 0, 2, axis=1), net.Div(net.columns(boxes, 2, 4, axis=1), 2.0)
        best, label = net.ReduceMax(scores, axes=[1]), net.Cast(net.ArgMax(scores, axis=1), to=1)
        table = net.Concat(net.Sub(centre, half), net.Add(centre, half), best, label, *extras, axis=1)
        _, top = net.TopK(net.Reshape(best, [-1]), [30], outputs=2)
        table = net.Gather(net.Transpose(table, perm=[0, 2, 1]), top, axis=1)
        metadata["end2end"] = True
    else:
        table = net.Concat(boxes, scores, *extras, axis=1)
    return net.save(path, {"output0": table, **outputs}, **(metadata if described else {}))


def detr(path, classes=3):
    net = Net()

    def queries(channels):
        return net.columns(net.Transpose(net.pyramid(channels, gain=0.3), perm=[0, 2, 1]), 0, 100, axis=1)

    return net.save(path, {"logits": queries(classes + 1), "pred_boxes": net.Sigmoid(queries(4))})


def colour_classifier(path, **metadata):
    """Its three logits are ten times the means of the input's channels."""
    net = Net(shape=("batch", 3, 8, 8))
    return net.save(path, {"logits": net.Mul(net.ReduceMean("images", axes=[2, 3], keepdims=0), 10.0)}, **metadata)


def darknet(folder, cfg, parameters):
    """`cfg` has a slash between its sections, and spaces between its keys."""
    (folder / "net.cfg").write_text("\n".join(cfg.replace("/", "").split()))
    header = np.array([0, 2, 0, 0, 0], np.int32).tobytes()
    (folder / "net.weights").write_bytes(header + np.asarray(parameters, np.float32).tobytes())
    return folder / "net.cfg"


def one_box(folder, side=8, classes=1):
    """Finds a box of `side` 32nds of the image in its middle, which scores 0.25 for every class."""
    filters = 5 + classes
    cfg = f"""[net] width=32 height=32 channels=3 / [convolutional] filters={filters} size=1 stride=32
              activation=linear / [yolo] mask=0 num=1 classes={classes} anchors={side},{side}"""
    return darknet(folder, cfg, np.zeros(filters * 4))
