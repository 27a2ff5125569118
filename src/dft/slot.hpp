// One molecule's place in the pool, from admission to its result.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "dft/engine.hpp"
#include "dft/scf.hpp"
#include "dft/system.hpp"

namespace assay::dft {

struct SlotScalars {
  SystemScalars system;
  ScfScalars scf;
  double homo;
  double lumo;
};

struct Slot {
  enum class Phase : std::uint8_t { kSetUp, kScf, kProperties };

  Slot(Job admitted, const Plan& plan, const Catalogue& catalogue, SlotScalars* device_scalars, Layout& layout);
  Slot(const Slot&) = delete;
  Slot& operator=(const Slot&) = delete;
  ~Slot() = default;

  Job job;
  kernels::dft::Point origin;
  SlotScalars* scalars;  ///< On the device.
  System system;
  Scf scf;
  Phase phase = Phase::kSetUp;
  double fock_norm = 0;
  std::vector<double> gradient;  ///< The host's copy of the system's.
  std::byte* range = nullptr;
  std::int64_t bytes = 0;
};

}  // namespace assay::dft
