"""A drawing without boxes is the decoded image, which is compared with Pillow's."""

import numpy as np
import pytest
import tiny_models
from PIL import Image, ImageOps

NOISE = Image.fromarray(np.random.default_rng(0).integers(0, 256, (21, 34, 3), np.uint8))


@pytest.fixture
def model(tmp_path):
    return tiny_models.one_box(tmp_path)


@pytest.fixture
def check(tercel, model, tmp_path):
    def compare(file, tolerance=0):
        tercel("detect", model, file, "--threshold", 1, "-o", tmp_path / "drawn/one.png")
        image = ImageOps.exif_transpose(Image.open(file))
        if image.mode == "I;16":
            image = Image.fromarray((np.array(image) >> 8).astype(np.uint8))
        expected = np.array(image.convert("RGBA"), int)[..., :3]
        np.testing.assert_allclose(np.array(Image.open(tmp_path / "drawn/one.png")), expected, atol=tolerance)

    return compare


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("extension", ["jpg", "png"])
def test_exif_orientation(check, tmp_path, orientation, extension):
    exif = Image.Exif()
    exif[0x0112] = orientation
    NOISE.save(tmp_path / f"turned.{extension}", exif=exif)
    check(tmp_path / f"turned.{extension}")


@pytest.mark.parametrize(
    ("mode", "name"),
    [
        *((mode, "a.png") for mode in ("1", "L", "LA", "P", "RGBA")),
        ("L", "a.jpg"),
        ("CMYK", "a.jpg"),
        ("RGB", "a.bmp"),
        ("RGB", "犬 ü.JPEG"),
    ],
)
def test_pixel_formats_and_names(check, tmp_path, mode, name):
    NOISE.convert(mode).save(tmp_path / name)
    check(tmp_path / name, tolerance=1 if mode == "CMYK" else 0)


def test_sixteen_bits(check, tmp_path):
    Image.fromarray(np.random.default_rng(0).integers(0, 65536, (9, 7), np.uint16)).save(tmp_path / "deep.png")
    check(tmp_path / "deep.png")


def test_format_is_told_by_content(check, tmp_path):
    NOISE.save(tmp_path / "really_png.jpg", "PNG")
    check(tmp_path / "really_png.jpg")


def test_public_samples(check, shared):
    files = [file for file in (shared / "data/image_formats").rglob("*") if file.suffix in (".jpg", ".png")]
    assert len(files) > 20
    for file in files:
        check(file)


@pytest.mark.parametrize("name", ["cut.jpg", "cut.png", "cut.bmp"])
@pytest.mark.parametrize("share", [0, 0.01, 0.7])
def test_truncated_file_is_refused(tercel, model, tmp_path, name, share):
    file = tmp_path / name
    NOISE.save(file)
    file.write_bytes(file.read_bytes()[: int(share * file.stat().st_size)])
    assert name in tercel.error("detect", model, file)


def test_huge_header_is_refused(tercel, model, tmp_path):
    NOISE.save(tmp_path / "huge.jpg")
    data = bytearray((tmp_path / "huge.jpg").read_bytes())
    size = data.index(b"\xff\xc0") + 5
    data[size : size + 4] = b"\xf0\x00\xf0\x00"
    (tmp_path / "huge.jpg").write_bytes(data)
    assert "past the limit" in tercel.error("detect", model, tmp_path / "huge.jpg")
