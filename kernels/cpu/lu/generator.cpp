#include <algorithm>
#include <cmath>
#include <vector>

#include "kernels/api/lu.hpp"

namespace assay::kernels::cpu {
namespace {

/// Calls visit(local row, local column, entry) on a rank's share. One thread takes a whole row, in order.
template <class Visit>
void for_each_entry(LinearSystem system, CyclicLayout layout, std::int64_t rows, std::int64_t columns, Visit visit) {
  std::vector<Jump> jumps(columns);
  for (std::int64_t j = 0; j < columns; ++j) {
    jumps[j] = system.column_jump(layout.columns.to_global(j));
  }
#pragma omp parallel for
  for (std::int64_t i = 0; i < rows; ++i) {
    const std::int64_t row = layout.rows.to_global(i);
    const std::uint64_t state = LinearSystem::row_state(row);
    const std::int64_t diagonal = layout.columns.owns(row) ? layout.columns.count_below(row) : -1;
    for (std::int64_t j = 0; j < columns; ++j) {
      visit(i, j, system.entry(state, jumps[j], j == diagonal));
    }
  }
}

class Generator final : public LuGenerator {
 public:
  void generate(LinearSystem system, CyclicLayout layout, MatrixView<double> local) override {
    for_each_entry(system, layout, local.rows, local.columns,
                   [&](std::int64_t i, std::int64_t j, double entry) { local(i, j) = entry; });
  }

  void generate(LinearSystem system, CyclicLayout layout, double scale, MatrixView<float> local) override {
    for_each_entry(system, layout, local.rows, local.columns, [&](std::int64_t i, std::int64_t j, double entry) {
      local(i, j) = static_cast<float>(scale * entry);
    });
  }

  void multiply(LinearSystem system, CyclicLayout layout, std::span<const double> x, std::span<double> product,
                std::span<double> magnitudes) override {
    std::ranges::fill(product, 0.0);
    std::ranges::fill(magnitudes, 0.0);
    for_each_entry(system, layout, std::ssize(product), std::ssize(x),
                   [&](std::int64_t i, std::int64_t j, double entry) {
                     product[i] += entry * x[j];
                     magnitudes[i] += std::abs(entry);
                   });
  }
};

}  // namespace

std::unique_ptr<LuGenerator> make_lu_generator() { return std::make_unique<Generator>(); }

}  // namespace assay::kernels::cpu
