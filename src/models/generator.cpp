// Greedy text generation. Tokens and positions stay on the device, so every decoding step is the same work.
#include "models/decoder.hpp"
#include "models/network.hpp"

namespace assay::models {
namespace {

class Generator final : public Network {
 public:
  Generator(const DecoderConfig& config, const Query& query, Storage& storage)
      : query_(query), type_(storage.type()), decoder_(config, query.length + query.new_tokens, storage) {
    const std::int64_t batch = query.batch;
    const std::int64_t rows = batch * query.length;
    const int capacity = query.length + query.new_tokens;
    for (int layer = 0; layer < config.layers; ++layer) {
      const std::int64_t entries = batch * capacity * config.heads.key_width();
      caches_.push_back({storage.take(entries), storage.take(entries), capacity});
    }
    at_.in = at_.middle = storage.take(rows * config.hidden);
    at_.attention_normed.values = at_.feed_forward_normed.values = storage.take(rows * config.hidden);
    at_.qkv = storage.take(rows * config.heads.width());
    at_.attended = storage.take(rows * config.heads.query_width());
    at_.gate_up = storage.take(rows * 2 * config.intermediate);
    at_.gated = storage.take(rows * config.intermediate);
    expect_attention(storage, config.heads, query.length);
    last_states_ = storage.take(batch * config.hidden);
    logits_ = storage.take(batch * decoder_.logit_width());
    prompts_ = storage.take_as<std::int32_t>(rows);
    generated_ = storage.take_as<std::int32_t>(batch * query.new_tokens);
    for (std::int32_t** each : {&last_rows_, &last_positions_, &positions_, &tokens_}) {
      *each = storage.take_as<std::int32_t>(batch);
    }
  }

  [[nodiscard]] std::vector<Parameter> parameters() const override { return decoder_.parameters(); }

  void load(Runtime& runtime, const Weights& weights) override {
    decoder_.load(runtime, weights);
    runtime.upload_as_is(prompts_, random_tokens(0, element_count(input().shape), decoder_.config().vocabulary));
    runtime.upload_as_is(last_positions_, std::vector<std::int32_t>(query_.batch, query_.length - 1));
    std::vector<std::int32_t> last_rows(query_.batch);
    for (int sequence = 0; sequence < query_.batch; ++sequence)
      last_rows[sequence] = (sequence + 1) * query_.length - 1;
    runtime.upload_as_is(last_rows_, last_rows);
  }

  void forward(Runtime& runtime) override {
    runtime.stream().copy(positions_, last_positions_, query_.batch * size_of(DataType::kInt32));
    run_layers(runtime, prompts_, {.sequences = query_.batch, .length = query_.length});
    runtime.run(ops::Gather{at_.in, last_rows_, last_states_, query_.batch, decoder_.config().hidden});
    pick_tokens(runtime, last_states_);
  }

  void decode(Runtime& runtime) override {
    run_layers(runtime, tokens_, {.sequences = query_.batch, .length = 1, .positions = positions_});
    pick_tokens(runtime, at_.in);
  }

  [[nodiscard]] Tensor input() const override {
    return {"input_ids", DataType::kInt32, {query_.batch, query_.length}, prompts_};
  }

  [[nodiscard]] std::vector<Tensor> outputs() const override {
    return {{"new_tokens", DataType::kInt32, {query_.batch, query_.new_tokens}, generated_},
            {"logits", type_, {query_.batch, decoder_.logit_width()}, logits_}};
  }

 private:
  void run_layers(Runtime& runtime, const std::int32_t* tokens, Pass pass) const {
    decoder_.embed(runtime, tokens, at_.in, pass.rows());
    for (int layer = 0; layer < decoder_.config().layers; ++layer) {
      pass.cache = caches_[layer];
      decoder_.attention_half(runtime, layer, pass, at_);
      decoder_.feed_forward_half(runtime, layer, pass, at_, at_.in);
    }
  }

  void pick_tokens(Runtime& runtime, const void* states) const {
    project(runtime, decoder_.to_logits(runtime, states, logits_, query_.batch), at_.attention_normed);
    runtime.run(ops::PickToken{.logits = logits_,
                               .rows = query_.batch,
                               .width = decoder_.logit_width(),
                               .classes = decoder_.config().vocabulary,
                               .positions = positions_,
                               .tokens = tokens_,
                               .history = generated_,
                               .history_length = query_.new_tokens,
                               .first_position = query_.length});
  }

  Query query_;
  DataType type_;
  Decoder decoder_;
  std::vector<ops::KeyValueCache> caches_;
  LayerActivations at_;
  void* last_states_;
  void* logits_;
  std::int32_t* prompts_;
  std::int32_t* generated_;
  std::int32_t* last_rows_ = nullptr;       ///< Of each prompt, among the rows of all.
  std::int32_t* last_positions_ = nullptr;  ///< Of each prompt, within it.
  std::int32_t* positions_ = nullptr;
  std::int32_t* tokens_ = nullptr;
};

}  // namespace

std::unique_ptr<Network> make_generator(const DecoderConfig& config, const Query& query, Storage& storage) {
  return std::make_unique<Generator>(config, query, storage);
}

}  // namespace assay::models
