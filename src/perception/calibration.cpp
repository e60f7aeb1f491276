#include <Eigen/Geometry>
#include <algorithm>
#include <cmath>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "perception/calibration_files.hpp"
#include "perception/lens.hpp"
#include "tercel/distance.hpp"

namespace tercel {
namespace {

using Numbers = std::vector<double>;
using Names = std::initializer_list<std::string_view>;
using Matrix = Eigen::Matrix<double, 3, 3, Eigen::RowMajor>;

/// A longer one is more likely in the millimetres or squares of a chessboard.
constexpr double kLongestBaseline = 3;

class Entries {
 public:
  explicit Entries(perception::CalibrationEntries entries) : entries_(std::move(entries)) {}

  /// Under the first of the names that is there; empty if none is. Its length has to be one of the `sizes`.
  [[nodiscard]] Numbers find(Names names, std::initializer_list<size_t> sizes) const {
    for (const std::string_view name : names) {
      const auto entry = entries_.find(name);
      if (entry == entries_.end() || entry->second.empty()) continue;
      const Numbers& numbers = entry->second;
      require(std::ranges::all_of(numbers, [](double x) { return std::isfinite(x); }),
              "`{}` is given twice, or holds something other than numbers", name);
      require(std::ranges::contains(sizes, numbers.size()), "`{}` has {} numbers, where {} are usual", name,
              numbers.size(), *sizes.begin());
      return numbers;
    }
    return {};
  }

  [[nodiscard]] Numbers get(Names names, std::initializer_list<size_t> sizes) const {
    Numbers numbers = find(names, sizes);
    require(!numbers.empty(), "`{}` is missing", *names.begin());
    return numbers;
  }

  [[nodiscard]] int count(Names names) const {
    const Numbers numbers = find(names, {1});
    return numbers.empty() ? 0 : count_of(numbers.front());
  }

  [[nodiscard]] bool has(Names names) const {
    return std::ranges::any_of(names, [&](std::string_view name) { return entries_.contains(name); });
  }

  void add(Entries other) { entries_.merge(other.entries_); }

  static int count_of(double number) {
    require(number >= 0 && number <= 1e6, "{} is no size in pixels", number);
    return static_cast<int>(number);
  }

 private:
  perception::CalibrationEntries entries_;
};

const Names kOneCamera{"cameramatrix", "k", "mtx", "intrinsics", "intrinsicmatrix"};
const Names kLeftCamera{"m1", "k1", "cameramatrix1", "cameramatrixleft", "cameramatrixl", "kl"};
const Names kRightCamera{"m2", "k2", "cameramatrix2", "cameramatrixright", "cameramatrixr", "kr"};

/// From a 3x3 camera matrix or a 3x4 projection.
Pinhole pinhole_of(const Numbers& matrix) {
  const size_t row = matrix.size() / 3;
  const Pinhole camera{matrix[0], matrix[row + 1], matrix[2], matrix[row + 2]};
  require(camera.fx > 0 && camera.fy > 0 && matrix[2 * row] == 0 && matrix[2 * row + 1] == 0,
          "a camera's matrix is [fx 0 cx; 0 fy cy; 0 0 1] with focal lengths above zero, and this one is not");
  return camera;
}

/// How far to the right of the reference camera a rectified one stands.
double offset_of(const Numbers& projection) { return -projection[3] / projection[0]; }

Lens lens_of(const Entries& entries, Names matrix, Names distortion, Names rotation, Names projection) {
  Lens lens{pinhole_of(entries.get(matrix, {9}))};
  lens.fisheye = entries.count({"fisheye", "fisheyemodel"}) != 0;
  Numbers terms = entries.find(distortion, {5, 4, 8, 12, 14});
  require(terms.size() < 14 || (terms[12] == 0 && terms[13] == 0), "tilted sensors are not supported");
  terms.resize(lens.distortion.size());
  std::ranges::copy(terms, lens.distortion.begin());
  if (const Numbers rectified = entries.find(projection, {12}); !rectified.empty()) {
    lens.rectified = pinhole_of(rectified);
    if (const Numbers turn = entries.find(rotation, {9}); !turn.empty()) std::ranges::copy(turn, lens.rotation.begin());
    require(Matrix(lens.rotation.data()).isUnitary(1e-2), "the rectification is no rotation");
  }
  return lens;
}

/// Turns both cameras so that their x axes lie along the baseline (Fusiello, Trucco and Verri, 2000). A point X of the
/// left camera is R X + T in the right one.
void rectify(Calibration& calibration, const Numbers& r, const Numbers& t) {
  const Eigen::Vector3d axis(r.data());
  const Matrix turn = r.size() == 9 ? Matrix(r.data()) : Matrix(Eigen::AngleAxisd(axis.norm(), axis.normalized()));
  require(turn.isUnitary(1e-2), "`R` is no rotation");
  const Eigen::Vector3d right = -turn.transpose() * Eigen::Vector3d(t.data());
  require(std::abs(right.x()) > std::abs(right.y()), "the cameras have to stand side by side");
  calibration.baseline = std::copysign(right.norm(), right.x());

  Eigen::Map<Matrix> rotation(calibration.left.rotation.data());
  rotation.row(0) = right.normalized();
  rotation.row(1) = Eigen::Vector3d::UnitZ().cross(right).normalized();
  rotation.row(2) = rotation.row(0).cross(rotation.row(1));
  Eigen::Map<Matrix>(calibration.right.rotation.data()) = rotation * turn.transpose();
  calibration.right.rectified = calibration.left.rectified;
  calibration.right.rectified.cx = calibration.right.raw.cx;
}

Calibration from_middlebury(const Entries& entries) {
  Calibration calibration{{pinhole_of(entries.get({"cam0"}, {9}))}};
  if (entries.has({"doffs"})) {
    calibration.right.raw.cx += entries.get({"doffs"}, {1}).front();
  } else {
    calibration.right.raw = pinhole_of(entries.get({"cam1"}, {9}));
  }
  calibration.right.rectified = calibration.right.raw;
  calibration.baseline = entries.get({"baseline"}, {1}).front() / 1000;
  calibration.disparities = entries.count({"ndisp"});
  return calibration;
}

Calibration from_projections(const Numbers& left, const Numbers& right) {
  if (right.empty()) return {{pinhole_of(left)}};
  return {{pinhole_of(left)}, {pinhole_of(right)}, offset_of(right) - offset_of(left)};
}

/// OpenCV's Q is [1 0 0 -cx; 0 1 0 -cy; 0 0 0 f; 0 0 1/b (cx' - cx)/b].
Calibration from_reprojection(const Numbers& q) {
  require(q[11] > 0 && q[14] != 0, "`Q` is no stereo camera's");
  const Pinhole left{q[11], q[11], -q[3], -q[7]};
  return {{left}, {{left.fx, left.fy, left.cx + q[15] / q[14], left.cy}}, 1 / q[14]};
}

Calibration from_opencv_pair(const Entries& entries, bool rectified) {
  Calibration calibration{
      lens_of(entries, kLeftCamera, {"d1", "distcoeffs1", "distcoeffsleft", "distcoeffsl", "dl"}, {"r1"}, {"p1"}),
      lens_of(entries, kRightCamera, {"d2", "distcoeffs2", "distcoeffsright", "distcoeffsr", "dr"}, {"r2"}, {"p2"})};
  if (entries.has({"p2"})) {
    calibration.baseline = offset_of(entries.get({"p2"}, {12}));
  } else {
    require(entries.has({"t"}), "`R` and `T`, or `P1` and `P2`, are missing; give the file of extrinsics too");
    rectify(calibration, entries.get({"r"}, {9, 3}), entries.get({"t"}, {3}));
    require(!rectified || (perception::is_ideal(calibration.left) && perception::is_ideal(calibration.right)),
            "frames that are rectified already need the `P1` and `P2` that they were made with");
  }
  return calibration;
}

const Names kRosProjection{"projectionmatrix", "p"};

Lens one_lens(const Entries& entries) {
  return lens_of(entries, kOneCamera, {"distortioncoefficients", "d", "distcoeffs", "distcoeff", "dist"},
                 {"rectificationmatrix", "r"}, kRosProjection);
}

/// The right camera's file holds the baseline, so their order does not matter.
Calibration from_ros_pair(const Entries& first, const Entries& second) {
  const double baseline = offset_of(second.get(kRosProjection, {12})) - offset_of(first.get(kRosProjection, {12}));
  return baseline < 0 ? from_ros_pair(second, first) : Calibration{one_lens(first), one_lens(second), baseline};
}

Calibration from_entries(const Entries& entries, bool rectified) {
  if (entries.has({"cam0"})) return from_middlebury(entries);
  // KITTI's cameras 2 and 3 are its colour pair.
  if (entries.has({"prect02"}))
    return from_projections(entries.get({"prect02"}, {12}), entries.find({"prect03"}, {12}));
  if (entries.has({"p0", "p3"})) return from_projections(entries.get({"p2"}, {12}), entries.find({"p3"}, {12}));
  if (entries.has(kLeftCamera) && entries.has(kRightCamera) && !entries.has(kOneCamera)) {
    return from_opencv_pair(entries, rectified);
  }
  if (entries.has(kOneCamera)) return {one_lens(entries)};
  if (entries.has({"p1"})) return from_projections(entries.get({"p1"}, {12}), entries.get({"p2"}, {12}));
  if (entries.has({"q"})) return from_reprojection(entries.get({"q"}, {16}));
  fail(
      "found no calibration of OpenCV (camera_matrix; M1 and M2), ROS (camera_matrix), KITTI (P2) or Middlebury "
      "(cam0)");
}

Calibration from_files(std::vector<Entries>& files, const CalibrationOptions& options) {
  Entries& entries = files.front();
  const bool two_cameras = files.size() == 2 && entries.has(kOneCamera) && files.back().has(kOneCamera);
  if (files.size() == 2 && !two_cameras) entries.add(files.back());
  Calibration calibration =
      two_cameras ? from_ros_pair(entries, files.back()) : from_entries(entries, options.rectified);

  const Numbers size = entries.find({"srect02", "imagesize"}, {2});
  calibration.width = size.empty() ? entries.count({"imagewidth", "width"}) : Entries::count_of(size[0]);
  calibration.height = size.empty() ? entries.count({"imageheight", "height"}) : Entries::count_of(size[1]);
  if (options.rectified) {
    for (Lens* lens : {&calibration.left, &calibration.right}) *lens = {lens->rectified};
  }
  require(calibration.baseline >= 0, "its second camera stands to the left of the first");
  require(options.baseline > 0 || calibration.baseline <= kLongestBaseline,
          "the baseline is {:g}, which can hardly be in metres; give it in metres with --baseline",
          calibration.baseline);
  if (options.baseline > 0) calibration.baseline = options.baseline;
  return calibration;
}

}  // namespace

Calibration Calibration::read(const std::vector<std::filesystem::path>& files, const CalibrationOptions& options) {
  require(files.size() == 1 || files.size() == 2, "a calibration is in one file or two, not {}", files.size());
  std::vector<Entries> entries;
  std::vector<std::string> names;
  for (const std::filesystem::path& file : files) {
    entries.emplace_back(perception::read_calibration_entries(file));
    names.push_back(file.string());
  }
  return within(join(names, " and "), [&] { return from_files(entries, options); });
}

}  // namespace tercel
