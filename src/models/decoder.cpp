#include "models/decoder.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numbers>

namespace assay::models {
namespace {

double rope_frequency(const DecoderConfig& config, int plane) {
  const double frequency = std::pow(config.rope_theta, -2.0 * plane / config.heads.size);
  const RopeScaling& scaling = config.rope_scaling;
  const double turns = scaling.original * frequency / (2 * std::numbers::pi);
  const double kept = std::clamp((turns - scaling.low) / (scaling.high - scaling.low), 0.0, 1.0);
  return frequency * (kept + (1 - kept) / scaling.factor);
}

std::vector<float> rope_angles(const DecoderConfig& config, int length) {
  const int size = config.heads.size;
  std::vector<float> angles(std::int64_t{length} * size);
  for (int plane = 0; plane < size / 2; ++plane) {
    const double frequency = rope_frequency(config, plane);
    for (std::int64_t position = 0; position < length; ++position) {
      const double angle = static_cast<double>(position) * frequency;
      angles[position * size + plane] = static_cast<float>(std::cos(angle));
      angles[position * size + size / 2 + plane] = static_cast<float>(std::sin(angle));
    }
  }
  return angles;
}

}  // namespace

Decoder::Decoder(const DecoderConfig& config, int length, Storage& storage, const ParallelLayout& layout)
    : config_(config), length_(length) {
  buckets_.emplace_back();
  embedding_ = add_table("model.embed_tokens.weight");
  for (int index = 0; index < config.layers; ++index) layers_.push_back(add_layer(index, layout));
  buckets_.emplace_back();
  final_norm_ = add("model.norm.weight", {config.hidden}, kAroundOne);
  head_ = config.tied ? embedding_ : add_table("lm_head.weight");
  for (Bucket& bucket : buckets_) {
    const int holders = layout.ranks / (bucket.of_experts ? layout.expert_ranks : 1);
    bucket.size = round_up(bucket.block.size(), ParameterBlock::kAlignment * holders);
    bucket.block.pad(bucket.size - bucket.block.size());
    bucket.weights = storage.take(bucket.size);
  }
  angles_ = storage.take_as<float>(std::int64_t{length} * config.heads.size);
}

ParameterRef Decoder::add(const std::string& name, const Shape& shape, ops::Distribution random) {
  Bucket& bucket = buckets_.back();
  const std::int64_t offset = bucket.block.add(name, shape, random);
  if (shape.size() == 1) bucket.vectors = bucket.block.size();
  return {static_cast<int>(buckets_.size()) - 1, offset};
}

ParameterRef Decoder::add_table(const std::string& name) {
  const ParameterRef parameter = add(name, {config_.vocabulary, config_.hidden});
  buckets_.back().block.pad(std::int64_t{logit_width() - config_.vocabulary} * config_.hidden);
  return parameter;
}

ParameterRef Decoder::add_qkv(const std::string& layer, const char* part, const Shape& tail) {
  const auto shape = [&](std::int64_t rows) {
    Shape whole = tail;
    whole.insert(whole.begin(), rows);
    return whole;
  };
  const ParameterRef parameter = add(layer + "self_attn.q_proj." + part, shape(config_.heads.query_width()));
  Bucket& bucket = buckets_.back();
  bucket.block.join(layer + "self_attn.k_proj." + part, shape(config_.heads.key_width()));
  bucket.block.join(layer + "self_attn.v_proj." + part, shape(config_.heads.key_width()));
  if (tail.empty()) bucket.vectors = bucket.block.size();
  return parameter;
}

FeedForward Decoder::add_feed_forward(const std::string& gate, const std::string& up, const std::string& down) {
  const ParameterRef gate_up = add(gate + ".weight", {config_.intermediate, config_.hidden});
  buckets_.back().block.join(up + ".weight", {config_.intermediate, config_.hidden});
  return {gate_up, add(down + ".weight", {config_.hidden, config_.intermediate})};
}

DecoderLayer Decoder::add_layer(int index, const ParallelLayout& layout) {
  const std::string name = fmt::format("model.layers.{}.", index);
  buckets_.emplace_back();
  DecoderLayer layer;
  layer.attention_norm = add(name + "input_layernorm.weight", {config_.hidden}, kAroundOne);
  layer.feed_forward_norm = add(name + "post_attention_layernorm.weight", {config_.hidden}, kAroundOne);
  if (config_.qkv_bias) layer.qkv_bias = add_qkv(name, "bias", {});
  layer.qkv = add_qkv(name, "weight", {config_.hidden});
  layer.attention_out = add(name + "self_attn.o_proj.weight", {config_.hidden, config_.heads.query_width()});
  if (config_.experts == 0) {
    layer.feed_forwards = {add_feed_forward(name + "mlp.gate_proj", name + "mlp.up_proj", name + "mlp.down_proj")};
    return layer;
  }
  layer.router = add(name + "block_sparse_moe.gate.weight", {config_.experts, config_.hidden});
  buckets_.emplace_back().of_experts = true;
  const int own = config_.experts / layout.expert_ranks;
  for (int i = 0; i < own; ++i) {
    const std::string expert =
        fmt::format("{}block_sparse_moe.experts.{}.", name, layout.rank % layout.expert_ranks * own + i);
    layer.feed_forwards.push_back(add_feed_forward(expert + "w1", expert + "w3", expert + "w2"));
  }
  return layer;
}

std::vector<Parameter> Decoder::parameters() const {
  std::vector<Parameter> all;
  for (const Bucket& bucket : buckets_) {
    all.insert(all.end(), bucket.block.parameters().begin(), bucket.block.parameters().end());
  }
  return all;
}

const void* Decoder::weight(const Runtime& runtime, ParameterRef parameter) const {
  return parameter.bucket < 0 ? nullptr : runtime.at(buckets_[parameter.bucket].weights, parameter.offset);
}

void Decoder::load(Runtime& runtime, const Weights& weights) const {
  for (const Bucket& bucket : buckets_) weights.load(runtime, bucket.block, bucket.weights);
  runtime.upload_as_is(angles_, rope_angles(config_, length_));
}

void Decoder::embed(Runtime& runtime, const std::int32_t* tokens, void* out, std::int64_t rows) const {
  runtime.run(ops::Gather{weight(runtime, embedding_), tokens, out, rows, config_.hidden});
}

ops::Attention Decoder::attention(const Pass& pass, const LayerActivations& at) const {
  return {.qkv = at.qkv,
          .out = at.attended,
          .statistics = at.statistics,
          .sequences = pass.sequences,
          .length = pass.length,
          .heads = config_.heads,
          .causal = true};
}

void Decoder::attention_half(Runtime& runtime, int index, const Pass& pass, const LayerActivations& at) const {
  const DecoderLayer& layer = layers_[index];
  const ops::Heads& heads = config_.heads;
  const auto apply = pass.keeps_all ? project_in_steps : project;
  apply(runtime,
        {.in = at.in,
         .norm_weight = weight(runtime, layer.attention_norm),
         .epsilon = config_.epsilon,
         .weight = weight(runtime, layer.qkv),
         .bias = weight(runtime, layer.qkv_bias),
         .out = at.qkv,
         .rows = pass.rows(),
         .inputs = config_.hidden,
         .outputs = heads.width()},
        at.attention_normed);
  if (pass.positions != nullptr) {
    runtime.kernels().attend_cached({.qkv = at.qkv,
                                     .out = at.attended,
                                     .angles = angles_,
                                     .positions = pass.positions,
                                     .sequences = pass.sequences,
                                     .heads = heads,
                                     .cache = pass.cache},
                                    runtime.stream());
  } else {
    runtime.run(ops::Rotate{at.qkv, angles_, pass.rows(), pass.length, heads, pass.cache});
    attend(runtime, attention(pass, at));
  }
  apply(runtime,
        {.in = at.attended,
         .weight = weight(runtime, layer.attention_out),
         .residual = at.in,
         .out = at.middle,
         .rows = pass.rows(),
         .inputs = heads.query_width(),
         .outputs = config_.hidden},
        {});
}

void Decoder::feed_forward_half(Runtime& runtime, int index, const Pass& pass, const LayerActivations& at,
                                void* out) const {
  const DecoderLayer& layer = layers_[index];
  const auto apply = pass.keeps_all ? project_in_steps : project;
  apply(runtime,
        {.in = at.middle,
         .norm_weight = weight(runtime, layer.feed_forward_norm),
         .epsilon = config_.epsilon,
         .weight = weight(runtime, layer.feed_forwards.front().gate_up),
         .out = at.gate_up,
         .gated = at.gated,
         .rows = pass.rows(),
         .inputs = config_.hidden,
         .outputs = 2 * config_.intermediate},
        at.feed_forward_normed);
  if (out == nullptr) return;
  apply(runtime,
        {.in = at.gated,
         .weight = weight(runtime, layer.feed_forwards.front().down),
         .residual = at.middle,
         .out = out,
         .rows = pass.rows(),
         .inputs = config_.intermediate,
         .outputs = config_.hidden},
        {});
}

ops::Projection Decoder::to_logits(const Runtime& runtime, const void* in, void* logits, std::int64_t rows) const {
  return {.in = in,
          .norm_weight = weight(runtime, final_norm_),
          .epsilon = config_.epsilon,
          .weight = weight(runtime, head_),
          .out = logits,
          .rows = rows,
          .inputs = config_.hidden,
          .outputs = logit_width()};
}

}  // namespace assay::models
