// Evaluates a predicted and a true Hamiltonian as they are, with the SCFs that they are compared to.
#pragma once

#include <utility>
#include <vector>

#include "drivers/driver.hpp"

namespace assay::drivers {

struct ScoringOptions {
  bool forces = true;
  bool fresh_scf = true;  ///< From free atoms.
  bool scf_from_prediction = false;
};

class Scoring final : public Driver {
 public:
  /// What it asks of the fresh SCF.
  static dft::Outputs outputs(bool forces);

  Scoring(const chem::Molecule& molecule, const dft::Hamiltonian& predicted, const dft::Hamiltonian& truth,
          const ScoringOptions& options);

  std::vector<dft::Job> first_jobs() override { return std::move(jobs_); }
  std::vector<dft::Job> next_jobs(std::vector<dft::Finished> results) override;

  /// That of the fresh SCF, or only a status without one.
  chem::MoleculeResult take_result() override { return std::move(evaluated_.result); }

  // These three need a result with the status kConverged.
  std::vector<dft::Orbitals> take_fresh_orbitals() { return std::move(evaluated_.orbitals); }
  dft::Evaluation take_predicted() { return std::move(evaluated_.evaluations.at(0)); }
  dft::Evaluation take_true() { return std::move(evaluated_.evaluations.at(1)); }

  /// Pending unless it was asked for.
  [[nodiscard]] const chem::MoleculeResult& scf_from_prediction() const { return from_prediction_; }

 private:
  std::vector<dft::Job> jobs_;
  dft::Finished evaluated_;
  chem::MoleculeResult from_prediction_;
};

}  // namespace assay::drivers
