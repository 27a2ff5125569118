// The batched Kohn-Sham evaluator of one rank: a pool of slots, each holding one molecule.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "chem/molecule.hpp"
#include "chem/result.hpp"
#include "dft/method.hpp"
#include "dft/trial.hpp"

namespace assay::device {
class Device;
}

namespace assay::dft {

/// A molecule and its place in the input.
struct Job {
  std::int64_t index = 0;
  chem::Molecule molecule;
  std::vector<Hamiltonian> trials{};  ///< To be evaluated as they are.
  bool runs_scf = true;               ///< Otherwise the result holds only a status.
  Hamiltonian start{};                ///< Where the SCF starts, if not from free atoms.
};

struct Finished {
  std::int64_t index = 0;
  chem::MoleculeResult result;
  std::vector<Orbitals> orbitals{};  ///< Of the converged Fock matrix, if the job had trials.
  std::vector<Evaluation> trials{};  ///< Empty unless the status is kConverged.
};

struct BuildCounts {
  std::int64_t coarse = 0;
  std::int64_t full = 0;
};

class Engine {
 public:
  /// `memory_bytes` caps what the engine takes from the device.
  Engine(device::Device& device, const Method& method, std::int64_t memory_bytes);
  ~Engine();
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;

  /// How many more molecules the pool could put to use now.
  [[nodiscard]] int wanted() const;

  /// Queues a molecule for the next free slot. One that makes no sense comes back from step() with its status.
  void submit(Job job);

  /// Admits queued molecules, runs each stage over the slots that need it, and returns those that retired.
  std::vector<Finished> step();

  /// True when nothing is queued or resident.
  [[nodiscard]] bool idle() const;

  /// The Fock matrices built so far.
  [[nodiscard]] BuildCounts builds() const;

  /// Device seconds by stage so far.
  [[nodiscard]] std::vector<std::pair<std::string, double>> stage_seconds() const;

 private:
  class Pool;
  std::unique_ptr<Pool> pool_;
};

}  // namespace assay::dft
