import numpy as np
import onnx
import onnx.reference
import pytest
from conformance import models
from formats.agreement import assert_agree, converted, onnx_runtime
from onnxruntime import quantization
from onnxruntime.transformers.float16 import convert_float_to_float16
from PIL import Image


def int8_share(tercel, model, *options):
    (report,) = tercel.json("inspect", model, *options)
    return report["int8_flops"] / report["flops"]


def test_it_is_close_to_fp32_and_runs_on_integers(tercel, run_model, network, calibration, samples, device):
    options = ["--precision", "int8", "--calibration", calibration, "--device", device]
    assert_agree(run_model(network, [samples[-1]], *options), onnx_runtime(network, [samples[-1]]), 0.02)
    assert device == "reference" or int8_share(tercel, network, *options) >= 0.85


def test_the_export_is_standard_and_comes_back_as_integers(tercel, run_model, network, calibration, samples, tmp_path):
    path = converted(tercel, network, tmp_path, "--precision", "int8", "--calibration", calibration)
    assert path.stat().st_size < 0.5 * network.stat().st_size
    assert_agree(run_model(path, [samples[-1]]), onnx_runtime(path, [samples[-1]]), 3e-3)
    assert int8_share(tercel, path) >= 0.85


def test_an_engine_keeps_its_precision_and_repeats(tercel, run_model, network, calibration, samples, tmp_path):
    options = ["--precision", "int8", "--calibration", calibration]
    tercel("build", network, "-o", tmp_path / "int8.tercel", "--no-tune", *options)
    direct = run_model(network, [samples[-1]], *options)
    np.testing.assert_array_equal(run_model(tmp_path / "int8.tercel", [samples[-1]]), direct)


@pytest.mark.parametrize("narrow_edges", [False, True])
def test_a_model_stored_in_fp16_is_quantised(tercel, run_model, network, samples, tmp_path, narrow_edges):
    model = tmp_path / "fp16.onnx"
    onnx.save(convert_float_to_float16(onnx.load(network), keep_io_types=not narrow_edges), model)
    edge_type = np.float16 if narrow_edges else np.float32
    np.save(tmp_path / "all.npy", samples[:-1, 0].astype(edge_type))
    path = converted(tercel, model, tmp_path, "--precision", "int8", "--calibration", tmp_path)
    outputs = run_model(path, [samples[-1].astype(edge_type)])
    assert outputs[0].dtype == edge_type
    assert_agree(outputs, onnx_runtime(network, [samples[-1]]), 0.02)
    assert int8_share(tercel, path) >= 0.85


def test_a_fragile_layer_stays_wide(tercel, run_model, fragile_network, calibration, samples):
    options = ["--precision", "int8", "--calibration", calibration]
    assert "fragile" in tercel("inspect", fragile_network, *options).stderr.split("left wider:")[1]
    expected = onnx_runtime(fragile_network, [samples[-1]])
    assert_agree(run_model(fragile_network, [samples[-1]], *options), expected, 0.02)


def test_one_stacked_array_serves_as_many(run_model, network, calibration, samples, tmp_path):
    np.save(tmp_path / "all.npy", samples[:-1, 0])
    outputs = [
        run_model(network, [samples[-1]], "--precision", "int8", "--calibration", folder)
        for folder in (calibration, tmp_path)
    ]
    np.testing.assert_array_equal(*outputs)


def test_images_get_the_tasks_preprocessing(run_model, network, tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (21, 32, 32, 3), np.uint8)
    for index, image in enumerate(pixels[:-1]):
        Image.fromarray(image).save(tmp_path / f"{index}.PNG")
    x = [np.float32(pixels[-1].transpose(2, 0, 1)[None] / 255)]
    assert_agree(
        run_model(network, x, "--precision", "int8", "--calibration", tmp_path), onnx_runtime(network, x), 0.02
    )


def test_refusals(tercel, network, samples, tmp_path):
    def refusal(*options):
        return tercel.error("inspect", network, "--precision", "int8", *options)

    assert "--calibration" in refusal()
    assert "must be a folder" in refusal("--calibration", tmp_path / "absent")
    assert "no images or .npy" in refusal("--calibration", tmp_path)
    assert "goes with the precision int8" in tercel.error("inspect", network, "--calibration", tmp_path)
    np.save(tmp_path / "a.npy", samples[0, :, :2])
    assert "1x2x32x32" in refusal("--calibration", tmp_path)
    np.save(tmp_path / "a.npy", samples[0])
    np.save(tmp_path / "b.npy", samples[1, :, :, :8])
    assert "b.npy" in refusal("--calibration", tmp_path)
    np.save(tmp_path / "b.npy", samples[1] * np.inf)
    assert "NaN on calibration sample 2" in refusal("--calibration", tmp_path)


@pytest.mark.parametrize("form", [quantization.QuantFormat.QDQ, quantization.QuantFormat.QOperator])
@pytest.mark.parametrize("signed", [False, True])
def test_onnx_runtimes_quantised_models_run_on_integers(
    tercel, run_model, network, samples, tmp_path, device, form, signed
):
    class Reader(quantization.CalibrationDataReader):
        feeds = iter({"images": sample} for sample in samples)

        def get_next(self):
            return next(self.feeds, None)

    path = tmp_path / "quantised.onnx"
    kind = quantization.QuantType.QInt8 if signed else quantization.QuantType.QUInt8
    quantization.quantize_static(
        network, path, Reader(), form, op_types_to_quantize=["Conv"], per_channel=signed, activation_type=kind
    )
    # ONNX's own evaluator, since ONNX Runtime's sums saturate on processors without VNNI.
    model = onnx.version_converter.convert_version(onnx.load(path), 21)
    expected = onnx.reference.ReferenceEvaluator(model).run(None, {"images": samples[0]})
    assert_agree(run_model(path, [samples[0]], "--device", device), expected, 3e-3)
    assert device == "reference" or int8_share(tercel, path, "--device", device) > 0.99


@pytest.mark.parametrize("opset", [7, 9, 10, 11])
def test_old_operators_are_raised_to_the_quantisers_opset(tercel, tmp_path, opset):
    def node(operator, x, y, since, **parameters):
        """From opset `since` on, the parameters are inputs."""
        if opset < since:
            return models.node(operator, [x], [y], **{name: value.tolist() for name, value in parameters.items()})
        constants.update({y + name: value for name, value in parameters.items()})
        return models.node(operator, [x, *(y + name for name in parameters)], [y])

    random = np.random.default_rng(0)
    x = models.floats(random.normal(size=(1, 4, 6, 6)))
    constants = {"w": models.floats(random.normal(size=(6, 4, 1, 1)))}
    scales = {"roi": models.floats([])} if opset > 10 else {}
    nodes = [
        models.node("Conv", ["x", "w"], ["a"]),
        node("Clip", "a", "b", 11, min=models.floats(-1), max=models.floats(2)),
        node("Pad", "b", "c", 11, pads=models.integers([0, 0, 1, 0, 0, 0, 0, 1])),
        node("Slice", "c", "d", 10, starts=models.integers([1]), ends=models.integers([5]), axes=models.integers([1])),
        node("Upsample" if opset < 10 else "Resize", "d", "e", 9, **scales, scales=models.floats([1, 1, 2, 2])),
        models.node("Split", ["e"], ["f", "g"], axis=1, split=[1, 3]),
        models.node("Softmax", ["g"], ["h"], axis=2),
        models.node("Squeeze", ["f"], ["i"], axes=[1]),
        models.node("ReduceSum", ["h"], ["j"], axes=[1], keepdims=0),
        models.node("Mul", ["i", "j"], ["y"]),
    ]
    y = models.info("y", np.zeros((1, 14, 14), np.float32))
    onnx.save(models.model(nodes, {"x": x}, [y], constants, opset), tmp_path / "old.onnx")
    np.save(tmp_path / "x.npy", x)
    path = converted(tercel, tmp_path / "old.onnx", tmp_path, "--precision", "int8", "--calibration", tmp_path)
    assert_agree(onnx_runtime(path, [x]), onnx_runtime(tmp_path / "old.onnx", [x]), 0.03)


@pytest.mark.parametrize("model", ["yolox-nano/yolox_nano.onnx", "yolo-fastest-1.1/yolo-fastest-1.1.cfg"])
def test_small_detectors_keep_their_accuracy(tercel, shared, coco, tmp_path, device, model):
    if device == "reference":
        pytest.skip("too slow for a data set")
    for image in sorted((shared / "data/coco/val2017").iterdir())[:50]:
        (tmp_path / image.name).symlink_to(image)
    model, engine = shared / "models" / model, tmp_path / "int8.tercel"
    tercel("build", model, "-o", engine, "--no-tune", "--precision", "int8", "--calibration", tmp_path)

    def score(*arguments):
        return tercel.json("eval", *arguments, coco, "--device", device)[0]["map"]

    exact = score(model)
    assert exact - score(engine) <= 0.01 and int8_share(tercel, engine, "--device", device) >= 0.85
    assert exact - score("--precision", "half", model) <= 0.002
