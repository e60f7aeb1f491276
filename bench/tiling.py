"""Scores a detector on COCO's images one by one, and pasted at their own size into 4K frames, with and without tiles.

python bench/tiling.py MODEL instances.json IMAGES [--tiles 416 640 960] [options of `tercel detect`]
"""

import argparse
import contextlib
import io
import json
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

TERCEL = Path(__file__).parents[1] / "build/bin/tercel"
WIDTH, HEIGHT = 3840, 2160
Record = dict[str, Any]


def paste(images: list[Record], source: Path, folder: Path) -> dict[int, tuple[int, int, int]]:
    """Fills frames shelf by shelf. Returns each image's frame, left and top."""
    places: dict[int, tuple[int, int, int]] = {}
    frames = [np.full((HEIGHT, WIDTH, 3), 114, np.uint8)]
    left = top = bottom = 0
    for image in images:
        width, height = image["width"], image["height"]
        if left + width > WIDTH:
            left, top = 0, bottom
        if top + height > HEIGHT:
            frames.append(np.full_like(frames[0], 114))
            left = top = bottom = 0
        frames[-1][top : top + height, left : left + width] = np.asarray(cv2.imread(str(source / image["file_name"])))
        places[image["id"]] = (len(frames) - 1, left, top)
        left, bottom = left + width, max(bottom, top + height)
    for index, frame in enumerate(frames):
        cv2.imwrite(str(folder / f"{index:04}.bmp"), frame)
    return places


def detect(*arguments: object) -> list[list[Record]]:
    command = [TERCEL, "detect", *arguments, "--threshold", 0.001, "--iou", 0.65, "--max-detections", 5000, "--json"]
    output = subprocess.run([*map(str, command), "--log-level", "error"], stdout=subprocess.PIPE, check=True).stdout
    return [json.loads(line)["detections"] for line in output.splitlines()]


def ap50(dataset: Record, found: list[list[Record]]) -> float:
    """Without COCO's limit of 100 detections a class, which is meant for one photo."""
    categories = sorted(category["id"] for category in dataset["categories"])
    results = [
        {"image_id": image["id"], "category_id": categories[item["class"]], "bbox": item["box"], "score": item["score"]}
        for image, items in zip(dataset["images"], found, strict=True)
        for item in items
    ]
    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO()
        truth.dataset = {"info": {}, **dataset}
        truth.createIndex()
        score = COCOeval(truth, truth.loadRes(results), "bbox")
        score.params.iouThrs, score.params.maxDets = np.array([0.5]), [5000]
        score.params.areaRng = score.params.areaRng[:1]
        score.evaluate()
        score.accumulate()
    precision = score.eval["precision"]
    return float(precision[precision >= 0].mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("model", "annotations", "images"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--tiles", nargs="*", type=int, default=[0, 416, 640, 960])
    arguments, options = parser.parse_known_args()
    dataset = json.loads(arguments.annotations.read_text())
    files = [arguments.images / image["file_name"] for image in dataset["images"]]
    alone = ap50(dataset, detect(arguments.model, *files, *options))
    print(f"one by one: AP50 {alone:.3f}")

    with tempfile.TemporaryDirectory() as folder:
        places = paste(dataset["images"], arguments.images, Path(folder))
        for truth in dataset["annotations"]:
            truth["image_id"], left, top = places[truth["image_id"]]
            truth["bbox"] = np.add(truth["bbox"], [left, top, 0, 0]).tolist()
        dataset["images"] = [{"id": frame} for frame in sorted({place[0] for place in places.values()})]
        for tile in arguments.tiles:
            start = time.perf_counter()
            found = detect(arguments.model, folder, "--tile", tile, *options)
            seconds = (time.perf_counter() - start) / len(found)
            score = ap50(dataset, found)
            print(f"--tile {tile}: AP50 {score:.3f}, {score / alone:.1%} of that; {seconds:.2f} s a frame", flush=True)


if __name__ == "__main__":
    main()
