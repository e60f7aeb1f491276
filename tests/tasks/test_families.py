"""Each family's detections against ONNX Runtime, with OpenCV's resize and the decoding written out in NumPy."""

import cv2
import numpy as np
import onnxruntime
import pytest
import tiny_models
from pycocotools import mask as coco_masks
from tiny_models import HEIGHT, WIDTH

THRESHOLD, IOU = 0.4, 0.45


class Photo:
    """Seeded blotches, in a size that no scale fits exactly."""

    def __init__(self, path, size):
        self.path, self.size = path, np.array(size)
        blotches = np.random.default_rng(1).integers(0, 256, (size[1] // 3, size[0] // 3, 3), np.uint8)
        self.bgr = cv2.resize(blotches, size, interpolation=cv2.INTER_NEAREST)
        cv2.imwrite(str(path), self.bgr)

    def run(self, model, family):
        exact = self.size * min(WIDTH / self.size[0], HEIGHT / self.size[1])
        sizes = {"yolox": np.floor(exact + 1e-9), "ultralytics": np.round(exact), "detr": np.array([WIDTH, HEIGHT])}
        self.scaled = sizes[family].astype(int)
        self.corner = np.zeros(2, int) if family == "yolox" else ([WIDTH, HEIGHT] - self.scaled) // 2
        canvas = np.full((HEIGHT, WIDTH, 3), 114, np.float32)
        (left, top), (right, bottom) = self.corner, self.corner + self.scaled
        canvas[top:bottom, left:right] = cv2.resize(self.bgr, self.scaled)
        if family != "yolox":
            canvas = canvas[..., ::-1] / 255
        if family == "detr":
            canvas = (canvas - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
        tensor = canvas.transpose(2, 0, 1)[None].astype(np.float32)
        return onnxruntime.InferenceSession(model).run(None, {"images": tensor})

    def points(self, on_canvas, clip=True):
        points = (np.reshape(on_canvas, (-1, 2)) - self.corner) * self.size / self.scaled
        return np.clip(points, 0, self.size) if clip else points

    def check(self, found, boxes, chosen, clip=True):
        """`boxes` are corners on the canvas, and `chosen` lists (score, row, class)."""
        assert len(chosen) > 3
        assert [item["class"] for item in found] == [label for _, _, label in chosen]
        for item, (score, row, _) in zip(found, chosen, strict=True):
            first, last = self.points(boxes[row], clip)
            assert item["score"] == pytest.approx(score, abs=1e-4)
            assert item["box"] == pytest.approx([*first, *(last - first)], abs=0.05)


@pytest.fixture(params=[(203, 77), (91, 150)], ids=["wide", "tall"])
def photo(request, tmp_path):
    return Photo(tmp_path / "photo.png", request.param)


@pytest.fixture
def detect(tercel, photo, device):
    def run(model, *options):
        arguments = ("--device", device, "--threshold", THRESHOLD, "--iou", IOU, *options)
        return tercel.json("detect", model, photo.path, *arguments)[0]["detections"]

    return run


@pytest.fixture
def file(tmp_path):
    return tmp_path / "model.onnx"


def corners(boxes):
    return np.concatenate([boxes[:, :2] - boxes[:, 2:4] / 2, boxes[:, :2] + boxes[:, 2:4] / 2], axis=1)


def candidates(scores, best_only):
    pairs = enumerate(scores.argmax(axis=1)) if best_only else np.ndindex(scores.shape)
    return sorted(((scores[pair], *pair) for pair in pairs if scores[pair] > THRESHOLD), key=lambda c: -c[0])


def suppress(boxes, scores, best_only):
    sized = np.concatenate([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]], axis=1).astype(float, order="C")
    overlaps, kept = coco_masks.iou(sized, sized, [0] * len(sized)), []
    for score, row, label in candidates(scores, best_only):
        if all(label != other_label or overlaps[row, other] <= IOU for _, other, other_label in kept):
            kept.append((score, row, label))
    return kept


def finished(scores, labels):
    rows = [row for row in np.argsort(-scores, kind="stable") if scores[row] > THRESHOLD]
    return [(scores[row], row, labels[row]) for row in rows]


@pytest.mark.parametrize("decoded", [False, True])
def test_yolox(detect, photo, file, decoded):
    table = photo.run(tiny_models.yolox(file, decoded=True), "yolox")[0][0]
    boxes = corners(table)
    photo.check(detect(tiny_models.yolox(file, decoded)), boxes, suppress(boxes, table[:, 4:5] * table[:, 5:], False))


@pytest.mark.parametrize("form", ["decoded", "raw"])
@pytest.mark.parametrize("classes_per_box", ["best", "all"])
def test_yolov5(detect, photo, file, form, classes_per_box):
    table = photo.run(tiny_models.yolov5(file), "ultralytics")[0][0]
    options = ["--anchors", ",".join(map(str, tiny_models.ANCHORS.flat))] if form == "raw" else []
    options += ["--classes-per-box", "all"] if classes_per_box == "all" else []
    chosen = suppress(corners(table), table[:, 4:5] * table[:, 5:], classes_per_box == "best")
    photo.check(detect(tiny_models.yolov5(file, form), *options), corners(table), chosen)


def test_yolov7_with_nms_inside(detect, photo, file):
    rows = photo.run(tiny_models.yolov5(file, "nms"), "ultralytics")[0]
    photo.check(detect(file), rows[:, 1:5], finished(rows[:, 6], rows[:, 5]))


@pytest.mark.parametrize("described", [False, True])
def test_yolov8(detect, photo, file, described):
    table = photo.run(tiny_models.yolov8(file, described=described), "ultralytics")[0][0].T
    found = detect(file)
    photo.check(found, corners(table), suppress(corners(table), table[:, 4:], True))
    assert found[0]["label"] == ("it's " if described else "") + str(found[0]["class"])


def test_yolov10(detect, photo, file):
    rows = photo.run(tiny_models.yolov8(file, end_to_end=True), "ultralytics")[0][0]
    photo.check(detect(file), rows[:, :4], finished(rows[:, 4], rows[:, 5]))
    assert detect(file, "--columns", "x1,y1,x2,y2,score,class") == detect(file)


def test_detr(detect, photo, file):
    logits, boxes = (output[0] for output in photo.run(tiny_models.detr(file), "detr"))
    scores = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
    photo.check(detect(file), corners(boxes) * ([WIDTH, HEIGHT] * 2), candidates(scores[:, :-1], True))


@pytest.mark.parametrize("end_to_end", [False, True])
def test_pose(detect, photo, file, end_to_end):
    table = photo.run(tiny_models.yolov8(file, "pose", end_to_end=end_to_end), "ultralytics")[0][0]
    table = table if end_to_end else table.T
    boxes = table[:, :4] if end_to_end else corners(table)
    chosen = finished(table[:, 4], table[:, 5]) if end_to_end else suppress(boxes, table[:, 4:7], True)
    found = detect(file)
    photo.check(found, boxes, chosen)
    for item, (_, row, _) in zip(found, chosen, strict=True):
        points = table[row, -6:].reshape(2, 3)
        assert item["keypoints"] == pytest.approx(np.c_[photo.points(points[:, :2]), points[:, 2]], abs=0.05)


def test_segment(detect, photo, file):
    table, prototypes = (output[0] for output in photo.run(tiny_models.yolov8(file, "segment"), "ultralytics"))
    table = table.T
    chosen = suppress(corners(table), table[:, 4:7], True)
    found = detect(file)
    photo.check(found, corners(table), chosen)

    pixels = np.stack(np.meshgrid(*map(np.arange, photo.size)), axis=-1)
    cells = (((pixels + 0.5) * photo.scaled / photo.size + photo.corner) / 4 - 0.5).astype(np.float32)
    for item, (_, row, _) in zip(found, chosen, strict=True):
        logits = np.tensordot(table[row, 7:], prototypes, 1)
        logits = cv2.remap(logits, cells, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        first, last = photo.points(corners(table)[row]) - 0.01
        expected = (logits > 0) & (pixels >= first).all(axis=-1) & (pixels < last).all(axis=-1)
        counts = item["mask"]["counts"]
        mask = np.repeat(np.arange(len(counts)) % 2, counts).reshape(item["mask"]["size"], order="F")
        # OpenCV rounds positions to a 32nd of a cell, which moves only the pixels at the very edge.
        assert not ((mask != expected) & (np.abs(logits) > 0.5)).any()
        assert (mask != expected).sum() <= 2 + 0.03 * expected.sum()


def probable_iou(first, second):
    def gaussian(box):
        turn = np.array([[np.cos(box[-1]), -np.sin(box[-1])], [np.sin(box[-1]), np.cos(box[-1])]])
        return box[:2], turn @ np.diag(box[2:4] ** 2 / 12) @ turn.T

    (a, p), (b, q) = gaussian(first), gaussian(second)
    mean, det = (p + q) / 2, np.linalg.det
    distance = (a - b) @ np.linalg.solve(mean, a - b) / 8 + np.log(det(mean) / np.sqrt(det(p) * det(q))) / 2
    return 1 - np.sqrt(1 - np.exp(-distance))


def test_oriented_boxes(detect, photo, file):
    table = photo.run(tiny_models.yolov8(file, "obb"), "ultralytics")[0][0].T
    in_photo = table * np.r_[np.tile(photo.size / photo.scaled, 2), np.ones(4)]
    ranked = candidates(table[:, 4:7], True)
    chosen = [
        (score, row, label)
        for rank, (score, row, label) in enumerate(ranked)
        if all(label != c or probable_iou(in_photo[row], in_photo[other]) <= IOU for _, other, c in ranked[:rank])
    ]
    assert len(chosen) < len(ranked)
    found = detect(file)
    photo.check(found, corners(table), chosen, clip=False)
    assert [item["angle"] for item in found] == pytest.approx([table[row, -1] for _, row, _ in chosen], abs=1e-3)
