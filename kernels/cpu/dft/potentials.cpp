#include "kernels/cpu/dft/potentials.hpp"

#include "kernels/cpu/dft/parallel.hpp"
#include "kernels/math/primitive_pair.hpp"

namespace assay::kernels::dft::on_cpu {
namespace {

template <typename Real>
void add_potential_at(const IntegralTables& tables, const Interaction& task, int order, int index) {
  const HermiteSet& set = task.gaussians;
  const AuxSet& aux = task.aux;
  const HermiteIndex place(set, order, index);
  const UpTo<kMaxHermiteOrder + 1> series_order = {task.gradient != nullptr ? order + 1 : order};
  const HermiteGaussian gaussian = {set.gaussians[index].centre,
                                    set.gaussians[index].width + task.interaction.extra_width};
  const double weight = task.interaction.weight;
  const auto* multipoles = reinterpret_cast<const Real*>(task.multipoles_at(index));
  Real series[monomials_up_to(kMaxHermiteOrder + 1)];
  for (int l = 0; l <= kMaxAuxiliaryL; ++l) {
    for (int group = aux.group_ranges[l]; group < aux.group_ranges[l + 1]; ++group) {
      const AuxRun& run = aux.groups[group];
      potential_series(tables, series_order, UpTo<kMaxAuxiliaryL>{l}, gaussian, run, aux.primitives, multipoles,
                       series);
      for (int t = 0; t < monomials_up_to(series_order.value()); ++t) set.potential[place[t]] += weight * series[t];
      if (task.gradient == nullptr) continue;
      const Point gradient = gaussian_gradient(order, set.density + place[0], place.stride, series);
      for (int axis = 0; axis < 3; ++axis)
        add_exact<Resolution::kGradient>(task.gradient[3 * run.atom + axis], -weight * gradient[axis]);
    }
  }
}

}  // namespace

const IntegralTables& integral_tables() {
  static const IntegralTables tables;
  return tables;
}

void add_potentials(const Interaction& task) {
  const IntegralTables& tables = integral_tables();
  for (int order = 0; order <= kMaxHermiteOrder; ++order) {
    parallel_for(task.gaussian_count(order), 64, [&](std::int64_t n) {
      const int index = task.gaussians.classes[order].first + static_cast<int>(n);
      with_real(task.in_floats, [&]<typename Real>(Real) { add_potential_at<Real>(tables, task, order, index); });
    });
  }
}

}  // namespace assay::kernels::dft::on_cpu
