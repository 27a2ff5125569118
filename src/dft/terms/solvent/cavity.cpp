#include "dft/terms/solvent/cavity.hpp"

#include <algorithm>
#include <array>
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

/// The directions of a rule, by octant, so that the points of a warp have the same near neighbours.
class Directions {
 public:
  explicit Directions(int count) : points_(chem::angular_grid(count)) {
    std::ranges::sort(points_, {}, [](const chem::GridPoint& point) {
      const auto& [x, y, z] = point.offset_bohr;
      return std::tuple(x < 0, y < 0, z < 0, std::fabs(z));
    });
    for (const chem::GridPoint& point : points_) {
      for (std::size_t axis = 0; axis < 3; ++axis)
        along_.at(axis).push_back(static_cast<float>(point.offset_bohr.at(axis)));
    }
  }

  [[nodiscard]] const std::vector<chem::GridPoint>& points() const { return points_; }

  /// For each point of a sphere, about the least of (d^2 - inner^2) / (outer^2 - inner^2), where d is its distance from
  /// a neighbour whose switching begins and ends at those radii. This loop has no branches, and settles most points.
  [[nodiscard]] std::vector<float> exposures(const Point& centre, double radius,
                                             const std::vector<CavitySphere>& neighbours) const {
    std::vector<float> least(points_.size(), INFINITY);
    for (const CavitySphere& sphere : neighbours) {
      const Point r = difference(centre, sphere.centre);
      const double scale = 1 / (sphere.switching_width * (2 * sphere.inner_radius + sphere.switching_width));
      const auto constant =
          static_cast<float>(scale * (dot(r, r) + radius * radius - sphere.inner_radius * sphere.inner_radius));
      const auto slope = [&](int axis) { return static_cast<float>(2 * scale * radius * r.at(axis)); };
      const std::array slopes = {slope(0), slope(1), slope(2)};
#pragma omp simd
      for (std::size_t n = 0; n < points_.size(); ++n) {
        const float own = constant + slopes[0] * along_[0][n] + slopes[1] * along_[1][n] + slopes[2] * along_[2][n];
        least[n] = least[n] < own ? least[n] : own;
      }
    }
    return least;
  }

 private:
  std::vector<chem::GridPoint> points_;
  std::array<std::vector<float>, 3> along_;
};

}  // namespace

CavityPlan::CavityPlan(std::span<const Point> nuclei, std::span<const int> nuclear_charges,
                       std::span<const double> radii, const SurfaceRule& rule) {
  constexpr double kLeastWeight = 1e-16;
  constexpr float kForRounding = 1e-3F;
  points.reserve(nuclei.size() * rule.points * 2 / 3);
  const Directions directions(rule.points);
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
      if (other != atom && radii[other] > 0 &&
          std::sqrt(dot(r, r)) < radius + sphere.inner_radius + sphere.switching_width)
        neighbours.push_back(sphere);
    }
    std::ranges::sort(neighbours, {}, [&](const CavitySphere& sphere) {
      const Point r = difference(nuclei[atom], sphere.centre);
      return dot(r, r);
    });
    const std::vector<float> exposures = directions.exposures(nuclei[atom], radius, neighbours);
    for (std::size_t n = 0; n < exposures.size(); ++n) {
      if (exposures[n] < -kForRounding) continue;
      const auto& [normal, share] = directions.points()[n];
      Point position = nuclei[atom];
      for (int axis = 0; axis < 3; ++axis) position.at(axis) += radius * normal.at(axis);
      const double switching = exposures[n] > 1 + kForRounding ? 1 : switching_at(position, neighbours);
      const double weight = 4 * std::numbers::pi * share;
      if (weight * switching <= kLeastWeight) continue;
      const double area = weight * radius * radius;
      const double self = rule.zeta * std::sqrt(2 / (std::numbers::pi * area));
      points.push_back({position, normal, area / (rule.zeta * rule.zeta), area * switching, self / switching,
                        -self / (2 * radius), static_cast<int>(atom)});
    }
  }
  charges = plan_charges(points);
}

}  // namespace assay::dft
