"""Other CPU runtimes, each set up for the least latency at batch 1.

Each function loads a workload and returns a function that runs it once. They import their runtime themselves,
because each runs in a process of its own.
"""

import importlib.util
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
from workloads import Arrays, Workload

Run = Callable[[], Arrays]


def quantised(work: Workload, peer: str) -> Workload:
    """The model after the peer's own quantiser."""
    path = work.folder / f"{peer}-int8.onnx"
    feeds = [dict(zip(work.input_names, work.inputs, strict=True))]
    if peer == "openvino":
        sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
        import nncf
        import openvino as ov

        if not (path := path.with_suffix(".xml")).exists():
            model = ov.Core().read_model(work.model)
            model.reshape({index: array.shape for index, array in enumerate(work.inputs)})
            ov.save_model(nncf.quantize(model, nncf.Dataset(feeds), subset_size=1), path, compress_to_fp16=False)
    elif peer == "onnxruntime":
        from onnxruntime import quantization

        class Reader(quantization.CalibrationDataReader):
            def get_next(self) -> dict[str, np.ndarray] | None:
                return feeds.pop() if feeds else None

        if not path.exists():
            quantization.quantize_static(
                work.model, path, Reader(), per_channel=True, activation_type=quantization.QuantType.QUInt8
            )
    else:
        raise NotImplementedError("its quantiser is not set up here")
    return replace(work, model=path)


def openvino(work: Workload, threads: int, half: bool) -> Run:
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # A benchmark reports to nobody.
    import openvino as ov

    core = ov.Core()
    narrow = "bf16" if "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES") else "f16"
    model = core.read_model(work.model)
    model.reshape({index: array.shape for index, array in enumerate(work.inputs)})
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": threads,
        "INFERENCE_PRECISION_HINT": narrow if half else "f32",
    }
    request = core.compile_model(model, "CPU", settings).create_infer_request()
    for index, array in enumerate(work.inputs):
        request.set_input_tensor(index, ov.Tensor(array))
    return lambda: list(request.infer(share_outputs=True).to_tuple())


def onnxruntime(work: Workload, threads: int, half: bool) -> Run:
    if half:
        raise NotImplementedError("no 16-bit mode for float models")
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    session = ort.InferenceSession(work.model, options, providers=["CPUExecutionProvider"])
    feeds = dict(zip(work.input_names, work.inputs, strict=True))
    return lambda: session.run(None, feeds)


def ncnn(work: Workload, threads: int, half: bool) -> Run:
    import ncnn

    stem = work.folder / "pnnx" / "model"
    if not stem.parent.exists():
        # The converter is a program inside a package whose import needs PyTorch. It writes beside its input.
        package = importlib.util.find_spec("pnnx")
        if package is None or package.origin is None:
            raise ModuleNotFoundError("pnnx is not installed")
        stem.parent.mkdir()
        shutil.copyfile(work.model, stem.with_suffix(".onnx"))
        shapes = ",".join(str(list(array.shape)).replace(" ", "") for array in work.inputs)
        command = [str(Path(package.origin).with_name("pnnx")), "model.onnx", f"inputshape={shapes}", "fp16=0"]
        subprocess.run(command, cwd=stem.parent, check=True)

    net = ncnn.Net()
    net.opt.num_threads = threads
    net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = half
    net.opt.use_bf16_storage = half and os.uname().machine == "x86_64"
    if net.load_param(f"{stem}.ncnn.param") != 0 or net.load_model(f"{stem}.ncnn.bin") != 0:
        raise RuntimeError("cannot load the converted model")
    inputs = [ncnn.Mat(array[0]).clone() for array in work.inputs]

    def run() -> Arrays:
        with net.create_extractor() as extractor:
            for index, matrix in enumerate(inputs):
                extractor.input(f"in{index}", matrix)
            results = [extractor.extract(f"out{index}") for index in range(len(work.output_names))]
        if any(status != 0 for status, _ in results):
            raise RuntimeError("cannot run the converted model")
        return [np.asarray(matrix) for _, matrix in results]

    return run


def mnn(work: Workload, threads: int, half: bool) -> Run:
    import MNN

    model = work.folder / "model.mnn"
    if not model.exists():
        import _tools  # The converter itself; its command-line wrapper also uploads a log.

        _tools.mnnconvert(["mnnconvert", "-f", "ONNX", "--modelFile", str(work.model), "--MNNModel", str(model)])
    runtime = MNN.nn.create_runtime_manager(
        ({"backend": 0, "numThread": threads, "precision": "low" if half else "high"},)
    )
    net = MNN.nn.load_module_from_file(
        str(model), work.input_names, work.output_names, runtime_manager=runtime, shape_mutable=False
    )
    inputs = [MNN.expr.const(array.astype(np.float32), array.shape, MNN.expr.NCHW) for array in work.inputs]
    kept: list = []  # What `read` returns borrows their memory.

    def run() -> Arrays:
        kept[:] = [runtime, *(MNN.expr.convert(output, MNN.expr.NCHW) for output in net.forward(inputs))]
        return [output.read() for output in kept[1:]]

    return run


PEERS = {peer.__name__: peer for peer in (openvino, onnxruntime, ncnn, mnn)}
