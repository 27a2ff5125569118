#include "models/weights.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

#include "base/fingerprint.hpp"
#include "base/text.hpp"
#include "kernels/api/error.hpp"
#include "kernels/math/models/cells.hpp"

namespace assay::models {
namespace {

std::uint64_t seed_of(const Parameter& parameter) {
  Fingerprint fingerprint;
  fingerprint.add_text(parameter.name);
  return fingerprint.value();
}

/// A model saved without its head has no prefix, and the first BERT files call a norm's parameters gamma and beta.
std::vector<std::string> spellings(const std::string& name) {
  std::vector<std::string> names = {name};
  const std::string stem = name.substr(0, name.rfind('.'));
  if (stem.ends_with("LayerNorm")) names.push_back(stem + (name.ends_with("weight") ? ".gamma" : ".beta"));
  if (name.starts_with("bert.") || name.starts_with("model.")) {
    for (std::size_t i = 0, count = names.size(); i < count; ++i) names.push_back(names[i].substr(name.find('.') + 1));
  }
  return names;
}

}  // namespace

const StoredTensor* Weights::find(const std::string& name) const {
  for (const std::string& spelling : spellings(name)) {
    if (const auto found = stored_.find(spelling); found != stored_.end()) return &found->second;
  }
  return nullptr;
}

bool Weights::has(const std::string& name) const { return source_.empty() || find(name) != nullptr; }

const StoredTensor& Weights::checked(const Parameter& parameter) const {
  const StoredTensor* tensor = find(parameter.name);
  if (tensor == nullptr) throw InputError(fmt::format("{} has no tensor {}", source_.string(), parameter.name));
  static_cast<void>(tensor->float_type(parameter.name));
  if (tensor->shape != parameter.shape) {
    throw InputError(fmt::format("{}: {} has the shape [{}], but config.json implies [{}]", tensor->file.string(),
                                 parameter.name, fmt::join(tensor->shape, ", "), fmt::join(parameter.shape, ", ")));
  }
  return *tensor;
}

void Weights::require(const std::vector<Parameter>& parameters) const {
  if (source_.empty()) return;
  std::set<const StoredTensor*> used;
  for (const Parameter& parameter : parameters) used.insert(&checked(parameter));
  for (const auto& [name, tensor] : stored_) {
    const bool in_a_layer = name.find("layers.") != std::string::npos || name.find("layer.") != std::string::npos;
    const bool learnt = name.ends_with(".weight") || name.ends_with(".bias");
    if (in_a_layer && learnt && !used.contains(&tensor)) {
      throw InputError(
          fmt::format("{} has {}, which is no part of the model in config.json", tensor.file.string(), excerpt(name)));
    }
  }
}

void Weights::load(Runtime& runtime, const ParameterBlock& block, void* to) const {
  constexpr std::uint64_t kBytesAtOnce = std::uint64_t{64} << 20U;
  runtime.stream().zero(to, block.size() * size_of(runtime.type()));
  for (const Parameter& parameter : block.parameters()) {
    void* place = runtime.at(to, parameter.offset);
    if (source_.empty()) {
      runtime.run(ops::Randomise{place, element_count(parameter.shape), seed_of(parameter), parameter.random});
      continue;
    }
    const StoredTensor& tensor = checked(parameter);
    const DataType type = tensor.float_type(parameter.name);
    for (std::uint64_t first = 0; first < tensor.bytes; first += kBytesAtOnce) {
      const std::string part = tensor.read(first, kBytesAtOnce);
      runtime.upload(runtime.at(place, first / size_of(type)), part.data(), type, std::ssize(part) / size_of(type));
    }
  }
}

std::vector<float> Weights::values(const Parameter& parameter) const {
  std::vector<float> values(element_count(parameter.shape));
  if (source_.empty()) {
    const std::uint64_t seed = seed_of(parameter);
    for (std::int64_t i = 0; i < std::ssize(values); ++i) values[i] = ops::random_value(seed, i, parameter.random);
    return values;
  }
  const StoredTensor& tensor = checked(parameter);
  const std::string bytes = tensor.read();
  ops::with_type(tensor.float_type(parameter.name), [&]<typename T>(T /*element*/) {
    for (std::int64_t i = 0; i < std::ssize(values); ++i) values[i] = ops::get<T>(bytes.data(), i);
  });
  return values;
}

std::vector<std::int32_t> random_tokens(std::int64_t first, std::int64_t count, int vocabulary) {
  std::vector<std::int32_t> tokens(count);
  for (std::int64_t i = 0; i < count; ++i)
    tokens[i] = static_cast<std::int32_t>(kernels::scramble(first + i + 1) % vocabulary);
  return tokens;
}

}  // namespace assay::models
