// Recursive halving as a loop. A recursive LU or triangular solve finishes the first half, applies it to the second
// in one large GEMM, and then finishes the second. Unrolled: when s leaves are done, the last 2^z of them are applied
// to the next 2^z, where 2^z is the largest power of two that divides s.
#pragma once

#include <algorithm>
#include <cstdint>

#include "hpl/shape.hpp"

namespace assay::hpl {

/// Calls finish(leaf) and apply(finished, next) over [0, size).
void by_halves(std::int64_t size, std::int64_t leaf_size, const auto& finish, const auto& apply) {
  for (std::int64_t done = 1, end = 0; end < size; ++done) {
    const std::int64_t begin = end;
    end = std::min(begin + leaf_size, size);
    finish(Range{begin, end});
    const std::int64_t reach = (done & -done) * leaf_size;
    if (end < size) apply(Range{end - reach, end}, Range{end, std::min(end + reach, size)});
  }
}

}  // namespace assay::hpl
