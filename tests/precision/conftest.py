import numpy as np
import onnx
import pytest
import tiny_models

SHAPE = (1, 3, 32, 32)


def build_network(path, fragile=False):
    """A stem, a residual block, a depthwise layer, a pooled branch and a dense layer."""
    net = tiny_models.Net(shape=SHAPE)

    def conv(x, inputs, outputs, size, gain=1.0, **attributes):
        weights = net.random.normal(size=(outputs, inputs, size, size)) * gain / np.sqrt(inputs) / size
        return net.Conv(x, weights, net.random.normal(size=outputs) / 4, pads=[size // 2] * 4, **attributes)

    x = net.Relu(conv("images", 3, 32, 3, strides=[2, 2]))
    x = net.Add(x, net.LeakyRelu(conv(net.Relu(conv(x, 32, 16, 1)), 16, 32, 3)))
    if fragile:  # What matters is a ripple on a large offset, which eight bits cannot hold.
        x = net.Conv(net.Add(x, 300.0), np.ones((32, 1, 1, 1)), np.full(32, -300.0), group=32, name="fragile")
    x = net.Relu(conv(x, 1, 32, 3, group=32))
    x = net.Relu(conv(net.Concat(x, net.MaxPool(x, kernel_shape=[3, 3], pads=[1] * 4), axis=1), 64, 48, 3))
    x = net.Flatten(net.AveragePool(x, kernel_shape=[4, 4], strides=[4, 4]))
    weights = net.random.normal(size=(10, 768)) / 28
    return net.save(path, {"logits": net.Gemm(x, weights, np.zeros(10), transB=1)}, task="classify")


@pytest.fixture(scope="session")
def network(tmp_path_factory):
    return build_network(tmp_path_factory.mktemp("network") / "network.onnx")


@pytest.fixture(scope="session")
def fragile_network(tmp_path_factory):
    return build_network(tmp_path_factory.mktemp("network") / "fragile.onnx", fragile=True)


@pytest.fixture(scope="session")
def samples():
    return np.random.default_rng(1).normal(size=(41, *SHAPE)).astype(np.float32)


@pytest.fixture(scope="session")
def calibration(tmp_path_factory, samples):
    """All but the last sample."""
    folder = tmp_path_factory.mktemp("calibration")
    for index, sample in enumerate(samples[:-1]):
        np.save(folder / f"{index:02}.npy", sample)
    return folder


@pytest.fixture(scope="session")
def altered(tmp_path_factory, network):
    """The network with its third convolution's weights scaled, and that node's name."""
    model = onnx.load(network)
    node = [node for node in model.graph.node if node.op_type == "Conv"][2]
    [tensor] = [tensor for tensor in model.graph.initializer if tensor.name == node.input[1]]
    tensor.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(tensor) * np.float32(1.2), tensor.name))
    path = tmp_path_factory.mktemp("altered") / "altered.onnx"
    onnx.save(model, path)
    return path, node.output[0]


@pytest.fixture(scope="session")
def coco(shared):
    return next((shared / "data/coco/annotations").glob("*.json"))
