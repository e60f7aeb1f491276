"""Measures `tercel track`.

python bench/tracking.py mot FOLDER       MOTA and IDF1, by motmetrics, of each sequence with det/det.txt and gt/gt.txt
python bench/tracking.py stereo FOLDER    distances of squares in a Middlebury scene, against its true depth
python bench/tracking.py time FOLDER      the loop's own time a frame, by the number of objects; stereo in that scene
python bench/tracking.py memory           resident memory over 100,000 frames of 100 objects
"""

import argparse
import json
import os
import re
import socket
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import cv2
import motmetrics
import numpy as np

TERCEL = os.environ.get("TERCEL_BINARY", Path(__file__).parents[1] / "build/bin/tercel")


def track(*arguments: object) -> list[Any]:
    command = [TERCEL, "track", *map(str, arguments), "--log-level", "error"]
    return [
        json.loads(line) for line in subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.splitlines()
    ]


def score_sequence(sequence: Path, folder: Path, *options: object, step: int = 1) -> tuple[float, float]:
    """MOTA and IDF1, in percent, on every `step`th frame."""
    truth, detections = (np.loadtxt(sequence / f"{name}/{name}.txt", delimiter=",") for name in ("gt", "det"))
    truth, detections = (rows[rows[:, 0] % step == 0] / np.r_[step, [1] * 9] for rows in (truth, detections))
    np.savetxt(folder / "det.txt", detections, "%g", delimiter=",")
    track("--detections", folder / "det.txt", "-o", folder / "tracks.txt", *options)
    tracks = np.loadtxt(folder / "tracks.txt", delimiter=",")
    events = motmetrics.MOTAccumulator(auto_id=True)
    for frame in np.union1d(truth[:, 0], tracks[:, 0]):
        real, found = truth[truth[:, 0] == frame], tracks[tracks[:, 0] == frame]
        # As motmetrics' own iou_matrix, which NumPy 2 breaks.
        overlap = motmetrics.distances.boxiou(real[:, None, 2:6], found[None, :, 2:6])
        events.update(real[:, 1], found[:, 1], np.where(overlap >= 0.5, 1 - overlap, np.nan))
    scores = motmetrics.metrics.create().compute(events, metrics=["mota", "idf1"], return_dataframe=False)
    return 100 * scores["mota"], 100 * scores["idf1"]


def stereo_errors(scene: Path, folder: Path, sizes: tuple[int, ...] = (32, 64, 128), left: int = 80) -> Any:
    """Each square's error, as a share of its true distance and in sigmas. An unknown distance is infinitely wrong."""
    text = (scene / "calib.txt").read_text()
    known = {name: float(value) for name, value in re.findall(r"(\w+)=\W*([\d.]+)", text)}
    width, height = int(known["width"]), int(known["height"])
    disparity = np.frombuffer((scene / "disp0GT.pfm").read_bytes()[-4 * width * height :], "<f4")
    disparity = disparity.reshape(height, width)[::-1]
    boxes = [(x, y, s) for s in sizes for y in range(0, height - s + 1, s) for x in range(left, width - s + 1, s)]
    (folder / "boxes.txt").write_text("".join(f"1,-1,{x},{y},{s},{s},1\n" for x, y, s in boxes))
    views = [scene / "im0.png", "--right", scene / "im1.png", "--camera-calibration", scene / "calib.txt"]
    (frame,) = track("--detections", folder / "boxes.txt", *views, "--confirm", 1, "--json")
    errors = []
    for (x, y, size), found in zip(boxes, frame["objects"], strict=True):
        inside = disparity[y : y + size, x : x + size]
        truth = np.median(known["cam0"] * known["baseline"] / 1000 / (inside[np.isfinite(inside)] + known["doffs"]))
        error = abs((found["distance"] or np.inf) - truth)
        errors.append((error / truth, error / (found["distance_sigma"] or 1)))
    return np.array(errors).T


def write_crowd(file: Path, objects: int, frames: int, size: tuple[float, float]) -> None:
    """Boxes of 30 to 100 pixels swing about. Each is missed in one frame of 20, and leaps elsewhere every 300."""
    random = np.random.default_rng(0)
    sides = random.uniform(30, 100, (objects, 2))
    homes, phases = np.zeros((objects, 2)), random.uniform(0, 7, (objects, 2))
    with file.open("w") as lines:
        for frame in range(frames):
            leaping = (np.arange(objects) + frame) % 300 == 0 if frame else np.full(objects, True)
            homes[leaping] = random.uniform(20, np.subtract(size, 120), (leaping.sum(), 2))
            boxes = np.c_[homes + 20 * np.sin(phases + frame / 30), sides] + random.normal(size=(objects, 4))
            seen = boxes[random.random(objects) > 0.05].round().astype(int).tolist()
            lines.writelines(f"{frame + 1},-1,{x},{y},{w},{h},0.9\n" for x, y, w, h in seen)


def time_loop(label: str, folder: Path, *arguments: object) -> None:
    with socket.socket(type=socket.SOCK_DGRAM) as listener:
        listener.bind(("127.0.0.1", 0))
        outputs = ["-o", folder / "out.jsonl", "-o", folder / "out.txt", "--udp", listener.getsockname()[1]]
        start = time.perf_counter()
        track("--detections", folder / "crowd.txt", *arguments, *outputs, "--health", folder / "health.json")
        seconds = time.perf_counter() - start
    health = json.loads((folder / "health.json").read_text())
    stages = [f"{name} {health['stages'][name]['median_ms']:.3f}" for name in ("distance", "track", "publish")]
    print(f"{label:36} {', '.join(stages)}; the whole process {1000 * seconds / health['frames']:.3f} ms a frame")


def time_all(scene: Path, folder: Path) -> None:
    for objects, frames in ((10, 10_000), (100, 3000), (1000, 200)):
        write_crowd(folder / "crowd.txt", objects, frames, (1920, 1080))
        time_loop(f"{objects} objects", folder)
    frames = 500
    write_crowd(folder / "crowd.txt", 100, frames, (741, 497))
    # Decoding PNG would take the loop's core.
    pair = np.hstack([np.asarray(cv2.imread(str(scene / name))) for name in ("im0.png", "im1.png")])
    cv2.imwrite(str(folder / "pair.bmp"), pair)
    views = [*[folder / "pair.bmp"] * frames, "--side-by-side"]
    # The search starts from infinity, which is at a disparity of -doffs.
    rectified = [*views, "--camera-calibration", scene / "calib.txt"]
    time_loop("100 objects, stereo", folder, *rectified)
    time_loop("the same, --disparities 256", folder, *rectified, "--disparities", 256)
    lens = {"camera_matrix": [1000, 0, 370, 0, 1000, 250, 0, 0, 1], "distortion_coefficients": [-0.1, 0, 0, 0]}
    (folder / "raw.json").write_text(json.dumps(lens))
    raw = ["--camera-calibration", folder / "raw.json", "--baseline", 0.2, "--disparities", 70]
    time_loop("the same, 70, raw frames", folder, *views, *raw)


def watch_memory(folder: Path) -> None:
    write_crowd(folder / "crowd.txt", 100, 100_000, (1920, 1080))
    command = [str(TERCEL), "track", "--detections", str(folder / "crowd.txt"), "--json", "--log-level", "error"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        for frame, _ in enumerate(process.stdout or [], start=1):
            if frame in (1000, 10_000, 50_000, 99_000):
                pages = int(Path(f"/proc/{process.pid}/statm").read_text().split()[1])
                print(f"frame {frame:6}: {pages * 4096 / 2**20:.1f} MiB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["mot", "stereo", "time", "memory"])
    parser.add_argument("data", nargs="?", type=Path)
    arguments, options = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if arguments.what == "mot":
            for sequence in sorted(arguments.data.iterdir()):
                for step, rate in ((1, []), (5, ["--frame-rate", "5"])):
                    mota, idf1 = score_sequence(sequence, folder, *rate, *options, step=step)
                    print(f"{sequence.name:16} one frame in {step}: MOTA {mota:.1f}, IDF1 {idf1:.1f}")
        elif arguments.what == "stereo":
            for sizes, left in (((32, 64, 128), 80), ((20, 48, 100), 93)):
                shares, sigmas = stereo_errors(arguments.data, folder, sizes, left)
                print(
                    f"{len(shares)} squares of {sizes}: median error {np.median(shares):.2%},",
                    f"{np.mean(shares < 0.03):.1%} within 3%, {np.isinf(shares).sum()} unknown,",
                    f"{np.mean(sigmas < 2):.1%} within two sigmas",
                )
        elif arguments.what == "time":
            time_all(arguments.data, folder)
        else:
            watch_memory(folder)


if __name__ == "__main__":
    main()
