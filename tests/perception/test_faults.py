"""Live sources that fail, outputs that fail, and signals."""

import json
import os
import resource
import signal
import socket
import subprocess
import time

import numpy as np
import pytest

from perception import cameras, scenes


def pipeline(rate=30, source="is-live=true"):
    return f"videotestsrc {source} pattern=red ! video/x-raw,width=64,height=48,framerate={rate}/1"


def has_objects(result):
    return bool(result["objects"])


def health_in(folder):
    return json.loads((folder / "health.json").read_text())


@pytest.mark.parametrize("protocol", ["http", "rtsp"])
def test_network_camera_with_every_fault(tercel, model, tmp_path, protocol):
    files = ["--health", tmp_path / "health.json", "-o", tmp_path / "out.jsonl", "-o", tmp_path / "out.mkv"]
    logging = ["--log-level", "debug", "--log-file", tmp_path / "log"]
    with cameras.Camera(protocol) as camera, scenes.Running(tercel, model, camera.address, *files, *logging) as run:
        good = camera.picture
        np.testing.assert_allclose(run.until(has_objects)["objects"][0]["box"], [30, 20, 20, 30], atol=1)
        camera.picture = good[:-150]
        assert run.until(reason="corrupt")["objects"] is None
        camera.picture = cameras.jpeg((256, 128))
        assert run.until(resized=True).items() >= {"width": 256, "status": "ok", "objects": []}.items()
        camera.picture = None
        for _ in range(2):
            assert run.until(reason="stalled")["status"] == "no_picture"
        camera.picture = good
        run.until(has_objects)
        camera.hang_up.set()
        run.until(lambda result: result.get("reason") in ("ended", "unavailable"))
        run.until(has_objects)
        assert run.stop() == 0

    health, results = health_in(tmp_path), scenes.read_lines(tmp_path / "out.jsonl")
    assert health["corrupt"] >= 1 and health["outages"] >= 2 and health["reopened"] >= 1
    assert [result["sequence"] for result in results] == list(range(len(results)))
    assert scenes.count_frames(tmp_path / "out.mkv") >= health["frames"] - health["unsent"]
    assert "reopening" in run.log and "256x128" in run.log and "127.0.0.1" in results[0]["source"]
    written = run.log.encode() + b"".join(file.read_bytes() for file in tmp_path.iterdir())
    assert cameras.PASSWORD.encode() not in written


def test_camera_that_refuses_is_tried_again(tercel, model):
    with cameras.Camera("http") as camera, scenes.Running(tercel, model, camera.address.replace("admin", "x")) as run:
        assert "401" in run.until(reason="unavailable")["cause"]
        run.until(reason="unavailable")
        assert run.stop(signal.SIGTERM) == 0 and cameras.PASSWORD not in run.log + str(run.results)


@pytest.mark.parametrize(
    "arguments",
    [
        ["{model}", "nonsense://admin:p@ss/{secret}@127.0.0.1/"],
        ["{model}", "nonsense user-pw={secret} ! videoconvert"],
        ["{model}", "videotestsrc pattern={secret} ! videoconvert"],
        ["nonsense://admin:{secret}@127.0.0.1/", "{model}"],
        ["--config", "{config}"],
    ],
)
def test_errors_quote_no_password(tercel, model, tmp_path, arguments):
    (tmp_path / "cut.json").write_text(f'{{"input": "nonsense://admin:{cameras.PASSWORD}@127.0')
    words = [word.format(model=model, secret=cameras.PASSWORD, config=tmp_path / "cut.json") for word in arguments]
    process = tercel("track", *words, status=1, timeout=60)
    assert "error" in process.stderr and cameras.PASSWORD not in process.stdout + process.stderr


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ("track model.onnx --source={address}", 2),
        ("track model.onnx video.mp4 --limit {address}", 2),
        ("track --config {address}", 1),
        ("detect {address} model.onnx", 1),
    ],
)
def test_a_misplaced_address_shows_no_password(tercel, arguments, status):
    words = arguments.format(address=f"nonsense://admin:{cameras.PASSWORD}@127.0.0.1/live").split()
    process = tercel(*words, status=status)
    assert "error" in process.stderr and cameras.PASSWORD not in process.stdout + process.stderr


def test_hiding_a_password_keeps_the_cause(tercel, model):
    message = tercel.error("detect", model, f"nonsense://127.0.0.1/live?key={cameras.PASSWORD}")
    assert "key=***: " in message and cameras.PASSWORD not in message


def test_named_pipe_that_stalls_and_gets_a_new_writer(tercel, model, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with scenes.Running(tercel, model, tmp_path / "pipe", "--timeout", 0.2) as run:
        run.until(reason="opening")
        for width in (64, 32):
            with (tmp_path / "pipe").open("wb", buffering=0) as pipe:
                pipe.write(b"YUV4MPEG2 W%d H64 F25:1 Cmono\n" % width + (b"FRAME\n" + bytes(width * 64)) * 9)
                run.until(width=width)
                silent = run.until(reason="stalled")["time"]
                if width == 64:
                    run.until(lambda result, since=silent: result["time"] > since + 2.2)  # A stream is reopened by now.
                    pipe.write(b"FRAME\n" + bytes(width * 64))
                    run.until(frame=9)
            run.until(reason="ended")
        assert run.stop() == 0


def test_detect_can_be_interrupted_while_its_source_stalls(tercel, model, tmp_path):
    with cameras.Camera("http") as camera:
        command = [tercel.binary, "detect", model, camera.address, "--json", "-o", tmp_path / "out.mp4"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            assert cameras.PASSWORD not in process.stdout.readline()
            camera.picture = None
            time.sleep(0.2)
            process.send_signal(signal.SIGINT)
            assert process.wait(timeout=20) == 0
    assert scenes.count_frames(tmp_path / "out.mp4") > 0


def test_shell_pipe_is_a_recording(tercel, model, video):
    command = [tercel.binary, "track", model, "/dev/stdin", "--json"]
    output = subprocess.run(command, input=video.read_bytes(), capture_output=True, check=True, timeout=60).stdout
    assert [json.loads(line)["frame"] for line in output.splitlines()] == list(range(20))


def test_pipeline_loses_no_frame_unless_it_is_live(tercel, model, tmp_path):
    results = tercel.json("track", model, pipeline(source="num-buffers=50") + " ! appsink")
    assert [result["frame"] for result in results] == list(range(50))
    assert (results[-1]["objects"][0]["label"], results[-1]["objects"][0]["box"]) == ("red", [0, 0, 64, 48])

    slow = [scenes.colour_detector(tmp_path / "slow.onnx", 512), "--device", "reference"]
    results = tercel.json("track", *slow, pipeline(1000), "--limit", 5, "--health", tmp_path / "health.json")
    skipped = max(result["frame"] or 0 for result in results) + 1 - 5
    assert health_in(tmp_path)["dropped"] >= skipped > 0


def test_stalled_camera_holds_up_no_other(tercel, model, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with scenes.Running(tercel, model, tmp_path / "pipe", pipeline(), "--timeout", 0.1) as run:
        for _ in range(2):
            run.until(camera="0", status="no_picture")
            run.until(has_objects, camera="1")


def test_absent_device_is_no_picture(tercel, model):
    with scenes.Running(tercel, model, 987) as run:
        assert run.until(reason="unavailable")["source"] == "/dev/video987"


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_signal_leaves_complete_files(tercel, model, tmp_path, how):
    files = [word for name in ("out.jsonl", "out.txt", "out.mp4") for word in ("-o", tmp_path / name)]
    with scenes.Running(tercel, model, pipeline(), *files, "--health", tmp_path / "health.json") as run:
        run.until(lambda result: result["objects"] and result["sequence"] > 5)
        run.process.send_signal(how)  # `timeout` sends it twice.
        assert run.stop(how) == 0
    results = [result for result in scenes.read_lines(tmp_path / "out.jsonl") if result["status"] == "ok"]
    health = health_in(tmp_path)
    assert (
        health["frames"] == len(results) >= scenes.count_frames(tmp_path / "out.mp4") >= len(results) - health["unsent"]
    )
    assert np.loadtxt(tmp_path / "out.txt", delimiter=",").shape == (len(results) - 2, 10)


@pytest.mark.parametrize("name", ["out.jsonl", "out.mp4"])
def test_full_disk_spoils_only_that_output(tercel, model, video, tmp_path, name):
    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    process = tercel("track", model, video, "--json", "-o", tmp_path / name, status=1, preexec_fn=fill_disk)
    assert len(process.stdout.splitlines()) == 20 and f"{name}: cannot write" in process.stderr
    if name == "out.jsonl":
        assert 0 < len(scenes.read_lines(tmp_path / name)) < 20
    else:
        assert list(tmp_path.iterdir()) == []


def test_readers_that_never_read_hold_up_no_live_source(tercel, model, tmp_path):
    os.mkfifo(tmp_path / "unopened.jsonl")
    with socket.socket(type=socket.SOCK_DGRAM) as closed:
        closed.bind(("127.0.0.1", 0))
        port = closed.getsockname()[1]
    outputs = ["-o", tmp_path / "unopened.jsonl", "-o", tmp_path / "out.jsonl", "--udp", port]
    with scenes.Running(tercel, model, pipeline(2000), *outputs, "--limit", 400) as run:
        assert run.process.wait() == 0
        run.stop()
    assert sum(result["status"] == "ok" for result in scenes.read_lines(tmp_path / "out.jsonl")) == 400
    assert 0 < len(run.results) < 400
    for report in ("standard output: results are not being read", "unopened.jsonl: results are not", "nobody listens"):
        assert report in run.log


def test_slow_reader_of_a_recording_gets_every_frame(tercel, tmp_path):
    detections = scenes.write_detections(tmp_path / "det.txt", [[(0, 0, 9, 9)]] * 2000)
    with scenes.Running(tercel, "--detections", detections) as run:
        run.until()
        time.sleep(0.3)
        run.until(frame=1999)
    assert len(run.results) == 2000


def test_closed_reader_leaves_the_other_outputs_whole(tercel, tmp_path):
    detections = scenes.write_detections(tmp_path / "det.txt", [[(0, 0, 9, 9)]] * 2000)
    with scenes.Running(tercel, "--detections", detections, "-o", tmp_path / "out.jsonl") as run:
        run.process.stdout.close()
        assert run.process.wait() == 1 and "reader has gone" in run.process.stderr.read()
    assert len(scenes.read_lines(tmp_path / "out.jsonl")) == 2000
