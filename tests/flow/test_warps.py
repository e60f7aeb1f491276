"""The warps of PyTorch's and TensorFlow's PWC-Nets, as they are exported, against ONNX Runtime."""

import numpy as np
import onnx.parser
import onnxruntime
import pytest

HEIGHT, WIDTH = 6, 9
ROWS, COLUMNS = (", ".join(map(str, axis.ravel())) for axis in np.indices((HEIGHT, WIDTH)))
PLACES = f"""float[1,1,6,9] rows = {{{ROWS}}}, float[1,1,6,9] columns = {{{COLUMNS}}},
    float[2] half = {{4, 2.5}}, float one = {{1}}"""

# Zeros outside, and none of a pixel that is partly outside.
PYTORCH = f"""<{PLACES}, float whole = {{0.9999}}> {{
    pixels = Concat <axis = 1> (columns, rows)
    moved = Add (pixels, flow)
    last = Transpose <perm = [0, 2, 3, 1]> (moved)
    scaled = Div (last, half)
    grid = Sub (scaled, one)
    sampled = GridSample <align_corners = 1> (x, grid)
    shape = Shape (x)
    ones = Expand (one, shape)
    cover = GridSample <align_corners = 1> (ones, grid)
    inside = GreaterOrEqual (cover, whole)
    mask = Cast <to = 1> (inside)
    y = Mul (sampled, mask)
}}"""

# The flow is subtracted, its first channel is vertical, and the border repeats.
TENSORFLOW = f"""<{PLACES}> {{
    down, across = Split <axis = 1> (flow)
    swapped = Concat <axis = 1> (across, down)
    pixels = Concat <axis = 1> (columns, rows)
    moved = Sub (pixels, swapped)
    last = Transpose <perm = [0, 2, 3, 1]> (moved)
    scaled = Div (last, half)
    grid = Sub (scaled, one)
    y = GridSample <align_corners = 1, padding_mode = "border"> (x, grid)
}}"""


def gathered():
    """The same as tf2onnx spells dense_image_warp."""
    text = f"""<{PLACES}, float zero = {{0}}, float nine = {{9}}, float top_most = {{4}}, float left_most = {{7}},
        float ten = {{10}}, int64[2] flat = {{3, 54}}, int64[2] image = {{6, 9}}> {{
        down, across = Split <axis = 1> (flow)
        table = Reshape (x, flat)"""
    for name, own, part in ("top", "rows", "down"), ("left", "columns", "across"):
        text += f"""
        {name}_wanted = Sub ({own}, {part})
        {name}_floor = Floor ({name}_wanted)
        {name} = Clip ({name}_floor, zero, {name}_most)
        {name}_rest = Sub ({name}_wanted, {name})
        {name}_share = Clip ({name}_rest, zero, one)"""
    text += "\nline = Mul (top, nine)\ncorner = Add (line, left)"
    for offset in "zero", "one", "nine", "ten":
        text += f"""
        {offset}_place = Add (corner, {offset})
        {offset}_whole = Cast <to = 7> ({offset}_place)
        {offset}_index = Reshape ({offset}_whole, image)
        at_{offset} = Gather <axis = 1> (table, {offset}_index)"""
    for result, first, second, share in (
        ("upper", "at_zero", "at_one", "left"),
        ("lower", "at_nine", "at_ten", "left"),
        ("y", "upper", "lower", "top"),
    ):
        text += f"""
        {result}_step = Sub ({second}, {first})
        {result}_part = Mul ({result}_step, {share}_share)
        {result} = Add ({first}, {result}_part)"""
    return text + "}"


def model_of(body):
    head = '<ir_version: 9, opset_import: ["" : 17]> warp (float[1,3,6,9] x, float[1,2,6,9] flow) => (float[1,3,6,9] y)'
    return onnx.parser.parse_model(f"{head} {body}")


@pytest.mark.parametrize(
    ("body", "oracle", "warps"),
    [(PYTORCH, PYTORCH, 2), (TENSORFLOW, gathered(), 1), (gathered(), TENSORFLOW, 0)],
    ids=["pytorch", "tensorflow", "gathered"],
)
def test_warp(tercel, run_model, tmp_path, device, body, oracle, warps):
    random = np.random.default_rng(0)
    x, flow = (random.normal(0, 2, (1, channels, HEIGHT, WIDTH)).astype(np.float32) for channels in (3, 2))
    [expected] = onnxruntime.InferenceSession(model_of(oracle).SerializeToString()).run(None, {"x": x, "flow": flow})
    assert np.allclose(run_model(model_of(body), [x, flow], "--device", device)[0], expected, atol=1e-4)

    onnx.save(model_of(body), tmp_path / "warp.onnx")
    steps = tercel.json("inspect", tmp_path / "warp.onnx")[0]["steps"]
    assert [step["operator"] for step in steps].count("Warp") == warps
