// Numbers from the objects that PyTorch and NumPy pickle.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "score/torch/pickle.hpp"

namespace assay::score {

struct Tensor {
  std::vector<std::int64_t> shape;
  std::vector<double> values;  ///< Row-major.
  bool half_precision = false;
};

/// The bytes of a tensor's storage, by its key.
using ReadStorage = std::function<std::string(std::string_view)>;

/// Whether a pickle needs this "module.name" for a tensor, a NumPy array or a plain value.
bool names_plain_data(std::string_view name);

/// From a tensor, a NumPy array or scalar, a number, or nested lists of numbers. Throws InputError for anything else,
/// and for more than `most_values`.
Tensor to_tensor(const pickle::Object& object, const ReadStorage& read_storage, std::int64_t most_values);

}  // namespace assay::score
