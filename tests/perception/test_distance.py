"""Distances in scenes that OpenCV's camera models have drawn, from each kind of calibration file."""

import cv2
import numpy as np
import pytest

from perception import scenes

SIZE = (320, 240)
K1 = np.array([[400.0, 0, 162], [0, 402, 118], [0, 0, 1]])
K2 = np.array([[404.0, 0, 155], [0, 405, 123], [0, 0, 1]])
D1, D2 = np.array([-0.25, 0.08, 0.001, -0.002, 0]), np.array([-0.2, 0.05, 0, 0.001, 0])
R, T = cv2.Rodrigues(np.array([0.01, -0.02, 0.015]))[0], np.array([[-0.2], [0.002], [0]])
R1, R2, P1, P2, Q, *_ = cv2.stereoRectify(K1, D1, K2, D2, SIZE, R, T)
WALL = 3.0
BOXES = [(70, 20, 50, 50), (140, 100, 40, 40), (240, 160, 60, 50)]
PIXELS = np.mgrid[: SIZE[1], : SIZE[0]][::-1].reshape(2, -1).T[:, None].astype(float).copy()


def photograph(rays, offset):
    """A textured wall across the rectified axis, seen along these rays from `offset` metres to the right."""
    texture = cv2.GaussianBlur(np.random.default_rng(0).uniform(-200, 450, (800, 800)), (0, 0), 1.5)
    places = (rays.reshape(SIZE[1], SIZE[0], 2) * WALL + [offset, 0]) * 150 + 400
    return cv2.remap(texture, places.astype(np.float32), None, cv2.INTER_CUBIC).clip(0, 255).astype(np.uint8)


def raw_pair():
    left, right = (cv2.undistortPoints(PIXELS, k, d, R=r) for k, d, r in ((K1, D1, R1), (K2, D2, R2)))
    return photograph(left, 0), photograph(right, 0.2)


def rectified_pair():
    rays = cv2.undistortPoints(PIXELS, P1[:, :3], None)
    return photograph(rays, 0), photograph(rays, 0.2)


def opencv_file(path, **entries):
    storage = cv2.FileStorage(path, cv2.FILE_STORAGE_WRITE)
    for name, value in entries.items():
        storage.write(name, value)
    storage.release()
    return path


def ros_file(path, k, d, r, p, kind="plumb_bob"):
    names = ("camera_matrix", "distortion_coefficients", "rectification_matrix", "projection_matrix")
    text = f"image_width: {SIZE[0]}\nimage_height: {SIZE[1]}\ncamera_name: narrow\ndistortion_model: {kind}\n"
    for name, matrix in zip(names, map(np.atleast_2d, (k, d, r, p)), strict=True):
        text += f"{name}:\n  rows: {len(matrix)}\n  cols: {matrix.shape[1]}\n  data: {matrix.ravel().tolist()}\n"
    path.write_text(text)
    return path


def words(matrix):
    return " ".join(f"{number:e}" for number in matrix.ravel())


def measure(tercel, folder, pair, *options, boxes=BOXES):
    for name, image in zip(("left.png", "right.png"), pair, strict=False):
        cv2.imwrite(folder / name, image)
    views = [folder / "left.png", *(["--right", folder / "right.png"] if len(pair) == 2 else ["--side-by-side"])]
    detections = scenes.write_detections(folder / "det.txt", [boxes])
    (result,) = tercel.json("track", "--detections", detections, *views, "--confirm", 1, *options)
    return result


def assert_at_wall(result, tolerance=0.01):
    assert [found["distance_from"] for found in result["objects"]] == ["stereo"] * 3
    for found in result["objects"]:
        assert found["distance"] == pytest.approx(WALL, rel=tolerance) and 0 < found["distance_sigma"] < 0.1


def with_files(*files):
    return [word for file in files for word in ("--camera-calibration", file)]


@pytest.mark.parametrize("extension", ["yml", "xml", "json"])
def test_opencv_pair(tercel, tmp_path, extension):
    inner = opencv_file(tmp_path / f"intrinsics.{extension}", M1=K1, D1=D1, M2=K2, D2=D2)
    outer = opencv_file(tmp_path / f"extrinsics.{extension}", R=R, T=T, R1=R1, R2=R2, P1=P1, P2=P2, Q=Q)
    assert_at_wall(measure(tercel, tmp_path, raw_pair(), *with_files(inner, outer)))
    assert_at_wall(measure(tercel, tmp_path, rectified_pair(), *with_files(inner, outer), "--rectified"))


def test_opencv_pair_without_a_rectification(tercel, tmp_path):
    file = opencv_file(tmp_path / "stereo.yml", K1=K1, D1=D1, K2=K2, D2=D2, R=R, T=T)
    assert_at_wall(measure(tercel, tmp_path, raw_pair(), *with_files(file)))


def test_ros_pair_in_either_order_and_at_another_size(tercel, tmp_path):
    files = ros_file(tmp_path / "left.yaml", K1, D1, R1, P1), ros_file(tmp_path / "right.yaml", K2, D2, R2, P2)
    assert_at_wall(measure(tercel, tmp_path, [np.hstack(raw_pair())], *with_files(*files[::-1])))
    doubled = [cv2.resize(image, None, fx=2, fy=2) for image in raw_pair()]
    assert_at_wall(measure(tercel, tmp_path, doubled, *with_files(*files), boxes=np.multiply(BOXES, 2)))
    cropped = measure(tercel, tmp_path, [image[:230] for image in raw_pair()], *with_files(*files))
    assert cropped["uncalibrated"] and [found["distance"] for found in cropped["objects"]] == [None] * 3


def test_ros_fisheye(tercel, tmp_path):
    terms = np.array([0.05, -0.02, 0.01, 0])
    files = [ros_file(tmp_path / f"{i}.yaml", K1, terms, np.eye(3), p, "equidistant") for i, p in enumerate((P1, P2))]
    rays = cv2.fisheye.undistortPoints(PIXELS, K1, terms)
    assert_at_wall(measure(tercel, tmp_path, (photograph(rays, 0), photograph(rays, 0.2)), *with_files(*files)))


@pytest.mark.parametrize(
    "text",
    [
        # KITTI's left colour camera is not its reference.
        f"P0: {words(P1)}\nP1: {words(P2)}\nP2: {words(2 * P1 - P2)}\nP3: {words(P1)}\nR0_rect: {words(R)}\n",
        f"calib_time: 09-Jan-2012 13:57:47\nS_rect_02: 3.2e+02 2.4e+02\nP_rect_02: {words(P1)}\nP_rect_03: {words(P2)}",
        f"cam0=[{words(P1[:, :3])}]\r\ncam1=[{words(P1[:, :3])}]\r\ndoffs=0\r\nbaseline=200\r\nndisp=64\r\n",
    ],
    ids=["kitti-object", "kitti-raw", "middlebury"],
)
def test_rectified_calibrations(tercel, tmp_path, text):
    (tmp_path / "calib.txt").write_text(text)
    assert_at_wall(measure(tercel, tmp_path, rectified_pair(), *with_files(tmp_path / "calib.txt")))


def test_no_match_gives_no_distance(tercel, tmp_path):
    left, right = rectified_pair()
    camera = ["--intrinsics", f"{P1[0, 0]},160,120", "--baseline", 0.2]
    assert_at_wall(measure(tercel, tmp_path, (left, (right * 0.7 + 20).astype(np.uint8)), *camera))
    for pair in ((left * 0, right * 0), (left, right[::-1]), (left, left)):
        assert [found["distance"] for found in measure(tercel, tmp_path, pair, *camera)["objects"]] == [None] * 3


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ({"something": K1}, "no calibration"),
        ({"camera_matrix": K1.T.copy()}, "matrix"),
        ({"M1": K1, "M2": K2}, "extrinsics"),
        ({"M1": K1, "M2": K2, "R": R, "T": T * 1000}, "--baseline"),
    ],
)
def test_bad_calibration_is_named(tercel, model, video, tmp_path, entries, cause):
    message = tercel.error("track", model, video, *with_files(opencv_file(tmp_path / "bad.yml", **entries)))
    assert "bad.yml" in message and cause in message


@pytest.mark.parametrize(("option", "method"), [("--heights 0=1.8", "size"), ("--camera-height 2.5", "ground")])
def test_one_camera_that_looks_down(tercel, tmp_path, option, method):
    """Someone 1.8 m tall comes from 20 m to 12 m at 4 m/s."""
    frames = []
    for distance in np.linspace(20, 12, 61):
        points = np.array([[0.7, 0.7, distance], [1.3, 2.5, distance]])
        ends = cv2.projectPoints(points, np.radians([8.0, 0, 0]), np.zeros(3), K1, D1)[0][:, 0] + 0.5
        frames.append([(*ends[0], *(ends[1] - ends[0]))])
    camera = with_files(opencv_file(tmp_path / "camera.yml", camera_matrix=K1, distortion_coefficients=D1))
    detections = scenes.write_detections(tmp_path / "det.txt", frames)
    (found,) = tercel.json("track", "--detections", detections, *camera, "--pitch", 8, *option.split())[-1]["objects"]
    assert found["distance_from"] == method and 0.1 < found["distance_sigma"] < 2
    np.testing.assert_allclose([found["distance"], found["closing_speed"], found["time_to_contact"]], [12, 4, 3], 0.01)


def test_two_videos_are_matched_by_time(tercel, tmp_path):
    """The right camera is twice as fast, sees the wall only in step with the left one, and ends sooner."""
    left, right = (cv2.cvtColor(image, cv2.COLOR_GRAY2BGR) for image in rectified_pair())
    lefts = scenes.write_video(tmp_path / "left.mkv", [left] * 8, rate=1)
    rights = scenes.write_video(tmp_path / "right.mkv", [right, np.roll(right, -10, axis=1)] * 5 + [right], rate=2)
    detections = scenes.write_detections(tmp_path / "det.txt", [BOXES] * 8)
    camera = ["--intrinsics", f"{P1[0, 0]},160,120", "--baseline", 0.2]
    results = tercel.json("track", "--detections", detections, lefts, "--right", rights, *camera)
    assert [result.get("unpaired", False) for result in results] == [False] * 6 + [True] * 2
    for result in results[2:6]:
        assert_at_wall(result)
    assert [found["distance"] for found in results[-1]["objects"]] == [None] * 3
