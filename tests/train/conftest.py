import gzip
import json
import struct

import numpy as np
import pytest
from PIL import Image


@pytest.fixture
def write_idx():
    def write(folder, stem, images, labels, compress=False):
        folder.mkdir(exist_ok=True)
        for kind, array in ("images-idx3", images), ("labels-idx1", labels):
            data = struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape) + array.astype("u1").tobytes()
            (folder / f"{stem}-{kind}-ubyte{'.gz' if compress else ''}").write_bytes(
                gzip.compress(data) if compress else data
            )
        return folder

    return write


@pytest.fixture
def bars(tmp_path, write_idx):
    """IDX files in which the class is the place of a bright bar among noise."""
    random = np.random.default_rng(0)
    for stem, count in ("train", 600), ("t10k", 100):
        labels = np.arange(count) % 10
        images = random.integers(60, size=(count, 28, 28))
        for image, label in zip(images, labels, strict=True):
            image[label // 2 * 5 + 2 : label // 2 * 5 + 5, label % 2 * 14 : label % 2 * 14 + 14] = 255
        write_idx(tmp_path / "bars", stem, images, labels, compress=stem == "t10k")
    return tmp_path / "bars"


@pytest.fixture
def write_tub():
    def write(folder, frames, controls):
        folder.mkdir()
        keys = ["cam/image_array", "user/angle", "user/throttle"]
        (folder / "meta.json").write_text(json.dumps({"inputs": keys, "types": ["image_array", "float", "float"]}))
        for index, (frame, control) in enumerate(zip(frames, controls, strict=True)):
            Image.fromarray(frame).save(folder / f"{index}.png", compress_level=1)
            record = dict(zip(keys, [f"{index}.png", *map(float, control)], strict=True))
            (folder / f"record_{index}.json").write_text(json.dumps(record))
        return folder

    return write


@pytest.fixture
def stripes(tmp_path, write_tub):
    """A tub in which the steering is the place of a stripe."""
    steering = np.random.default_rng(0).uniform(-1, 1, 100)
    frames = np.full((100, 120, 160, 3), 40, np.uint8)
    for frame, angle in zip(frames, steering, strict=True):
        frame[:, int(70 + 55 * angle) :][:, :20] = 200
    return write_tub(tmp_path / "stripes", frames, [(angle, 0.3) for angle in steering])
