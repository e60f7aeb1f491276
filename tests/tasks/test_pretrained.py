import cv2
import pytest

# ONNX Runtime's, with OpenCV's resize.
YOLOX_ON_DOG = [
    ("dog", 0.855, [133, 207, 193, 336]),
    ("bicycle", 0.803, [52, 137, 521, 286]),
    ("car", 0.798, [466, 78, 226, 93]),
]


@pytest.fixture
def dog(shared):
    return shared / "data/photos/darknet/dog.jpg"


def check_yolox(tercel, shared, dog, *options):
    frames = tercel.json("detect", shared / "models/yolox-nano/yolox_nano.onnx", dog, "--threshold", 0.5, *options)
    for found, (label, score, box) in zip(frames[0]["detections"], YOLOX_ON_DOG, strict=True):
        assert found["label"] == label
        assert found["score"] == pytest.approx(score, abs=0.01)
        assert found["box"] == pytest.approx(box, abs=2)


def test_yolox(tercel, shared, dog, device):
    check_yolox(tercel, shared, dog, "--device", device)
    if device == "cuda":
        check_yolox(tercel, shared, dog, "--device", device, "--precision", "half")


def test_yolox_in_opencv(tercel, shared, dog):
    check_yolox(tercel, shared, dog, "--device", "opencv")


def test_yolo_fastest_agrees_with_opencv(tercel, shared, dog, device):
    model = shared / "models/yolo-fastest-1.1/yolo-fastest-1.1.cfg"
    arguments = ("detect", model, dog, "--threshold", 0.5, "--device")
    ours, theirs = (tercel.json(*arguments, name)[0]["detections"] for name in (device, "opencv"))
    assert {"dog", "car"} <= {found["label"] for found in ours}
    for found, expected in zip(ours, theirs, strict=True):
        assert found["box"] == pytest.approx(expected["box"], abs=0.1)


def test_nms_inside_may_find_nothing(tercel, shared, dog, device):
    model = shared / "models/yolox-nano-handsign/yolox_nano_with_post.onnx"
    assert tercel.json("detect", model, dog, "--threshold", 0.9, "--device", device)[0]["detections"] == []


def test_annotated_video(tercel, shared, tmp_path):
    model, video = shared / "models/yolo-fastest-1.1/yolo-fastest-1.1.cfg", shared / "data/video/solidWhiteRight.mp4"
    frames = tercel.json("detect", model, video, "-o", tmp_path / "out.mp4")
    assert sum(found["label"] == "car" for frame in frames for found in frame["detections"]) > 50
    for quantity in (cv2.CAP_PROP_FRAME_COUNT, cv2.CAP_PROP_FPS, cv2.CAP_PROP_FRAME_WIDTH):
        assert cv2.VideoCapture(tmp_path / "out.mp4").get(quantity) == cv2.VideoCapture(video).get(quantity)
