"""A detector whose answers are known, pictures for it, and ways to watch `tercel track`."""

import json
import signal
import subprocess
import threading

import cv2
import numpy as np
import tiny_models

COLOURS = {"red": (0, 0, 255), "green": (0, 255, 0), "blue": (255, 0, 0)}


def colour_detector(path, side=128):
    """Finds one box around all that is red, one around the green and one around the blue. Each scores 0.9."""
    net = tiny_models.Net(shape=(1, 3, side, side))
    bright = net.Clip(net.Mul(net.Sub("images", 0.55), 100.0), 0.0, 1.0)
    across, down = (net.ReduceMax(bright, axes=[axis], keepdims=0) for axis in (2, 3))
    places = np.arange(1.0, side + 1)
    starts = [net.Sub(float(side), net.ReduceMax(net.Mul(line, places[::-1]), axes=[2])) for line in (across, down)]
    ends = [net.ReduceMax(net.Mul(line, places), axes=[2]) for line in (across, down)]
    score = net.Mul(net.ReduceMax(across, axes=[2]), 0.9)
    table = net.Concat(*starts, *ends, score, np.arange(3.0).reshape(1, 3, 1), axis=2)
    return net.save(path, {"output0": table}, task="detect", end2end=True, names=dict(enumerate(COLOURS)))


def picture(size=(128, 96), **boxes):
    """picture(red=(left, top, width, height))"""
    image = np.zeros((size[1], size[0], 3), np.uint8)
    for colour, (left, top, width, height) in boxes.items():
        image[top : top + height, left : left + width] = COLOURS[colour]
    return image


def write_video(path, pictures, rate=10, codec="FFV1"):
    writer = cv2.VideoWriter(path, cv2.VideoWriter_fourcc(*codec), rate, pictures[0].shape[1::-1])
    for image in pictures:
        writer.write(image)
    writer.release()
    return path


def count_frames(video):
    capture = cv2.VideoCapture(video)
    return sum(1 for _ in iter(capture.grab, False))


def write_detections(path, frames):
    """Each frame is a list of (left, top, width, height), perhaps with a score and a class."""
    rows = [(frame, -1, *box, 0.9)[:8] for frame, boxes in enumerate(frames, start=1) for box in boxes]
    path.write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    return path


def read_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


class Running:
    """`tercel track --json` in the background. It is killed if it hangs, so no test waits for a fixed time."""

    def __init__(self, tercel, *arguments):
        command = [tercel.binary, "track", *map(str, arguments), "--json"]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        self.results, self.log = [], ""
        self.watchdog = threading.Timer(60, self.process.kill)

    def __enter__(self):
        self.watchdog.start()
        return self

    def __exit__(self, *error):
        self.watchdog.cancel()
        self.process.kill()
        self.process.__exit__(*error)

    def until(self, wanted=lambda result: True, **fields):
        """The next result that has these fields, and that is `wanted`."""
        for line in self.process.stdout:
            self.results.append(result := json.loads(line))
            if fields.items() <= result.items() and wanted(result):
                return result
        raise AssertionError(f"no result with {fields}: {self.results[-3:]}\n{self.process.stderr.read()}")

    def stop(self, how=signal.SIGINT):
        """Returns the exit status."""
        self.process.send_signal(how)
        self.results += map(json.loads, self.process.stdout)
        self.log = self.process.stderr.read()
        return self.process.wait()
