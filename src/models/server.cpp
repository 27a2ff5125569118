#include "models/server.hpp"

namespace assay::models {

std::unique_ptr<Network> Model::build(Storage& storage) const {
  if (const auto* resnet = std::get_if<ResNetConfig>(&config)) return make_resnet(*resnet, query, storage);
  if (const auto* bert = std::get_if<BertConfig>(&config)) {
    return make_bert(*bert, weights.has("bert.pooler.dense.weight"), query, storage);
  }
  return make_generator(std::get<DecoderConfig>(config), query, storage);
}

std::int64_t Model::bytes_needed() const {
  Storage counter(type);
  static_cast<void>(build(counter));
  return counter.bytes_needed();
}

Server::Slot::Slot(device::Device& device)
    : began(device.make_event()),
      first_token(device.make_event()),
      ended(device.make_event()),
      checked(device.make_event()),
      digest(device) {}

Server::Server(device::Device& device, const Model& model)
    : decoding_steps_(model.generates() ? model.query.new_tokens - 1 : 0),
      storage_(model.type, device),
      runtime_(device, model.type),
      network_(model.build(storage_)),
      outputs_(network_->outputs()),
      slots_{Slot(device), Slot(device)} {
  network_->load(runtime_, model.weights);
}

Answer Server::warm_up() {
  const auto record = [&](const std::function<void()>& work) {
    if (runtime_.device().backend() == device::Backend::kCuda) work();
    runtime_.stream().synchronize();
    return runtime_.kernels().capture(work, runtime_.stream());
  };
  forward_ = record([this] { network_->forward(runtime_); });
  if (decoding_steps_ > 0) decode_ = record([this] { network_->decode(runtime_); });
  submit();
  return collect();
}

void Server::submit() {
  Slot& slot = slots_[submitted_++ % kMostPending];
  kernels::Stream& stream = runtime_.stream();
  for (const Tensor& output : outputs_) stream.zero(output.data, output.bytes());  // No stale answer can pass.
  stream.record(*slot.began);
  forward_();
  if (decoding_steps_ > 0) stream.record(*slot.first_token);
  for (int step = 0; step < decoding_steps_; ++step) decode_();
  stream.record(*slot.ended);
  slot.digest.queue(runtime_, outputs_);
  stream.record(*slot.checked);
}

Answer Server::collect() {
  const Slot& slot = slots_[collected_++ % kMostPending];
  slot.checked->synchronize();
  const double seconds = slot.ended->seconds_since(*slot.began);
  return {seconds, decoding_steps_ > 0 ? slot.first_token->seconds_since(*slot.began) : seconds, slot.digest.value(),
          slot.digest.finite()};
}

}  // namespace assay::models
