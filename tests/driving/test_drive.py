"""record, drive and sweep --drive, in the built-in simulator."""

import csv
import json
import math

import cv2
import numpy as np
import pytest
import tiny_models
import tiny_pilots
from PIL import Image


@pytest.fixture(scope="module")
def follower(tmp_path_factory):
    return tiny_pilots.line_follower(tmp_path_factory.mktemp("pilot") / "follower.onnx")


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_record_writes_a_tub_as_donkey_car_reads_it(tercel, tmp_path):
    assert tercel.json("record", "-o", tmp_path, "--frames", 1010)[0]["frames"] == 1010
    keys, types, _, _, index = map(json.loads, (tmp_path / "manifest.json").read_text().splitlines())
    assert dict(zip(keys, types, strict=True))["cam/image_array"] == "image_array"
    assert (index["current_index"], index["max_len"], index["deleted_indexes"]) == (1010, 1000, [])
    records = []
    for name in index["paths"]:
        lines = (tmp_path / name).read_text().splitlines(keepends=True)
        seeking = json.loads((tmp_path / f"{name}_manifest").read_text())
        assert (seeking["start_index"], seeking["line_lengths"]) == (len(records), list(map(len, lines)))
        records += map(json.loads, lines)
    assert [record["_index"] for record in records] == list(range(1010))
    with Image.open(tmp_path / "images" / records[-1]["cam/image_array"]) as image:
        assert (image.format, image.size) == ("JPEG", (160, 120))
    # No bend takes more than 0.4, so these are recoveries.
    steering = np.array([record["user/angle"] for record in records])
    assert (steering > 0.5).mean() > 0.02 and (steering < -0.5).mean() > 0.02


def test_record_repeats_for_a_seed_and_overwrites_nothing(tercel, tmp_path):
    for name, seed in {"a": 1, "b": 1, "c": 2}.items():
        tercel("record", "-o", tmp_path / name, "--frames", 5, "--seed", seed)
    assert "exists" in tercel.error("record", "-o", tmp_path / "a")
    assert contents(tmp_path / "a") == contents(tmp_path / "b") != contents(tmp_path / "c")


def test_steering_straight_finishes_only_the_straight(tercel, tmp_path):
    (report,) = tercel.json("drive", tiny_pilots.constant(tmp_path / "straight.onnx", [0, 0]))
    assert report["finished"] is False
    assert [(row["track"], row["speed"], row["finished"]) for row in report["drives"]] == [
        (track, speed, track == 1) for track in (1, 2, 3) for speed in (2, 5)
    ]
    # The tangent of a bend of radius 20 is 5 away from it once it has turned by acos(20 / 25).
    assert report["drives"][2]["progress"] == pytest.approx(
        (25 + 20 * math.acos(20 / 25)) / (50 + 10 * math.pi), abs=1e-3
    )


def test_a_pilot_finishes_by_the_camera_alone_on_any_number_of_threads(tercel, follower):
    (report,) = tercel.json("drive", follower, "--speed", 5)
    assert report["finished"] is True and 0 < report["mean_deviation"] < 0.3
    assert tercel.json("drive", follower, "--speed", 5, "--threads", 1) == [report]


def test_a_delay_costs_the_lane(tercel, follower):
    trip = ("drive", follower, "--track", 2, "--speed", 5)
    assert tercel.json(*trip, "--delay", 1000)[0]["finished"] is False
    assert tercel.json(*trip, "--count-latency")[0]["median_ms"] > 0


def test_the_plot_and_the_video(tercel, tmp_path, follower):
    files = ("-o", tmp_path / "path.html", "--video", tmp_path / "drive.mp4")
    (report,) = tercel.json("drive", follower, "--track", 2, "--speed", 8, *files)
    assert report["path_on_track_2"][-1]["points"][-1] == pytest.approx([45, 45], abs=0.6)
    assert "path on track 2" in (tmp_path / "path.html").read_text()
    assert cv2.VideoCapture(tmp_path / "drive.mp4").get(cv2.CAP_PROP_FRAME_COUNT) == report["frames"] - 1


def test_bends_get_their_own_format(tercel, follower):
    trip = ("drive", follower, "--track", 2, "--speed", 5, "--set", "accumulator=fp32", "--precision")
    (narrow,) = tercel.json(*trip, "e8m3")
    (never,) = tercel.json(*trip, "e8m3", "--bend-precision", "fp32", "--bend-steering", 1)
    assert (never["drives"][0]["bend_share"], never["mean_deviation"]) == (0, narrow["mean_deviation"])
    (mixed,) = tercel.json(*trip, "e8m7", "--bend-precision", "fp32")
    # The bend is 39% of the track.
    assert mixed["finished"] and 0.35 < mixed["drives"][0]["bend_share"] < 0.5


def test_a_pilot_that_gives_no_number_fails_its_drive(tercel, tmp_path):
    (report,) = tercel.json("drive", tiny_pilots.constant(tmp_path / "nan.onnx", [math.nan, 0]), "--track", 1)
    assert [row["ending"] for row in report["drives"]] == ["not a number"] * 2


def test_a_sweep_is_the_drives_of_its_formats(tercel, tmp_path, follower):
    trip = (follower, "--track", 2, "--speed", 10)
    (report,) = tercel.json("sweep", *trip, "--drive", "--to", 10, "-o", tmp_path / "bits.csv")
    rows = {(row["style"], row["bits"]): row for row in report["drives"]}
    assert len(rows) == len(list(csv.DictReader((tmp_path / "bits.csv").open()))) == 1 + 2 * 9
    study = ("--set", "accumulator=fp32", "--set", "format.MatMul=fp32", "--set", "rounding=zero")
    for key, options in {("exact", 23): ("fp32",), ("full", 6): ("e8m6",), ("study", 3): ("e8m2", *study)}.items():
        (alone,) = tercel.json("drive", *trip, "--precision", *options)
        assert rows[key]["mean_deviation"] == alone["mean_deviation"]

    exact = rows["exact", 23]["mean_deviation"]
    for found in report["findings"]:
        for name, gap in {"bits_to_finish": math.inf, "bits_near_exact": 0.1, "bits_without_gain": 0.005}.items():
            own = [rows[found["style"], bits] for bits in range(2, 11)]
            short = [row["bits"] for row in own if not row["finished"] or abs(row["mean_deviation"] - exact) > gap]
            assert found[name] == (None if 10 in short else max(short, default=1) + 1)


@pytest.mark.parametrize(
    "call",
    [
        "drive --track 4",
        "drive --speed 0",
        "drive --track 1 --random-track 1",
        "drive --video drive.txt",
        "drive --scene warehouse",
        "drive --connect localhost:port",
        "drive --connect localhost:1 --speed 2",
        "sweep --track 1",
        "sweep --drive --noise",
    ],
)
def test_wrong_calls(tercel, follower, call):
    tercel(*call.split(), follower, status=2)


@pytest.mark.parametrize("call", [["drive"], ["sweep", "--drive"]])
def test_a_detector_is_not_a_pilot(tercel, tmp_path, call):
    assert "a pilot gives the steering" in tercel.error(*call, tiny_models.yolov8(tmp_path / "model.onnx"))
