"""Reading and writing NumPy's files."""

import numpy as np
import onnx
import pytest
from formats.onnx_samples import model_of
from onnx import helper


def passing_on(arrays):
    codes = [helper.np_dtype_to_tensor_dtype(array.dtype.newbyteorder("=")) for array in arrays]
    infos = [helper.make_tensor_value_info(f"x{index}", code, None) for index, code in enumerate(codes)]
    return model_of([], infos, infos)


@pytest.mark.parametrize("code", ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "?"])
def test_arrays_come_back_in_any_order_of_bytes_and_axes(run_model, code):
    values = np.random.default_rng(0).integers(-300, 300, (2, 3, 4))
    arrays = [values.astype(byte_order + code, order) for byte_order in "<>" for order in "CF"]
    arrays += [np.ones(shape, code) for shape in [(), (1,), (0, 3)]]
    for result, array in zip(run_model(passing_on(arrays), arrays), arrays, strict=True):
        np.testing.assert_array_equal(result, array.astype(code), strict=True)


@pytest.fixture
def run_file(tercel, tmp_path):
    onnx.save(passing_on([np.float32([])]), tmp_path / "m.onnx")
    return ["run", tmp_path / "m.onnx", "--input", tmp_path / "x.npy", "-o", tmp_path]


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_every_version_of_the_header(tercel, run_file, tmp_path, version):
    with (tmp_path / "x.npy").open("wb") as file:
        np.lib.format.write_array(file, np.float32([[1, 2]]), version)
    tercel(*run_file)
    assert np.load(tmp_path / "0.npy").tolist() == [[1, 2]]


def test_refusals(tercel, run_file, tmp_path):
    path = tmp_path / "x.npy"
    for array in [np.array([{}]), np.array(["text"]), np.array([1j]), np.zeros(1, "f4,f4")]:
        np.save(path, array)
        assert "x.npy: the array's type" in tercel.error(*run_file)
    np.save(path, np.float32([1, 2]))
    whole = path.read_bytes()
    damaged = {whole[:-1]: "takes 8 bytes, but 7", whole[:50]: "inside its header", b"1,2": "not a NumPy", b"PK": "npz"}
    for content, message in damaged.items():
        path.write_bytes(content)
        assert message in tercel.error(*run_file)
