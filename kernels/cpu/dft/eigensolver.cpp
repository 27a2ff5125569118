#include <lapacke.h>

#include "kernels/api/dft_eigensolver.hpp"
#include "kernels/cpu/dft/parallel.hpp"

namespace assay::kernels::dft::on_cpu {
namespace {

class CpuEigensolver final : public Eigensolver {
 public:
  std::vector<std::vector<double>> diagonalise(std::span<const Eigenproblem> tasks) override {
    std::vector<std::vector<double>> values(tasks.size());
    parallel_for(std::ssize(tasks), 1, [&](std::int64_t n) {
      const auto& [matrix, rank] = tasks[n];
      values[n].resize(rank);
      if (LAPACKE_dsyevd(LAPACK_COL_MAJOR, 'V', 'U', rank, matrix.data, matrix.stride(), values[n].data()) != 0)
        values[n].clear();
    });
    return values;
  }
};

}  // namespace

std::unique_ptr<Eigensolver> make_eigensolver() { return std::make_unique<CpuEigensolver>(); }

}  // namespace assay::kernels::dft::on_cpu
