"""drive --connect, against a mock of the Donkey simulator."""

import base64
import io
import json
import math
import signal
import socket
import subprocess
import time

import numpy as np
import pytest
import tiny_models
import tiny_pilots
from PIL import Image

STOP = {"throttle": 0, "brake": 1}


def picture(colour=(0, 0, 0), kind="JPEG"):
    file = io.BytesIO()
    Image.new("RGB", (160, 120), colour).save(file, kind)
    return base64.b64encode(file.getvalue()).decode()


class Simulator:
    """Listens on a port of its own, and starts the program that connects to it."""

    def __init__(self, tercel, model, options):
        with socket.create_server(("127.0.0.1", 0)) as server:
            server.settimeout(60)
            address = f"127.0.0.1:{server.getsockname()[1]}"
            call = [tercel.binary, "drive", model, "--connect", address, "--json", *map(str, options)]
            self.process = subprocess.Popen(call, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
            self.connection, _ = server.accept()
        self.connection.settimeout(60)
        self.lines = self.connection.makefile()

    def send(self, kind, **fields):
        self.connection.sendall(json.dumps({"msg_type": kind, **fields}).encode() + b"\n")

    def receive(self):
        return json.loads(self.lines.readline())

    def control(self):
        message = self.receive()
        assert message.pop("msg_type") == "control" and all(isinstance(value, str) for value in message.values())
        return {key: float(value) for key, value in message.items()}

    def show(self, **fields):
        self.send("telemetry", **{"image": picture(), **fields})
        return self.control()

    def close(self):
        self.lines.close()
        self.connection.close()

    def report(self, status=0):
        output, self.log = self.process.communicate(timeout=60)
        assert self.process.returncode == status, self.log
        return json.loads(output) if output else None


@pytest.fixture
def connect(tercel, tmp_path):
    started = []

    def start(*options, model=None):
        model = model or tiny_pilots.constant(tmp_path / "pilot.onnx", [-0.25, 0.5])
        # A busy machine must not look like a stall, unless a test says so.
        started.append(Simulator(tercel, model, ("--stall", 20, *options)))
        return started[-1]

    yield start
    for simulator in started:
        simulator.process.kill()
        simulator.close()


def test_a_lap_from_the_choice_of_a_scene(connect):
    simulator = connect("--scene", "warehouse")
    simulator.send("scene_selection_ready")
    assert simulator.receive() == {"msg_type": "get_scene_names"}
    simulator.send("scene_names", scene_names=["generated_road", "warehouse"])
    assert simulator.receive() == {"msg_type": "load_scene", "scene_name": "warehouse"}
    for kind in ("scene_loaded", "car_loaded", "ping", "something_new"):
        simulator.send(kind)
    simulator.send("collision_with_starting_line", starting_line_index=0)
    for cte in (900, 0.5, "-1.5"):
        assert simulator.show(cte=cte, hit="None") == {"steering": -0.25, "throttle": 0.5, "brake": 0}
    time.sleep(1.1)
    simulator.send("collision_with_starting_line", starting_line_index=1)
    simulator.show()
    simulator.send("collision_with_starting_line", starting_line_index=0)
    assert simulator.control().items() >= STOP.items()
    report = simulator.report()
    assert (report["finished"], report["laps"], report["frames"], report["mean_deviation"]) == (True, 1, 4, 1)


def test_messages_that_are_split_joined_or_have_decimal_commas(connect):
    simulator = connect()
    line = f'{{"msg_type":"telemetry","cte":-1,25,"speed":"0,5","image":"{picture(kind="PNG")}"}}\r\n'.encode()
    for part in (b'not JSON\n{"msg_type":"car_loaded"}\n' + line[:40], line[40:-1], line[-1:]):
        simulator.connection.sendall(part)
        time.sleep(0.02)
    assert simulator.control()["throttle"] == 0.5
    simulator.close()
    report = simulator.report()
    assert (report["ending"], report["mean_deviation"]) == ("closed", 1.25)


@pytest.mark.parametrize("stall", ["silence", "no picture", "torn picture", "frozen picture"])
def test_a_stall_cuts_the_throttle_until_frames_return(connect, stall):
    simulator = connect("--stall", 0.5)
    assert simulator.show(pos_x=0, pos_z=0)["throttle"] == 0.5
    images = {"no picture": None, "torn picture": picture()[:900], "frozen picture": picture()}
    for step in range(16 if stall in images else 0):
        simulator.send("telemetry", image=images[stall], pos_x=step, pos_z=0)
        time.sleep(0.05)
    while (control := simulator.control())["throttle"] != 0:
        assert stall == "frozen picture"
    assert control == {"steering": -0.25, **STOP}
    assert simulator.show(image=picture((9, 9, 9)))["throttle"] == 0.5
    simulator.close()
    assert simulator.report()["stalls"] == 1


def test_a_slow_pilot_never_opens_the_throttle(connect, tmp_path):
    net = tiny_models.Net(tiny_pilots.FRAME)
    heavy = net.ReduceMean(net.Conv("images", np.ones((16, 3, 9, 9))), axes=[2, 3], keepdims=0)
    model = net.save(tmp_path / "slow.onnx", {"controls": net.Add(net.columns(heavy, 0, 2), 0.5)})
    assert connect("--stall", 0.01, "--device", "reference", model=model).show() == {"steering": 0, **STOP}


def test_a_standing_car_may_see_the_same_picture(connect):
    simulator = connect()
    for _ in range(3):
        assert simulator.show(speed=0)["throttle"] == 0.5
        time.sleep(0.3)


def test_a_long_stall_ends_the_drive(connect):
    simulator = connect("--stall", 0.5, "--timeout", 1)
    simulator.show()
    assert simulator.report(status=1)["ending"] == "stalled"


@pytest.mark.parametrize(
    ("ending", "cause"),
    [
        ("crashed", lambda simulator: simulator.send("telemetry", image=picture(), hit="cone")),
        ("off the road", lambda simulator: simulator.send("telemetry", image=picture(), cte=-5.5)),
        ("disqualified", lambda simulator: simulator.send("DQ")),
        ("interrupted", lambda simulator: simulator.process.send_signal(signal.SIGINT)),
    ],
)
def test_every_ending_stops_the_car(connect, ending, cause):
    simulator = connect()
    simulator.show()
    cause(simulator)
    assert simulator.control().items() >= STOP.items()
    assert simulator.report().items() >= {"finished": False, "ending": ending}.items()


def test_a_drive_of_some_seconds_is_filmed(connect, tmp_path):
    simulator = connect("--seconds", 1, "--video", tmp_path / "drive.mp4", "-o", tmp_path / "drive.csv")
    simulator.show()
    assert simulator.report()["finished"] is True
    assert (tmp_path / "drive.mp4").stat().st_size > 0
    assert (tmp_path / "drive.csv").read_text().startswith("finished,mean_deviation")


def test_controls_that_are_not_numbers_are_never_sent(connect, tmp_path):
    simulator = connect(model=tiny_pilots.constant(tmp_path / "nan.onnx", [0, math.inf]))
    assert simulator.show() == {"steering": 0, **STOP}
    assert simulator.report()["ending"] == "not a number"


def test_an_unknown_scene_is_refused_with_the_list(connect):
    simulator = connect("--scene", "moon")
    simulator.send("scene_names", scene_names=["warehouse", "warren"])
    assert simulator.report(status=1) is None and "has warehouse, warren" in simulator.log


def test_a_simulator_that_is_not_running(tercel, tmp_path):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unheard.getsockname()[1]}"
        model = tiny_pilots.constant(tmp_path / "pilot.onnx", [0, 0])
        assert f"{address}: cannot connect" in tercel.error("drive", model, "--connect", address)


@pytest.mark.parametrize(
    ("outputs", "options", "steering", "throttle"),
    [
        ([[0.3], [-0.2]], [], 0.3, -0.2),
        ([[7, -7]], [], 1, -1),
        ([np.eye(15)[9], np.eye(20)[5]], [], 9 * 2 / 14 - 1, 5 * 0.8 / 20),
        ([np.eye(15)[0], np.eye(20)[19]], ["--set", "throttle-range=0.5"], -1, 19 * 0.5 / 20),
        ([np.eye(15)[14], [0.3]], [], 1, 0.3),
        ([[0.5]], [], 0.5, math.exp(-0.5 * 0.75) - 0.05 * 0.75),
    ],
    ids=["linear", "clamped", "categorical", "throttle range", "linear throttle", "inferred"],
)
def test_outputs_are_decoded_as_donkey_car_does(connect, tmp_path, outputs, options, steering, throttle):
    control = connect(*options, model=tiny_pilots.constant(tmp_path / "pilot.onnx", *outputs)).show()
    assert (control["steering"], control["throttle"]) == pytest.approx((steering, throttle), abs=1e-5)


def test_a_keras_layout_gets_rgb_from_zero_to_one(connect, tmp_path, device):
    net = tiny_models.Net(("batch", 120, 160, 3))
    colour = net.ReduceMean("images", axes=[1, 2], keepdims=0)
    model = net.save(tmp_path / "pilot.onnx", {"red": net.columns(colour, 0, 1), "blue": net.columns(colour, 2, 3)})
    control = connect("--device", device, model=model).show(image=picture((51, 0, 204), "PNG"))
    assert (control["steering"], control["throttle"]) == pytest.approx((0.2, 0.8), abs=1e-3)
