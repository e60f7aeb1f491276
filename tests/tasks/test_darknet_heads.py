"""Darknet's decoding, on networks small enough to work out by hand."""

import numpy as np
import pytest
import tiny_models
from PIL import Image

NET = "[net] width=32 height=32 channels=3 "


@pytest.fixture
def detect(tercel, tmp_path, device):
    """Gives each image's rows of (class, score, left, top, width, height)."""

    def run(cfg, parameters, *options, size=(32, 32), colours=("black",)):
        images = [tmp_path / f"{colour}.png" for colour in colours]
        for image in images:
            Image.new("RGB", size, image.stem).save(image)
        model = tiny_models.darknet(tmp_path, cfg, parameters)
        frames = tercel.json("detect", model, *images, "--threshold", 0.2, "--device", device, *options)
        return [np.array([[d["class"], d["score"], *d["box"]] for d in frame["detections"]]) for frame in frames]

    return run


def head(filters, activation="linear"):
    return f"/ [convolutional] filters={filters} size=1 stride=32 activation={activation} / "


def test_class_count_is_not_assumed(detect):
    cfg = NET + head(21) + "[yolo] mask=0,1,2 num=3 classes=2 anchors=4,4,8,8,16,16"
    expected = [[label, 0.25, 16 - side / 2, 16 - side / 2, side, side] for side in (4, 8, 16) for label in (0, 1)]
    assert detect(cfg, np.zeros(21 * 4))[0] == pytest.approx(np.array(expected))


def test_new_coords_has_no_second_sigmoid(detect):
    cfg = NET + head(6, "logistic") + "[yolo] mask=0 num=1 classes=1 anchors=8,8 scale_x_y=2 new_coords=1"
    assert detect(cfg, np.zeros(6 * 4))[0] == pytest.approx(np.array([[0, 0.25, 12, 12, 8, 8]]))


def test_region_decodes_every_image(detect):
    biases, weights = np.zeros(6), np.zeros((6, 3))
    biases[4], weights[4, 0] = -10, 20
    cfg = NET + head(6) + "[region] num=1 classes=1 softmax=1 anchors=1,1"
    black, white = detect(cfg, [*biases, *weights.flat], colours=("black", "white"))
    assert black.size == 0
    assert white == pytest.approx(np.array([[0, 0.99995, 0, 0, 32, 32]]), abs=1e-5)


@pytest.mark.parametrize(("option", "box"), [("", [48, 24, 32, 16]), ("letter_box=1", [48, 16, 32, 32])])
def test_boxes_return_to_the_images_pixels(detect, option, box):
    cfg = NET + option + head(6) + "[yolo] mask=0 num=1 classes=1 anchors=8,8"
    assert detect(cfg, np.zeros(6 * 4), size=(128, 64))[0][0, 2:] == pytest.approx(box)


@pytest.mark.parametrize(
    ("kind", "count"), [("default", 1), ("greedynms beta_nms=2", 2), ("diounms", 2), ("diounms beta_nms=2", 1)]
)
def test_nms_kind(detect, kind, count):
    # Boxes of 12 px, 4 px apart: IoU 0.5, and (d/c)² = 0.04, whose powers are 0.145 for 0.6 and 0.0016 for 2.
    biases = np.zeros(12)
    biases[6] = np.log(0.625 / 0.375)
    cfg = NET + head(12) + f"[yolo] mask=0,1 num=2 classes=1 anchors=12,12,12,12 nms_kind={kind}"
    assert len(detect(cfg, [*biases, *np.zeros(36)])[0]) == count
