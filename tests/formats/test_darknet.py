"""Reading Darknet's .cfg and .weights."""

import json
import struct

import numpy as np
import onnx
import pytest
from formats.agreement import assert_agree, converted, onnx_runtime, write_darknet
from formats.darknet_oracle import ACTIVATIONS, random_network


def cfg_of(text):
    """A .cfg from its words."""
    return "\n".join(text.split()) + "\n"


def weights_of(*values, version=(0, 2, 0), seen="q"):
    return struct.pack(f"<iii{seen}", *version, 0) + np.float32(values).tobytes()


def image(*values):
    return np.float32(values).reshape(1, -1, 1, 1)


PIXEL = "[net] width=1 height=1 channels=1 "
LINE = PIXEL + "[convolutional] filters=1 size=1 activation=linear"
NO_WEIGHTS = weights_of()


@pytest.mark.parametrize("seed", range(60))
def test_random_networks_compute_what_darknet_does(tercel, run_model, tmp_path, seed):
    network = random_network(seed)
    cfg = write_darknet(tmp_path, network.cfg(), network.weights())
    random = np.random.default_rng(seed)
    x = random.normal(size=(1, 4, 8, 12)).astype(np.float32)
    assert_agree(run_model(cfg, [x]), [network.run(x)])
    assert_agree(onnx_runtime(converted(tercel, cfg, tmp_path), [x]), [network.run(x)])

    # Growing by a multiple of 64 keeps every size as even as it was.
    shape = (2, 4, 8, 12) if network.fixed_size else (2, 4, 72, 12)
    x = random.normal(size=shape).astype(np.float32)
    assert_agree(run_model(cfg, [x], "--shape", "x".join(map(str, shape))), [network.run(x)])


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_activations(run_model, tmp_path, name):
    cfg = write_darknet(
        tmp_path, cfg_of(f"[net] width=1 height=1 channels=99 [activation] activation={name}"), NO_WEIGHTS
    )
    x = image(-100, *np.linspace(-6, 6, 97), 100)
    np.testing.assert_allclose(run_model(cfg, [x])[0], ACTIVATIONS[name](x.astype(np.float64)), rtol=1e-5, atol=2e-6)


@pytest.mark.parametrize(("layers", "expected"), [("-1", [3, 4]), ("-1,-1", [3, 4, 3, 4])])
def test_a_grouped_route_takes_its_part_of_each_source(run_model, device, tmp_path, layers, expected):
    text = f"[net] width=1 height=1 channels=4 [maxpool] size=1 stride=1 [route] layers={layers} groups=2 group_id=1"
    cfg = write_darknet(tmp_path, cfg_of(text), NO_WEIGHTS)
    assert run_model(cfg, [image(1, 2, 3, 4)], "--device", device)[0].ravel().tolist() == expected


@pytest.mark.parametrize(("version", "seen"), [((0, 2, 0), "q"), ((0, 1, 0), "i")])
def test_the_version_decides_the_size_of_the_header(run_model, device, tmp_path, version, seen):
    cfg = write_darknet(tmp_path, cfg_of(LINE), weights_of(1, 2, version=version, seen=seen))
    assert run_model(cfg, [image(3)], "--device", device)[0].item() == 7


def test_another_resolution(tercel, run_model, device, tmp_path):
    layers = "[maxpool] size=1 stride=1 [maxpool] size=2 stride=2 [upsample] stride=2 [route] layers=-1,0"
    cfg = write_darknet(tmp_path, cfg_of("[net] width=4 height=4 channels=1 " + layers), NO_WEIGHTS)
    for side in [4, 8]:
        x = np.arange(side * side, dtype=np.float32).reshape(1, 1, side, side)
        expected = np.concatenate([x[..., 1::2, 1::2].repeat(2, 2).repeat(2, 3), x], 1)
        assert_agree(run_model(cfg, [x], "--device", device, "--shape", f"1x1x{side}x{side}"), [expected], 0)
    np.save(tmp_path / "x.npy", x)
    assert "1x1x4x4" in tercel.error("run", cfg, "--input", tmp_path / "x.npy", "-o", tmp_path / "out")


@pytest.mark.parametrize(
    ("text", "weights", "x", "expected"),
    [
        (PIXEL + "[convolutional]", weights_of(0, 0), [3], [0.5]),
        (LINE + " [convolutional] share_index=-1 activation=linear", weights_of(1, 2), [3], [15]),
        (LINE + " dontload=1 [convolutional] activation=linear", weights_of(1, 2), [3], [1]),
        (LINE + " batch_normalize=1 dontloadscales=1", weights_of(1, 2), [3], [6 / np.sqrt(1e-5) + 1]),
        (
            "[net] width=1 height=1 channels=2 [connected] output=2 activation=linear [cost]",
            weights_of(0, 0, 1, 2, 3, 4, version=(0, 1001, 0)),
            [1, 10],
            [31, 42],
        ),
        (
            "[net] width=1 height=1 channels=2 [maxpool] [convolutional] activation=linear "
            "[scale_channels] from=0 scale_wh=1",
            weights_of(0, 1, 1),
            [2, 3],
            [10, 15],
        ),
    ],
)
def test_rare_options(run_model, tmp_path, text, weights, x, expected):
    assert_agree(run_model(write_darknet(tmp_path, cfg_of(text), weights), [image(*x)]), [image(*expected)])


def test_a_cfg_as_editors_save_it(run_model, tmp_path):
    lines = ["# A comment", "[net] # here too", "width = 1", "height\t=1 # pixels", "channels=1", "", "; another"]
    lines += ["[conv]", "activation=linear", "activation=tanh", "unknown=5", "stride="]
    cfg = write_darknet(tmp_path, "", weights_of(1, 2))
    for start, end in [("", "\n"), ("\ufeff", "\r\n"), ("", "\r")]:
        cfg.write_bytes((start + end.join(lines)).encode())
        assert run_model(cfg, [image(3)])[0].item() == 7


@pytest.mark.parametrize(
    ("slip", "warning", "expected"),
    [
        ("activation=linear#comment", "line 5 [conv]: the unknown activation 'linear#comment' is read as relu", 0),
        ("Activation=linear", "line 6: 'Activation' is ignored", 1 / (1 + np.exp(5))),
        ("activation=linear size=1,5", "'1,5' for size is read as 1", -5),
    ],
)
def test_slips_are_read_as_darknet_reads_them_with_a_warning(tercel, run_model, tmp_path, slip, warning, expected):
    cfg = write_darknet(tmp_path, cfg_of(f"{PIXEL} [conv] {slip}"), weights_of(1, 2))
    assert run_model(cfg, [image(-3)])[0].item() == pytest.approx(expected, rel=1e-5)
    assert warning in tercel("inspect", cfg).stderr


def test_heads_are_outputs_and_are_described(tercel, run_model, tmp_path):
    text = """[net] width=1 height=1 channels=12 letter_box=1 [maxpool]
        [yolo] mask=2,0 num=3 classes=1 anchors=1,2,3,4,5.5,6, scale_x_y=1.05 new_coords=1 nms_kind=greedynms
        [route] layers=0 groups=2 [region] classes=1 anchors=7,8 softmax=1 nms_kind=diounms beta_nms=0.5"""
    cfg = write_darknet(tmp_path, cfg_of(text), NO_WEIGHTS)
    assert_agree(run_model(cfg, [image(*range(12))]), [image(*range(12)), image(*range(6))], 0)
    [entry] = onnx.load(converted(tercel, cfg, tmp_path)).metadata_props
    yolo = {"type": "yolo", "anchors": [[5.5, 6], [1, 2]], "scale_x_y": 1.05, "new_coords": True, "softmax": False}
    region = {"type": "region", "anchors": [[7, 8]], "scale_x_y": 1, "new_coords": False, "softmax": True}
    heads = [head | {"classes": 1} for head in (yolo, region)]
    assert json.loads(entry.value) == {"letter_box": True, "nms_kind": "diounms", "beta_nms": 0.5, "heads": heads}


@pytest.mark.parametrize(
    ("text", "weights", "message"),
    [
        (LINE, weights_of(1), "line 5 [convolutional]: the weights end before this layer"),
        (LINE, weights_of(1, 2, 3), "the weights hold 4 bytes more"),
        (LINE, NO_WEIGHTS[:19], "end inside their header"),
        ("[maxpool]", NO_WEIGHTS, "starts with [net]"),
        ("[net] width=1 height=1 [maxpool]", NO_WEIGHTS, "channels must be 1 or more, but is missing"),
        (PIXEL, NO_WEIGHTS, "no layers"),
        (PIXEL + "[maxpool] size", NO_WEIGHTS, "line 6: 'size' is neither"),
        (PIXEL + "[maxpool] size=big", NO_WEIGHTS, "'big' is not a valid number for size"),
        (PIXEL + "[maxpool] stride=0", NO_WEIGHTS, "stride must be 1 or more"),
        (PIXEL + "[lstm]", NO_WEIGHTS, "[lstm]: this kind of layer is not supported"),
        (LINE + " xnor=1", weights_of(1, 2), "xnor is not supported"),
        (PIXEL + "[route] layers=0", NO_WEIGHTS, "layer 0 is not one of the 0 before"),
        (PIXEL + "[maxpool] [upsample] [route] layers=0,1", NO_WEIGHTS, "cannot join 1x1x1 and 1x2x2"),
        (PIXEL + "[upsample] stride=99999", NO_WEIGHTS, "past the limit of 2147483647 elements"),
        (PIXEL + "[conv] filters=2000000000 dontload=1", NO_WEIGHTS, "past the limit of 1024 MiB"),
        (PIXEL + "[yolo] num=2 anchors=1,1", NO_WEIGHTS, "anchors lists 2 numbers, but num=2 needs 4"),
        (
            PIXEL + "[convolutional] filters=255 [yolo] mask=0,1,2 num=3 classes=2 anchors=4,4,8,8,16,16",
            weights_of(*[0] * 510),
            "need filters=21",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) and "[net]" not in value[:5] else "",
)
def test_refusals(tercel, tmp_path, text, weights, message):
    assert message in tercel.error("inspect", write_darknet(tmp_path, cfg_of(text), weights))


def test_weights_elsewhere(tercel, run_model, tmp_path):
    cfg = write_darknet(tmp_path, cfg_of(LINE), weights_of(1, 2))
    other = cfg.with_suffix(".weights").rename(tmp_path / "best.weights")
    assert "no net.weights beside it; name the weights with --weights" in tercel.error("inspect", cfg)
    assert run_model(cfg, [image(3)], "--weights", other)[0].item() == 7
