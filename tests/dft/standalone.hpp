// Molecules that are set up outside any pool, for work at a given density.
#pragma once

#include <any>
#include <deque>
#include <stdexcept>
#include <vector>

#include "dft/kohn_sham.hpp"
#include "dft/setup/set_up.hpp"
#include "kernels/api/error.hpp"

namespace assay::dft {

/// The state of the term that has one of this type.
template <typename State>
const State& state_of(const System& system) {
  for (const std::any& state : system.term_states) {
    if (const auto* found = std::any_cast<State>(&state)) return *found;
  }
  throw std::logic_error("the method has no such term");
}

struct Standalone {
  /// The method must support all of the molecules. Each term is offered `spare_bytes`.
  Standalone(device::Device& device, const Method& method, const std::vector<chem::Molecule>& molecules,
             std::int64_t spare_bytes = EnergyTerm::kUnlimited)
      : queue(device, chem::find_functional(method.xc)),
        tables(device, queue.stream(), method),
        terms(make_terms(device, queue, tables)),
        scalars(device, std::ssize(molecules)) {
    SpareBytes spare{};
    spare.fill(spare_bytes);
    queue.stream().zero(scalars.data(), scalars.bytes());
    for (const chem::Molecule& molecule : molecules) {
      const MoleculePlan plan(molecule, tables, /*with_forces=*/true);
      Layout measured;
      const System sized(plan, tables, terms, spare, nullptr, measured);
      device::Buffer<std::byte>& range = memory.emplace_back(device, measured.bytes());
      Layout layout(range.data(), measured);
      systems.push_back(&storage.emplace_back(plan, tables, terms, spare, scalars.data() + systems.size(), layout));
      queue.stream().zero(range.data(), layout.initialised_bytes());
      queue.upload(range.data(), layout.image());
      const std::vector<std::byte> not_a_number(range.bytes() - layout.initialised_bytes(), std::byte{0xFF});
      if (!not_a_number.empty()) queue.upload(range.data() + layout.initialised_bytes(), not_a_number);
      for (const auto& term : terms) term->prepare(*systems.back());
    }
    set_up(queue, terms, systems);
    const std::vector<SystemScalars> on_host = device::to_host(queue.stream(), scalars);
    for (std::size_t n = 0; n < systems.size(); ++n) {
      if (!complete_set_up(queue, terms, *systems[n], on_host[n]))
        throw RunError("the overlap or a metric could not be factored");
    }
    queue.finish();
  }

  /// With its padding.
  [[nodiscard]] std::vector<double> read(const Matrix& matrix) {
    std::vector<double> values(matrix.elements());
    queue.download(std::as_writable_bytes(std::span(values)), matrix.data);
    queue.finish();
    return values;
  }

  void write(const Matrix& matrix, const std::vector<double>& values) {
    queue.upload(reinterpret_cast<std::byte*>(matrix.data), std::as_bytes(std::span(values)));
  }

  DeviceQueue queue;
  ElementTables tables;
  EnergyTerms terms;
  device::Buffer<SystemScalars> scalars;
  std::deque<device::Buffer<std::byte>> memory;
  std::deque<System> storage;
  std::vector<System*> systems;
};

}  // namespace assay::dft
