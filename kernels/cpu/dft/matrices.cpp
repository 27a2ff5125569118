#include <cblas.h>
#include <lapacke.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "kernels/api/dft.hpp"
#include "kernels/cpu/dft/parallel.hpp"
#include "kernels/math/purification.hpp"

namespace assay::kernels::dft::on_cpu {
namespace {

// BLAS's own threads would round differently with their number, and so with the number of ranks on a host. Tasks run
// side by side instead, each on one thread.
template <typename Task, typename Body>
void for_each_task(std::span<const Task> tasks, const Body& body) {
  parallel_for(std::ssize(tasks), 1, [&](std::int64_t index) { body(tasks[index]); });
}

void multiply_one(const Product& task) {
  const Matrix& out = task.out;
  const int ld = out.stride();
  cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasTrans, ld, ld, out.size, task.scale, task.a, ld, task.b, ld, 0,
              out.data, ld);
  for (int row = 0; task.symmetry != Symmetry::kNone && row < out.size; ++row) {
    for (int column = 0; column <= row; ++column) {
      if (task.symmetry == Symmetry::kCommutator) out(row, column) -= out(column, row);
      out(column, row) = task.symmetry == Symmetry::kCommutator ? -out(row, column) : out(row, column);
    }
  }
}

void combine_one(const Combination& task) {
  const std::int64_t ld = task.out.stride();
  for (int row = 0; row < ld; ++row) {
    for (int column = 0; column < ld; ++column) {
      double sum = row == column && row < task.shifted ? task.shift : 0;
      for (const Term& term : task.terms) {
        if (term.matrix == nullptr) break;
        sum += term.factor * term.matrix[term.transposed ? column * ld + row : row * ld + column];
      }
      task.out(row, column) = sum;
    }
  }
}

// LAPACK sees the transpose: A = R^T R, and R^-1 in its upper triangle is L^-1 in our lower one.
void invert_one(const InverseCholesky& task) {
  const Matrix& a = task.matrix;
  if (LAPACKE_dpotrf_work(LAPACK_COL_MAJOR, 'U', a.size, a.data, a.stride()) != 0 ||
      LAPACKE_dtrtri_work(LAPACK_COL_MAJOR, 'U', 'N', a.size, a.data, a.stride()) != 0) {
    *task.failed = 1;
    return;
  }
  for (int row = 0; row < a.size; ++row) {
    for (int column = 0; column < row; ++column) {
      a(column, row) = a(row, column);
      a(row, column) = 0;
    }
  }
}

SpectrumMap map_spectrum(const Purification& task) {
  const Matrix& x = task.matrix;
  double lowest = std::numeric_limits<double>::infinity();
  double highest = -lowest;
  for (int row = 0; row < task.rank; ++row) {  // Gershgorin's discs
    const double radius = cblas_dasum(task.rank, &x(row, 0), 1) - std::fabs(x(row, row));
    lowest = std::min(lowest, x(row, row) - radius);
    highest = std::max(highest, x(row, row) + radius);
  }
  const SpectrumMap map(lowest, highest);
  combine_one({.out = x, .terms = {Term{x.data, map.scale}}, .shift = map.shift, .shifted = task.rank});
  return map;
}

bool purify_one(const Purification& task) {
  const Matrix& x = task.matrix;
  PurificationLog log;
  if (task.goal == Purification::Goal::kLowestEigenvectors) log.map = map_spectrum(task);
  PurificationState state = log.map.start(task);
  for (int step = 0;; ++step) {
    double trace = 0;
    for (int row = 0; row < x.size; ++row) trace += x(row, row);
    const double square_trace = cblas_ddot(static_cast<int>(x.elements()), x.data, 1, x.data, 1);
    const PurificationStep next = next_step(task, state, step, trace, square_trace);
    state = next.next;
    log.record(step, trace, square_trace);
    log.phase = state.phase;
    if (!next.needed()) return log.conclude(task);
    multiply_one({{task.scratch, x.size}, x.data, x.data, next.square, Symmetry::kSymmetric});
    combine_one({.out = x,
                 .terms = {Term{task.scratch, 1}, Term{x.data, next.linear}},
                 .shift = next.constant,
                 .shifted = task.rank});
  }
}

class CpuMatrixKernels final : public MatrixKernels {
 public:
  void multiply(std::span<const Product> tasks) override { for_each_task(tasks, multiply_one); }
  void combine(std::span<const Combination> tasks) override { for_each_task(tasks, combine_one); }
  void invert_cholesky(std::span<const InverseCholesky> tasks) override { for_each_task(tasks, invert_one); }

  void dot(std::span<const DotProduct> tasks) override {
    for_each_task(tasks, [](const DotProduct& task) {
      *task.out = cblas_ddot(static_cast<int>(task.count), task.a, 1, task.b, 1);
    });
  }

  void solve(std::span<const FactoredSolve> tasks) override {
    for_each_task(tasks, [](const FactoredSolve& task) {
      const Matrix& u = task.factor;
      cblas_dgemv(CblasRowMajor, CblasTrans, u.size, u.size, 1, u.data, u.stride(), task.in, 1, 0, task.half, 1);
      cblas_dgemv(CblasRowMajor, CblasNoTrans, u.size, u.size, 1, u.data, u.stride(), task.half, 1, 0, task.out, 1);
    });
  }

  std::vector<bool> purify(std::span<const Purification> tasks) override {
    std::vector<char> succeeded(tasks.size());
    parallel_for(std::ssize(tasks), 1, [&](std::int64_t n) { succeeded[n] = purify_one(tasks[n]) ? 1 : 0; });
    return {succeeded.begin(), succeeded.end()};
  }

  std::vector<double> diagonalise(Matrix matrix, int rank) override {
    std::vector<double> values(rank);
    parallel_for(1, 1, [&](std::int64_t /*only*/) {
      if (LAPACKE_dsyevd(LAPACK_COL_MAJOR, 'V', 'U', rank, matrix.data, matrix.stride(), values.data()) != 0)
        values.clear();
    });
    return values;
  }

  void transpose(Matrix matrix) override {
    for (int row = 0; row < matrix.size; ++row) cblas_dswap(row, &matrix(row, 0), 1, &matrix(0, row), matrix.stride());
  }

  void scale_rows(Matrix matrix, std::span<const double> factors) override {
    for (int row = 0; row < std::ssize(factors); ++row) cblas_dscal(matrix.size, factors[row], &matrix(row, 0), 1);
  }
};

}  // namespace

std::unique_ptr<MatrixKernels> make_matrix_kernels() { return std::make_unique<CpuMatrixKernels>(); }

}  // namespace assay::kernels::dft::on_cpu
