// How one molecule's exact exchange spends the memory that it is offered.
//
// A small molecule stores its fitted tensors, and both levels of the SCF use them. A large one, or one in little
// memory, has a small fit for the coarse level. Its few full builds go through blocks of orbitals and slices of
// auxiliary functions, and compute those integrals again that no memory is left for.
#pragma once

#include <array>
#include <cstdint>

#include "dft/setup/molecule_plan.hpp"

namespace assay::dft {

struct ExchangeMemory {
  /// A block of orbitals begins at a multiple of this.
  static constexpr int kBlockUnit = 2;

  bool has_coarse_fit = false;
  int slice_width = 0;       ///< In auxiliary functions.
  int gradient_width = 0;    ///< In monomials of auxiliary primitives.
  std::int64_t work = 0;     ///< The values of one block of orbitals.
  std::int64_t scratch = 0;  ///< The values of one slice of a tensor, and the room that store_tensor() needs.
  std::array<int, 2> stored_columns{};
  int stored_coarse_columns = 0;
};

/// Takes at most `spare_bytes` more than the least that will do.
ExchangeMemory choose_exchange_memory(const MoleculePlan& plan, std::size_t fits, std::int64_t spare_bytes);

}  // namespace assay::dft
