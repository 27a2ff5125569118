#include "dft/terms/repulsion.hpp"

#include <cmath>

#include "dft/terms/term.hpp"
#include "kernels/math/elementary.hpp"

namespace assay::dft {
namespace {

using namespace kernels::dft;

class RepulsionTerm final : public EnergyTerm {
 public:
  using EnergyTerm::EnergyTerm;

  void add_on_host(const System& system, Totals& totals) const override {
    const NuclearRepulsion repulsion = nuclear_repulsion(system.nuclear_charges, system.molecule.positions_bohr);
    totals.add(repulsion.energy, repulsion.gradient);
  }
};

}  // namespace

NuclearRepulsion nuclear_repulsion(const std::vector<int>& charges, const std::vector<chem::Vector3>& positions_bohr) {
  NuclearRepulsion result = {0, std::vector<chem::Vector3>(charges.size())};
  for (std::size_t a = 0; a < charges.size(); ++a) {
    for (std::size_t b = 0; b < a; ++b) {
      const Point r = difference(positions_bohr[a], positions_bohr[b]);
      const double energy = charges[a] * charges[b] / std::sqrt(dot(r, r));
      result.energy += energy;
      for (int axis = 0; axis < 3; ++axis) {
        const double slope = energy * r.at(axis) / dot(r, r);
        result.gradient[a].at(axis) -= slope;
        result.gradient[b].at(axis) += slope;
      }
    }
  }
  return result;
}

std::unique_ptr<EnergyTerm> make_repulsion_term(const TermContext& context) {
  return std::make_unique<RepulsionTerm>(context);
}

}  // namespace assay::dft
