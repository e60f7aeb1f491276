"""Reading and writing ONNX."""

import numpy as np
import onnx
import pytest
from formats.agreement import assert_agree, converted, onnx_runtime
from formats.onnx_samples import (
    FUNCTION_RESULTS,
    branch,
    call,
    floats,
    function_of,
    model_of,
    sparse,
    with_every_attribute,
    with_functions,
)
from onnx import TensorProto, helper, numpy_helper
from onnx.helper import make_node

X = np.float32([-8, 4])
NUMPY_TYPES = ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "?"]


def saved(model, folder):
    (folder / "m.onnx").write_bytes(model.SerializeToString())
    return folder / "m.onnx"


def test_functions_are_inlined(tercel, run_model, tmp_path):
    path = saved(with_functions(), tmp_path)
    np.testing.assert_array_equal(run_model(path, [X]), FUNCTION_RESULTS)
    np.testing.assert_array_equal(onnx_runtime(converted(tercel, path, tmp_path), [X]), FUNCTION_RESULTS)


def test_a_function_may_return_its_input_and_have_outputs_that_nobody_wants(run_model):
    both = function_of(
        "Both", [make_node("Neg", ["a"], ["b"]), make_node("Abs", ["b"], ["c"])], outputs=["b", "c", "a"]
    )
    model = model_of([call("Both", ["x"], ["", "y", "z"])], outputs=["y", "z"], functions=[both])
    np.testing.assert_array_equal(run_model(model, [X]), [[8, 4], X])


def test_nodes_are_sorted_even_where_only_a_subgraph_reads_them(run_model):
    inner = branch([make_node("Neg", ["b"], ["c"]), make_node("Relu", ["a"], ["b"])], "c")
    nodes = [make_node("If", ["true"], ["y"], then_branch=inner, else_branch=inner), make_node("Neg", ["x"], ["a"])]
    model = model_of(nodes, initializer=[numpy_helper.from_array(np.array(True), "true")])
    np.testing.assert_array_equal(run_model(model, [X]), [[-8, 0]])


def test_constants_of_every_type_and_encoding(run_model):
    arrays = [np.int64([0, 1, -100, 2**40 + 77]).astype(code) for code in NUMPY_TYPES if code != "f2"]
    arrays += [np.float16([0, -1.5]), np.zeros((0, 3), np.float32)]
    constants = []
    for index, array in enumerate(arrays):
        code = helper.np_dtype_to_tensor_dtype(array.dtype)
        constants += [
            numpy_helper.from_array(array, f"raw{index}"),
            helper.make_tensor(f"list{index}", code, array.shape, array),
        ]
    outputs = [helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims) for tensor in constants]
    results = run_model(model_of([], outputs=outputs, initializer=constants), [X])
    assert len(results) == len(constants)
    for index, result in enumerate(results):
        np.testing.assert_array_equal(result, arrays[index // 2], strict=True)


def test_sparse_constants(run_model):
    nodes = [
        make_node("Constant", [], ["c"], sparse_value=sparse("", [5], [2], [2, 2])),
        make_node("Sum", list("xabc"), ["y"]),
    ]
    constants = [sparse("a", [1, 2], [0, 3], [2, 2]), sparse("b", [30], [[0, 1]], [2, 2])]
    model = model_of(nodes, outputs=[floats("y", [2, 2])], sparse_initializer=constants)
    np.testing.assert_array_equal(run_model(model, [X]), [[[-7, 34], [-3, 6]]])


def test_conversion_keeps_attributes_open_dimensions_and_metadata(tercel, tmp_path):
    original = saved(with_every_attribute(), tmp_path)
    model = onnx.load(converted(tercel, original, tmp_path))
    assert {entry.key: entry.value for entry in model.metadata_props} == {"author": "Zoë", "empty": ""}
    x = np.float32([X, X + 1, X * 2])
    assert_agree(onnx_runtime(model.SerializeToString(), [x]), onnx_runtime(original, [x]), 0)


def test_conversion_never_replaces_its_input(tercel, tmp_path):
    path = saved(with_functions(), tmp_path)
    assert "m.onnx" in tercel.error("convert", path, "-o", path)
    assert path.read_bytes() == with_functions().SerializeToString()


def with_external(location="w.bin", **entries):
    weights = TensorProto(name="w", dims=[2], data_type=TensorProto.FLOAT, data_location=TensorProto.EXTERNAL)
    for key, value in {"location": location, **entries}.items():
        weights.external_data.add(key=key, value=str(value))
    return model_of([make_node("Add", ["x", "w"], ["y"])], initializer=[weights])


@pytest.fixture
def folder(tmp_path):
    """A model's folder with w.bin, which also lies outside it."""
    (tmp_path / "dir").mkdir()
    for path in [tmp_path / "dir/w.bin", tmp_path / "w.bin"]:
        np.float32([1, 2]).tofile(path)
    return tmp_path / "dir"


def test_external_data_is_found_beside_the_model(run_model, device, folder, monkeypatch):
    saved(with_external(), folder)
    np.float32([5, 5]).tofile(folder.parent / "w.bin")
    for place, path in [(folder, "m.onnx"), (folder.parent, "dir/m.onnx")]:
        monkeypatch.chdir(place)
        np.testing.assert_array_equal(run_model(path, [np.float32([10, 20])], "--device", device), [[11, 22]])


def test_external_data_may_be_unaligned_and_in_a_download_cache(run_model, folder):
    (folder / "w.bin").write_bytes(b"abc" + np.float32([1, 2, 3]).tobytes())
    snapshot = folder.parent / "snapshot"
    snapshot.mkdir()
    (snapshot / "m.onnx").symlink_to(saved(with_external(offset=3, length=8), folder))
    (snapshot / "w.bin").symlink_to(folder / "w.bin")
    np.testing.assert_array_equal(run_model(snapshot / "m.onnx", [X]), [[-7, 6]])


def test_external_data_stays_in_the_models_folder(tercel, folder):
    (folder / "link.bin").symlink_to(folder.parent / "w.bin")
    (folder / "up").symlink_to(folder.parent)
    for location in ["../w.bin", "sub/../../w.bin", folder.parent / "w.bin", "link.bin", "up/w.bin"]:
        assert "outside the model's folder" in tercel.error("inspect", saved(with_external(location), folder))


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"location": "absent.bin"}, "absent.bin: No such file"),
        ({"offset": 4}, "w.bin is cut short"),
        ({"offset": 2**64 - 4}, "w.bin is cut short"),
        ({"offset": -4}, "is not a number"),
        ({"length": 4}, "takes 8 bytes, but 4 are stored"),
    ],
)
def test_faulty_external_data(tercel, folder, entries, message):
    assert message in tercel.error("inspect", saved(with_external(**entries), folder))


def nested(levels):
    node = make_node("Neg", ["x"], ["y"])
    for _ in range(levels):
        # Built in place: protobuf's Python copy would stop at a depth of its own.
        inner, node = node, make_node("If", ["x"], ["y"])
        graph = node.attribute.add(name="then_branch", type=onnx.AttributeProto.GRAPH).g
        graph.node.add().CopyFrom(inner)
    model = model_of([])
    model.graph.node.add().CopyFrom(node)
    return model


def doubling(levels, leaf):
    functions = [function_of("F0", [leaf])]
    for level in range(levels):
        functions.append(
            function_of(f"F{level + 1}", [call(f"F{level}", ["a"], ["m"]), call(f"F{level}", ["m"], ["b"])])
        )
    return model_of([call(f"F{levels}", ["x"], ["y"])], functions=functions)


def with_constant(**fields):
    return model_of(
        [make_node("Add", ["x", "w"], ["y"])], initializer=[TensorProto(**{"name": "w", "data_type": 1, **fields})]
    )


def with_sparse(*arguments):
    return model_of([make_node("Add", ["x", "w"], ["y"])], sparse_initializer=[sparse("w", *arguments)])


REFUSALS = {
    "has a cycle": model_of([make_node("Add", ["x", "y"], ["a"]), make_node("Neg", ["a"], ["y"])]),
    "node y (Neg) reads 'nothing', which nothing defines": model_of([make_node("Neg", ["nothing"], ["y"])]),
    "an output reads 'y'": model_of([make_node("Neg", ["x"], ["z"])]),
    "'y' is defined twice": model_of([make_node("Neg", ["x"], ["y"])] * 2),
    "no outputs": model_of([], outputs=[]),
    "names no opset": model_of([make_node("Neg", ["x"], ["y"], domain="unknown")]),
    "F calls itself": model_of([call("F", ["x"], ["y"])], functions=[function_of("F", [call("F", ["a"], ["b"])])]),
    "limit of 1000000 nodes": doubling(30, make_node("Neg", ["a"], ["b"])),
    "inlined, are past the limit": doubling(14, make_node("Constant", [], ["b"], value_ints=range(20_000))),
    "limit of 32 levels": nested(33),
    "constant w: the element type string is not supported": with_constant(data_type=TensorProto.STRING),
    "the element type int4 is not supported": with_constant(data_type=TensorProto.INT4),
    "input x: sequences are not supported": model_of([], [helper.make_tensor_sequence_value_info("x", 1, [2])], ["x"]),
    "17 dimensions; the limit is 16": model_of([], [floats("x", [1] * 17)], ["x"]),
    "past the limit of 2147483647 elements": with_constant(dims=[2**40, 2**40], raw_data=b"1234"),
    "negative dimension": with_constant(dims=[-1], raw_data=b"1234"),
    "takes 8 bytes, but 4 are stored": with_constant(dims=[2], raw_data=b"1234"),
    "a 2 tensor has 1 values": with_constant(dims=[2], float_data=[1]),
    "sparse index 2 lies outside": with_sparse([1], [[0, 2]], [2, 2]),
    "made dense, are past the limit": with_sparse([1], [0], [2**30]),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_refusals_name_the_file_and_the_cause(tercel, tmp_path, message):
    path = saved(REFUSALS[message], tmp_path)
    error = tercel.error("inspect", path)
    assert message in error
    assert str(path) in error


def test_a_flood_of_empty_nodes_is_refused_before_it_is_decoded(tercel, tmp_path):
    # Field 7, the graph, of 2^25 bytes; each pair of them is a node.
    (tmp_path / "m.onnx").write_bytes(b"\x3a\x80\x80\x80\x10" + b"\x0a\x00" * 2**24)
    assert "past the limit of 512 MiB" in tercel.error("inspect", tmp_path / "m.onnx")


def test_a_truncated_file_is_refused(tercel, tmp_path):
    whole = model_of([make_node("Neg", ["x"], ["y"])])
    del whole.opset_import[1]
    for size in range(1, whole.ByteSize()):
        (tmp_path / "m.onnx").write_bytes(whole.SerializeToString()[:size])
        assert "cut short" in tercel.error("inspect", tmp_path / "m.onnx")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("m.tflite", b"x", "tf2onnx.convert --tflite"),
        ("saved_model.pb", b"x", "tf2onnx.convert --saved-model"),
        ("m.pt", b"x", "torch.onnx.export"),
        ("m.weights", b"x", "give the .cfg"),
        ("m.txt", b"x", "must end in .onnx"),
        ("m.onnx", b"", "the file is empty"),
        ("m.onnx", b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("m.ONNX", b"<!DOCTYPE html>", "not an ONNX model"),
    ],
)
def test_other_files_are_refused_with_the_remedy(tercel, tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    assert message in tercel.error("inspect", tmp_path if name == "saved_model.pb" else tmp_path / name)
