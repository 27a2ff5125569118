// The loss of one micro-batch and its gradient.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "models/train/experts.hpp"

namespace assay::models {

struct MicroBatch {
  const std::int32_t* tokens;
  const std::int32_t* targets;
  float* losses;                         ///< One for each token.
  float loss_scale;                      ///< The weight of a token in the gradient.
  std::function<void(int)> bucket_done;  ///< Called for each bucket whose gradient is complete.
};

class Backpropagation {
 public:
  /// With `recompute`, a layer keeps only its input, and its forward pass runs again before its backward pass.
  Backpropagation(const Decoder& decoder, int sequences, int length, bool recompute, const ParallelLayout& layout,
                  Storage& storage);

  /// Adds to the gradients.
  void run(Runtime& runtime, const ExpertLink& link, const MicroBatch& batch, Gradients& gradients);

 private:
  [[nodiscard]] Normed make_normed(Storage& storage) const;
  [[nodiscard]] LayerActivations make_activations(Storage& storage) const;
  [[nodiscard]] Routing& routing(int layer) { return routings_[recompute_ ? 0 : layer]; }

  void forward(Runtime& runtime, const ExpertLink& link, int layer, void* out);
  void backward_head(Runtime& runtime, const MicroBatch& batch, Gradients& gradients) const;
  void backward(Runtime& runtime, const ExpertLink& link, int layer, Gradients& gradients);

  const Decoder& decoder_;
  const DecoderConfig& config_;
  Pass pass_;
  bool recompute_;
  std::int64_t logit_rows_;  ///< The logits of all tokens at once would be the largest array by far.
  std::unique_ptr<Experts> experts_;
  std::vector<LayerActivations> layers_;
  std::vector<Routing> routings_;
  void* last_state_;
  Normed last_normed_;
  void* logits_;
  void* d_state_;
  void* d_normed_;
  void* d_attended_;
  void* d_qkv_;
};

}  // namespace assay::models
