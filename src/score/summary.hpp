// Statistics and tables of the scores of all molecules.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "score/workload.hpp"

namespace assay::score {

/// The values of one metric, over the molecules that have it. If none has, every statistic is NaN.
class Distribution {
 public:
  Distribution(const std::vector<MoleculeScore>& molecules, std::size_t metric);

  [[nodiscard]] std::int64_t count() const { return std::ssize(sorted_); }
  [[nodiscard]] double mean() const;

  /// For a share from 0 to 1, interpolated between neighbours.
  [[nodiscard]] double quantile(double share) const;

  /// Of equal bins from the least value to the greatest.
  [[nodiscard]] std::vector<std::int64_t> histogram(int bins) const;

 private:
  std::vector<double> sorted_;
};

/// The scored molecules with the largest error of the energy, from the worst down.
std::vector<const MoleculeScore*> worst_molecules(const std::vector<MoleculeScore>& molecules, std::size_t most);

/// A row for each molecule, as CSV if the name ends in .csv and otherwise as HDF5. Throws RunError.
void write_table(const std::string& path, const std::vector<MoleculeScore>& molecules, const dataset::Settings& method);

}  // namespace assay::score
