"""Comparing Tercel's outputs with another program's."""

import numpy as np
import onnx
import onnxruntime


def assert_agree(outputs, expected, bound=1e-4):
    """Each output has the expected shape, and a relative L2 error within the bound."""
    assert [output.shape for output in outputs] == [output.shape for output in expected]
    for index, wanted in enumerate(expected):
        wanted = wanted.astype(np.float64)
        assert np.linalg.norm(outputs[index] - wanted) <= bound * np.linalg.norm(wanted), f"output {index}"


def onnx_runtime(path, inputs):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    return session.run(None, {info.name: array for info, array in zip(session.get_inputs(), inputs, strict=True)})


def converted(tercel, model, folder, *options):
    """The path of the model as ONNX, which has passed ONNX's own checks."""
    path = folder / "converted.onnx"
    tercel("convert", model, "-o", path, *options)
    onnx.checker.check_model(path, full_check=True)
    return path


def write_darknet(folder, cfg, weights):
    (folder / "net.weights").write_bytes(weights)
    (folder / "net.cfg").write_text(cfg)
    return folder / "net.cfg"
