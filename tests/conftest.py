"""Fixtures for the tests that use Tercel as its users do, through the command line."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest


class Tercel:
    """Runs the program. TERCEL_BINARY names another build of it."""

    binary = Path(os.environ.get("TERCEL_BINARY", Path(__file__).parents[1] / "build/bin/tercel")).resolve()

    def __call__(self, *arguments, status=0, **options):
        """Returns the finished process, having checked its exit status unless that is None."""
        process = subprocess.run([self.binary, *map(str, arguments)], capture_output=True, text=True, **options)
        assert status is None or process.returncode == status, process.stderr
        return process

    def json(self, *arguments):
        """The values that the command prints with --json, one per line."""
        return [json.loads(line) for line in self(*arguments, "--json").stdout.splitlines()]

    def error(self, *arguments):
        """The one message of a command that has to fail with status 1."""
        errors = [line for line in self(*arguments, status=1).stderr.splitlines() if line.startswith("error: ")]
        assert len(errors) == 1, errors
        return errors[0]


@pytest.fixture(scope="session")
def tercel():
    return Tercel()


@pytest.fixture(scope="session")
def run_model(tercel, tmp_path_factory):
    """run_model(path or ModelProto, arrays, *options) gives the outputs of `tercel run`."""

    def run(model, inputs, *options):
        folder = tmp_path_factory.mktemp("run")
        if isinstance(model, onnx.ModelProto):
            onnx.save(model, folder / "model.onnx")
            model = folder / "model.onnx"
        arguments = []
        for index, array in enumerate(inputs):
            np.save(folder / f"{index}.npy", array)
            arguments += ["--input", folder / f"{index}.npy"]
        tercel("run", model, *arguments, "-o", folder / "out", *options)
        return [np.load(path) for path in sorted((folder / "out").iterdir(), key=lambda path: int(path.stem))]

    return run


@pytest.fixture(scope="session")
def shared():
    """The folder of pretrained models and public data."""
    if not os.environ.get("TERCEL_TEST_DATA"):
        pytest.skip("TERCEL_TEST_DATA is not set")
    return Path(os.environ["TERCEL_TEST_DATA"]).resolve()


@pytest.fixture(scope="session", params=["reference", "cpu", "cuda"])
def device(request):
    """Each device in turn. A machine with an NVIDIA driver has to pass on `cuda`."""
    if request.param == "cuda" and not Path("/dev/nvidiactl").exists():
        pytest.skip("this machine has no NVIDIA GPU")
    return request.param
