#include "models/train/backpropagation.hpp"

#include <algorithm>

namespace assay::models {

Backpropagation::Backpropagation(const Decoder& decoder, int sequences, int length, bool recompute,
                                 const ParallelLayout& layout, Storage& storage)
    : decoder_(decoder),
      config_(decoder.config()),
      pass_{.sequences = sequences, .length = length, .keeps_all = true},
      recompute_(recompute),
      logit_rows_(std::min<std::int64_t>(pass_.rows(), 8192)) {
  const std::int64_t rows = pass_.rows();
  if (config_.experts > 0) experts_ = std::make_unique<Experts>(decoder, rows, layout, storage);
  for (int layer = 0; layer < config_.layers; ++layer) {
    const bool keeps_its_own = layer == 0 || !recompute;
    layers_.push_back(keeps_its_own ? make_activations(storage) : layers_.front());
    layers_.back().in = storage.take(rows * config_.hidden);
    if (keeps_its_own && experts_) routings_.push_back(experts_->make_routing(storage));
  }
  expect_attention(storage, config_.heads, length);
  last_state_ = storage.take(rows * config_.hidden);
  last_normed_ = make_normed(storage);
  logits_ = storage.take(logit_rows_ * decoder.logit_width());
  d_state_ = storage.take(rows * config_.hidden);
  d_normed_ = storage.take(rows * config_.hidden);
  d_attended_ = storage.take(rows * config_.heads.query_width());
  d_qkv_ = storage.take(rows * config_.heads.width());
}

Normed Backpropagation::make_normed(Storage& storage) const {
  return {storage.take(pass_.rows() * config_.hidden), storage.take_as<float>(pass_.rows())};
}

LayerActivations Backpropagation::make_activations(Storage& storage) const {
  const std::int64_t rows = pass_.rows();
  const std::int64_t dense_rows = experts_ ? 0 : rows;
  return {.attention_normed = make_normed(storage),
          .qkv = storage.take(rows * config_.heads.width()),
          .attended = storage.take(rows * config_.heads.query_width()),
          .statistics = storage.take_as<float>(rows * config_.heads.queries),
          .middle = storage.take(rows * config_.hidden),
          .feed_forward_normed = make_normed(storage),
          .gate_up = storage.take(dense_rows * 2 * config_.intermediate),
          .gated = storage.take(dense_rows * config_.intermediate)};
}

void Backpropagation::run(Runtime& runtime, const ExpertLink& link, const MicroBatch& batch, Gradients& gradients) {
  const int last = config_.layers - 1;
  decoder_.embed(runtime, batch.tokens, layers_.front().in, pass_.rows());
  for (int layer = 0; layer <= last; ++layer) {
    forward(runtime, link, layer, layer == last ? last_state_ : layers_[layer + 1].in);
  }
  backward_head(runtime, batch, gradients);
  batch.bucket_done(decoder_.final_norm().bucket);
  for (int layer = last; layer >= 0; --layer) {
    if (recompute_ && layer != last) forward(runtime, link, layer, nullptr);
    backward(runtime, link, layer, gradients);
    if (experts_) batch.bucket_done(decoder_.layer(layer).feed_forwards.front().down.bucket);
    batch.bucket_done(decoder_.layer(layer).qkv.bucket);
  }
  gradients.backward_embedding(runtime, batch.tokens, d_state_, pass_.rows());
  batch.bucket_done(decoder_.embedding().bucket);
}

void Backpropagation::forward(Runtime& runtime, const ExpertLink& link, int layer, void* out) {
  decoder_.attention_half(runtime, layer, pass_, layers_[layer]);
  if (experts_) {
    experts_->forward(runtime, link, layer, layers_[layer], routing(layer), out);
  } else {
    decoder_.feed_forward_half(runtime, layer, pass_, layers_[layer], out);
  }
}

void Backpropagation::backward_head(Runtime& runtime, const MicroBatch& batch, Gradients& gradients) const {
  const int hidden = config_.hidden;
  const int width = decoder_.logit_width();
  for (std::int64_t first = 0; first < pass_.rows(); first += logit_rows_) {
    const std::int64_t rows = std::min(logit_rows_, pass_.rows() - first);
    const void* state = runtime.at(last_state_, first * hidden);
    project_in_steps(runtime, decoder_.to_logits(runtime, state, logits_, rows), last_normed_);
    runtime.run(ops::CrossEntropy{.logits = logits_,
                                  .targets = batch.targets + first,
                                  .losses = batch.losses + first,
                                  .rows = rows,
                                  .width = width,
                                  .classes = config_.vocabulary,
                                  .scale = batch.loss_scale});
    gradients.backward_dense(runtime, {.weight = decoder_.head(),
                                       .in = last_normed_.values,
                                       .d_out = logits_,
                                       .d_in = d_normed_,
                                       .rows = rows,
                                       .inputs = hidden,
                                       .outputs = width});
    gradients.backward_norm(runtime, decoder_.final_norm(), state, last_normed_.scales, d_normed_, nullptr,
                            runtime.at(d_state_, first * hidden), rows);
  }
}

void Backpropagation::backward(Runtime& runtime, const ExpertLink& link, int layer, Gradients& gradients) {
  const DecoderLayer& weights = decoder_.layer(layer);
  const LayerActivations& at = layers_[layer];
  const ops::Heads& heads = config_.heads;
  const std::int64_t rows = pass_.rows();
  if (experts_) {
    experts_->backward(runtime, link, layer, at, routing(layer), d_state_, d_normed_, gradients);
  } else {
    gradients.backward_feed_forward(runtime, weights.feed_forwards.front(), at.feed_forward_normed.values, at.gate_up,
                                    at.gated, d_state_, d_normed_, rows);
  }
  gradients.backward_norm(runtime, weights.feed_forward_norm, at.middle, at.feed_forward_normed.scales, d_normed_,
                          d_state_, d_state_, rows);

  gradients.backward_dense(runtime, {.weight = weights.attention_out,
                                     .in = at.attended,
                                     .d_out = d_state_,
                                     .d_in = d_attended_,
                                     .rows = rows,
                                     .inputs = heads.query_width(),
                                     .outputs = config_.hidden});
  attention_gradient(runtime, decoder_.attention(pass_, at), d_attended_, d_qkv_);
  runtime.run(ops::Rotate{.qkv = d_qkv_,
                          .angles = decoder_.angles(),
                          .rows = rows,
                          .length = pass_.length,
                          .heads = heads,
                          .inverse = true});
  if (config_.qkv_bias) runtime.run(ops::ColumnSums{d_qkv_, gradients.of(weights.qkv_bias), rows, heads.width()});
  gradients.backward_dense(runtime, {.weight = weights.qkv,
                                     .in = at.attention_normed.values,
                                     .d_out = d_qkv_,
                                     .d_in = d_normed_,
                                     .rows = rows,
                                     .inputs = config_.hidden,
                                     .outputs = heads.width()});
  gradients.backward_norm(runtime, weights.attention_norm, at.in, at.attention_normed.scales, d_normed_, d_state_,
                          d_state_, rows);
}

}  // namespace assay::models
