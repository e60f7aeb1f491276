// What is particular to the CUDA back end. tests/backends holds it to the reference on every operator.

#include <gmock/gmock.h>

#include <cstring>
#include <future>

#include "backends/cuda/cuda_backend.hpp"
#include "backends/cuda/driver.hpp"
#include "cuda/gpu_test.hpp"
#include "ops/conv.hpp"
#include "ops/custom.hpp"
#include "ops/image_to_tensor.hpp"
#include "ops/pool.hpp"
#include "ops/resize.hpp"
#include "support/graphs.hpp"
#include "tercel/error.hpp"

namespace tercel::cuda {
namespace {

using test::Sketch;
using testing::HasSubstr;
using testing::ThrowsMessage;

struct Compiled {
  explicit Compiled(const Sketch& sketch, const BackendOptions& options = {Precision::Half})
      : backend(make_cuda_backend(options)),
        lane(backend->make_lane()),
        plan(backend->compile(sketch.graph.clone())),
        executor(plan->instantiate(*lane)) {}

  [[nodiscard]] const std::vector<Step>& steps() const { return plan->schedule().steps; }
  [[nodiscard]] double error(const Sketch& sketch, const Frame& frame = {}) const {
    return worst_error(executor->run(sketch.inputs, frame), test::evaluate(sketch.graph, sketch.inputs, frame));
  }

  std::unique_ptr<Backend> backend;
  std::unique_ptr<Lane> lane;
  std::unique_ptr<Plan> plan;
  std::unique_ptr<Executor> executor;
};

constexpr double kHalfError = 3e-3;

using CudaBackend = GpuTest;

TEST(AbsentGpu, IsAClearError) {
  if (has_gpu()) GTEST_SKIP() << "this machine has an NVIDIA GPU";
  EXPECT_THAT([] { make_cuda_backend({}); }, ThrowsMessage<Error>(HasSubstr("the device cuda is absent")));
}

TEST_F(CudaBackend, ADetectorsNeckIsNothingButConvolutions) {
  Sketch s;
  const auto block = [&](const Expr& x, int filters, int radius = 0) {
    return s.conv(x, filters, radius).unary(UnaryKind::Silu);
  };
  const Expr image = s.input({1, 3, 16, 24});
  const Expr fine = block(image, 32, 1);
  const Expr coarse = s.conv(fine, 32, Window(2, WindowAxis{3, 2, 1, 1, 1}));
  const Expr main = block(coarse, 16);
  const Expr joined = block(concat({main + block(main, 16, 1), block(coarse, 16)}, 1), 24);
  const Expr upsampled = joined.apply(Resize{Taps::repeating(8, 2), Taps::repeating(12, 2)});
  s.finish({s.conv(concat({upsampled, fine}, 1), 21), s.conv(joined, 21)});

  const Compiled compiled(s);
  EXPECT_LE(compiled.error(s), kHalfError);
  EXPECT_EQ(compiled.steps().size(), 7);  // Eight, of which two siblings are one.
}

TEST_F(CudaBackend, ContextsKeepTheirOwnVariableWeights) {
  Sketch s;
  const Expr image = s.input({1, 32, 24, 24});
  const Expr weights = s.input({32, 32, 1, 1});
  s.finish({image.apply(Conv{Window(2)}, weights, s.input({32}))});
  const Compiled compiled(s, {Precision::Fp32});
  const auto worst_of_many_runs = [&](const std::vector<Tensor>& inputs) {
    const auto lane = compiled.backend->make_lane();
    const auto executor = compiled.plan->instantiate(*lane);
    const auto expected = test::evaluate(s.graph, inputs);
    double worst = 0;
    for (int run = 0; run < 500; ++run) worst = std::max(worst, worst_error(executor->run(inputs, {}), expected));
    return worst;
  };
  const std::vector<Tensor> others{s.inputs[0], s.noise({32, 32, 1, 1}), s.noise({32})};
  std::future<double> beside = std::async(std::launch::async, worst_of_many_runs, others);
  EXPECT_LE(worst_of_many_runs(s.inputs), 1e-5);
  EXPECT_LE(beside.get(), 1e-5);
}

TEST_F(CudaBackend, NamesTheLayerThatOverflowsAndGoesOn) {
  Sketch s;
  const Expr first = s.conv(s.input({1, 8, 6, 6}), 16);
  s.graph.set_name("amplifier");
  const Expr loud = first.apply(Conv{Window(2)}, s.weights({16, 16, 1, 1}, 1000), s.weights({16}));
  s.graph.set_name("head");
  s.finish({s.conv(loud, 8)});

  const Compiled compiled(s);
  const std::vector<Tensor> large{s.noise({1, 8, 6, 6}, 1000)};
  EXPECT_THAT([&] { compiled.executor->run(large, {}); },
              ThrowsMessage<Error>(HasSubstr("amplifier: a value overflows")));
  EXPECT_LE(compiled.error(s), kHalfError);
  s.inputs = large;
  EXPECT_LE(Compiled(s, {Precision::Fp32}).error(s), 1e-5);
}

TEST_F(CudaBackend, RefusesWeightsThatOverflow) {
  Sketch s;
  s.graph.set_name("heavy");
  s.finish({s.input({1, 8, 6, 6}).apply(Conv{Window(2)}, s.weights({8, 8, 1, 1}, 1e6), s.weights({8}))});
  EXPECT_THAT([&] { Compiled{s}; }, ThrowsMessage<Error>(HasSubstr("heavy: a weight overflows")));
}

TEST_F(CudaBackend, GoesOnAfterRunningOutOfMemory) {
  Sketch huge;
  const Expr x = huge.input({1, 1}).broadcast({1 << 15, 1 << 14});
  std::vector<Expr> outputs;
  outputs.reserve(256);
  for (int i = 1; i <= 256; ++i) outputs.push_back(plus(x, i));  // 512 GiB in all.
  huge.finish(outputs);
  EXPECT_THAT([&] { Compiled{huge}; }, ThrowsMessage<Error>(HasSubstr("out of GPU memory")));

  Sketch small;
  small.finish({small.conv(small.input({1, 8, 6, 6}), 8)});
  EXPECT_LE(Compiled(small).error(small), kHalfError);
}

TEST_F(CudaBackend, KeepsTunedChoicesAndIgnoresThoseThatDoNotFit) {
  Sketch s;
  s.finish({s.conv(s.input({1, 16, 8, 8}), 16, 1)});
  BackendOptions options{.precision = Precision::Half, .tune = true};
  const Compiled tuned(s, options);
  EXPECT_LE(tuned.error(s), kHalfError);
  ASSERT_EQ(options.hints->all().size(), 1);
  const auto [key, choice] = *options.hints->all().begin();
  EXPECT_EQ(tuned.steps().back().kernel, choice);

  options.tune = false;
  options.hints->set(key, "direct");
  EXPECT_EQ(Compiled(s, options).steps().back().kernel, "direct");
  options.hints->set(key, "depthwise");
  EXPECT_LE(Compiled(s, options).error(s), kHalfError);
}

TEST_F(CudaBackend, ReadsFramesInHostPinnedAndDeviceMemory) {
  Sketch s;
  s.finish({Expr(s.graph, s.graph.add(ImageToTensor{{.canvas = {20, 12}}}, {}))});
  std::vector<uint8_t> pixels(40 * 9);
  for (uint8_t& level : pixels) level = s.between(0, 255);
  const PinnedMemory pinned = allocate_pinned(pixels.size());
  const DeviceMemory device = allocate_on_device(pixels.size());
  const Stream stream;
  for (std::byte* copy : {pinned.get(), device.get()}) stream.copy(copy, pixels.data(), pixels.size());
  stream.wait();

  const Compiled compiled(s);
  for (const ptrdiff_t stride : {33, 40, -40}) {
    const auto frame = [&](const void* memory) {
      return Frame{{static_cast<const uint8_t*>(memory) + (stride < 0 ? 8 * 40 : 0), 11, 9, stride}};
    };
    const std::vector<Tensor> expected = test::evaluate(s.graph, {}, frame(pixels.data()));
    for (const void* memory : std::initializer_list<const void*>{pixels.data(), pinned.get(), device.get()}) {
      EXPECT_LE(worst_error(compiled.executor->run({}, frame(memory)), expected), 1e-5) << "stride " << stride;
    }
  }
}

TEST_F(CudaBackend, TakesItsTurnOnTheCallersStream) {
  Sketch s;
  s.finish({Expr(s.graph, s.graph.add(ImageToTensor{{.canvas = {2, 2}}}, {}))});
  const Compiled compiled(s);
  constexpr size_t kLongToFill = size_t{1} << 28;
  const DeviceMemory memory = allocate_on_device(kLongToFill);
  const auto* last_pixel = reinterpret_cast<const uint8_t*>(memory.get()) + kLongToFill - 3;
  const Stream stream;
  for (int level = 1; level < 10; ++level) {
    check(cudaMemsetAsync(memory.get(), level, kLongToFill, stream.get()), "filling");
    const auto outputs = compiled.executor->start({}, {.image = {last_pixel, 1, 1, 3}, .stream = stream.get()});
    check(cudaMemsetAsync(memory.get() + kLongToFill - 3, 99, 3, stream.get()), "filling");
    compiled.executor->wait();
    EXPECT_EQ(*outputs[0].data<float>(), level);
  }
}

TEST_F(CudaBackend, RunsAUsersOperatorInsideTheGraph) {
  const CustomOperator copy{
      [](std::span<const TensorInfo> inputs, const Attributes&) { return std::vector{inputs[0]}; },
      [](std::span<const Tensor> inputs, std::span<Tensor> outputs, const Attributes&) {
        std::memcpy(outputs[0].data(), inputs[0].data(), inputs[0].byte_size());
      },
      [](std::span<const Tensor> inputs, std::span<Tensor> outputs, const Attributes&, void* stream) {
        check(cudaMemcpyAsync(outputs[0].data(), inputs[0].data(), inputs[0].byte_size(), cudaMemcpyDeviceToDevice,
                              static_cast<cudaStream_t>(stream)),
              "copying");
      }};
  Sketch s;
  s.finish({s.conv(s.conv(s.input({1, 8, 6, 6}), 16).apply(Custom{"test.Copy", &copy}), 8)});
  EXPECT_LE(Compiled(s).error(s), kHalfError);
}

}  // namespace
}  // namespace tercel::cuda
