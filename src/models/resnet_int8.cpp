// ResNet in INT8 (Jacob et al., 2018), up to the classifier. The weights have a scale for each output channel, and each
// layer's output has one scale, which covers the largest value that the calibration's images gave it.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "kernels/api/error.hpp"
#include "models/resnet.hpp"
#include "models/scales.hpp"

namespace assay::models {
namespace {

int whole_byte_rows(int channels) { return static_cast<int>(round_up(channels, ops::kByteRow)); }

/// The stem's 7×7 window with a stride of 2 lies within 4×4 of the squares that QuantiseImages makes, and steps by one.
constexpr int kStemSquares = 4;

/// From [output][y][x][4 channels] to [output][square's y][square's x][16 channels]. The first row and column are zero.
std::vector<float> by_squares(const std::vector<float>& weight, std::int64_t outputs) {
  constexpr int kSize = 2 * kStemSquares - 1;
  std::vector<float> squares(outputs * kStemSquares * kStemSquares * ops::kByteRow);
  for (std::int64_t tap = 0; tap < outputs * kSize * kSize; ++tap) {
    const std::int64_t y = tap / kSize % kSize + 1;
    const std::int64_t x = tap % kSize + 1;
    const std::int64_t square = (tap / (kSize * kSize) * kStemSquares + y / 2) * kStemSquares + x / 2;
    std::copy_n(&weight[4 * tap], 4, &squares[square * ops::kByteRow + y % 2 * 8 + x % 2 * 4]);
  }
  return squares;
}

class Int8ResNet final : public ResNet {
 public:
  Int8ResNet(const ResNetConfig& config, const Query& query, Storage& storage)
      : ResNet(config, query, storage), scales_(std::ssize(units()) + 1, 1, false, storage) {
    std::int64_t largest = 0;
    for (const ResNetUnit& unit : units()) {
      ops::Window window = unit.window;
      if (layers_.empty()) window = {window.images, window.out_side(), ops::kByteRow, kStemSquares, 1};
      window.channels = whole_byte_rows(window.channels);
      Layer& layer = layers_.emplace_back(Layer{window, whole_byte_rows(unit.outputs)});
      layer.weight = storage.take_as<std::int8_t>(layer.outputs * layer.depth());
      layer.steps = storage.take_as<float>(layer.outputs);
      layer.bias = storage.take_as<float>(layer.outputs);
      largest = std::max(largest, window.out_pixels() * layer.outputs);
    }
    for (void*& buffer : buffers_) buffer = storage.take_as<std::byte>(largest);
    means_ = storage.take(last().images * last().channels);
    storage.expect(ResNet::input().bytes());  // The calibration's images.
  }

  void load(Runtime& runtime, const Weights& weights) override {
    for (int unit = 0; unit < std::ssize(layers_); ++unit) load_unit(runtime, weights, unit);
    load_images_and_classifier(runtime, weights);
    scales_.forget(runtime);
  }

  void calibrate(Runtime& runtime) override {
    const auto others = device::to_device(runtime.device(), runtime.stream(), random_images("calibration"));
    scales_.forget(runtime);
    run(runtime, others.data());
    runtime.stream().synchronize();
  }

  void forward(Runtime& runtime) override { run(runtime, images()); }

 private:
  /// A unit on the device, with its channels and outputs padded.
  struct Layer {
    ops::Window window;
    int outputs;
    std::int8_t* weight = nullptr;
    float* steps = nullptr;
    float* bias = nullptr;
    [[nodiscard]] std::int64_t depth() const { return std::int64_t{window.size} * window.size * window.channels; }
  };

  void load_unit(Runtime& runtime, const Weights& weights, int number) const {
    const ResNetUnit& unit = units()[number];
    const Layer& layer = layers_[number];
    auto [weight, bias] = unit.fold(weights, number == kStem ? 4 : layer.window.channels);
    const auto is_finite = [](float value) { return std::isfinite(value); };
    if (!std::ranges::all_of(weight, is_finite) || !std::ranges::all_of(bias, is_finite))
      throw InputError(fmt::format("the weights of {} are not all finite, so they have no codes in INT8", unit.name));
    if (number == kStem) weight = by_squares(weight, unit.outputs);
    std::vector<std::int8_t> codes(layer.outputs * layer.depth());
    std::vector<float> steps(layer.outputs);
    for (std::int64_t output = 0; output < unit.outputs; ++output) {
      const std::span own = std::span(weight).subspan(output * layer.depth(), layer.depth());
      const float largest = std::abs(std::ranges::max(own, {}, [](float value) { return std::abs(value); }));
      steps[output] = largest / 127;
      for (std::int64_t i = 0; i < layer.depth() && largest > 0; ++i)
        codes[output * layer.depth() + i] = static_cast<std::int8_t>(std::lround(own[i] / largest * 127));
    }
    bias.resize(layer.outputs);
    runtime.upload_as_is(layer.weight, codes);
    runtime.upload_as_is(layer.steps, steps);
    runtime.upload_as_is(layer.bias, bias);
  }

  ops::Int8Images apply(Runtime& runtime, int unit, const ops::Int8Images& in, void* out, DataType type,
                        const ops::Int8Images& residual = {}) {
    const Layer& layer = layers_[unit];
    const ops::Int8Convolution op{.in = in,
                                  .weight = layer.weight,
                                  .weight_steps = layer.steps,
                                  .bias = layer.bias,
                                  .residual = residual,
                                  .out = {out, scales_.coding(unit, type)},
                                  .window = layer.window,
                                  .outputs = layer.outputs};
    scales_.write(runtime, unit, [&] { runtime.kernels().convolve(op, runtime.stream()); });
    return op.out;
  }

  void run(Runtime& runtime, const float* planes) {
    constexpr DataType kAfterRelu = DataType::kUint8;
    void* first = buffers_[1];
    void* second = buffers_[2];
    const int images_scale = static_cast<int>(layers_.size());
    const ops::QuantiseImages squares{planes,
                                      {first, scales_.coding(images_scale, DataType::kInt8)},
                                      last().images,
                                      units()[kStem].window.side,
                                      kColours};
    scales_.write(runtime, images_scale, [&] { runtime.run(squares); });
    ops::Int8Images current{buffers_[0], apply(runtime, kStem, squares.out, second, kAfterRelu).coding};
    ops::Window pooled = units()[kStem].then(ops::MaxPoolInt8::kSize, 2);
    pooled.channels = layers_[kStem].outputs;
    runtime.run(ops::MaxPoolInt8{second, current.data, pooled});
    for (const Bottleneck& block : blocks()) {
      const ops::Int8Images narrow = apply(runtime, block.narrow, current, first, kAfterRelu);
      const ops::Int8Images convolved = apply(runtime, block.convolve, narrow, second, kAfterRelu);
      if (block.shortcut >= 0)
        first = std::exchange(current, apply(runtime, block.shortcut, current, first, DataType::kInt8)).data;
      first = std::exchange(current, apply(runtime, block.widen, convolved, first, kAfterRelu, current)).data;
    }
    runtime.run(ops::MeanPoolInt8{current, means_, last().images, last().side * last().side, last().channels});
    classify(runtime, means_);
  }

  Scales scales_;  ///< Of each unit's output, and then of the images.
  std::vector<Layer> layers_;
  std::array<void*, 3> buffers_{};
  void* means_;
};

}  // namespace

std::unique_ptr<Network> make_int8_resnet(const ResNetConfig& config, const Query& query, Storage& storage) {
  return std::make_unique<Int8ResNet>(config, query, storage);
}

}  // namespace assay::models
