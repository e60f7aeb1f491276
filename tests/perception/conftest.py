import pytest

from perception import scenes


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    return scenes.colour_detector(tmp_path_factory.mktemp("model") / "colours.onnx")


@pytest.fixture(scope="session")
def video(tmp_path_factory):
    """20 frames at 10 a second. Red moves right, blue stands still, and green shows in one frame."""
    pictures = [scenes.picture(red=(10 + 2 * frame, 20, 20, 30), blue=(90, 60, 20, 20)) for frame in range(20)]
    pictures[10] |= scenes.picture(green=(5, 70, 20, 20))
    return scenes.write_video(tmp_path_factory.mktemp("video") / "street.mkv", pictures)
