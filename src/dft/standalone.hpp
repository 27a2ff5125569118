// Molecules that are set up outside any pool, for work at a given density.
#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "dft/device_queue.hpp"
#include "dft/system.hpp"

namespace assay::dft {

struct Standalone {
  /// The method must support all of the molecules. With `direct_exchange_bytes`, no tensor is stored.
  Standalone(device::Device& device, const Method& method, const std::vector<chem::Molecule>& molecules,
             std::optional<std::int64_t> direct_exchange_bytes = {});

  /// With its padding.
  [[nodiscard]] std::vector<double> read(const Matrix& matrix);
  void write(const Matrix& matrix, const std::vector<double>& values);

  DeviceQueue queue;
  ElementTables tables;
  device::Buffer<SystemScalars> scalars;
  std::deque<device::Buffer<std::byte>> memory;
  std::deque<System> storage;
  std::vector<System*> systems;
};

}  // namespace assay::dft
