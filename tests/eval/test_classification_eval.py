import gzip

import numpy as np
import onnxruntime
import pytest
import tiny_models
from PIL import Image


def test_class_folders_are_matched_by_name(tercel, tmp_path):
    for folder, colours in {"red": ["red", "maroon", "blue"], "blue": ["blue"]}.items():
        (tmp_path / "set" / folder).mkdir(parents=True)
        for colour in colours:
            Image.new("RGB", (9, 9), colour).save(tmp_path / "set" / folder / f"{colour}.PNG")
    model = tiny_models.colour_classifier(tmp_path / "model.onnx", task="classify", names=["red", "green", "blue"])
    (report,) = tercel.json("eval", model, tmp_path / "set")
    assert report["accuracy"] == 0.75
    assert [tuple(row.values()) for row in report["confusion"]] == [
        ("red", "red", 2),
        ("red", "blue", 1),
        ("blue", "blue", 1),
    ]


def test_idx(tercel, tmp_path):
    net = tiny_models.Net(shape=(1, 1, 1, 2))
    model = net.save(tmp_path / "brighter_pixel.onnx", {"logits": net.Flatten("images")})
    images = tmp_path / "test-images-idx3-ubyte"
    images.write_bytes(np.array([2051, 4, 1, 2], ">u4").tobytes() + bytes([9, 0, 0, 9, 0, 9, 9, 0]))
    (tmp_path / "test-labels-idx1-ubyte").write_bytes(np.array([2049, 4], ">u4").tobytes() + bytes([0, 1, 1, 1]))
    assert tercel.json("eval", model, images)[0]["accuracy"] == 0.75
    assert tercel.json("eval", model, images, "--limit", 2)[0]["accuracy"] == 1
    images.write_bytes(images.read_bytes()[:-1])
    assert "truncated" in tercel.error("eval", model, images)


def test_mnist_equals_onnx_runtime(tercel, shared):
    def read(name, header):
        return np.frombuffer(gzip.decompress((shared / "data/mnist" / name).read_bytes()), np.uint8, offset=header)

    model = shared / "models/mnist-cntk/mnist.onnx"
    session = onnxruntime.InferenceSession(model)
    images = read("t10k-images-idx3-ubyte.gz", 16).reshape(-1, 1, 1, 28, 28) / np.float32(255)
    guesses = [session.run(None, {"Input3": image})[0].argmax() for image in images]
    expected = np.mean(guesses == read("t10k-labels-idx1-ubyte.gz", 8))
    assert tercel.json("eval", model, shared / "data/mnist")[0]["accuracy"] == pytest.approx(expected, abs=1e-4)
