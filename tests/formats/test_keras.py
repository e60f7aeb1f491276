"""Reading Keras. make_keras_fixtures.py saved the models, with what each version of Keras computes for them."""

import json
import shutil
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pytest
from formats.agreement import assert_agree, converted, onnx_runtime

ARCHIVES = sorted((Path(__file__).parent / "fixtures").glob("keras-*.zip"))
MODELS = [f"{path.stem}/{name}" for path in ARCHIVES for name in zipfile.ZipFile(path).namelist() if "npz" not in name]
REPLACEMENTS = {"with_lambda": ["--set", "lambda.scale=1/127.5,-1"], "model": ["--set", "lambda.lambda_1=1/127.5,-1"]}


@pytest.fixture(scope="module")
def fixtures(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keras")
    for path in ARCHIVES:
        zipfile.ZipFile(path).extractall(folder / path.stem)
    return folder


def recorded(path):
    """The inputs, and Keras's outputs."""
    arrays = np.load(path)
    return ([arrays[f"{side}{i}"] for i in range(sum(side in key for key in arrays))] for side in ("input", "output"))


@pytest.mark.parametrize("name", MODELS)
def test_models_agree_with_keras(run_model, device, fixtures, name):
    path = fixtures / name
    inputs, expected = recorded(path.with_suffix(".npz"))
    assert_agree(run_model(path, inputs, "--device", device, *REPLACEMENTS.get(path.stem, [])), expected)


@pytest.mark.parametrize("name", MODELS)
def test_converted_models_agree_with_keras(tercel, fixtures, tmp_path, name):
    path = fixtures / name
    inputs, expected = recorded(path.with_suffix(".npz"))
    assert_agree(onnx_runtime(converted(tercel, path, tmp_path, *REPLACEMENTS.get(path.stem, [])), inputs), expected)


@pytest.mark.parametrize("name", ["nanoflownet/nanoflownet.h5", "pilotnet/model.h5"])
def test_pretrained_models_agree_with_keras(run_model, device, fixtures, shared, name):
    path = shared / "models" / name
    inputs, expected = recorded(fixtures / "keras-2.15" / f"{path.parent.name}.npz")
    assert_agree(run_model(path, inputs, "--device", device, *REPLACEMENTS.get(path.stem, [])), expected)


def test_a_lambda_is_refused_until_it_is_replaced(tercel, fixtures):
    path = fixtures / "keras-3.16/with_lambda.keras"
    assert "--set lambda.scale=SCALE,OFFSET" in tercel.error("inspect", path)
    assert "not a scale and an offset" in tercel.error("inspect", path, "--set", "lambda.scale=2")
    extra = ["--set", "lambda.other=1,0"]
    assert "lambda.other names no Lambda" in tercel.error("inspect", path, *REPLACEMENTS["with_lambda"], *extra)


@pytest.fixture
def pilot(fixtures, tmp_path):
    return shutil.copy(fixtures / "keras-2.15/donkey_linear.h5", tmp_path / "pilot.h5")


def edit_layers(path, edit):
    with h5py.File(path, "r+") as file:
        model = json.loads(file.attrs["model_config"])
        edit(model["config"]["layers"])
        file.attrs["model_config"] = json.dumps(model)


def test_unknown_layers_are_listed_together(tercel, pilot):
    edit_layers(pilot, lambda layers: (layers[1].update(class_name="Mine"), layers[2].update(class_name="Yours")))
    assert "not supported: Mine, Yours" in tercel.error("inspect", pilot)


def test_a_cycle_is_refused(tercel, pilot):
    edit_layers(pilot, lambda layers: layers[1].update(inbound_nodes=[[["angle", 0, 0, {}]]]))
    assert "has a cycle" in tercel.error("inspect", pilot)


def test_weights_without_an_architecture_are_refused(tercel, pilot):
    with h5py.File(pilot, "r+") as file:
        del file.attrs["model_config"]
    assert "not save_weights()" in tercel.error("inspect", pilot)


def test_a_list_of_names_may_be_split(run_model, fixtures, pilot):
    with h5py.File(pilot, "r+") as file:
        attributes = file["model_weights/angle"].attrs
        for part, name in enumerate(attributes.pop("weight_names")):
            attributes[f"weight_names{part}"] = [name]
    inputs, expected = recorded(fixtures / "keras-2.15/donkey_linear.npz")
    assert_agree(run_model(pilot, inputs), expected)


@pytest.mark.parametrize(
    ("kind", "message"), [("link", "bias"), ("storage", "kept in another file"), ("huge", "weights are past the limit")]
)
def test_arrays_must_lie_in_the_file(tercel, pilot, tmp_path, kind, message):
    with h5py.File(tmp_path / "other.h5", "w") as other:
        other["bias"] = np.float32([1])
    with h5py.File(pilot, "r+") as file:
        group = file["model_weights/angle/angle"]
        del group["bias:0"]
        if kind == "link":
            group["bias:0"] = h5py.ExternalLink(tmp_path / "other.h5", "bias")
        elif kind == "storage":
            group.create_dataset("bias:0", (1,), "f4", external=[(tmp_path / "other.h5", 0, 4)])
        else:
            group.create_dataset("bias:0", (2**30,), "f4", chunks=(1024,))
    assert message in tercel.error("inspect", pilot)


@pytest.mark.parametrize("name", ["donkey_linear.h5", "donkey_linear.keras"])
def test_a_truncated_file_is_refused(tercel, fixtures, tmp_path, name):
    whole = (fixtures / "keras-3.16" / name).read_bytes()
    for size in [3, 100, len(whole) // 2, len(whole) - 1]:
        (tmp_path / name).write_bytes(whole[:size])
        assert "cut short" in tercel.error("inspect", tmp_path / name)


def test_an_altered_archive_is_refused(tercel, fixtures, tmp_path):
    content = bytearray((fixtures / "keras-3.16/donkey_linear.keras").read_bytes())
    content[-1000] ^= 1
    (tmp_path / "m.keras").write_bytes(content)
    assert "model.weights.h5 is damaged" in tercel.error("inspect", tmp_path / "m.keras")


def test_an_index_that_is_no_whole_number_is_refused(tercel, pilot):
    with h5py.File(pilot, "r+") as file:
        config = file.attrs["model_config"]
        file.attrs["model_config"] = config.replace('", 0, 0', '", 0, 6e83')
        assert file.attrs["model_config"] != config
    assert "no whole number" in tercel.error("inspect", pilot)


def test_altered_files_never_crash_the_program(tercel, fixtures, tmp_path):
    """HDF5 has no checksums, so a change to a weight goes unseen. Its version 1.10 crashes on some others."""
    whole = np.fromfile(fixtures / "keras-2.15/donkey_linear.h5", np.uint8)
    random = np.random.default_rng(0)
    for _ in range(100):
        altered = whole.copy()
        altered[random.integers(len(whole), size=40)] = random.integers(256, size=40)
        altered.tofile(tmp_path / "m.h5")
        process = tercel("convert", tmp_path / "m.h5", "-o", tmp_path / "m.onnx", status=None, errors="replace")
        assert (process.returncode, process.stderr[:6]) in [(0, ""), (1, "error:")]
