// BERT (Devlin et al., 2018), on sequences without padding that are all of the first segment.
#include <fmt/core.h>

#include <optional>

#include "models/layers.hpp"
#include "models/network.hpp"

namespace assay::models {
namespace {

/// The offsets of a weight and its bias.
struct Affine {
  std::int64_t weight = 0;
  std::int64_t bias = 0;
  int inputs = 0;
  int outputs = 0;
};

struct Layer {
  Affine qkv;
  Affine attention_out;
  Affine attention_norm;
  Affine widen;
  Affine narrow;
  Affine out_norm;
};

class Bert final : public Network {
 public:
  Bert(const BertConfig& config, bool pooler, const Query& query, Storage& storage)
      : config_(config), query_(query), type_(storage.type()), rows_(std::int64_t{query.batch} * query.length) {
    const int hidden = config.hidden;
    words_ = block_.add("bert.embeddings.word_embeddings.weight", {config.vocabulary, hidden});
    positions_ = block_.add("bert.embeddings.position_embeddings.weight", {config.positions, hidden});
    segments_ = block_.add("bert.embeddings.token_type_embeddings.weight", {config.segments, hidden});
    embedding_norm_ = add_norm("bert.embeddings");
    for (int index = 0; index < config.layers; ++index) {
      const std::string name = fmt::format("bert.encoder.layer.{}.", index);
      layers_.push_back({add_qkv(name + "attention.self."), add_dense(name + "attention.output", hidden, hidden),
                         add_norm(name + "attention.output"),
                         add_dense(name + "intermediate", hidden, config.intermediate),
                         add_dense(name + "output", config.intermediate, hidden), add_norm(name + "output")});
    }
    if (pooler) pooler_ = add_dense("bert.pooler", hidden, hidden);
    weights_ = storage.take(block_.size());
    tokens_ = storage.take_as<std::int32_t>(rows_);
    state_ = storage.take(rows_ * hidden);
    attended_ = storage.take(rows_ * hidden);
    wide_ = storage.take(rows_ * std::max(3 * hidden, config.intermediate));
    expect_attention(storage, heads(), query.length);
    pooled_ = storage.take(std::int64_t{query.batch} * hidden);
  }

  [[nodiscard]] std::vector<Parameter> parameters() const override { return block_.parameters(); }

  void load(Runtime& runtime, const Weights& weights) override {
    weights.load(runtime, block_, weights_);
    runtime.upload_as_is(tokens_, random_tokens(0, rows_, config_.vocabulary));
  }

  void forward(Runtime& runtime) override {
    const auto weight = [&](std::int64_t offset) { return runtime.at(weights_, offset); };
    const auto product = [&](const Affine& affine, const void* in, void* out, ops::Activation activation = {}) {
      ops::Product result = dense(in, weight(affine.weight), out, rows_, affine.inputs, affine.outputs);
      result.bias = weight(affine.bias);
      result.addend = out == state_ ? state_ : nullptr;
      result.activation = activation;
      return result;
    };
    const auto normalise = [&](const Affine& norm) {
      runtime.run(ops::LayerNorm{.in = state_,
                                 .weight = weight(norm.weight),
                                 .bias = weight(norm.bias),
                                 .out = state_,
                                 .rows = rows_,
                                 .width = config_.hidden,
                                 .epsilon = config_.epsilon});
    };

    runtime.run(ops::Gather{.table = weight(words_),
                            .indices = tokens_,
                            .out = state_,
                            .rows = rows_,
                            .width = config_.hidden,
                            .positions = weight(positions_),
                            .segment = weight(segments_),
                            .length = query_.length});
    normalise(embedding_norm_);
    for (const Layer& layer : layers_) {
      runtime.multiply(product(layer.qkv, state_, wide_));
      attend(runtime,
             {.qkv = wide_, .out = attended_, .sequences = query_.batch, .length = query_.length, .heads = heads()});
      runtime.multiply(product(layer.attention_out, attended_, state_));
      normalise(layer.attention_norm);
      runtime.multiply(product(layer.widen, state_, wide_, ops::Activation::kGelu));
      runtime.multiply(product(layer.narrow, wide_, state_));
      normalise(layer.out_norm);
    }
    if (!pooler_) return;
    ops::Product first_tokens = product(*pooler_, state_, pooled_, ops::Activation::kTanh);
    first_tokens.m = query_.batch;
    first_tokens.a.row_stride *= query_.length;
    runtime.multiply(first_tokens);
  }

  [[nodiscard]] Tensor input() const override {
    return {"input_ids", DataType::kInt32, {query_.batch, query_.length}, tokens_};
  }

  [[nodiscard]] std::vector<Tensor> outputs() const override {
    std::vector<Tensor> all = {{"last_hidden_state", type_, {query_.batch, query_.length, config_.hidden}, state_}};
    if (pooler_) all.push_back({"pooler_output", type_, {query_.batch, config_.hidden}, pooled_});
    return all;
  }

 private:
  [[nodiscard]] ops::Heads heads() const { return {config_.heads, config_.heads, config_.hidden / config_.heads}; }

  Affine add_dense(const std::string& name, int inputs, int outputs) {
    return {block_.add(name + ".dense.weight", {outputs, inputs}), block_.add(name + ".dense.bias", {outputs}), inputs,
            outputs};
  }

  Affine add_norm(const std::string& name) {
    return {block_.add(name + ".LayerNorm.weight", {config_.hidden}, kAroundOne),
            block_.add(name + ".LayerNorm.bias", {config_.hidden})};
  }

  Affine add_qkv(const std::string& name) {
    const auto add_three = [&](const char* part, const Shape& shape) {
      const std::int64_t offset = block_.add(name + "query." + part, shape);
      block_.join(name + "key." + part, shape);
      block_.join(name + "value." + part, shape);
      return offset;
    };
    const int hidden = config_.hidden;
    return {add_three("weight", {hidden, hidden}), add_three("bias", {hidden}), hidden, 3 * hidden};
  }

  BertConfig config_;
  Query query_;
  DataType type_;
  std::int64_t rows_;
  ParameterBlock block_;
  std::int64_t words_;
  std::int64_t positions_;
  std::int64_t segments_;
  Affine embedding_norm_;
  std::vector<Layer> layers_;
  std::optional<Affine> pooler_;
  void* weights_;
  std::int32_t* tokens_;
  void* state_;  ///< A product into it adds to it.
  void* attended_;
  void* wide_;
  void* pooled_;
};

}  // namespace

std::unique_ptr<Network> make_bert(const BertConfig& config, bool pooler, const Query& query, Storage& storage) {
  return std::make_unique<Bert>(config, pooler, query, storage);
}

}  // namespace assay::models
