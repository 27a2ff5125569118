// Hugging Face's safetensors: 8 bytes of header length, a JSON header of types, shapes and offsets, and the data.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "models/runtime.hpp"

namespace assay::models {

struct StoredTensor {
  std::filesystem::path file;
  std::string dtype;  ///< As the file spells it: "BF16".
  Shape shape;
  std::uint64_t offset = 0;  ///< In the file.
  std::uint64_t bytes = 0;

  /// Throws InputError unless it is F32, F16 or BF16.
  [[nodiscard]] DataType float_type(const std::string& name) const;

  /// Up to `most` bytes from `first` on. Throws RunError.
  [[nodiscard]] std::string read(std::uint64_t first = 0, std::uint64_t most = UINT64_MAX) const;
};

using StoredTensors = std::map<std::string, StoredTensor>;

/// Reads the header alone. Throws InputError.
StoredTensors list_safetensors(const std::filesystem::path& file);

/// Those of a folder's model.safetensors, or of the shards that its model.safetensors.index.json names.
StoredTensors list_model_folder(const std::filesystem::path& folder);

/// Replaces the file in one step. Throws RunError.
void write_safetensors(const std::filesystem::path& file, const std::vector<Tensor>& tensors, kernels::Stream& stream);

}  // namespace assay::models
