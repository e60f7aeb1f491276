#pragma once

#include <memory>
#include <string>
#include <vector>

#include "backends/cpu/workshop.hpp"
#include "ops/window.hpp"

namespace tercel::cpu {

/// A two-dimensional convolution with its epilogue. The output and the residual are NHWC with a pixel pitch.
struct ConvProblem {
  int64_t batch = 1;
  int64_t channels = 1;
  int64_t height = 1;
  int64_t width = 1;
  int64_t filters = 1;
  int64_t groups = 1;
  WindowAxis rows;
  WindowAxis columns;
  Epilogue epilogue;
  bool bytes = false;  ///< Whether the input is of bytes, and the weights are whole numbers.

  // The input's strides. Only the direct algorithm, on floats, takes a `channel_stride` other than 1.
  int64_t image_stride = 0;
  int64_t row_stride = 0;
  int64_t pitch = 0;
  int64_t channel_stride = 1;
  int64_t output_pitch = 0;
  int64_t residual_pitch = 0;

  [[nodiscard]] int64_t output_height() const { return places(rows, height); }
  [[nodiscard]] int64_t output_width() const { return places(columns, width); }
  [[nodiscard]] int64_t output_pixels() const { return output_height() * output_width(); }
  [[nodiscard]] int64_t taps() const { return rows.size * columns.size; }
  [[nodiscard]] int64_t element_bytes() const { return bytes ? 1 : sizeof(float); }
  /// `elements` further on in the input.
  [[nodiscard]] const void* advanced(const void* input, int64_t elements) const {
    return static_cast<const std::byte*>(input) + elements * element_bytes();
  }
  [[nodiscard]] bool is_padded() const {
    return rows.pad_before != 0 || rows.pad_after != 0 || columns.pad_before != 0 || columns.pad_after != 0;
  }

 private:
  static int64_t places(const WindowAxis& axis, int64_t size) {
    return (size + axis.pad_before + axis.pad_after - axis.reach()) / axis.stride + 1;
  }
};

struct ConvWeights {
  const float* weights = nullptr;  ///< [filters][channels / groups][rows][columns]
  const float* bias = nullptr;
  // On bytes, as in FusedConv.
  const float* steps = nullptr;
  const float* input_zeros = nullptr;
};

struct ConvOperands {
  const void* input = nullptr;
  void* output = nullptr;
  const void* residual = nullptr;  ///< May be null.
};

/// What is multiplied: floats, floats that are scaled and rounded to 16 bits as they come, or the bytes of a quantised
/// layer.
enum class Arithmetic : uint8_t { Float, Int16, Float16, Int8 };

constexpr bool has_16_bits(Arithmetic arithmetic) {
  return arithmetic == Arithmetic::Int16 || arithmetic == Arithmetic::Float16;
}

/// How to compute a convolution. Each image is cut into `blocks` and its filters into `parts`; a task is one of each.
struct ConvMethod {
  enum class Algorithm : uint8_t { Direct, Winograd, Depthwise };

  Algorithm algorithm = Algorithm::Direct;
  int form = 0;  ///< For Winograd, an index into kWinogradForms.
  Arithmetic arithmetic = Arithmetic::Float;
  int64_t blocks = 1;
  int64_t parts = 1;

  // The cost model's estimates.
  double cycles = 0;
  double instruction_flops = 0;  ///< As in Step.
  double all_weight_bytes = 0;
  double weight_bytes = 0;  ///< Of one task.
  double scratch_bytes = 0;

  [[nodiscard]] bool int16() const { return arithmetic == Arithmetic::Int16; }
  [[nodiscard]] bool rounds() const { return has_16_bits(arithmetic); }
  /// The output pixels along each side of what is computed at once.
  [[nodiscard]] int64_t tile_size() const;
};

/// For example "winograd 4x4 int16, 12 blocks x 2 parts".
std::string to_string(const ConvMethod& method);

/// The methods that can compute `problem`, those that the cost model expects to be fastest first.
std::vector<ConvMethod> methods_for(const ConvProblem& problem, const Machine& machine, bool allow_16_bits);

/// A convolution with packed weights. Threads may share it.
class Convolution {
 public:
  static std::unique_ptr<Convolution> make(const ConvProblem& problem, const ConvMethod& method,
                                           const ConvWeights& weights, const Workshop& workshop);
  virtual ~Convolution() = default;

  [[nodiscard]] virtual size_t scratch_bytes() const = 0;
  void run(const ConvOperands& operands, const Workers& workers) const;
  /// Computes some rows of a single image on the calling thread, reading only the input rows that they depend on.
  void run_rows(const ConvOperands& operands, Range rows, float* scratch) const;

 protected:
  /// One image's operands.
  struct Image {
    const void* input;
    Output output;
    Range rows;  ///< Of the output. Units are counted within them.
    bool in_cache;
  };

  Convolution(const ConvProblem& problem, const ConvMethod& method, const Machine& machine)
      : problem_(problem), method_(method), machine_(machine) {}

  /// What an image's blocks are made of: pixels, tiles or rows.
  [[nodiscard]] virtual int64_t unit_count(int64_t rows) const = 0;
  virtual void compute(const Image& image, Range units, int64_t part, float* scratch) const = 0;

  [[nodiscard]] int64_t units_per_block() const {
    return ceil_div(unit_count(problem_.output_height()), method_.blocks);
  }
  [[nodiscard]] const ConvProblem& problem() const { return problem_; }
  [[nodiscard]] const ConvMethod& method() const { return method_; }
  [[nodiscard]] const Kernels& kernels() const { return *machine_.kernels; }

 private:
  [[nodiscard]] Output output_of(const ConvOperands& operands) const {
    return {operands.output, problem_.output_pitch, operands.residual, problem_.residual_pitch, problem_.epilogue};
  }

  ConvProblem problem_;
  ConvMethod method_;
  Machine machine_;
};

}  // namespace tercel::cpu
