"""Small ONNX models for tests."""

import numpy as np
from onnx import helper, numpy_helper

node = helper.make_node


def floats(values, shape=None):
    return np.reshape(np.float32(values), np.shape(values) if shape is None else shape)


def integers(values):
    return np.array(values, np.int64)


def info(name, array):
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)


def graph(nodes, inputs, outputs=("y",), constants=None):
    """`inputs` and `constants` map names to arrays. An output is a name, or a ValueInfoProto where its type matters."""
    return helper.make_graph(
        nodes,
        "test",
        [info(name, array) if isinstance(array, np.ndarray) else array for name, array in inputs.items()],
        [helper.make_empty_tensor_value_info(output) if isinstance(output, str) else output for output in outputs],
        [numpy_helper.from_array(np.asarray(array), name) for name, array in (constants or {}).items()],
    )


def model(nodes, inputs, outputs=("y",), constants=None, opset=13):
    opsets = [helper.make_opsetid("", opset)]
    return helper.make_model(graph(nodes, inputs, outputs, constants), opset_imports=opsets, ir_version=10)


def single(operator, x, *constants, opset=13, outputs=("y",), **attributes):
    """One node on the input `x`. Its further operands are constants; None leaves one out."""
    named = {f"c{i}": array for i, array in enumerate(constants) if array is not None}
    operands = ["x", *(f"c{i}" if array is not None else "" for i, array in enumerate(constants))]
    return model([node(operator, operands, outputs, **attributes)], {"x": x}, outputs, named, opset)
