// One molecule's place in the pool, from admission to its result.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <span>
#include <vector>

#include "base/stopwatch.hpp"
#include "dft/job.hpp"
#include "dft/properties/core_collapse.hpp"
#include "dft/properties/polarisability.hpp"
#include "dft/scf/scf.hpp"
#include "dft/system.hpp"

namespace assay::dft {

struct SlotScalars {
  SystemScalars system;
  ScfScalars scf;
  Frontier frontier;
  std::array<double, 3> first_moment;
  double spin_overlap;  ///< tr(P_alpha P_beta)
};

/// One of Job::given on its way through the device.
struct GivenHamiltonian {
  SpinMatrices matrices;
  Hamiltonian hamiltonian{};
  SystemScalars scalars{};
  Evaluation evaluation{};  ///< Its forces arrive as the electrons' gradient.
};

struct Slot {
  enum class Phase : std::uint8_t { kSetUp, kScf, kProperties, kStability, kResponse, kGiven };

  Slot(const MoleculePlan& plan, const Job& job, const ElementTables& tables, const EnergyTerms& terms,
       const SpareBytes& spare, SlotScalars* device_scalars, Layout& layout);
  Slot(const Slot&) = delete;
  Slot& operator=(const Slot&) = delete;
  ~Slot() = default;

  std::int64_t index = 0;
  std::vector<kernels::dft::AtomDensity> atoms;  ///< For their ranges of functions.
  kernels::dft::Point origin;
  SlotScalars* scalars;  ///< On the device.
  System system;
  Scf scf;
  double* populations;  ///< On the device, one per atom.
  CoreOccupations core;
  Analyses analyses;
  std::unique_ptr<Polarisability> polarisability;  ///< Until it is known, if it is wanted.
  Outputs outputs;
  std::vector<GivenHamiltonian> given;
  bool runs_scf = true;
  Hamiltonian start_hamiltonian;
  std::shared_ptr<const ScfState> start_state;
  std::shared_ptr<const ScfState> state;  ///< To be filled, if the job asks for one.
  std::vector<Orbitals> orbitals;
  Phase phase = Phase::kSetUp;
  StateRule state_rule;
  double inversion = 0;  ///< How far an occupied orbital of the converged state lies above a virtual one.
  double unstable_energy = std::numeric_limits<double>::infinity();  ///< Of the last state that was left as unstable.
  chem::MoleculeResult result;  ///< Its arrays arrive from the device as they are made.
  std::byte* range = nullptr;
  std::int64_t bytes = 0;
  std::int64_t eigensolver_bytes = 0;
  Stopwatch age;
};

std::vector<Slot*> wanting_forces(std::span<Slot* const> slots);

/// The CUDA context and the stacks of the deepest kernels.
inline constexpr std::int64_t kCudaRuntimeBytes = std::int64_t{7} << 28;

/// The eigensolver and the inverse roots allocate their own workspace, for one molecule at a time. The former's is a
/// little over four times the matrix.
std::int64_t eigensolver_bytes(const MoleculePlan& plan);

/// What a molecule's slot takes, and what its terms were offered.
struct SlotSize {
  SpareBytes spare{};
  Layout measured;
};

/// With all that the terms would like, if that fits into `limit_bytes`. The answer exceeds the limit if nothing fits.
SlotSize size_slot(const MoleculePlan& plan, const Job& job, const ElementTables& tables, const EnergyTerms& terms,
                   SlotScalars* device_scalars, std::int64_t limit_bytes);

}  // namespace assay::dft
