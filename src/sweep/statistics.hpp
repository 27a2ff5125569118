#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

namespace assay::sweep {

/// The smallest of `values` that at least `fraction` of them do not exceed. `values` must not be empty.
inline double percentile(std::vector<double> values, double fraction) {
  const auto place = static_cast<std::ptrdiff_t>(std::ceil(fraction * static_cast<double>(values.size()) - 1e-9));
  const auto chosen = values.begin() + std::max<std::ptrdiff_t>(place - 1, 0);
  std::ranges::nth_element(values, chosen);
  return *chosen;
}

}  // namespace assay::sweep
