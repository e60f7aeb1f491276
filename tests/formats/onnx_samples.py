"""Small ONNX models that use the corners of the format."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper


def floats(name, shape=(2,)):
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)


def model_of(nodes, inputs=("x",), outputs=("y",), opset=18, functions=(), **parts):
    """Inputs and outputs that are given by name are two floats."""
    inputs, outputs = ([floats(each) if isinstance(each, str) else each for each in side] for side in (inputs, outputs))
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("local", 1)]
    graph = helper.make_graph(nodes, "main", inputs, outputs, **parts)
    return helper.make_model(graph, opset_imports=opsets, functions=functions, ir_version=10)


def function_of(name, nodes, inputs=("a",), outputs=("b",), **parts):
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid("local", 1)]
    return helper.make_function("local", name, inputs, outputs, nodes, opsets, **parts)


def call(name, inputs, outputs, **attributes):
    return helper.make_node(name, inputs, outputs, domain="local", **attributes)


def branch(nodes, output):
    return helper.make_graph(nodes, "branch", [], [floats(output)])


def referring(node, name, outer_name):
    node.attribute.append(onnx.AttributeProto(name=name, ref_attr_name=outer_name, type=onnx.AttributeProto.FLOAT))
    return node


def with_functions():
    """For x = [-8, 4], the outputs are FUNCTION_RESULTS."""
    leaky = function_of(
        "Leaky",
        [referring(helper.make_node("LeakyRelu", ["a"], ["b"]), "alpha", "slope")],
        attribute_protos=[helper.make_attribute("slope", 0.5)],
    )
    overload = function_of("Leaky", [helper.make_node("Neg", ["a"], ["b"])], overload="negated")
    # Its own value has the name of the graph's input, and it hands its attribute on.
    steps = [referring(call("Leaky", ["a"], ["x"]), "slope", "first"), call("Leaky", ["x"], ["b"])]
    twice = function_of("Twice", steps, attributes=["first"])
    # An optional input, and a subgraph that reads the function's values.
    clipped = branch([helper.make_node("Clip", ["a", "low"], ["clipped"])], "clipped")
    true = helper.make_node("Constant", [], ["true"], value=numpy_helper.from_array(np.array(True)))
    choice = helper.make_node("If", ["true"], ["b"], then_branch=clipped, else_branch=clipped)
    floor = function_of("Floor", [true, choice], inputs=["a", "low"])
    nodes = [
        call("Leaky", ["x"], ["y0"]),
        call("Leaky", ["x"], ["y1"], slope=0.25),
        call("Leaky", ["x"], ["y2"], overload="negated"),
        call("Twice", ["x"], ["y3"], first=0.25),
        call("Twice", ["x"], ["y4"]),
        call("Floor", ["x", "one"], ["y5"]),
        call("Floor", ["x"], ["y6"]),
    ]
    one = numpy_helper.from_array(np.float32(1), "one")
    outputs = [f"y{index}" for index in range(len(nodes))]
    return model_of(nodes, outputs=outputs, functions=[leaky, overload, twice, floor], initializer=[one])


FUNCTION_RESULTS = [[-4, 4], [-2, 4], [8, -4], [-1, 4], [-2, 4], [1, 4], [-8, 4]]


def sparse(name, values, indices, shape):
    values = numpy_helper.from_array(np.float32(values), name)
    return helper.make_sparse_tensor(values, numpy_helper.from_array(np.int64(indices)), shape)


def with_every_attribute():
    """Has an attribute of each kind, an open dimension and metadata. For x = [[-8, 4]], y is [[16, 22]]."""
    constant = numpy_helper.from_array(np.float32([10, 20]))
    added = helper.make_graph([helper.make_node("Add", ["leaky", "tens"], ["sum"])], "then", [], [floats("sum", None)])
    kept = helper.make_graph([helper.make_node("Identity", ["x"], ["same"])], "else", [], [floats("same", None)])
    nodes = [
        helper.make_node("LeakyRelu", ["x"], ["leaky"], alpha=0.25),
        helper.make_node("Constant", [], ["tens"], value=constant),
        helper.make_node("Constant", [], ["signs"], value_floats=[1.0, -1.0]),
        helper.make_node("Constant", [], ["pads"], value_ints=[0, 0, 0, 0]),
        helper.make_node("If", ["true"], ["chosen"], then_branch=added, else_branch=kept),
        helper.make_node("Pad", ["chosen", "pads"], ["padded"], mode="edge"),
        helper.make_node("Sum", ["padded", "signs", "extra"], ["y"]),
        helper.make_node("Reshape", ["x", "steps"], ["sequence"]),
        helper.make_node("RNN", ["sequence", "w", "w"], ["", "state"], hidden_size=1, activations=["Tanh"]),
    ]
    constants = {"true": np.array(True), "extra": np.float32([7, -1]), "steps": np.int64([-1, 1, 1])}
    constants["w"] = np.ones((1, 1, 1), np.float32)
    model = model_of(
        nodes,
        [floats("x", ["batch", 2])],
        [floats("y", ["batch", 2]), floats("state", [1, 1, 1])],
        initializer=[numpy_helper.from_array(array, name) for name, array in constants.items()],
    )
    helper.set_model_props(model, {"author": "Zoë", "empty": ""})
    return model
