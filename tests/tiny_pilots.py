"""Pilots that need no training."""

import numpy as np
from tiny_models import Net

FRAME = (1, 3, 120, 160)


def constant(path, *outputs, shape=FRAME):
    """Gives each list of numbers as an output, whatever it sees."""
    net = Net(shape)
    nothing = net.Mul(net.ReduceMean("images", keepdims=0), 0.0)
    return net.save(path, {f"out{i}": net.Add(nothing, np.array([row], float)) for i, row in enumerate(outputs)})


def line_follower(path):
    """Steers so that the white line on the right stays in its place in one row of the frame."""
    net = Net(FRAME)
    blue = net.Reshape(net.Conv(net.columns("images", 70, 71, axis=2), np.eye(3)[2].reshape(1, 3, 1, 1)), [1, 160])
    line = net.Relu(net.Sub(blue, net.Mul(net.ReduceMax(blue), 0.7)))
    column = net.MatMul(net.Div(line, net.ReduceSum(line)), np.stack([np.arange(160.0), np.zeros(160)], axis=1))
    return net.save(path, {"controls": net.Add(net.Mul(column, 0.04), [-0.04 * 120, 0.3])})
