import struct

import cv2
import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper
from PIL import Image


def texture(height, width, seed=0):
    random = np.random.default_rng(seed)
    layers = [
        cv2.resize(random.random((height // cell + 2, width // cell + 2, 3)), (width, height)) for cell in (3, 9, 27)
    ]
    return (85 * sum(layers)).astype(np.uint8)


def write_flo(path, flow):
    path.parent.mkdir(parents=True, exist_ok=True)
    assert cv2.writeOpticalFlow(str(path), flow.astype(np.float32))


def read_flo(path):
    return cv2.readOpticalFlow(str(path))


def write_kitti(path, flow, known):
    path.parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(path), np.dstack([known, flow[..., ::-1] * 64 + 32768]).round().astype(np.uint16))


def save(path, frame):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(frame).save(path)
    return path


def panning(folder, count, height=70, width=101):
    """Frames whose content moves 3 pixels to the right and 2 up from each to the next."""
    scene = texture(height + 2 * count, width + 3 * count)
    return [
        save(folder / f"{i}.png", scene[2 * i :, 3 * (count - i) :][:height, :width]) for i in range(count)
    ]  # fmt: skip


def small_model(path, inputs, nodes, constants=()):
    infos = [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name, shape in inputs.items()]
    flow = helper.make_tensor_value_info("flow", TensorProto.FLOAT, None)
    tensors = [numpy_helper.from_array(value, name) for name, value in dict(constants).items()]
    graph = helper.make_graph(nodes, "flow", infos, [flow], tensors)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9), path)
    return path


def test_onnx_runtime_gets_the_same_flow_from_a_trained_model(tercel, tmp_path, device):
    frames, model = panning(tmp_path, 2, 64, 128), tmp_path / "flow.onnx"
    tercel(
        "train", "pwcnet-small", "generated", "-o", model, "--steps", 1, "--batch", 1, "--size", "64x64", "--limit", 1
    )
    tercel("flow", *frames, "--model", model, "-o", tmp_path / "pan.flo", "--device", device)
    first, second = (np.asarray(Image.open(path)).transpose(2, 0, 1)[None] / np.float32(255) for path in frames)
    [expected] = onnxruntime.InferenceSession(model).run(None, {"first": first, "second": second})
    assert np.allclose(read_flo(tmp_path / "pan.flo"), expected[0].transpose(1, 2, 0), atol=1e-3)


def test_a_sequence_gives_each_pairs_flow_in_every_format(tercel, tmp_path, red_and_green):
    def flow(*arguments):
        return tercel.json("flow", *arguments, "--model", red_and_green)

    frames = [texture(40, 50, seed) for seed in range(4)]
    files = [save(tmp_path / "frames" / f"{i}.png", frame) for i, frame in enumerate(frames)]
    assert [line["source"] for line in flow(tmp_path / "frames", "-o", tmp_path / "all")] == [
        str(file) for file in files[:3]
    ]
    flow(tmp_path / "frames", "-o", tmp_path / "kitti", "--format", "kitti")
    for i in range(3):
        expected = (frames[i][..., :2] - frames[i + 1][..., :2].astype(float)) / 16
        assert np.allclose(read_flo(tmp_path / "all" / f"{i}.flo"), expected, atol=1e-4)
        levels = cv2.imread(str(tmp_path / "kitti" / f"{i}.png"), cv2.IMREAD_UNCHANGED)
        assert np.array_equal(levels, np.dstack([np.ones((40, 50)), expected[..., ::-1] * 64 + 32768]))

    flow(tmp_path / "frames", "-o", tmp_path / "flow.mp4")
    assert len(flow(tmp_path / "flow.mp4")) == 2


def test_colours_are_middleburys(tercel, tmp_path, red_and_green):
    moves = np.array([[(4, 0), (0, 4), (-4, 0), (0, -4), (0, 0), (2, 0)]])
    first = save(tmp_path / "0.png", np.dstack([128 + 16 * moves, np.zeros((1, 6))]).astype(np.uint8))
    second = save(tmp_path / "1.png", np.full((1, 6, 3), 128, np.uint8))
    tercel("flow", first, second, "--model", red_and_green, "--reach", 4, "-o", tmp_path / "wheel.png")
    expected = [(255, 0, 0), (255, 229, 0), (0, 209, 255), (88, 0, 255), (255, 255, 255), (255, 127, 127)]
    assert np.allclose(np.asarray(Image.open(tmp_path / "wheel.png"))[0], expected, atol=16)


@pytest.mark.parametrize("channels_last", [False, True])
def test_a_stacked_model_of_a_fixed_size_and_its_own_unit(tercel, tmp_path, channels_last):
    """Its flow, on a quarter of the pixels, is the first frame's blue and the second's red."""
    weights = np.zeros((2, 6, 1, 1), np.float32)
    weights[0, 0] = weights[1, 5] = 1
    nodes = [
        helper.make_node("Transpose", ["pair"], ["planes"], perm=[0, 3, 1, 2] if channels_last else [0, 1, 2, 3]),
        helper.make_node("Conv", ["planes", "weights"], ["sums"], strides=[2, 2]),
        helper.make_node("Transpose", ["sums"], ["flow"], perm=[0, 2, 3, 1] if channels_last else [0, 1, 2, 3]),
    ]
    model = small_model(
        tmp_path / "m.onnx", {"pair": [1, 8, 16, 6] if channels_last else [1, 6, 8, 16]}, nodes, {"weights": weights}
    )
    frames = [
        save(tmp_path / f"{i}.png", np.full((24, 32, 3), colour, np.uint8))
        for i, colour in enumerate([(0, 0, 51), (102, 0, 0)])
    ]
    tercel("flow", *frames, "--model", model, "--colour", "bgr", "--set", "flow-scale=20", "-o", tmp_path / "m.flo")
    assert np.allclose(
        read_flo(tmp_path / "m.flo"), np.broadcast_to([0.2 * 20 * 2, 0.4 * 20 * 3], (24, 32, 2)), atol=1e-3
    )


@pytest.fixture
def red_and_green(tmp_path):
    """A model whose flow is a sixteenth of the first frame's red and green, less the second's."""
    weights = np.eye(2, 3, dtype=np.float32).reshape(2, 3, 1, 1) * 255 / 16
    nodes = [helper.make_node("Conv", [name, "weights"], [f"of_{name}"]) for name in "ab"]
    nodes.append(helper.make_node("Sub", ["of_a", "of_b"], ["flow"]))
    return small_model(tmp_path / "m.onnx", {name: [1, 3, "h", "w"] for name in "ab"}, nodes, {"weights": weights})


LAYOUTS = {
    "middlebury": ("other-data/S{0}/frame10.png", "other-data/S{0}/frame11.png", "other-gt-flow/S{0}/flow10.flo"),
    "chairs": ("data/0000{0}_img1.ppm", "data/0000{0}_img2.ppm", "data/0000{0}_flow.flo"),
    "sintel": (
        "training/final/s{0}/frame_0009.png",
        "training/final/s{0}/frame_0010.png",
        "training/flow/s{0}/frame_0009.flo",
    ),
    "kitti": (
        "training/image_2/00000{0}_10.png",
        "training/image_2/00000{0}_11.png",
        "training/flow_occ/00000{0}_10.png",
    ),
}


def write_pair(folder, layout, index, first, second, truth, known):
    paths = [folder / name.format(index) for name in LAYOUTS[layout]]
    save(paths[0], first), save(paths[1], second)
    if layout == "kitti":
        write_kitti(paths[2], truth, known)
    else:
        write_flo(paths[2], np.where(known[..., None], truth, 1e10))
    return paths


@pytest.mark.parametrize("layout", LAYOUTS)
def test_eval_equals_the_definitions(tercel, tmp_path, red_and_green, layout):
    random = np.random.default_rng(0)
    errors, angles, lengths = [], [], []
    for index, shape in enumerate([(30, 41), (50, 20)]):
        first, second = random.integers(256, size=(2, *shape, 3), dtype=np.uint8)
        flow = (first[..., :2] - second[..., :2].astype(float)) / 16
        truth = ((flow + random.normal(0, 3, flow.shape)) * 64).round() / 64 + 1 / 64
        known = random.random(shape) < 0.4 + 0.5 * index
        write_pair(tmp_path / "set", layout, index, first, second, truth, known)
        rays = [np.dstack([field, np.ones(shape)]) for field in (flow, truth)]
        cosine = (rays[0] * rays[1]).sum(2) / np.prod(np.linalg.norm(rays, axis=3), axis=0)
        angles.append(np.degrees(np.arccos(cosine.clip(-1, 1)))[known].mean())
        errors.append(np.linalg.norm(flow - truth, axis=2)[known])
        lengths.append(np.linalg.norm(truth, axis=2)[known])

    [score] = tercel.json("eval", red_and_green, tmp_path / "set", "-o", tmp_path / "report.html")
    pooled = np.concatenate(errors)
    expected = {f"over_{limit}px": np.mean(pooled > limit) for limit in range(1, 6)}
    expected |= {"epe": np.mean([e.mean() for e in errors]), "angular_error": np.mean(angles)}
    expected["fl_all"] = np.mean((pooled > 3) & (pooled > 0.05 * np.concatenate(lengths)))
    assert {key: score[key] for key in expected} == pytest.approx(expected, abs=2e-3)
    assert (tmp_path / "report.html").read_text().count("data:image/png;base64,iVBORw0KGgo") == 2


def test_bad_input_is_named(tercel, tmp_path, red_and_green):
    frame, flow, known = texture(20, 30), np.zeros((20, 30, 2)), np.ones((20, 30), bool)
    sizes = [save(tmp_path / f"{width}.png", texture(20, width)) for width in (30, 31)]
    assert "30x20, then 31x20" in tercel.error("flow", *sizes, "--model", red_and_green, "-o", tmp_path / "x.flo")
    assert not (tmp_path / "x.flo").exists()
    assert "two or more" in tercel("flow", sizes[0], "--model", red_and_green, status=2).stderr
    assert sizes[0].name in tercel.error("flow", sizes[0], sizes[0], "--model", red_and_green, "-o", sizes[0])

    *_, truth = write_pair(tmp_path / "cut", "chairs", 0, frame, frame, flow, known)
    truth.write_bytes(truth.read_bytes()[:-8])
    assert "00000_flow.flo: truncated" in tercel.error("eval", red_and_green, tmp_path / "cut")
    truth.write_bytes(b"PIEH" + struct.pack("<ii", 2**31 - 1, 2**31 - 1))
    assert "cannot be" in tercel.error("eval", red_and_green, tmp_path / "cut")

    *_, truth = write_pair(tmp_path / "eight", "kitti", 0, frame, frame, flow, known)
    save(truth, frame)
    assert "16 bits" in tercel.error("eval", red_and_green, tmp_path / "eight")

    first, *_ = write_pair(tmp_path / "odd", "sintel", 0, texture(20, 31), frame, flow, known)
    assert "is 31x20, but" in tercel.error("eval", red_and_green, tmp_path / "odd")
    first.unlink()
    assert "missing" in tercel.error("eval", red_and_green, tmp_path / "odd")


@pytest.mark.parametrize(("settings", "volumes"), [([], 5), (["levels=3", "range=2", "dense=off", "context=off"], 2)])
def test_pwcnet_trains_on_generated_pairs_with_its_fused_operators(tercel, tmp_path, settings, volumes):
    options = [word for setting in settings for word in ("--set", setting)]
    model = tmp_path / "pwcnet.onnx"
    [result] = tercel.json(
        "train",
        "pwcnet",
        "generated",
        "-o",
        model,
        "--steps",
        1,
        "--batch",
        1,
        "--size",
        "128x128",
        "--limit",
        1,
        *options,
    )
    assert 0 < result["epe"] < 100
    onnx.checker.check_model(model, full_check=True)
    steps = tercel.json("inspect", model, "--shape", "first=1x3x128x192", "--shape", "second=1x3x128x192")[0]["steps"]
    operators = [step["operator"] for step in steps]
    assert (operators.count("CostVolume"), operators.count("Warp")) == (volumes, volumes - 1)


@pytest.mark.parametrize("loss", ["multiscale", "robust"])
def test_fine_tuning_on_sparse_truth_learns_from_the_known_pixels_alone(tercel, tmp_path, red_and_green, loss):
    random = np.random.default_rng(0)
    for index in range(4):
        first, second = texture(64, 64, index), texture(64, 64, 9 + index)
        known = random.random((64, 64)) < 0.2
        truth = np.where(known[..., None], (first[..., :2] - second[..., :2].astype(float)) / 14, 300)
        write_pair(tmp_path / "set", "kitti", index, first, second, truth, known)
    before = tercel.json("eval", red_and_green, tmp_path / "set")[0]["epe"]
    options = [
        "--size",
        "64x64",
        "--loss",
        loss,
        "--learning-rate",
        0.05,
        "--steps",
        150,
        "--no-augment",
        "--validation",
        0.25,
    ]
    [result] = tercel.json("train", red_and_green, tmp_path / "set", "-o", tmp_path / "tuned.onnx", *options)
    assert result["epe"] < before / 10
    assert tercel.json("eval", tmp_path / "tuned.onnx", tmp_path / "set")[0]["epe"] < before / 10
