#pragma once

#include <cstdint>

namespace assay {

/// The least multiple of `multiple` that is not below `value`, which must not be negative.
constexpr std::int64_t round_up(std::int64_t value, std::int64_t multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

}  // namespace assay
