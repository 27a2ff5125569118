// What the evaluation of one molecule gives, in atomic units.
#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "chem/molecule.hpp"

namespace assay::chem {

/// The values are stored in result files.
enum class Status : std::uint8_t { kConverged = 0, kNotConverged = 1, kInvalid = 2, kFailed = 3, kPending = 4 };

struct MoleculeResult {
  static constexpr double kUnknown = std::numeric_limits<double>::quiet_NaN();

  Status status = Status::kPending;
  std::string message;  ///< Why, unless converged.
  double energy = kUnknown;
  double homo = kUnknown;
  double lumo = kUnknown;
  Vector3 dipole = {kUnknown, kUnknown, kUnknown};
  double gradient_norm = kUnknown;
  int cycles = 0;
  int nao = 0;
  std::vector<Vector3> forces;  ///< Empty unless converged and asked for.
};

}  // namespace assay::chem
