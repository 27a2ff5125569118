// ResNet v1.5 (He et al., 2015, with the stride in the 3×3 convolution). Batch norms are folded into the convolutions.
#include <fmt/core.h>

#include <array>
#include <cmath>

#include "models/layers.hpp"
#include "models/network.hpp"

namespace assay::models {
namespace {

using ops::Activation;

constexpr int kColours = 3;

/// A convolution and its batch norm.
class Unit {
 public:
  /// `gain` is the random norm's scale.
  Unit(std::string name, const ops::Window& window, int outputs, Storage& storage, float gain = 1)
      : name_(std::move(name)), channels_(window.channels), window_(window), outputs_(outputs), gain_(gain) {
    window_.channels = static_cast<int>(round_up(channels_, ops::kPack));
    weight_ = storage.take(outputs * taps() * window_.channels);
    bias_ = storage.take(outputs);
  }

  /// A window over this unit's output.
  [[nodiscard]] ops::Window then(int size, int stride = 1) const {
    return {window_.images, window_.out_side(), outputs_, size, stride};
  }

  [[nodiscard]] std::int64_t out_elements() const { return window_.out_pixels() * outputs_; }

  [[nodiscard]] std::array<Parameter, 5> parameters() const {
    const float he = std::sqrt(2.0F / static_cast<float>(taps() * channels_));
    return {{{name_ + ".convolution.weight", {outputs_, channels_, window_.size, window_.size}, {0, he}},
             {name_ + ".normalization.weight", {outputs_}, {gain_, 0.02F}},
             {name_ + ".normalization.bias", {outputs_}, kAroundZero},
             {name_ + ".normalization.running_mean", {outputs_}, kAroundZero},
             {name_ + ".normalization.running_var", {outputs_}, kAroundOne}}};
  }

  /// With s = γ/√(variance + ε): weight ← s·weight, and bias = β − s·mean.
  void load(Runtime& runtime, const Weights& weights) const {
    constexpr float kEpsilon = 1e-5F;
    const auto [weight_of, gamma_of, beta_of, mean_of, variance_of] = parameters();
    const std::vector<float> weight = weights.values(weight_of);
    const std::vector<float> gamma = weights.values(gamma_of);
    const std::vector<float> mean = weights.values(mean_of);
    const std::vector<float> variance = weights.values(variance_of);
    std::vector<float> bias = weights.values(beta_of);
    std::vector<float> folded(outputs_ * taps() * window_.channels);
    for (std::int64_t output = 0; output < outputs_; ++output) {
      const float scale = gamma[output] / std::sqrt(variance[output] + kEpsilon);
      bias[output] -= scale * mean[output];
      for (std::int64_t tap = 0; tap < taps(); ++tap) {
        for (int channel = 0; channel < channels_; ++channel) {
          folded[(output * taps() + tap) * window_.channels + channel] =
              scale * weight[(output * channels_ + channel) * taps() + tap];
        }
      }
    }
    runtime.upload(weight_, folded.data(), DataType::kFloat, std::ssize(folded));
    runtime.upload(bias_, bias.data(), DataType::kFloat, outputs_);
  }

  /// Only a unit of 1×1 without a stride takes a residual.
  void apply(Runtime& runtime, const void* in, void* out, Activation activation, const void* residual = nullptr) const {
    if (window_.size > 1 || window_.stride > 1) {
      convolve(runtime, {.in = in,
                         .weight = weight_,
                         .bias = bias_,
                         .out = out,
                         .window = window_,
                         .outputs = outputs_,
                         .activation = activation});
      return;
    }
    ops::Product product = dense(in, weight_, out, window_.out_pixels(), window_.channels, outputs_);
    product.addend = residual;
    product.bias = bias_;
    product.activation = activation;
    runtime.multiply(product);
  }

 private:
  [[nodiscard]] std::int64_t taps() const { return std::int64_t{window_.size} * window_.size; }

  std::string name_;
  int channels_;  ///< Before padding.
  ops::Window window_;
  int outputs_;
  float gain_;
  void* weight_;
  void* bias_;
};

/// A bottleneck's units: narrow, convolve, widen, and a shortcut if the shape changes.
using Block = std::vector<Unit>;

Block make_block(const std::string& name, ops::Window input, int outputs, int stride, Storage& storage) {
  constexpr float kResidualGain = 0.25F;  // Keeps random activations within the range of FP16.
  Block block;
  block.emplace_back(name + ".layer.0", input, outputs / 4, storage);
  block.emplace_back(name + ".layer.1", block.back().then(3, stride), outputs / 4, storage);
  block.emplace_back(name + ".layer.2", block.back().then(1), outputs, storage, kResidualGain);
  input.stride = stride;
  if (stride > 1 || input.channels != outputs) block.emplace_back(name + ".shortcut", input, outputs, storage);
  return block;
}

class ResNet final : public Network {
 public:
  ResNet(const ResNetConfig& config, const Query& query, Storage& storage)
      : query_(query),
        classes_(config.classes),
        type_(storage.type()),
        stem_("resnet.embedder.embedder", {query.batch, query.length, kColours, 7, 2}, config.stem, storage) {
    last_ = {query.batch, stem_.then(3, 2).out_side(), config.stem};
    std::int64_t largest = std::max(stem_.out_elements(), std::int64_t{query.batch} * pixels() * ops::kPack);
    for (std::size_t stage = 0; stage < config.widths.size(); ++stage) {
      for (int layer = 0; layer < config.depths[stage]; ++layer) {
        blocks_.push_back(make_block(fmt::format("resnet.encoder.stages.{}.layers.{}", stage, layer), last_,
                                     config.widths[stage], stage > 0 && layer == 0 ? 2 : 1, storage));
        last_ = blocks_.back()[2].then(1);
        for (const Unit& unit : blocks_.back()) largest = std::max(largest, unit.out_elements());
      }
    }
    classifier_.add("classifier.1.weight", {classes_, last_.channels});
    classifier_bias_ = classifier_.add("classifier.1.bias", {classes_});
    classifier_weights_ = storage.take(classifier_.size());
    images_ = storage.take_as<float>(std::int64_t{query.batch} * kColours * pixels());
    for (void*& buffer : buffers_) buffer = storage.take(largest);
    logits_ = storage.take(std::int64_t{query.batch} * classes_);
  }

  [[nodiscard]] std::vector<Parameter> parameters() const override {
    std::vector<Parameter> all = classifier_.parameters();
    for_each_unit([&](const Unit& unit) {
      for (const Parameter& parameter : unit.parameters()) all.push_back(parameter);
    });
    return all;
  }

  void load(Runtime& runtime, const Weights& weights) override {
    for_each_unit([&](const Unit& unit) { unit.load(runtime, weights); });
    weights.load(runtime, classifier_, classifier_weights_);
    runtime.upload_as_is(images_, Weights().values({"images", input().shape, {0, 1}}));
  }

  void forward(Runtime& runtime) override {
    auto [current, first, second] = buffers_;
    runtime.run(ops::Interleave{images_, first, query_.batch, pixels(), kColours});
    stem_.apply(runtime, first, second, Activation::kRelu);
    runtime.run(ops::MaxPool{second, current, stem_.then(3, 2)});
    for (const Block& block : blocks_) {
      block[0].apply(runtime, current, first, Activation::kRelu);
      block[1].apply(runtime, first, second, Activation::kRelu);
      if (block.size() > 3) {
        block[3].apply(runtime, current, first, Activation::kNone);
        std::swap(current, first);
      }
      block[2].apply(runtime, second, current, Activation::kRelu, current);
    }
    runtime.run(ops::MeanPool{current, first, query_.batch, last_.side * last_.side, last_.channels});
    ops::Product classify = dense(first, classifier_weights_, logits_, query_.batch, last_.channels, classes_);
    classify.bias = runtime.at(classifier_weights_, classifier_bias_);
    runtime.multiply(classify);
  }

  [[nodiscard]] Tensor input() const override {
    return {"pixel_values", DataType::kFloat, {query_.batch, kColours, query_.length, query_.length}, images_};
  }

  [[nodiscard]] std::vector<Tensor> outputs() const override {
    return {{"logits", type_, {query_.batch, classes_}, logits_}};
  }

 private:
  [[nodiscard]] int pixels() const { return query_.length * query_.length; }

  template <typename Work>
  void for_each_unit(Work work) const {
    work(stem_);
    for (const Block& block : blocks_) {
      for (const Unit& unit : block) work(unit);
    }
  }

  Query query_;
  int classes_;
  DataType type_;
  Unit stem_;
  std::vector<Block> blocks_;
  ops::Window last_;  ///< The output of the last block.
  ParameterBlock classifier_;
  std::int64_t classifier_bias_;
  void* classifier_weights_;
  float* images_;
  std::array<void*, 3> buffers_{};
  void* logits_;
};

}  // namespace

std::unique_ptr<Network> make_resnet(const ResNetConfig& config, const Query& query, Storage& storage) {
  return std::make_unique<ResNet>(config, query, storage);
}

}  // namespace assay::models
