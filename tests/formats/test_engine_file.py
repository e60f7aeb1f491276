"""`tercel build` and the .tercel file."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from formats.agreement import assert_agree, write_darknet
from formats.darknet_oracle import random_network
from formats.onnx_samples import with_every_attribute

# with_every_attribute(), as the first release saved it. Never write this file again.
VERSION_1 = Path(__file__).parent / "fixtures/version-1.tercel"


@pytest.fixture
def network(tmp_path):
    network = random_network(1)
    return write_darknet(tmp_path, network.cfg(), network.weights())


def test_version_1_still_opens(run_model):
    y, state = run_model(VERSION_1, [np.float32([[-8, 4]])])
    assert y.tolist() == [[16, 22]]
    assert state.item() == pytest.approx(np.tanh(4 + np.tanh(-8)))


def test_an_engine_holds_all_of_its_model(tercel, tmp_path):
    onnx.save(with_every_attribute(), tmp_path / "m.onnx")
    tercel("build", tmp_path / "m.onnx", "-o", tmp_path / "m.tercel", "--set", "colour=bgr")
    tercel("convert", tmp_path / "m.tercel", "-o", tmp_path / "later.onnx")
    tercel("convert", tmp_path / "m.onnx", "-o", tmp_path / "direct.onnx", "--set", "colour=bgr")
    assert (tmp_path / "later.onnx").read_bytes() == (tmp_path / "direct.onnx").read_bytes()


def test_an_engine_opens_on_any_device_and_repeats_its_bits(tercel, run_model, device, network, tmp_path):
    x = np.random.default_rng(0).normal(size=(1, 4, 8, 12)).astype(np.float32)
    for built_on, run_on in [("cpu", device), (device, "cpu")]:
        tercel("build", network, "-o", tmp_path / "m.tercel", "--device", built_on)
        first = run_model(tmp_path / "m.tercel", [x], "--device", run_on)
        assert_agree(first, [random_network(1).run(x)])
        assert_agree(run_model(tmp_path / "m.tercel", [x], "--device", run_on), first, 0)


def test_an_untuned_engine_is_the_same_file_every_time(tercel, network, tmp_path):
    for name in ["a.tercel", "b.tercel"]:
        tercel("build", network, "-o", tmp_path / name, "--no-tune")
    assert (tmp_path / "a.tercel").read_bytes() == (tmp_path / "b.tercel").read_bytes()


def test_a_failed_build_leaves_the_earlier_engine(tercel, network, tmp_path):
    (tmp_path / "m.tercel").write_bytes(b"earlier")
    before = set(tmp_path.iterdir())
    tercel.error("build", network, "-o", tmp_path / "m.tercel", "--shape", "1x4")
    tercel("build", network, "-o", network, status=2)
    assert (tmp_path / "m.tercel").read_bytes() == b"earlier"
    assert set(tmp_path.iterdir()) == before


def test_damage_is_refused(tercel, tmp_path):
    whole = VERSION_1.read_bytes()

    def refusal(content):
        (tmp_path / "m.tercel").write_bytes(content)
        return tercel.error("inspect", tmp_path / "m.tercel")

    def altered(at):
        return whole[:at] + bytes([whole[at] ^ 2]) + whole[at + 1 :]

    assert "not a Tercel engine" in refusal(altered(0))
    assert "format version 3 and this Tercel reads version 1" in refusal(altered(8))
    for at in [16, *range(40, len(whole), 97), len(whole) - 1]:
        assert "checksum does not match" in refusal(altered(at))
    for content in [whole[:20], whole[:1000], whole[:-1], whole + b"\0"]:
        assert "copy or build it again" in refusal(content)
