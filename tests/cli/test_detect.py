import json
import shutil
import signal
import subprocess

import cv2
import numpy as np
import pytest
import tiny_models
from PIL import Image

from perception import scenes


@pytest.fixture
def model(tmp_path):
    return tiny_models.one_box(tmp_path)


@pytest.fixture
def photos(tmp_path):
    folder = tmp_path / "photos"
    folder.mkdir()
    for name in ("a.png", "b.JPG", "c.png"):
        Image.new("RGB", (320, 160)).save(folder / name)
    (folder / "notes.txt").write_text("not an image")
    (folder / "._a.png").write_text("a resource fork")
    return folder


def write_video(path, frames):
    writer = cv2.VideoWriter(path, cv2.VideoWriter_fourcc(*"mp4v"), 12, (128, 96))
    for _ in range(frames):
        writer.write(np.zeros((96, 128, 3), np.uint8))
    writer.release()
    return path


def test_json_line(tercel, model, photos):
    box = {"class": 0, "label": "0", "score": 0.25, "box": [120, 60, 80, 40]}
    frame = {"source": str(photos / "a.png"), "frame": 0, "width": 320, "height": 160, "detections": [box]}
    assert tercel.json("detect", model, photos / "a.png", "--threshold", 0.2) == [frame]


def test_one_bad_image_does_not_cost_the_others(tercel, model, photos, tmp_path):
    (photos / "b.JPG").write_bytes(b"\xff\xd8\xff nonsense")
    process = tercel("detect", model, photos, "--json", "-o", tmp_path / "out", status=1)
    assert [json.loads(line)["source"] for line in process.stdout.splitlines()] == [
        f"{photos}/a.png",
        f"{photos}/c.png",
    ]
    assert len(process.stderr.splitlines()) == 1 and "b.JPG" in process.stderr
    assert sorted(file.name for file in (tmp_path / "out").iterdir()) == ["a.png", "c.png"]


def test_box_is_drawn(tercel, model, photos, tmp_path):
    tercel("detect", model, photos / "a.png", "--threshold", 0.2, "-o", tmp_path / "out.png")
    drawn = np.array(Image.open(tmp_path / "out.png")).any(axis=2)
    assert drawn[100, 120:200].all() and not drawn[65:95, 125:195].any()


@pytest.mark.parametrize("output", ["photos", "photos/../photos/.", "link"])
def test_output_never_overwrites_an_input(tercel, model, photos, tmp_path, output):
    (tmp_path / "link").symlink_to(photos)
    before = (photos / "a.png").read_bytes()
    for source, target in ((photos, tmp_path / output), (photos / "a.png", tmp_path / output / "a.png")):
        assert "would overwrite" in tercel.error("detect", model, source, "--threshold", 0.2, "-o", target)
    assert (photos / "a.png").read_bytes() == before


def test_drawings_never_overwrite_each_other(tercel, model, photos, tmp_path):
    shutil.copy(photos / "a.png", tmp_path)
    assert "two results" in tercel.error("detect", model, photos, tmp_path / "a.png", "-o", tmp_path / "out")
    assert "need a folder" in tercel("detect", model, photos, "-o", tmp_path / "out.jpg", status=2).stderr


def test_video(tercel, model, tmp_path):
    video = write_video(tmp_path / "12:30 é.mp4", 7)
    frames = tercel.json("detect", model, video, "--threshold", 0.2, "-o", tmp_path / "out.mp4")
    assert [frame["frame"] for frame in frames] == list(range(7))
    drawn = cv2.VideoCapture(tmp_path / "out.mp4")
    assert (drawn.get(cv2.CAP_PROP_FRAME_COUNT), drawn.get(cv2.CAP_PROP_FPS)) == (7, 12)
    assert drawn.read()[1][60, 50:78].max(axis=1).min() > 100


def test_interrupted_video_is_playable(tercel, model, tmp_path):
    video = write_video(tmp_path / "long.mp4", 3000)  # Its lines are more than a pipe holds.
    command = [tercel.binary, "detect", model, video, "--json", "-o", tmp_path / "out.mp4"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        frames = 1 + len(process.stdout.readlines())
    assert process.returncode == 1
    assert cv2.VideoCapture(tmp_path / "out.mp4").get(cv2.CAP_PROP_FRAME_COUNT) == frames < 3000


@pytest.mark.parametrize("name", ["missing.jpg", "missing.mp4", "text.mp4", "text.txt", "empty_folder"])
def test_unreadable_source_gives_one_message(tercel, model, tmp_path, name):
    (tmp_path / "empty_folder").mkdir()
    for text in ("text.mp4", "text.txt"):
        (tmp_path / text).write_text("words")
    (message,) = tercel("detect", model, tmp_path / name, status=1).stderr.splitlines()
    assert name in message


def test_limit_on_detections_is_told(tercel, tmp_path, photos):
    process = tercel(
        "detect",
        tiny_models.one_box(tmp_path, classes=5),
        photos / "a.png",
        "--threshold",
        0.2,
        "--max-detections",
        3,
        "--json",
    )
    assert len(json.loads(process.stdout)["detections"]) == 3 and "--max-detections" in process.stderr


def test_runs_without_the_opencv_module(tercel, model, photos, tmp_path):
    alone = type(tercel)()
    alone.binary = shutil.copy(tercel.binary, photos)
    assert len(alone.json("detect", model, photos)) == 3
    assert "OpenCV module" in alone.error("detect", model, photos, "-o", tmp_path / "out")


def test_tiles_find_small_objects_and_join_large_ones(tercel, tmp_path):
    model = scenes.colour_detector(tmp_path / "colours.onnx")
    boxes = {"red": [601, 203, 3, 3], "green": [100, 400, 700, 90], "blue": [90, 90, 50, 60]}
    cv2.imwrite(tmp_path / "wide.png", scenes.picture((1024, 600), **boxes))
    (plain,), (tiled,) = (tercel.json("detect", model, tmp_path / "wide.png", "--tile", tile) for tile in (0, 128))
    assert sorted(found["label"] for found in plain["detections"]) == ["blue", "green"]
    assert sorted(found["label"] for found in tiled["detections"]) == ["blue", "green", "red"]
    for found in tiled["detections"]:
        np.testing.assert_allclose(found["box"], boxes[found["label"]], atol=0.01)
    assert "32 pixels" in tercel.error("detect", model, tmp_path / "wide.png", "--tile", 8)
