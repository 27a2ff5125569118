#include "drivers/scoring.hpp"

namespace assay::drivers {

dft::Outputs Scoring::outputs(bool forces) {
  dft::Outputs wanted = {.forces = forces};
  wanted.matrices.insert(chem::Matrix::kFock);
  return wanted;
}

Scoring::Scoring(const chem::Molecule& molecule, const dft::Hamiltonian& predicted, const dft::Hamiltonian& truth,
                 const ScoringOptions& options) {
  jobs_.push_back({.molecule = molecule,
                   .outputs = outputs(options.forces),
                   .given = {predicted, truth},
                   .runs_scf = options.fresh_scf});
  if (options.scf_from_prediction)
    jobs_.push_back({.molecule = molecule, .outputs = {.forces = false}, .start_hamiltonian = predicted});
}

std::vector<dft::Job> Scoring::next_jobs(std::vector<dft::Finished> results) {
  evaluated_ = std::move(results.front());
  if (results.size() > 1) from_prediction_ = std::move(results.back().result);
  return {};
}

}  // namespace assay::drivers
