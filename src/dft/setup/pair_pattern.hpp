// Which pairs of functions have a row in a three-centre tensor, and where. Their number grows linearly with the length
// of a molecule.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "dft/layout.hpp"
#include "kernels/api/dft_exchange.hpp"

namespace assay::dft {

/// One count for each order of Hermite Gaussians.
using PairCounts = std::array<int, kernels::dft::kMaxHermiteOrder + 1>;

struct PatternPlan {
  PatternPlan() = default;

  /// The pairs of shells that the leading `counts` pairs of primitives of each class belong to.
  PatternPlan(std::span<const kernels::dft::Shell> shells, std::span<const kernels::dft::PrimitivePair> pairs,
              std::span<const kernels::dft::HermiteClass> classes, const PairCounts& counts);

  kernels::dft::PairPattern place(Layout& layout) const;

  std::vector<kernels::dft::PartnerList> lists;
  std::vector<kernels::dft::Partner> partners;
  std::vector<int> first_rows;
  PairCounts pair_counts{};
  std::int64_t rows = 0;
};

}  // namespace assay::dft
