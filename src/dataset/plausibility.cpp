#include "dataset/plausibility.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "chem/atomic_grid.hpp"
#include "chem/elements.hpp"

namespace assay::dataset {
namespace {

using chem::Vector3;

double dot(const Vector3& a, const Vector3& b) { return (a[0] * b[0]) + (a[1] * b[1]) + (a[2] * b[2]); }

Vector3 cross(const Vector3& a, const Vector3& b) {
  return {(a[1] * b[2]) - (a[2] * b[1]), (a[2] * b[0]) - (a[0] * b[2]), (a[0] * b[1]) - (a[1] * b[0])};
}

double radius_angstrom(int z) {
  constexpr int kIodine = 53;  // Stands in for the heavier elements.
  return chem::bragg_radius_bohr(std::clamp(chem::element_of(z), 1, kIodine)) * chem::kAngstromPerBohr;
}

}  // namespace

std::optional<double> shortest_bond_ratio(const Entry& entry) {
  constexpr std::size_t kAtomsSampled = 8;
  const std::vector<Vector3>& x = entry.positions_angstrom;
  std::optional<double> least;
  for (std::size_t i = 0; i < std::min(x.size(), kAtomsSampled); ++i) {
    for (std::size_t j = i + 1; j < x.size(); ++j) {
      const double distance = std::hypot(x[i][0] - x[j][0], x[i][1] - x[j][1], x[i][2] - x[j][2]);
      const double ratio = distance / (radius_angstrom(entry.numbers[i]) + radius_angstrom(entry.numbers[j]));
      if (std::isnormal(ratio)) least = std::min(ratio, least.value_or(ratio));
    }
  }
  return least;
}

std::optional<std::string> doubt_about_unit(std::vector<double> ratios) {
  // Real bonds give 0.85 (N2) to 1.42 (F2); mistaking bohr and angstrom scales that by 1.89.
  constexpr double kTooShort = 0.62;
  constexpr double kTooLong = 1.55;
  if (ratios.empty()) return std::nullopt;
  std::ranges::sort(ratios);
  const double median = ratios[ratios.size() / 2];
  if (median >= kTooShort && median <= kTooLong) return std::nullopt;
  return fmt::format(
      "the shortest distances are {:.2g} times a normal bond, which suggests the wrong unit; --units {} overrides it",
      median, median > kTooLong ? "bohr" : "angstrom or --units nm");
}

bool is_truly_periodic(const Cell& cell, std::span<const Vector3> positions_angstrom) {
  constexpr double kLeastVacuumAngstrom = 5;
  for (std::size_t axis = 0; axis < 3; ++axis) {
    // Heights are taken along the normal to the other two vectors, or along this one where a slab or wire lacks them.
    Vector3 normal = cross(cell.vectors[(axis + 1) % 3], cell.vectors[(axis + 2) % 3]);
    if (dot(normal, normal) == 0) normal = cell.vectors[axis];
    const double length = std::sqrt(dot(normal, normal));
    if (!cell.periodic[axis] || length == 0 || positions_angstrom.empty()) continue;
    const auto height = [&](const Vector3& x) { return dot(x, normal) / length; };
    const auto [lowest, highest] = std::ranges::minmax(positions_angstrom, {}, height);
    if (std::abs(height(cell.vectors[axis])) - (height(highest) - height(lowest)) < kLeastVacuumAngstrom) return true;
  }
  return false;
}

}  // namespace assay::dataset
