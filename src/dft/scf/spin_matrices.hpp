#pragma once

#include <cstddef>
#include <cstdint>

#include "dft/system.hpp"

namespace assay::dft {

/// One matrix for each channel, side by side, so that one dot product covers all.
struct SpinMatrices {
  SpinMatrices(const System& system, Layout& layout)
      : size(system.functions),
        elements(std::ssize(system.channels) * system.core.elements()),
        data(layout.array<double>(elements)) {}

  Matrix operator[](std::size_t channel) const { return {data + channel * Matrix{nullptr, size}.elements(), size}; }

  int size;
  std::int64_t elements;
  double* data;
};

}  // namespace assay::dft
