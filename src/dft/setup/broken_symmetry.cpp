#include "dft/setup/broken_symmetry.hpp"

#include <algorithm>
#include <limits>

#include "kernels/math/elementary.hpp"

namespace assay::dft {

// Prim's algorithm.
std::vector<int> alternating_spins(const std::vector<chem::Vector3>& positions) {
  constexpr double kJoined = std::numeric_limits<double>::infinity();
  std::vector<int> spins(positions.size(), 1);
  std::vector<double> nearest(positions.size(), std::numeric_limits<double>::max());
  for (std::size_t round = 0; round < positions.size(); ++round) {
    const auto joined = static_cast<std::size_t>(std::min_element(nearest.begin(), nearest.end()) - nearest.begin());
    nearest[joined] = kJoined;
    for (std::size_t atom = 0; atom < positions.size(); ++atom) {
      const chem::Vector3 r = kernels::dft::difference(positions[atom], positions[joined]);
      if (nearest[atom] == kJoined || kernels::dft::dot(r, r) >= nearest[atom]) continue;
      nearest[atom] = kernels::dft::dot(r, r);
      spins[atom] = -spins[joined];
    }
  }
  return spins;
}

}  // namespace assay::dft
