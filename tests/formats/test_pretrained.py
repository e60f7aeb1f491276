"""Other people's models agree with the frameworks that they come from. Keras's are in test_keras.py."""

import numpy as np
import onnx
import pytest
from formats.agreement import assert_agree, converted, onnx_runtime
from PIL import Image, ImageDraw

ONNX_MODELS = [
    "espcn",
    "fastestdet",
    "mnist-cntk",
    "nanodet-m",
    "ppocr",
    "road-seg-adas",
    "squeezenet-fp16",
    "ultraface",
    "vittrack",
    "xfeat",
    "yolox-nano",
    "yolox-nano-handsign",
    "yunet",
]
DARKNET_MODELS = {
    "mobilenetv2-yolov3-nano-coco": (320, 320),
    "yolo-fastest-1.1": (320, 320),
    "yoloface-500k-v2": (288, 352),
}


@pytest.fixture(scope="module")
def photo(shared):
    """photo(height, width) is planar, with levels from 0 to 1."""
    picture = Image.open(shared / "data/photos/darknet/dog.jpg")
    ImageDraw.Draw(picture).text(
        (100, 60), "Tercel", "black", font_size=160, stroke_width=12, stroke_fill="white"
    )  # For ppocr.
    return lambda height, width: np.float32(picture.resize((width, height))).transpose(2, 0, 1)[None] / 255


def inputs_for(path, photo):
    graph = onnx.load(path).graph
    constants = {tensor.name for tensor in graph.initializer}
    for info in graph.input:
        if info.name in constants:
            continue
        tensor = info.type.tensor_type
        shape = [size.dim_value if size.dim_value > 0 else 160 for size in tensor.shape.dim[1:]]
        x = photo(*shape[:2]).transpose(0, 2, 3, 1) if shape[2] == 3 else photo(*shape[1:])[:, : shape[0]]
        levels = 1 if path.parent.name in {"espcn", "fastestdet", "ppocr", "ultraface", "vittrack", "xfeat"} else 255
        yield np.ascontiguousarray(x * levels, onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type))


def with_exact_sigmoids(path, inputs):
    """ONNX Runtime's sigmoid is off by 1e-7, which is much of a score that finds nothing. Here NumPy does the last."""
    model = onnx.load(path)
    squashed = {output.name: False for output in model.graph.output}
    for node in model.graph.node:
        if node.op_type == "Sigmoid" and node.output[0] in squashed:
            node.op_type = "Identity"
            squashed[node.output[0]] = True
    outputs = zip(onnx_runtime(model.SerializeToString(), inputs), squashed.values(), strict=True)
    return [np.exp(-np.logaddexp(0, -np.float64(output))) if is_logit else output for output, is_logit in outputs]


@pytest.mark.parametrize("name", ONNX_MODELS)
def test_onnx_models_agree_with_onnx_runtime(run_model, device, shared, photo, name):
    [path] = (shared / "models" / name).glob("*.onnx")
    inputs = list(inputs_for(path, photo))
    bound = 1e-2 if name.endswith("fp16") else 1e-4
    assert_agree(run_model(path, inputs, "--device", device), with_exact_sigmoids(path, inputs), bound)


@pytest.mark.parametrize("name", ONNX_MODELS)
def test_onnx_models_survive_conversion(tercel, shared, photo, tmp_path, name):
    [path] = (shared / "models" / name).glob("*.onnx")
    inputs = list(inputs_for(path, photo))
    bound = 1e-2 if name.endswith("fp16") else 1e-4
    assert_agree(onnx_runtime(converted(tercel, path, tmp_path), inputs), onnx_runtime(path, inputs), bound)


@pytest.mark.parametrize("name", DARKNET_MODELS)
def test_darknet_models_agree_with_opencv(tercel, run_model, device, shared, photo, tmp_path, name):
    [path] = (shared / "models" / name).glob("*.cfg")
    inputs = [photo(*DARKNET_MODELS[name])]
    expected = run_model(path, inputs, "--device", "opencv")
    # OpenCV's batch normalisation has this epsilon in place of Darknet's 1e-5, which moves the outputs by 2e-4.
    like_opencv = ["--set", "epsilon=1e-6"]
    assert_agree(run_model(path, inputs, "--device", device, *like_opencv), expected)
    assert_agree(onnx_runtime(converted(tercel, path, tmp_path, *like_opencv), inputs), expected)
