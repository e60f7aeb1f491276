"""Ten steps from the same weights. Each batch is the whole data set, so the examples' order does not matter."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

torch = pytest.importorskip("torch", reason="PyTorch is not installed; it is in bench/requirements.txt")
nn = torch.nn

PLAIN = ["--steps", 10, "--validation", 0, "--no-augment", "--schedule", "constant", "--warm-up", 0]
OPTIMISERS = {"adamw": (torch.optim.AdamW, 1e-3, {}), "sgd": (torch.optim.SGD, 0.02, {"momentum": 0.9})}


def check(tercel, tmp_path, network, data, inputs, loss, optimiser, options):
    torch.onnx.export(network.eval(), (inputs[:1],), tmp_path / "start.onnx", dynamo=False, do_constant_folding=False,
                      training=torch.onnx.TrainingMode.PRESERVE)  # fmt: skip
    kind, rate, more = OPTIMISERS[optimiser]
    tercel("train", tmp_path / "start.onnx", data, "-o", tmp_path / "end.onnx", *PLAIN, "--batch", len(inputs),
           "--optimiser", optimiser, "--learning-rate", rate, "--weight-decay", 0.05, *options)  # fmt: skip

    start = {name: value.numpy().copy() for name, value in network.state_dict().items()}
    groups = [
        {"params": [p for p in network.parameters() if (p.dim() > 1) == decays], "weight_decay": 0.05 * decays}
        for decays in (True, False)
    ]
    steps = kind(groups, lr=rate, **more)
    for _ in range(10):
        steps.zero_grad()
        loss(network.train()(inputs)).backward()
        steps.step()

    ours = {tensor.name: numpy_helper.to_array(tensor) for tensor in onnx.load(tmp_path / "end.onnx").graph.initializer}
    for name, value in network.state_dict().items():
        if not name.endswith("num_batches_tracked"):
            moved = np.linalg.norm(value.numpy() - start[name])
            assert 0 <= np.linalg.norm(ours[name] - value.numpy()) < 0.01 * moved, name


@pytest.mark.parametrize("optimiser", OPTIMISERS)
def test_classifier(tercel, tmp_path, write_idx, device, optimiser):
    torch.manual_seed(0)
    norm = nn.BatchNorm2d(8)
    for value in norm.weight, norm.bias, norm.running_mean, norm.running_var:
        nn.init.uniform_(value, 0.5, 1.5)  # The exporter would merge equal tensors.
    network = nn.Sequential(
        *(nn.Conv2d(1, 8, 3, padding=1, bias=False), norm, nn.SiLU(), nn.MaxPool2d(3, 2, 1)),
        *(nn.ConvTranspose2d(8, 6, 4, 2, 1), nn.LeakyReLU(0.1), nn.AvgPool2d(4)),
        *(nn.Upsample(scale_factor=1.5, mode="bilinear"), nn.Conv2d(6, 6, 3, 2, groups=6), nn.Tanh()),
        *(nn.Flatten(), nn.Linear(96, 10)),
    )
    images, labels = torch.randint(256, (20, 1, 28, 28)), torch.arange(20) % 10
    data = write_idx(tmp_path / "data", "train", images[:, 0].numpy(), labels.numpy())
    check(tercel, tmp_path, network, data, images / 255, lambda y: nn.functional.cross_entropy(y, labels), optimiser,
          ["--device", device])  # fmt: skip


@pytest.mark.parametrize(("optimiser", "loss"), [("adamw", "l2"), ("sgd", "l1")])
def test_pilot(tercel, tmp_path, write_tub, device, optimiser, loss):
    torch.manual_seed(0)
    layers = []
    for shape in (3, 24, 5, 2), (24, 32, 5, 2), (32, 64, 5, 2), (64, 64, 3, 2), (64, 64, 3, 1):
        layers += [nn.Conv2d(*shape), nn.ReLU()]
    network = nn.Sequential(*layers, nn.Flatten(), nn.Linear(1152, 100), nn.Linear(100, 50), nn.Linear(50, 2))
    frames, controls = torch.randint(256, (3, 120, 160, 3), dtype=torch.uint8), torch.rand(3, 2)
    tub = write_tub(tmp_path / "tub", frames.numpy(), controls.numpy())
    function = nn.functional.mse_loss if loss == "l2" else nn.functional.l1_loss
    check(tercel, tmp_path, network, tub, frames.permute(0, 3, 1, 2) / 255, lambda y: function(y, controls), optimiser,
          ["--device", device, "--loss", loss])  # fmt: skip
