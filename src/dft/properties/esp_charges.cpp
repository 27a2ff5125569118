// Charges that fit the electrostatic potential on Merz and Kollman's surfaces (J. Comput. Chem. 11, 431), by least
// squares with each point weighted by its area. They add up to the molecule's charge.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/dense.hpp"
#include "chem/atomic_grid.hpp"
#include "chem/elements.hpp"
#include "chem/solvents.hpp"
#include "dft/properties/analysis.hpp"
#include "dft/setup/charge_set.hpp"
#include "kernels/math/elementary.hpp"

namespace assay::dft {
namespace {

using namespace kernels::dft;

double distance_between(const Point& a, const Point& b) { return std::sqrt(dot(difference(a, b), difference(a, b))); }

std::vector<SurfacePoint> fitting_points(const MoleculePlan& plan) {
  constexpr int kPointsOfASphere = 194;
  constexpr double kUnknownRadiusBohr = 2 / chem::kAngstromPerBohr;
  std::vector<double> radii;
  radii.reserve(plan.nuclei.size());
  for (const int z : plan.molecule.numbers)
    radii.push_back(chem::is_ghost(z) ? 0 : chem::van_der_waals_radius_bohr(z).value_or(kUnknownRadiusBohr));
  std::vector<SurfacePoint> points;
  for (const double scale : {1.4, 1.6, 1.8, 2.0}) {
    for (std::size_t atom = 0; atom < radii.size(); ++atom) {
      const double radius = scale * radii[atom];
      for (const auto& [normal, share] : chem::angular_grid(kPointsOfASphere)) {
        SurfacePoint point = {plan.nuclei[atom], normal, 0, share * radius * radius, 0, 0, 0};
        for (int axis = 0; axis < 3; ++axis) point.position.at(axis) += radius * normal.at(axis);
        bool outside = radius > 0;
        for (std::size_t other = 0; outside && other < radii.size(); ++other)
          outside = other == atom || distance_between(point.position, plan.nuclei[other]) > scale * radii[other];
        if (outside) points.push_back(point);
      }
    }
  }
  return points;
}

struct EspFit final : Analysis {
  explicit EspFit(const AnalysisContext& context)
      : Analysis(context.system),
        nuclei(context.plan.nuclei),
        points(fitting_points(context.plan)),
        probes(plan_charges(points).place(context.layout)),
        of_electrons(context.layout, std::ssize(points)) {}

  void report(chem::MoleculeResult& result) const override {
    std::vector<int> atoms;  // Without the ghosts.
    for (int atom = 0; atom < system->atom_count; ++atom) {
      if (!chem::is_ghost(system->molecule.numbers[atom])) atoms.push_back(atom);
    }
    Dense design(static_cast<int>(atoms.size()), static_cast<int>(points.size()));
    Reals target(points.size());
    for (int p = 0; p < design.columns; ++p) {
      const double root = std::sqrt(points[p].area);
      target[p] = -root * of_electrons.values[p];
      for (int a = 0; a < design.rows; ++a) {
        design(a, p) = root / distance_between(points[p].position, nuclei[atoms[a]]);
        target[p] += system->nuclear_charges[atoms[a]] * design(a, p);
      }
    }
    const Cholesky normal(times(design, transposed(design)));
    if (!normal.is_positive_definite()) return chem::raise_flag(result, chem::Flag::kPropertyMissing);
    const Reals free = normal.solve(times(design, target));
    const Reals shift = normal.solve(Reals(atoms.size(), 1));
    const double multiplier = (system->molecule.charge - std::accumulate(free.begin(), free.end(), 0.0)) /
                              std::accumulate(shift.begin(), shift.end(), 0.0);
    result.esp_charges.assign(system->atom_count, 0);
    for (std::size_t a = 0; a < atoms.size(); ++a) result.esp_charges[atoms[a]] = free[a] + multiplier * shift[a];
  }

  std::vector<Point> nuclei;
  std::vector<SurfacePoint> points;
  FitSet probes;
  Readout of_electrons;
};

}  // namespace

std::unique_ptr<Analysis> place_esp(const AnalysisContext& context) {
  return context.wanted.contains(chem::Property::kEsp) ? std::make_unique<EspFit>(context) : nullptr;
}

void queue_esp(DeviceQueue& queue, std::span<const Analysed> molecules) {
  const std::vector<EspFit*> all = analyses_as<EspFit>(molecules);
  queue.integrals().project(tasks_of(all, [](const EspFit& own) {
    return Coulomb{own.system->pairs, own.probes, Level::kFull, own.system->density, own.of_electrons.on_device,
                   nullptr,           {}};
  }));
  for (EspFit* own : all) own->of_electrons.download(queue);
}

}  // namespace assay::dft
