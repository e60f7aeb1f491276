import csv
import json
from html.parser import HTMLParser

import numpy as np
import pytest
import tiny_models
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

FIGURES = [
    "map",
    "ap50",
    "ap75",
    "ap_small",
    "ap_medium",
    "ap_large",
    "ar1",
    "ar10",
    "ar100",
    "ar_small",
    "ar_medium",
    "ar_large",
]


def check_against_pycocotools(report, truths, results):
    dataset = COCO(truths)
    oracle = COCOeval(dataset, dataset.loadRes(str(results)), "bbox")
    oracle.evaluate()
    oracle.accumulate()
    oracle.summarize()
    assert [-1 if report[name] is None else report[name] for name in FIGURES] == pytest.approx(oracle.stats, abs=1e-9)


def write_coco(folder, images, names, truths, results):
    """`truths` are (image, category, box, crowd), and `results` (image, category, box, score)."""
    dataset = {
        "info": {},
        "images": [{"id": i, "file_name": f"{i}.png", "width": 400, "height": 400} for i in images],
        "categories": [{"id": i, "name": name} for i, name in names.items()],
        "annotations": [
            {"id": n, "image_id": i, "category_id": c, "bbox": box, "area": box[2] * box[3], "iscrowd": crowd}
            for n, (i, c, box, crowd) in enumerate(truths, 1)
        ],
    }
    (folder / "truths.json").write_text(json.dumps(dataset))
    rows = [{"image_id": i, "category_id": c, "bbox": box, "score": score} for i, c, box, score in results]
    (folder / "results.json").write_text(json.dumps(rows))
    return folder / "results.json", folder / "truths.json"


@pytest.mark.parametrize("seed", range(6))
def test_equals_pycocotools(tercel, tmp_path, seed):
    """Coarse boxes and scores make ties, and IoUs and areas that lie right on their thresholds."""
    random = np.random.default_rng(seed)
    images, names = random.permutation(120)[:12].tolist(), {7: "a", 2: "b", 30: "c", 4: "never true"}

    def box():
        return [*(8 * random.integers(0, 12, 2)).tolist(), *random.choice([16, 32, 40, 96, 120], 2).tolist()]

    truths = [
        (i, int(random.choice([7, 2, 30])), box(), int(random.random() < 0.15)) for i in images[2:] for _ in range(8)
    ]
    results = [
        (i, c, (b + 4 * random.integers(-1, 2, 4)).tolist(), round(random.random(), 1)) for i, c, b, _ in truths * 2
    ]
    results += [(i, c, box(), round(random.random(), 1)) for i in images[1:5] for c in names for _ in range(2)]
    results += [(images[5], 7, box(), round(random.random(), 2)) for _ in range(130)]
    results_file, truths_file = write_coco(tmp_path, images, names, truths, results)
    check_against_pycocotools(tercel.json("eval", results_file, truths_file)[0], truths_file, results_file)


@pytest.fixture
def worked_example(tmp_path):
    """Cats rank hit, miss, hit, miss of three; a dog is taken for a cat; one cat lies in a crowd."""
    a, b, c, d, crowd = ([x, 0, 50, 50] for x in (0, 60, 120, 180, 300))
    truths = [(1, 1, a, 0), (1, 1, b, 0), (1, 1, c, 0), (1, 2, d, 0), (1, 1, crowd, 1)]
    results = [(1, 1, a, 0.9), (1, 1, [310, 0, 9, 9], 0.85), (1, 1, d, 0.8), (1, 1, b, 0.6), (1, 1, a, 0.2)]
    return write_coco(tmp_path, [1], {1: '<b>"cat"</b>', 2: "=dog()"}, truths, results)


def test_counts_by_hand(tercel, worked_example):
    (report,) = tercel.json("eval", *worked_example)
    cat, dog = report["classes"]
    assert (cat["tp"], cat["fp"], cat["fn"], dog["tp"], dog["fp"], dog["fn"]) == (2, 1, 1, 0, 0, 1)
    assert [cat[key] for key in ("precision", "recall", "f1", "best_f1")] == pytest.approx([2 / 3] * 4)
    assert cat["voc_ap50"] == pytest.approx((1 + 2 / 3) / 3) == 2 * report["voc_ap50"]
    assert (report["best_f1"], report["best_threshold"]) == pytest.approx((4 / 7, 0.4))
    assert [tuple(row.values()) for row in report["confusion"]] == [
        (cat["label"], cat["label"], 2),
        (cat["label"], "(background)", 1),
        (dog["label"], cat["label"], 1),
    ]


def test_labels_stay_text_in_reports(tercel, worked_example, tmp_path):
    files = [tmp_path / "reports" / name for name in ("r.json", "r.csv", "r.html")]
    (report,) = tercel.json("eval", *worked_example, *(word for file in files for word in ("-o", file)))
    assert json.loads(files[0].read_text()) == report
    assert [row["label"] for row in csv.DictReader(files[1].read_text().splitlines())] == ['<b>"cat"</b>', "'=dog()"]

    tags, texts, page = set(), set(), HTMLParser()
    page.handle_starttag, page.handle_data = lambda tag, _: tags.add(tag), texts.add
    page.feed(files[2].read_text())
    assert '<b>"cat"</b>' in texts and "polyline" in tags and not tags & {"b", "script", "link", "img"}


def test_report_never_overwrites_an_input(tercel, worked_example):
    for file in worked_example:
        assert "would overwrite" in tercel.error("eval", *worked_example, "-o", file)


def test_coco_faults_are_named_together(tercel, tmp_path):
    truths = [(1, 9, [0, 0, 5, 5], 0), (1, 1, [500, 0, 5, 5], 0), (2, 1, [0, 0, 5, 5], 0)]
    text = tercel("eval", *write_coco(tmp_path, [1], {1: "a"}, truths, []), status=1).stderr
    for fault in ("1: the data set has no category 9", "2: the box lies outside", "3: the data set has no image 2"):
        assert f"truths.json: annotation {fault}" in text


@pytest.fixture
def yolo(tmp_path):
    """Of the model's three boxes, one is right; and it misses one object."""
    for folder in ("set/images/val", "set/labels/val"):
        (tmp_path / folder).mkdir(parents=True)
    for name in ("a.png", "b.JPG", "background.png"):
        Image.new("RGB", (200, 100)).save(tmp_path / "set/images/val" / name)
    (tmp_path / "set/labels/val/a.txt").write_text("0 0.5 0.5 0.25 0.25\n0 0.1 0.1 0.1 0.1\n")
    (tmp_path / "set/labels/val/b.txt").write_text("")
    (tmp_path / "set/val.txt").write_text("./images/val/a.png\r\nimages\\val\\b.JPG\r\nset/images/val/background.png")
    (tmp_path / "set/obj.names").write_text("thing\n")
    (tmp_path / "set/obj.data").write_text("classes = 1\nvalid = set/val.txt\nnames = obj.names\n")
    return tiny_models.one_box(tmp_path), tmp_path / "set"


@pytest.mark.parametrize("form", ["", "images/val", "val.txt", "obj.data"])
def test_yolo_layouts(tercel, yolo, form, tmp_path):
    model, folder = yolo
    (report,) = tercel.json("eval", model, folder / form, "--at", 0.2, "--save-results", tmp_path / "results.json")
    assert (report["images"], report["tp"], report["fp"], report["fn"]) == (3, 1, 2, 1)
    assert (report["map"], report["ap_small"]) == pytest.approx((51 / 101, 0))
    saved = tercel.json("eval", tmp_path / "results.json", folder / "obj.data", "--at", 0.2)[0]
    assert [saved[name] for name in FIGURES] == [report[name] for name in FIGURES]


def test_labels_as_people_save_them(tercel, yolo):
    model, folder = yolo
    clean = tercel.json("eval", model, folder)
    (folder / "labels/val/a.txt").unlink()
    (folder / "labels/val/a.TXT").write_bytes(b"\xef\xbb\xbf0 0.5 0.5 0.25 0.25\r\n\r\n 0\t.1  1e-1 0.1 0.1 ")
    assert tercel.json("eval", model, folder) == clean


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("0 1.5 0.5 0.1 0.1", "outside"),
        ("0 50 50 20 20", "pixels"),
        ("1 .5 .5 .1 .1", "unknown class 1"),
        ("0 0,5 0,5 0,1 0,1", "not a number"),
        ("0 .5 .5", "3 fields"),
    ],
)
def test_bad_label_is_named_with_its_line(tercel, yolo, line, cause):
    (yolo[1] / "labels/val/b.txt").write_text(f"\n{line}\n")
    message = tercel.error("eval", *yolo)
    assert "b.txt:2: " in message and cause in message


def test_missing_image_is_named_with_its_line(tercel, yolo):
    model, folder = yolo
    (folder / "images/val/a.png").unlink()
    assert "val.txt:1: the image ./images/val/a.png is missing" in tercel.error("eval", model, folder / "val.txt")
    assert "a.txt:1: the image of these labels is missing" in tercel.error("eval", model, folder)


def test_yolox_on_coco(tercel, shared, tmp_path):
    model, coco = shared / "models/yolox-nano/yolox_nano.onnx", shared / "data/coco"
    (report,) = tercel.json("eval", model, coco, "--save-results", tmp_path / "results.json")
    assert (report["map"], report["ap50"]) == pytest.approx((0.291, 0.458), abs=0.003)
    check_against_pycocotools(report, coco / "annotations/instances_val2017.json", tmp_path / "results.json")
