"""Random Darknet networks, and what Darknet computes for them, in NumPy and without ONNX's operators."""

import struct
from itertools import product

import numpy as np


def logistic(x):
    return (1 + np.tanh(x / 2)) / 2


ACTIVATIONS = {
    "linear": lambda x: x,
    "relu": lambda x: np.maximum(x, 0),
    "logistic": logistic,
    "tanh": np.tanh,
    "leaky": lambda x: np.where(x > 0, x, 0.1 * x),
    "revleaky": lambda x: np.where(x > 0, x, 0.1 * x),
    "relie": lambda x: np.where(x > 0, x, 0.01 * x),
    "ramp": lambda x: np.maximum(x, 0) + 0.1 * x,
    "elu": lambda x: np.where(x > 0, x, np.expm1(np.minimum(x, 0))),
    "selu": lambda x: 1.0507 * np.where(x > 0, x, 1.6732 * np.expm1(np.minimum(x, 0))),
    "loggy": lambda x: 2 * logistic(x) - 1,
    "hardtan": lambda x: np.clip(x, -1, 1),
    "swish": lambda x: x * logistic(x),
    "mish": lambda x: x * np.tanh(np.logaddexp(x, 0)),
    "hard_mish": lambda x: np.select([x > 0, x > -2], [x, x * x / 2 + x], 0),
    "gelu": lambda x: 0.5 * x * (1 + np.tanh(0.797885 * x + 0.035677 * x**3)),
    "lhtan": lambda x: np.select([x < 0, x > 1], [0.001 * x, 0.001 * (x - 1) + 1], x),
    "plse": lambda x: np.select([x < -4, x > 4], [0.01 * (x + 4), 0.01 * (x - 4) + 1], x / 8 + 0.5),
    "relu6": lambda x: np.clip(x, 0, 6),
}


def windows(x, size, strides, total_padding, border, dilation=1, outside=0.0):
    """[size * size][N][C][rows][columns]: the cell at each place of each window."""
    margin = border + size * dilation + total_padding
    padded = np.pad(x, [(0, 0), (0, 0), (border, margin), (border, margin)], constant_values=outside)
    rows, columns = (np.arange((x.shape[2 + i] + total_padding - size) // strides[i] + 1) * strides[i] for i in (0, 1))
    places = product(range(size), repeat=2)
    return np.array([padded[:, :, rows + i * dilation][..., columns + j * dilation] for i, j in places])


def normalize(x, bias, statistics):
    if statistics:
        scale, mean, variance = (array[:, None, None] for array in statistics)
        x = scale * (x - mean) / np.sqrt(variance + 1e-5)
    return x + bias[:, None, None]


class Network:
    """Each method adds a layer at random, or returns False if none of its kind fits the layers so far."""

    def __init__(self, seed, shape):
        self.random = np.random.default_rng(seed)
        self.sections = [("net", dict(zip(["channels", "height", "width"], shape, strict=True)))]
        self.arrays = []
        self.steps = []
        self.results = []  # Of a batch of zeros, for their shapes.
        self.x = np.zeros((1, *shape))
        self.fixed_size = False

    def cfg(self):
        lines = [
            [f"[{kind}]", *(f"{key}={value}" for key, value in options.items()), ""] for kind, options in self.sections
        ]
        return "\n".join(line for section in lines for line in section)

    def weights(self):
        return struct.pack("<iiiq", 0, 2, 0, 0) + b"".join(array.tobytes() for array in self.arrays)

    def run(self, x):
        results = []
        for step in self.steps:
            results.append(step(results[-1] if results else x.astype(np.float64), results))
        return results[-1]

    def add(self, kind, step, **options):
        activate = ACTIVATIONS[options.get("activation", "linear")]
        self.sections.append((kind, options))
        self.steps.append(lambda x, results: activate(step(x, results)))
        self.x = self.steps[-1](self.x, self.results)
        self.results.append(self.x)
        return True

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def array(self, *shape, low=-1.0):
        self.arrays.append(self.random.uniform(low, 1, shape).astype("<f4"))
        return self.arrays[-1].astype(np.float64)

    def statistics(self, channels):
        return [self.array(channels), self.array(channels), self.array(channels, low=0.2)]

    def sources(self, fits):
        """Earlier layers, each named by its number or relatively."""
        count = len(self.results)
        return [self.pick(index, index - count) for index in range(count) if fits(self.results[index].shape)]

    def convolutional(self):
        channels = self.x.shape[1]
        groups = self.pick(*(count for count in (1, 2, channels) if channels % count == 0))
        filters, size, dilation = groups * self.pick(1, 2, 4), self.pick(1, 2, 3, 5), self.pick(1, 1, 2)
        strides, flipped, normalized = (self.pick(1, 1, 2), self.pick(1, 1, 2)), self.pick(0, 1), self.pick(0, 1)
        padding = self.pick(size // 2, 0) if min(self.x.shape[2:]) >= size else size // 2
        bias = self.array(filters)
        statistics = self.statistics(filters) if normalized else []
        depth = channels // groups * size * size
        weights = self.array(depth, filters).T if flipped else self.array(filters, depth)
        weights = weights.reshape(groups, filters // groups, -1, size * size)
        reach = 1 if size == 1 else dilation

        def step(x, _):
            cells = windows(x, size, strides, 2 * padding, padding * reach, reach)
            cells = cells.reshape(size * size, len(x), groups, -1, *cells.shape[3:])
            y = np.einsum("gfck,kngchw->ngfhw", weights, cells)
            return normalize(y.reshape(len(x), filters, *y.shape[3:]), bias, statistics)

        options = {"pad": 1} if padding else {"padding": 0}
        options |= {"stride_y": strides[0], "stride": strides[1], "dilation": dilation, "flipped": flipped}
        options |= {"filters": filters, "size": size, "groups": groups, "batch_normalize": normalized}
        return self.add("convolutional", step, activation=self.pick(*ACTIVATIONS), **options)

    def connected(self):
        self.fixed_size = True
        bias, weights, normalized = self.array(4), self.array(4, self.x.size), self.pick(0, 1)
        statistics = self.statistics(4) if normalized else []

        def step(x, _):
            return normalize((x.reshape(len(x), -1) @ weights.T)[..., None, None], bias, statistics)

        return self.add("connected", step, output=4, batch_normalize=normalized, activation="leaky")

    def batchnorm(self):
        bias, statistics = self.array(self.x.shape[1]), self.statistics(self.x.shape[1])
        return self.add("batchnorm", lambda x, _: normalize(x, bias, statistics))

    def pool(self):
        size, stride = self.pick(1, 2, 3, 5), self.pick(1, 2)
        padding = self.pick(size - 1, 0) if min(self.x.shape[2:]) >= size else size - 1
        kind, reduce = self.pick(("maxpool", np.nanmax), ("local_avgpool", np.nanmean))

        def step(x, _):
            return reduce(windows(x, size, (stride, stride), padding, padding // 2, outside=np.nan), axis=0)

        return self.add(kind, step, size=size, stride=stride, **({} if padding else {"padding": 0}))

    def route(self):
        groups = self.pick(1, 2)
        group = self.pick(*range(groups))
        sources = self.sources(lambda shape: shape[2:] == self.x.shape[2:] and shape[1] % groups == 0)[-3:]

        def step(_, results):
            return np.concatenate([np.split(results[source], groups, 1)[group] for source in sources], 1)

        return bool(sources) and self.add("route", step, layers=str(sources)[1:-1], groups=groups, group_id=group)

    def shortcut(self):
        sources = self.sources(lambda shape: shape[2:] == self.x.shape[2:])[:2]
        if not sources:
            return False
        channels = self.x.shape[1]
        kind, normalization = self.pick("none", "per_feature", "per_channel"), self.pick("relu", "softmax")
        weights = np.ones((len(sources) + 1, 1))
        if kind != "none":
            weights = self.array(len(sources) + 1, channels if kind == "per_channel" else 1)
            weights = np.maximum(weights, 0.001) if normalization == "relu" else np.exp(weights - weights.max(0))
            weights /= weights.sum(0) + 1e-4
        weights = np.broadcast_to(weights[..., None, None], (len(weights), channels, 1, 1))

        def step(x, results):
            y = x * weights[0]
            for source, weight in zip(sources, weights[1:], strict=True):
                common = min(channels, results[source].shape[1])
                y[:, :common] += results[source][:, :common] * weight[:common]
            return y

        options = {"from": str(sources)[1:-1], "weights_type": kind, "weights_normalization": normalization}
        return self.add("shortcut", step, activation=self.pick(*ACTIVATIONS), **options)

    def upsample(self):
        scale = self.pick(1, 0.5)
        if self.x.shape[2] % 2 or self.x.shape[3] % 2 or self.pick(0, 1):
            return self.add("upsample", lambda x, _: scale * x.repeat(2, 2).repeat(2, 3), scale=scale)
        return self.add("upsample", lambda x, _: scale * windows(x, 2, (2, 2), 0, 0).sum(0), stride=-2, scale=scale)

    def attention(self):
        """Squeeze and excitation, then a spatial gate."""
        self.add("dropout", lambda x, _: x)
        self.add("avgpool", lambda x, _: x.mean((2, 3), keepdims=True))
        self.add("scale_channels", lambda x, results: x * results[-2], activation="logistic", **{"from": -2})
        return self.add("sam", lambda x, results: x * results[-3], **{"from": -3})

    def reorg(self):
        if self.x.shape[1] % 4 or self.x.shape[2] % 2 or self.x.shape[3] % 2:
            return False
        kind = self.pick("reorg", "reorg3d")

        def step(x, _):
            # Darknet's loop, which [reorg] runs over the input's sizes and [reorg3d] over the output's.
            shape = (x.shape[1] * 4, x.shape[2] // 2, x.shape[3] // 2)
            channels, height, width = x.shape[1:] if kind == "reorg" else shape
            k, j, i = np.indices((channels, height, width))
            offset, channel = np.divmod(k, channels // 4)
            source = i * 2 + offset % 2 + width * 2 * (j * 2 + offset // 2 + height * 2 * channel)
            return x.reshape(len(x), -1)[:, source].reshape(len(x), *shape)

        return self.add(kind, step, stride=2)

    def softmax(self):
        groups = 2 if self.x.shape[1] % 2 == 0 else 1

        def step(x, _):
            rows = x.reshape(len(x), groups, -1) / 2
            return np.exp(rows - np.logaddexp.reduce(rows, axis=2, keepdims=True)).reshape(x.shape)

        return self.add("softmax", step, groups=groups, temperature=2)

    def crop(self):
        self.fixed_size = True
        height, width = ((size + 1) // 2 for size in self.x.shape[2:])
        top, left = (self.x.shape[2] - height) // 2, (self.x.shape[3] - width) // 2
        window = np.s_[..., top : top + height, left : left + width]
        return self.add("crop", lambda x, _: 2 * x[window] - 1, crop_height=height, crop_width=width)


def random_network(seed, layers=7):
    network = Network(seed, (4, 8, 12))
    common = ["convolutional", "convolutional", "pool", "route", "shortcut", "upsample", "reorg"]
    rare = ["connected", "batchnorm", "attention", "softmax", "crop"]
    while len(network.steps) < layers:
        getattr(network, network.pick(*common * 3, *rare))()
    return network
