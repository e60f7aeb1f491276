"""`tercel convert` with decoding and NMS inside."""

import struct

import numpy as np
import pytest
from formats.agreement import converted, onnx_runtime, write_darknet
from PIL import Image

SIZE = (64, 96)
HEADS = {
    "yolo": ("linear", "[yolo] mask=1,2 num=3 classes=3 anchors=5,5,20,30,40,25 scale_x_y=1.2"),
    "new_coords": ("logistic", "[yolo] num=2 classes=3 anchors=20,30,40,25 scale_x_y=2 new_coords=1"),
    "region": ("linear", "[region] num=2 classes=3 anchors=1,2,3,1.5 softmax=1"),
}


def detector(folder, head):
    """A seeded detector, an image of its size, and that image as its input."""
    random = np.random.default_rng(0)
    activation, head = HEADS[head]
    text = (
        f"[net] height={SIZE[0]} width={SIZE[1]} channels=3 [conv] filters=16 size=2 stride=16 activation={activation}"
    )
    weights = struct.pack("<iiiq", 0, 2, 0, 0) + random.normal(0, 0.4, 16 * 13).astype("<f4").tobytes()
    pixels = random.integers(0, 256, (*SIZE, 3), np.uint8)
    Image.fromarray(pixels).save(folder / "image.png")
    cfg = write_darknet(folder, f"{text} {head}".replace(" ", "\n"), weights)
    return cfg, folder / "image.png", np.float32(pixels).transpose(2, 0, 1)[None] / 255


def detected(tercel, model, image, *options):
    """Rows of x1, y1, x2, y2, score and class."""
    [frame] = tercel.json("detect", model, image, *options)
    rows = np.array([[*found["box"], found["score"], found["class"]] for found in frame["detections"]])
    rows[:, 2:4] += rows[:, :2]
    return rows


def assert_same_rows(rows, expected):
    """`detect` clips boxes to the image, and rounds."""
    assert len(expected) > 5
    np.testing.assert_allclose(np.clip(rows[:, :4], 0, SIZE[::-1] * 2), expected[:, :4], atol=0.02)
    np.testing.assert_allclose(rows[:, 4:], expected[:, 4:], atol=1e-3)


@pytest.mark.parametrize("head", HEADS)
@pytest.mark.parametrize("options", [[], ["--classes-per-box", "best", "--max-detections", "7"]], ids=["all", "best"])
def test_nms_inside_finds_what_detect_finds(tercel, tmp_path, head, options):
    cfg, image, x = detector(tmp_path, head)
    options = ["--threshold", 0.2, "--iou", 0.3, *options]
    expected = detected(tercel, cfg, image, *options)
    path = converted(tercel, cfg, tmp_path, "--nms", *options)
    assert_same_rows(onnx_runtime(path, [x])[0], expected)
    assert_same_rows(detected(tercel, path, image, "--threshold", 0), expected)


def test_nms_inside_may_find_nothing(tercel, run_model, tmp_path):
    cfg, _, x = detector(tmp_path, "yolo")
    path = converted(tercel, cfg, tmp_path, "--nms", "--threshold", 1)
    assert onnx_runtime(path, [x])[0].shape == run_model(path, [x])[0].shape == (0, 6)


def test_decoding_inside_gives_every_box(tercel, tmp_path):
    cfg, image, x = detector(tmp_path, "yolo")
    [boxes], [scores] = onnx_runtime(converted(tercel, cfg, tmp_path, "--decode"), [x])
    rows = [[*boxes[box], scores[box, label], label] for box, label in np.ndindex(scores.shape)]
    expected = detected(tercel, cfg, image, "--threshold", 0, "--iou", 1)
    assert_same_rows(np.array(sorted(rows, key=lambda row: -row[4])), expected)


def test_a_pretrained_export_keeps_its_family_and_labels(tercel, shared, tmp_path):
    model, photo = shared / "models/yolox-nano/yolox_nano.onnx", shared / "data/photos/darknet/dog.jpg"
    path = converted(tercel, model, tmp_path, "--nms")
    np.testing.assert_allclose(detected(tercel, path, photo), detected(tercel, model, photo), atol=0.02)
    assert "dog" in [found["label"] for found in tercel.json("detect", path, photo)[0]["detections"]]
    assert "needs no NMS" in tercel.error("convert", path, "-o", tmp_path / "twice.onnx", "--nms")
