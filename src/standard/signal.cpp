// Windows, Fourier transforms and mel filters. A transform is a matrix product, so it runs on every device.

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/numbers.hpp"
#include "standard/registry.hpp"

namespace tercel::standard {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;

/// a0 - a1 cos(t) + a2 cos(2t), over one turn.
Results cosine_window(const Call& call, double a0, double a1, double a2) {
  const int64_t size = call.integer_in(0);
  const auto period = static_cast<double>(call.flag("periodic", true) ? size : size - 1);
  const Expr angles = times(call[0].iota(size).cast(DataType::Float64), kTurn / period);
  const Expr window = times(times(angles, 2).unary(UnaryKind::Cos), a2) - times(angles.unary(UnaryKind::Cos), a1);
  return plus(window, a0).cast(call.type("output_datatype", DataType::Float32));
}

/// Transforms the last axis but one of `x`, whose last holds real numbers or (real, imaginary) pairs.
Expr fourier(const Expr& x, int64_t length, bool inverse, bool onesided) {
  checked_size(length, "the transform's length", 1);
  const int64_t parts = x.dim(-1);
  require(parts == 1 || parts == 2, "the last dimension must be 1 or 2, not {}", parts);
  const bool to_real = inverse && onesided;
  const int64_t inputs = std::min(x.dim(-2), to_real ? length / 2 + 1 : length);
  const int64_t outputs = onesided && !inverse ? length / 2 + 1 : length;

  Tensor matrix(DataType::Float64, {inputs, 2, outputs, 2});
  for (int64_t n = 0; n < inputs; ++n) {
    // A one-sided spectrum stands for its mirror image too.
    const double copies = to_real && n != 0 && 2 * n != length ? 2 : 1;
    const double gain = inverse ? copies / static_cast<double>(length) : 1;
    for (int64_t k = 0; k < outputs; ++k) {
      const double angle =
          (inverse ? kTurn : -kTurn) * static_cast<double>(n * k % length) / static_cast<double>(length);
      double* from_real = matrix.data<double>() + (n * 2 * outputs + k) * 2;
      double* from_imaginary = from_real + outputs * 2;
      from_real[0] = from_imaginary[1] = gain * std::cos(angle);
      from_real[1] = gain * std::sin(angle);
      from_imaginary[0] = -from_real[1];
    }
  }
  const int64_t kept = to_real ? 1 : 2;
  const Expr used =
      x.constant(matrix).slice(1, 0, parts).slice(3, 0, kept).reshape({inputs * parts, outputs * kept}).cast(x.type());
  const Expr rows = x.slice(x.axis(-2), 0, inputs).reshape({extent(x.shape(), 0, x.axis(-2)), inputs * parts});
  Shape shape(x.shape().begin(), x.shape().end() - 2);
  shape.insert(shape.end(), {outputs, kept});
  return matmul(rows, used).reshape(shape);
}

Results dft(const Call& call) {
  const Expr x = call[0];
  const size_t axis = call.opset() < 20 ? call.axis(1) : x.axis(call.has(2) ? call.integer_in(2) : -2);
  const bool inverse = call.flag("inverse");
  const bool onesided = call.flag("onesided");
  const int64_t size = x.shape()[axis];
  const int64_t length = call.has(1) ? call.integer_in(1) : inverse && onesided ? 2 * (size - 1) : size;
  return fourier(x.move_axis(axis, x.axis(-2)), length, inverse, onesided).move_axis(x.axis(-2), axis);
}

Results stft(const Call& call) {
  const Expr x = call[0].rank() == 2 ? call[0].unsqueeze(2) : call[0];
  const int64_t step = checked_size(call.integer_in(1), "frame_step", 1);
  const int64_t length = checked_size(call.has(3)   ? call.integer_in(3)
                                      : call.has(2) ? call[2]->size()
                                                    : x.dim(1),
                                      "frame_length");
  const Expr positions = times(x.iota((x.dim(1) - length) / step + 1, 2), static_cast<double>(step)) + x.iota(length);
  const Expr frames = x.gather(1, positions);
  return fourier(call.has(2) ? frames * call[2].along(0, 2) : frames, length, false, call.flag("onesided", true));
}

/// Triangles whose corners are evenly spaced in mels.
Results mel_weights(const Call& call) {
  const int64_t filters = checked_size(call.integer_in(0), "num_mel_bins");
  const int64_t length = checked_size(call.integer_in(1), "dft_length");
  const auto mel = [&](size_t input) { return std::log1p(call.real_in(input) / 700); };
  const auto corner = [&](int64_t i) {
    const double hertz =
        700 * std::expm1(mel(3) + (mel(4) - mel(3)) * static_cast<double>(i) / static_cast<double>(filters + 2));
    return std::floor(static_cast<double>(length + 1) * hertz / call.real_in(2));
  };
  Tensor weights(DataType::Float64, {length / 2 + 1, filters});
  for (int64_t filter = 0; filter < filters; ++filter) {
    const double low = corner(filter);
    const double peak = corner(filter + 1);
    const double high = corner(filter + 2);
    for (int64_t bin = 0; bin <= length / 2; ++bin) {
      const auto at = static_cast<double>(bin);
      const double height = at == peak ? 1 : at < peak ? (at - low) / (peak - low) : (high - at) / (high - peak);
      weights.data<double>()[bin * filters + filter] = std::max(height, 0.0);
    }
  }
  return call.constant(weights).cast(call.type("output_datatype", DataType::Float32));
}

}  // namespace

void define_signal(Registry& registry) {
  registry["HannWindow"] = {[](const Call& call) { return cosine_window(call, 0.5, 0.5, 0); }};
  registry["HammingWindow"] = {[](const Call& call) {
    if (call.opset() < 29) return cosine_window(call, 25.0 / 46, 21.0 / 46, 0);
    return cosine_window(call, call.real("alpha", 0.54F), call.real("beta", 0.46F), 0);
  }};
  registry["BlackmanWindow"] = {[](const Call& call) { return cosine_window(call, 0.42, 0.5, 0.08); }};
  registry["DFT"] = {dft};
  registry["STFT"] = {stft};
  registry["MelWeightMatrix"] = {mel_weights};
}

}  // namespace tercel::standard
