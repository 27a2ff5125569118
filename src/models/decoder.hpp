// The decoder of Llama, Qwen2 and Mixtral: its weights, and the forward steps that generation and training share.
#pragma once

#include <vector>

#include "models/config.hpp"
#include "models/layers.hpp"
#include "models/weights.hpp"

namespace assay::models {

/// Parameters that are stored, reduced and updated together.
struct Bucket {
  ParameterBlock block;
  std::int64_t size = 0;     ///< Padded so that it divides among the ranks that hold it.
  std::int64_t vectors = 0;  ///< The leading elements that are norms and biases.
  bool of_experts = false;
  void* weights = nullptr;
};

/// Where a parameter starts. The bucket is -1 for one that the model lacks.
struct ParameterRef {
  int bucket = -1;
  std::int64_t offset = 0;
};

struct FeedForward {
  ParameterRef gate_up;
  ParameterRef down;
};

struct DecoderLayer {
  ParameterRef attention_norm;
  ParameterRef feed_forward_norm;
  ParameterRef qkv_bias;
  ParameterRef qkv;
  ParameterRef attention_out;
  ParameterRef router;
  std::vector<FeedForward> feed_forwards;  ///< The only one, or this rank's experts.
};

/// Every rank holds all weights but the experts', of which `expert_ranks` consecutive ranks hold one set together.
struct ParallelLayout {
  int ranks = 1;
  int rank = 0;
  int expert_ranks = 1;
};

/// A layer's intermediate results, for `rows` tokens.
struct LayerActivations {
  void* in = nullptr;
  Normed attention_normed;
  void* qkv = nullptr;
  void* attended = nullptr;
  float* statistics = nullptr;
  void* middle = nullptr;  ///< After attention. May be `in`.
  Normed feed_forward_normed;
  void* gate_up = nullptr;
  void* gated = nullptr;
};

struct Pass {
  int sequences = 0;
  int length = 0;
  bool keeps_all = false;  ///< Keep the activations for a backward pass.
  ops::KeyValueCache cache{};
  const std::int32_t* positions = nullptr;  ///< If given, each sequence is one token that continues its cache.
  [[nodiscard]] std::int64_t rows() const { return std::int64_t{sequences} * length; }
};

class Decoder {
 public:
  /// For sequences of up to `length` tokens.
  Decoder(const DecoderConfig& config, int length, Storage& storage, const ParallelLayout& layout = {});

  [[nodiscard]] const DecoderConfig& config() const { return config_; }
  [[nodiscard]] const std::vector<Bucket>& buckets() const { return buckets_; }
  [[nodiscard]] const DecoderLayer& layer(int index) const { return layers_[index]; }
  [[nodiscard]] ParameterRef embedding() const { return embedding_; }
  [[nodiscard]] ParameterRef final_norm() const { return final_norm_; }
  [[nodiscard]] ParameterRef head() const { return head_; }
  [[nodiscard]] const float* angles() const { return angles_; }
  [[nodiscard]] std::vector<Parameter> parameters() const;

  /// The width of a row of logits: the vocabulary, padded.
  [[nodiscard]] int logit_width() const { return static_cast<int>(round_up(config_.vocabulary, 128)); }

  /// Null for a parameter that the model lacks.
  [[nodiscard]] const void* weight(const Runtime& runtime, ParameterRef parameter) const;

  void load(Runtime& runtime, const Weights& weights) const;

  void embed(Runtime& runtime, const std::int32_t* tokens, void* out, std::int64_t rows) const;

  /// From `in` to `middle`.
  void attention_half(Runtime& runtime, int index, const Pass& pass, const LayerActivations& at) const;

  /// From `middle` to `out`, which may be `middle`, in a layer without experts. With a null `out` it stops at `gated`.
  void feed_forward_half(Runtime& runtime, int index, const Pass& pass, const LayerActivations& at, void* out) const;

  [[nodiscard]] ops::Attention attention(const Pass& pass, const LayerActivations& at) const;

  [[nodiscard]] ops::Projection to_logits(const Runtime& runtime, const void* in, void* logits,
                                          std::int64_t rows) const;

 private:
  ParameterRef add(const std::string& name, const Shape& shape, ops::Distribution random = kAroundZero);
  ParameterRef add_table(const std::string& name);
  ParameterRef add_qkv(const std::string& layer, const char* part, const Shape& tail);
  FeedForward add_feed_forward(const std::string& gate, const std::string& up, const std::string& down);
  DecoderLayer add_layer(int index, const ParallelLayout& layout);

  DecoderConfig config_;
  int length_;
  std::vector<Bucket> buckets_;
  std::vector<DecoderLayer> layers_;
  ParameterRef embedding_;
  ParameterRef final_norm_;
  ParameterRef head_;
  float* angles_;
};

}  // namespace assay::models
