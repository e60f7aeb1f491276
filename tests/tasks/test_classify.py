import numpy as np
import pytest
import tiny_models
from PIL import Image

MEAN, STD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
COLOUR = np.array([120, 130, 90])


@pytest.mark.parametrize(
    ("metadata", "options", "values"),
    [
        ({}, [], (COLOUR / 255 - MEAN) / STD),
        ({"task": "classify"}, [], COLOUR / 255),
        ({}, ["--mean", 128, "--std", "100,200,300", "--colour", "bgr"], (COLOUR[::-1] - 128) / [100, 200, 300]),
    ],
    ids=["imagenet", "ultralytics", "given"],
)
def test_top_classes_of_the_middle_of_the_image(tercel, tmp_path, device, metadata, options, values):
    pixels = np.zeros((40, 120, 3), np.uint8)
    pixels[:, 38:82] = COLOUR
    Image.fromarray(pixels).save(tmp_path / "image.png")
    model = tiny_models.colour_classifier(tmp_path / "model.onnx", names=["a", "b", "c"], **metadata)
    (frame,) = tercel.json("classify", model, tmp_path / "image.png", "--top", 2, "--device", device, *options)
    scores = np.exp(10 * values) / np.exp(10 * values).sum()
    best = np.argsort(-scores)[:2]
    assert frame["classes"] == [
        {"class": i, "label": "abc"[i], "score": pytest.approx(scores[i], rel=1e-3)} for i in best
    ]


def test_a_detector_is_not_a_classifier(tercel, tmp_path):
    assert "classifier has one output" in tercel.error("classify", tiny_models.yolov8(tmp_path / "model.onnx"), "a.png")
