"""Writes a starting corpus for each fuzz target: python fuzz/make_seeds.py FOLDER."""

import struct
import sys
import zipfile
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path

import numpy as np
import onnx

TESTS = Path(__file__).parents[1] / "tests/formats"
sys.path.insert(0, str(TESTS.parent))

from formats import darknet_oracle, onnx_samples  # noqa: E402


def onnx_seeds() -> Iterator[bytes]:
    for path in sorted((Path(onnx.__file__).parent / "backend/test/data/node").glob("*/model.onnx")):
        if path.stat().st_size < 4096:
            yield path.read_bytes()
    yield onnx_samples.with_functions().SerializeToString()
    yield onnx_samples.with_every_attribute().SerializeToString()


def darknet_seeds() -> Iterator[bytes]:
    for seed in range(100):
        network = darknet_oracle.random_network(seed, layers=4)
        yield network.cfg().encode() + b"\0" + network.weights()
    for head in ["yolo", "region"]:
        cfg = f"[net]\nwidth=1\nheight=1\nchannels=6\n[{head}]\nmask=0\nclasses=1\nanchors=1,1\nnms_kind=diounms\n"
        yield cfg.encode() + bytes(17)


def engine_file_seeds() -> Iterator[bytes]:
    engine = (TESTS / "fixtures/version-1.tercel").read_bytes()
    yield engine
    yield engine[64 : 64 + struct.unpack_from("<Q", engine, 16)[0]]


def npy_seeds() -> Iterator[bytes]:
    for dtype in ["<f4", ">i8", "?", "<f2"]:
        for array in [np.ones((), dtype), np.ones((2, 3, 4), dtype, order="F")]:
            stream = BytesIO()
            np.save(stream, array)
            yield stream.getvalue()


def keras_seeds() -> Iterator[bytes]:
    for path in sorted((TESTS / "fixtures").glob("keras-*.zip")):
        with zipfile.ZipFile(path) as fixtures:
            for name in fixtures.namelist():
                if name.endswith(".keras"):
                    yield zipfile.ZipFile(BytesIO(fixtures.read(name))).read("config.json")
                elif name.endswith(".h5"):
                    yield config_in(fixtures.read(name))


def config_in(hdf5: bytes) -> bytes:
    """HDF5 keeps a long string whole, after its length."""
    start = hdf5.index(b'{"class_name"')
    return hdf5[start : start + struct.unpack_from("<Q", hdf5, start - 8)[0]]


if __name__ == "__main__":
    for seeds in [onnx_seeds, darknet_seeds, engine_file_seeds, npy_seeds, keras_seeds]:
        folder = Path(sys.argv[1]) / seeds.__name__.removesuffix("_seeds")
        folder.mkdir(parents=True, exist_ok=True)
        for index, seed in enumerate(seeds()):
            (folder / f"seed{index}").write_bytes(seed)
