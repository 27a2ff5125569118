#include "dft/setup/grid_blocks.hpp"

#include <algorithm>
#include <span>

namespace assay::dft {
namespace {

using kernels::dft::kBlockPoints;

/// Points at a like distance from the nucleus have like weights, so the grid is first cut into bands of this many
/// blocks. That keeps as few orbitals as sorting a whole molecule's points does, and is done once per element.
constexpr std::size_t kBlocksPerBand = 16;

int longest_axis(std::span<const chem::GridPoint> points) {
  std::array<double, 3> extents{};
  for (int axis = 0; axis < 3; ++axis) {
    const auto [low, high] = std::minmax_element(points.begin(), points.end(), [&](const auto& a, const auto& b) {
      return a.offset_bohr.at(axis) < b.offset_bohr.at(axis);
    });
    extents.at(axis) = high->offset_bohr.at(axis) - low->offset_bohr.at(axis);
  }
  return static_cast<int>(std::max_element(extents.begin(), extents.end()) - extents.begin());
}

/// Halves the points across their longest extent until each part is one block.
void bisect(std::span<chem::GridPoint> points) {
  if (points.size() <= kBlockPoints) return;
  const int axis = longest_axis(points);
  const std::size_t half = (points.size() + kBlockPoints - 1) / kBlockPoints / 2 * kBlockPoints;
  std::ranges::nth_element(points, points.subspan(half).begin(), {},
                           [&](const auto& point) { return point.offset_bohr.at(axis); });
  bisect(points.first(half));
  bisect(points.subspan(half));
}

}  // namespace

std::vector<kernels::dft::BlockPoints> cut_into_blocks(std::vector<chem::GridPoint> points) {
  constexpr std::size_t kBand = kBlocksPerBand * kBlockPoints;
  for (std::size_t first = 0; first < points.size(); first += kBand) {
    bisect(std::span(points).subspan(first, std::min(kBand, points.size() - first)));
  }
  std::vector<kernels::dft::BlockPoints> blocks((points.size() + kBlockPoints - 1) / kBlockPoints);
  for (std::size_t n = 0; n < blocks.size() * kBlockPoints; ++n) {
    const chem::GridPoint& point = points[std::min(n, points.size() - 1)];
    kernels::dft::BlockPoints& block = blocks[n / kBlockPoints];
    for (int axis = 0; axis < 3; ++axis) block.offsets.at(axis).at(n % kBlockPoints) = point.offset_bohr.at(axis);
    block.weights.at(n % kBlockPoints) = n < points.size() ? point.weight : 0;
  }
  return blocks;
}

}  // namespace assay::dft
