#include "dft/setup/charge_set.hpp"

#include <algorithm>

namespace assay::dft {

FitPlan plan_charges(std::span<const kernels::dft::SurfacePoint> points) {
  FitPlan plan;
  plan.aux.primitives.reserve(points.size());
  plan.aux.groups.reserve(points.size());
  plan.shells.reserve(points.size());
  for (const kernels::dft::SurfacePoint& point : points) {
    const int n = plan.functions++;
    plan.aux.primitives.push_back({point.width, 1});
    plan.aux.groups.push_back({point.position, n, n, 1, n});
    plan.shells.push_back({plan.aux.groups.back(), 0, n});
  }
  plan.aux.bundles = plan.aux.groups;
  plan.aux.monomials = plan.functions;
  std::fill(plan.aux.group_ranges.begin() + 1, plan.aux.group_ranges.end(), plan.functions);
  plan.aux.bundle_ranges = plan.aux.group_ranges;
  return plan;
}

}  // namespace assay::dft
