"""Recordings: what is tracked, what is left out, and the forms in which it is published."""

import json
import runpy
import socket
import time
from pathlib import Path

import cv2
import numpy as np
import pytest

from perception import scenes

BENCH = Path(__file__).parents[2] / "bench/tracking.py"


def labels_of(results):
    return {found["label"] for result in results for found in result["objects"]}


def test_result_of_each_frame(tercel, model, video):
    start = time.time()
    results = tercel.json("track", model, video)
    assert [(r["sequence"], r["frame"], r["time"], r["status"]) for r in results] == [
        (frame, frame, frame / 10, "ok") for frame in range(20)
    ]
    assert all(start < r["captured"] < time.time() and r["latency_ms"] > 0 for r in results)
    assert [[found["id"] for found in r["objects"]] for r in results] == [[]] * 2 + [[1, 2]] * 18
    red, blue = results[-1]["objects"]
    assert (red["label"], blue["label"], red["distance"], red["time_to_contact"]) == ("red", "blue", None, None)
    np.testing.assert_allclose([*red["box"], *red["velocity"]], [48, 20, 20, 30, 20, 0], atol=0.2)


@pytest.mark.parametrize(
    ("options", "labels"),
    [
        ("--confirm 1", {"red", "green", "blue"}),
        ("--classes blue", {"blue"}),
        ("--classes 0,green", {"red"}),
        ("--threshold 0.95", set()),
        ("--roi 0,0,128,55", {"red"}),
        ("--roi 0.6,0.6,1,0.6,1,1,0.6,1", {"blue"}),
        ("--intrinsics 100,64,48 --heights red=3,blue=3 --max-distance 12", {"red"}),
        ("--intrinsics 100,64,48 --heights red=3,blue=3 --min-distance 12", {"blue"}),
        ("--intrinsics 100,64,48 --heights red=3 --max-distance 5", {"blue"}),
    ],
)
def test_filters(tercel, model, video, options, labels):
    assert labels_of(tercel.json("track", model, video, *options.split())) == labels


def test_all_outputs_agree(tercel, model, video, tmp_path):
    with socket.socket(type=socket.SOCK_DGRAM) as listener:
        listener.bind(("127.0.0.1", 0))
        listener.settimeout(10)
        files = [word for name in ("a.jsonl", "a.txt", "a.mp4", "a.webm") for word in ("-o", tmp_path / "new" / name)]
        results = tercel.json("track", model, video, *files, "--udp", listener.getsockname()[1])
        assert [json.loads(listener.recv(65536)) for _ in results] == results
    assert scenes.read_lines(tmp_path / "new/a.jsonl") == results
    rows = [[r["frame"] + 1, o["id"], *o["box"], o["score"], -1, -1, -1] for r in results for o in r["objects"]]
    np.testing.assert_allclose(np.loadtxt(tmp_path / "new/a.txt", delimiter=","), rows, atol=1e-3)
    for name in ("a.mp4", "a.webm"):
        capture = cv2.VideoCapture(tmp_path / "new" / name)
        greens = [capture.read()[1][..., 1].max() for _ in results]
        assert greens[0] < 40 < greens[-1] and not capture.grab() and capture.get(cv2.CAP_PROP_FPS) == 10


def test_large_result_comes_in_several_datagrams(tercel, tmp_path):
    boxes = scenes.write_detections(tmp_path / "det.txt", [[(20 * x, 0, 10, 10) for x in range(400)]])
    with socket.socket(type=socket.SOCK_DGRAM) as listener:
        listener.bind(("127.0.0.1", 0))
        listener.settimeout(10)
        tercel("track", "--detections", boxes, "--confirm", 1, "--udp", f"127.0.0.1:{listener.getsockname()[1]}")
        parts = [json.loads(listener.recv(65536)) for _ in range(2)]
    assert [(part["part"], part["parts"]) for part in parts] == [(0, 2), (1, 2)]
    assert [found["id"] for part in parts for found in part["objects"]] == list(range(1, 401))


def test_health(tercel, model, video, tmp_path):
    for budget, missed in ((0.001, 20), (100_000, 0)):
        results = tercel.json("track", model, video, "--budget", budget, "--health", tmp_path / "health.json")
        (health,) = scenes.read_lines(tmp_path / "health.json")
        assert (health["frames"], health["missed"], health["dropped"]) == (20, missed, 0)
        assert sum(result["late"] for result in results) == missed
    assert list(health["stages"]) == ["capture", "wait", "detect", "distance", "track", "publish", "latency"]
    latencies = sorted(result["latency_ms"] for result in results)
    assert health["stages"]["latency"]["median_ms"] == pytest.approx(latencies[9], rel=0.03)
    assert health["stages"]["latency"]["max_ms"] == latencies[-1]
    assert 0 < health["cpu"] <= 1 and health["memory_bytes"] > 1e6 and "gpu" in health


def test_several_models_and_cameras_from_one_file(tercel, model, video, tmp_path):
    other = scenes.write_video(tmp_path / "rear.mkv", [scenes.picture(red=(5, 5, 9, 9), green=(50, 50, 9, 9))] * 5)
    config = {
        "models": {
            "signals": {"model": str(model), "classes": ["red", "green"], "confirm": 2},
            "people": {"model": str(model), "classes": "blue", "threshold": 0.5},
        },
        "cameras": [
            {"name": "front", "input": str(video), "intrinsics": [100, 64, 48], "heights": {"blue": 2}},
            {"name": "rear", "input": str(other), "use": ["signals"], "roi": [[30, 30], [99, 30], [99, 90], [30, 90]]},
        ],
        "output": [str(tmp_path / "out.txt")],
    }
    (tmp_path / "tram.json").write_text(json.dumps(config))
    results = tercel.json("track", "--config", tmp_path / "tram.json")
    front, rear = ([result for result in results if result["camera"] == name] for name in ("front", "rear"))
    assert [result["sequence"] for result in results] == list(range(25))
    assert (labels_of(front[:2]), labels_of(rear)) == ({"red"}, {"green"})
    assert {(o["model"], o["label"], o["distance"]) for o in front[-1]["objects"]} == {
        ("signals", "red", None),
        ("people", "blue", 10),
    }
    assert len({found["id"] for found in front[-1]["objects"]}) == 2
    assert [len((tmp_path / f"out.{name}.txt").read_text().splitlines()) for name in ("front", "rear")] == [37, 4]


def test_images_come_by_number_and_a_bad_one_is_no_picture(tercel, model, tmp_path):
    for number in range(8, 14):
        cv2.imwrite(tmp_path / f"{number}.png", scenes.picture(red=(number, 20, 20, 30)))
    (tmp_path / "11.png").write_bytes((tmp_path / "11.png").read_bytes()[:100])
    process = tercel("track", model, tmp_path, "--json", "--frame-rate", 5, status=1)
    results = [json.loads(line) for line in process.stdout.splitlines()]
    assert [result["time"] for result in results] == [0, 0.2, 0.4, 0.6, 0.8, 1]
    assert (results[0]["status"], results[0]["objects"]) == ("ok", [])
    assert (results[3]["status"], results[3]["reason"], results[3]["objects"]) == ("no_picture", "corrupt", None)
    (red,) = results[-1]["objects"]
    assert red["id"] == 1 and red["box"][0] == pytest.approx(13, abs=0.1) and "11.png" in process.stderr


def test_too_few_frames_to_confirm_anything_are_told(tercel, model, tmp_path):
    cv2.imwrite(tmp_path / "one.png", scenes.picture(red=(5, 20, 20, 30)))
    process = tercel("track", model, tmp_path / "one.png")
    assert "no objects" in process.stdout and "--confirm 1" in process.stderr


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace(",", " ").rstrip(),
        lambda text: "frame;id;left;top;width;height;score\n\n" + text.replace(",", ";") + ";;;;;;\n",
        lambda text: "".join(reversed(text.splitlines(keepends=True))),
    ],
)
def test_detections_as_people_save_them(tercel, tmp_path, change):
    # More than is read at once.
    clean = scenes.write_detections(tmp_path / "clean.txt", [[(frame / 4, 0, 30, 30)] for frame in range(3000)])
    (tmp_path / "saved.txt").write_text(change(clean.read_text()), newline="")
    for name in ("clean", "saved"):
        tercel("track", "--detections", tmp_path / f"{name}.txt", "-o", tmp_path / f"{name}.out.txt")
    tracks = (tmp_path / "clean.out.txt").read_text()
    assert (tmp_path / "saved.out.txt").read_text() == tracks and len(tracks.splitlines()) == 2998


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1,-1,0,0,9,9,1\n2,-1,0,0,9\n", "line 2"),
        ("1,-1,0,0,9,nan,1\n", "`nan`"),
        ("1,-1,0,0,-9,9,1\n", "below zero"),
        ("1e12,-1,0,0,9,9,1\n", "whole number"),
        ("frame,id,x1,y1,x2,y2,score\n1,-1,0,0,9,9,1\n", "columns"),
    ],
)
def test_bad_detections_leave_the_old_output(tercel, tmp_path, text, cause):
    (tmp_path / "det.txt").write_text(text)
    (tmp_path / "out.txt").write_text("old")
    assert cause in tercel.error("track", "--detections", tmp_path / "det.txt", "-o", tmp_path / "out.txt")
    assert (tmp_path / "out.txt").read_text() == "old"


@pytest.mark.parametrize(
    ("option", "value", "cause"), [("--roi", "0,0.4,1,0.6", "needs frames"), ("--health", "dir", "dir")]
)
def test_a_wrong_option_leaves_the_old_output(tercel, tmp_path, option, value, cause):
    (tmp_path / "det.txt").write_text("".join(f"{frame},-1,10,10,20,40,0.9,-1,-1,-1\n" for frame in range(1, 20)))
    (tmp_path / "out.txt").write_text("old")
    (tmp_path / "dir").mkdir()
    process = tercel("track", "--detections", "det.txt", "-o", "out.txt", option, value, status=1, cwd=tmp_path)
    assert cause in process.stderr and (tmp_path / "out.txt").read_text() == "old"


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("", 2, "MODEL"),
        ("{model}", 2, "INPUT"),
        ("{model} missing.mp4", 1, "missing.mp4"),
        ("{model} {video} -o {video}", 1, "would overwrite"),
        ("{model} {video} --classes purple", 1, "purple"),
        ("{model} {video} --side-by-side", 1, "calibration"),
        ("{model} {video} --heights red=2", 1, "focal length"),
        ("{model} {video} --calibration {video}", 2, "--camera-calibration"),
        ("{model} {video} --roi 1,2,3", 1, "region"),
        ("{model} {video} --udp 70000", 1, "70000"),
        ("{model} {video} --use nobody", 1, "nobody"),
        ('{video} --models {{"treshold":1}}', 1, "treshold"),
    ],
)
def test_wrong_set_up_is_named(tercel, model, video, arguments, status, cause):
    process = tercel("track", *arguments.format(model=model, video=video).split(), status=status)
    (message,) = process.stderr.splitlines()
    assert cause in message and process.stdout == ""


def test_beats_sort_on_motchallenge(shared, tmp_path):
    score = runpy.run_path(BENCH)["score_sequence"]
    campus, centre = (score(shared / "data/mot" / name, tmp_path) for name in ("TUD-Campus", "TUD-Stadtmitte"))
    assert campus[0] > 62.7 and centre[0] > 71.7
    assert (campus[1] + centre[1]) / 2 >= 72


def test_stereo_on_middlebury(shared, tmp_path):
    errors, _ = runpy.run_path(BENCH)["stereo_errors"](shared / "data/stereo/MiddEval3/trainingQ/Motorcycle", tmp_path)
    assert len(errors) == 385 and np.median(errors) < 0.006 and np.mean(errors < 0.03) >= 0.88
