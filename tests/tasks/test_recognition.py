"""What cannot be told from a model is asked for, never guessed."""

import numpy as np
import onnx
import pytest
import tiny_models
from PIL import Image


@pytest.fixture
def file(tmp_path):
    return tmp_path / "model.onnx"


@pytest.fixture
def image(tmp_path):
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (64, 96, 3), np.uint8)).save(tmp_path / "noise.png")
    return tmp_path / "noise.png"


def without_labels(frames):
    return [{**found, "label": None} for found in frames[0]["detections"]]


@pytest.mark.parametrize("task", ["pose", "segment", "obb"])
def test_extra_columns_are_not_taken_for_classes(tercel, file, image, task):
    expected = without_labels(tercel.json("detect", tiny_models.yolov8(file, task), image))
    tiny_models.yolov8(file, task, described=False)
    assert "--task" in tercel.error("detect", file, image)
    assert without_labels(tercel.json("detect", file, image, "--task", task, "--keypoints", "2x3")) == expected != []


def test_pose_needs_its_keypoints(tercel, file, image):
    tiny_models.yolov8(file, "pose", described=False)
    assert "--keypoints" in tercel.error("detect", file, image, "--task", "pose")


def test_raw_heads_need_their_anchors(tercel, file, image):
    assert "--anchors" in tercel.error("detect", tiny_models.yolov5(file, "raw"), image)


def test_decoded_rows_without_an_exponential_are_not_yolox(tercel, file, image):
    net = tiny_models.Net()
    net.save(file, {"output": net.Transpose(net.Mul(net.Sigmoid(net.pyramid(8)), 0.9), perm=[0, 2, 1])})
    assert "--family" in tercel.error("detect", file, image)
    assert tercel.json("detect", file, image, "--family", "yolov6")[0]["detections"]


def test_unknown_task_is_refused(tercel, file, image):
    assert "unknown task `depth`" in tercel.error("detect", tiny_models.yolov8(file, "depth"), image)


def test_wrong_family_is_refused(tercel, file, image):
    assert "do not fit" in tercel.error("detect", tiny_models.yolov8(file), image, "--family", "yolox")
    assert "unknown family" in tercel.error("detect", file, image, "--family", "yolo99")


def test_open_input_takes_the_size_in_the_metadata(tercel, file, image):
    expected = tercel.json("detect", tiny_models.yolov8(file), image)
    model = onnx.load(file)
    del model.graph.value_info[:]
    for axis in (0, 2, 3):
        model.graph.input[0].type.tensor_type.shape.dim[axis].dim_param = f"open{axis}"
    onnx.save(model, file)
    assert tercel.json("detect", file, image, "--shape", "1x3x64x96") == expected
    model.metadata_props.add(key="imgsz", value="[64, 96]")
    onnx.save(model, file)
    assert tercel.json("detect", file, image) == expected


def test_eighty_classes_are_cocos(tercel, tmp_path, image):
    found = tercel.json("detect", tiny_models.one_box(tmp_path, classes=80), image, "--threshold", 0.2)[0]["detections"]
    assert [found[index]["label"] for index in (0, 11, 79)] == ["person", "stop sign", "toothbrush"]


@pytest.mark.parametrize("text", ['Kühe\n"b"\n', '\ufeffKühe\r\n"b"', 'Kühe \r\r"b"\r\r'])
def test_names_file_as_people_save_it(tercel, tmp_path, image, text):
    (tmp_path / "net.names").write_bytes(text.encode())
    found = tercel.json("detect", tiny_models.one_box(tmp_path, classes=2), image, "--threshold", 0.2)[0]["detections"]
    assert [item["label"] for item in found] == ["Kühe", '"b"']


def test_names_file_of_another_model_is_refused(tercel, tmp_path, image):
    (tmp_path / "names.txt").write_text("a\nb\nc\n")
    message = tercel.error(
        "detect", tiny_models.one_box(tmp_path, classes=2), image, "--labels", tmp_path / "names.txt"
    )
    assert "2 classes, but there are 3 labels" in message
