#include "dft/terms/solvent/cavity.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <tuple>

#include "chem/atomic_grid.hpp"
#include "kernels/math/cavity.hpp"

namespace assay::dft {
namespace {

using namespace kernels::dft;

/// Equations 3.20 and 3.21 of Lange and Herbert.
CavitySphere sphere_round(const Point& centre, double radius, int points, double nuclear_charge) {
  const double ratio = std::sqrt(points / 14.0);
  const double inward_share = 0.5 + ratio - std::sqrt(ratio * ratio - 1.0 / 28);
  return {centre, radius - inward_share * radius / ratio, radius / ratio, nuclear_charge};
}

double switching_at(const Point& position, const std::vector<CavitySphere>& neighbours) {
  double product = 1;
  for (const CavitySphere& sphere : neighbours) {
    const Point r = difference(position, sphere.centre);
    const double reach = sphere.inner_radius + sphere.switching_width;
    if (dot(r, r) >= reach * reach) continue;
    product *= switching_function((std::sqrt(dot(r, r)) - sphere.inner_radius) / sphere.switching_width);
    if (product == 0) break;
  }
  return product;
}

}  // namespace

CavityPlan::CavityPlan(std::span<const Point> nuclei, std::span<const int> nuclear_charges,
                       std::span<const double> radii, const SurfaceRule& rule) {
  constexpr double kLeastWeight = 1e-16;
  points.reserve(nuclei.size() * rule.points / 2);
  // By octant, so that the points of a warp have the same near neighbours.
  std::vector<chem::GridPoint> directions = chem::angular_grid(rule.points);
  std::ranges::sort(directions, {}, [](const chem::GridPoint& point) {
    const auto& [x, y, z] = point.offset_bohr;
    return std::tuple(x < 0, y < 0, z < 0, std::fabs(z));
  });
  for (std::size_t atom = 0; atom < nuclei.size(); ++atom)
    spheres.push_back(sphere_round(nuclei[atom], radii[atom], rule.points, nuclear_charges[atom]));
  for (std::size_t atom = 0; atom < nuclei.size(); ++atom) {
    const double radius = radii[atom];
    if (radius == 0) continue;
    const Point from_first = difference(nuclei[atom], nuclei.front());
    extent = std::max(extent, std::sqrt(dot(from_first, from_first)) + radius);
    std::vector<CavitySphere> neighbours;
    for (std::size_t other = 0; other < nuclei.size(); ++other) {
      const Point r = difference(nuclei[atom], nuclei[other]);
      const CavitySphere& sphere = spheres[other];
      if (other != atom && std::sqrt(dot(r, r)) < radius + sphere.inner_radius + sphere.switching_width)
        neighbours.push_back(sphere);
    }
    std::ranges::sort(neighbours, {}, [&](const CavitySphere& sphere) {
      const Point r = difference(nuclei[atom], sphere.centre);
      return dot(r, r);
    });
    for (const auto& [normal, share] : directions) {
      Point position = nuclei[atom];
      for (int axis = 0; axis < 3; ++axis) position.at(axis) += radius * normal.at(axis);
      const double switching = switching_at(position, neighbours);
      const double weight = 4 * std::numbers::pi * share;
      if (weight * switching <= kLeastWeight) continue;
      const double area = weight * radius * radius;
      const double self = rule.zeta * std::sqrt(2 / (std::numbers::pi * area));
      points.push_back({position, normal, area / (rule.zeta * rule.zeta), area * switching, self / switching,
                        -self / (2 * radius), static_cast<int>(atom)});
    }
  }
}

}  // namespace assay::dft
