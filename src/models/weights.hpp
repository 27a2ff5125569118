// A model's parameters, and where their values come from.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "models/runtime.hpp"
#include "models/safetensors.hpp"

namespace assay::models {

struct Parameter {
  std::string name;  ///< As transformers saves it.
  Shape shape;
  ops::Distribution random;
  std::int64_t offset = 0;  ///< In elements, within its block.
};

inline constexpr ops::Distribution kAroundZero{0, 0.02F};
inline constexpr ops::Distribution kAroundOne{1, 0.02F};

/// Parameters that lie one after the other in one array.
class ParameterBlock {
 public:
  static constexpr std::int64_t kAlignment = 128;

  /// Returns the offset.
  std::int64_t add(const std::string& name, const Shape& shape, ops::Distribution random = kAroundZero) {
    size_ = round_up(size_, kAlignment);
    return join(name, shape, random);
  }

  /// Without a gap, so that this and the one before form one matrix.
  std::int64_t join(const std::string& name, const Shape& shape, ops::Distribution random = kAroundZero) {
    parameters_.push_back({name, shape, random, size_});
    size_ += element_count(shape);
    return parameters_.back().offset;
  }

  /// Elements that stay zero.
  void pad(std::int64_t elements) { size_ += elements; }

  [[nodiscard]] const std::vector<Parameter>& parameters() const { return parameters_; }
  [[nodiscard]] std::int64_t size() const { return size_; }

 private:
  std::vector<Parameter> parameters_;
  std::int64_t size_ = 0;
};

/// Stored tensors or, without any, seeded random values that depend on a parameter's name alone.
class Weights {
 public:
  Weights() = default;
  Weights(std::filesystem::path source, StoredTensors tensors)
      : source_(std::move(source)), stored_(std::move(tensors)) {}

  /// Random weights have every parameter.
  [[nodiscard]] bool has(const std::string& name) const;

  /// Throws InputError if one is missing or has another shape or an unknown type, or if a layer has more.
  void require(const std::vector<Parameter>& parameters) const;

  /// Fills the block's array, its gaps with zeros.
  void load(Runtime& runtime, const ParameterBlock& block, void* to) const;

  [[nodiscard]] std::vector<float> values(const Parameter& parameter) const;

 private:
  [[nodiscard]] const StoredTensor* find(const std::string& name) const;
  [[nodiscard]] const StoredTensor& checked(const Parameter& parameter) const;

  std::filesystem::path source_;
  StoredTensors stored_;
};

/// `count` seeded tokens below `vocabulary`, starting with number `first` of an endless text.
std::vector<std::int32_t> random_tokens(std::int64_t first, std::int64_t count, int vocabulary);

}  // namespace assay::models
