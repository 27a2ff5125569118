// A pool of water molecules, whose energy is known.
#include <fmt/core.h>

#include <bit>
#include <cmath>

#include "base/stopwatch.hpp"
#include "dft/engine.hpp"
#include "health/loads/factories.hpp"

namespace assay::health {
namespace {

/// PySCF 2.15.1 with density fitting: PBE, def2-SVP, grid level 3.
constexpr double kEnergyHartree = -76.27171430732474;
constexpr double kToleranceHartree = 1e-6;

chem::Molecule water() {
  chem::Molecule molecule{{8, 1, 1}, {{0.03, -0.02, 0.12}, {0.76, 0.11, -0.47}, {-0.73, -0.08, -0.51}}};
  for (chem::Vector3& position : molecule.positions_bohr) {
    for (double& coordinate : position) coordinate /= chem::kAngstromPerBohr;
  }
  return molecule;
}

class DftLoad final : public Load {
 public:
  explicit DftLoad(LoadContext& context)
      : molecules_(context.on_gpu() ? 128 : 1),
        outputs_{.forces = context.on_gpu()},
        engine_(context.device(), dft::resolve({}), std::int64_t{1} << 30) {}

  Step step() override {
    const Stopwatch stopwatch;
    Step step;
    for (int i = 0; i < molecules_; ++i) engine_.submit({i, water(), outputs_});
    while (!engine_.idle()) {
      for (const dft::Finished& done : engine_.step()) verify(done.result, step);
    }
    step.seconds = stopwatch.seconds();
    return step;
  }

  [[nodiscard]] std::string shape() const override { return fmt::format("{} x water, PBE/def2-SVP", molecules_); }

 private:
  static void verify(const chem::MoleculeResult& result, Step& step) {
    const auto bits = std::bit_cast<std::uint64_t>(result.energy);
    if (result.status != chem::Status::kConverged) {
      step.fault = "the calculation failed: " + result.message;
    } else if (!(std::abs(result.energy - kEnergyHartree) <= kToleranceHartree)) {
      step.fault = fmt::format("the energy is {:.8f} hartree, not {:.8f}", result.energy, kEnergyHartree);
    } else if (bits != step.hash.value_or(bits)) {
      step.fault = "the same molecule gave different bits";
    }
    step.hash = bits;
    ++step.work;
  }

  int molecules_;
  dft::Outputs outputs_;
  dft::Engine engine_;
};

}  // namespace

std::unique_ptr<Load> make_dft_load(LoadContext& context) { return std::make_unique<DftLoad>(context); }

}  // namespace assay::health
