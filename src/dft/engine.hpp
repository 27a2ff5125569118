// The batched Kohn-Sham evaluator of one rank: a pool of slots, each holding one molecule.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "dft/job.hpp"
#include "dft/method.hpp"

namespace assay::device {
class Device;
}

namespace assay::dft {

struct BuildCounts {
  std::int64_t coarse = 0;
  std::int64_t full = 0;
};

/// How far a molecule in the pool has come.
struct Resident {
  int atoms = 0;
  int cycles = 0;  ///< That are done.
  bool converged = false;
  double seconds = 0;  ///< Since it was admitted.
};

class Engine {
 public:
  /// `memory_bytes` caps what the engine takes from the device. `state_bytes` of them are set aside for the states that
  /// jobs ask for, so that what is kept never changes how a molecule is computed.
  Engine(device::Device& device, const Method& method, std::int64_t memory_bytes, std::int64_t state_bytes = 0);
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

  /// The molecule that has been in the pool longest, or all zeros.
  [[nodiscard]] Resident oldest() const;

  /// What the states that exist now take, with those that resident jobs will return.
  [[nodiscard]] std::int64_t kept_bytes() const;

  /// The Fock matrices built so far.
  [[nodiscard]] BuildCounts builds() const;

  /// Device seconds by stage so far.
  [[nodiscard]] std::vector<std::pair<std::string, double>> stage_seconds() const;

 private:
  class Pool;
  std::unique_ptr<Pool> pool_;
};

}  // namespace assay::dft
