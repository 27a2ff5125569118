// With t the least eigenvalue to keep and U^T (A + t) U = 1, M = t U^T U has the eigenvalues t / (lambda + t). Those
// below 1/2 are kept. If the rows of Q are an orthonormal basis of their eigenvectors, Q U^T A U Q^T = 1 - Q M Q^T is
// well conditioned, and with its inverse Cholesky factor Z, X = U Q^T Z.
#include "dft/setup/inverse_root.hpp"

#include <algorithm>
#include <cmath>
#include <memory>
#include <vector>

#include "dft/layout.hpp"
#include "dft/scf/transform.hpp"
#include "dft/system.hpp"
#include "kernels/api/error.hpp"

namespace assay::dft {
namespace {

using namespace kernels::dft;

/// An eigenvalue within four times this share of the least one may fall to either side.
constexpr double kCutWidth = 1e-6;

struct Scalars {
  double failed;
  double square;
};

struct Work {
  Work(int size, Layout& layout)
      : m(layout.matrix(size)),
        projector(layout.matrix(size)),
        q(layout.matrix(size)),
        progress(layout.array<double>(Purification::progress_size(size))),
        scratch(layout.array<double>(std::max(InverseCholesky::kScratch, 3 * m.stride()))),
        scalars(layout.array<Scalars>(1)) {}

  Matrix m;
  Matrix projector;
  Matrix q;
  double* progress;
  double* scratch;
  Scalars* scalars;
  Scalars read{};
  InverseRoot* task = nullptr;
};

class Batch {
 public:
  Batch(DeviceQueue& queue, std::span<InverseRoot> tasks) : queue_(queue), matrices_(queue.matrices()) {
    Layout measured;
    for (const InverseRoot& task : tasks) const Work sized(task.matrix.size, measured);
    memory_ = {queue.device(), measured.bytes()};
    queue.stream().zero(memory_.data(), memory_.size());
    Layout layout(memory_.data(), measured);
    for (InverseRoot& task : tasks) all_.emplace_back(std::make_unique<Work>(task.matrix.size, layout))->task = &task;
  }

  /// Leaves U in the place of A.
  bool find_projectors() {
    matrices_.combine(tasks_of(all_, [](const Work& w) {
      const Matrix& a = w.task->matrix;
      return Combination{.out = a, .terms = {Term{a.data, 1}}, .shift = w.task->least, .shifted = a.size};
    }));
    matrices_.invert_cholesky(
        tasks_of(all_, [](const Work& w) { return InverseCholesky{w.task->matrix, w.scratch, &w.scalars->failed}; }));
    matrices_.combine(tasks_of(all_, [](const Work& w) { return transposed(w.q, w.task->matrix); }));
    matrices_.multiply(tasks_of(
        all_, [](const Work& w) { return Product{w.m, w.q.data, w.q.data, w.task->least, Symmetry::kSymmetric}; }));
    matrices_.combine(tasks_of(all_, [](const Work& w) { return Combination{w.projector, {Term{w.m.data, 1}}}; }));
    const std::vector<bool> purified = matrices_.purify(tasks_of(all_, [](const Work& w) {
      return Purification{.goal = Purification::Goal::kLowestEigenvectors,
                          .matrix = w.projector,
                          .scratch = w.q.data,
                          .progress = w.progress,
                          .rank = w.m.size,
                          .count = Purification::kAnyCount,
                          .gap_range = {0.5 - kCutWidth, 0.5 + kCutWidth}};
    }));
    if (!measure([](const Work& w) { return w.projector; }) || std::ranges::count(purified, false) > 0) return false;
    for (const auto& w : all_) w->task->rank = static_cast<int>(std::lround(w->read.square));
    return true;
  }

  /// The Cholesky factor of a projector has orthonormal rows.
  bool find_roots() {
    matrices_.combine(tasks_of(all_, [](const Work& w) { return Combination{.out = w.q}; }));
    queue_.exchange().factor(
        tasks_of(all_, [](const Work& w) { return DensityFactor{w.projector, w.q, w.scratch, w.task->rank}; }));
    transform(queue_, tasks_of(all_, [](const Work& w) { return Transformation{w.m, w.q, w.m, w.projector, -1}; }));
    matrices_.combine(tasks_of(all_, [](const Work& w) {
      return Combination{.out = w.m, .terms = {Term{w.m.data, 1}}, .shift = 1, .shifted = w.m.size};
    }));
    matrices_.invert_cholesky(
        tasks_of(all_, [](const Work& w) { return InverseCholesky{w.m, w.scratch, &w.scalars->failed}; }));
    matrices_.multiply(
        tasks_of(all_, [](const Work& w) { return Product{w.projector, w.task->matrix.data, w.q.data}; }));
    matrices_.combine(tasks_of(all_, [](const Work& w) { return transposed(w.q, w.m); }));
    matrices_.multiply(
        tasks_of(all_, [](const Work& w) { return Product{w.task->matrix, w.projector.data, w.q.data}; }));
    if (!measure([](const Work& w) { return w.task->matrix; })) return false;
    for (const auto& w : all_) w->task->inverse_trace = w->read.square;
    return true;
  }

 private:
  /// Reads the sum of each matrix's squares. False if a factorisation has failed.
  bool measure(const auto& matrix_of) {
    matrices_.dot(tasks_of(all_, [&](const Work& w) {
      const Matrix matrix = matrix_of(w);
      return DotProduct{&w.scalars->square, matrix.data, matrix.data, matrix.elements()};
    }));
    for (const auto& w : all_) queue_.download(std::as_writable_bytes(std::span(&w->read, 1)), w->scalars);
    queue_.finish();
    queue_.enter(Stage::kFactorisation);
    return std::ranges::all_of(all_,
                               [](const auto& w) { return w->read.failed == 0 && std::isfinite(w->read.square); });
  }

  DeviceQueue& queue_;
  MatrixKernels& matrices_;
  device::Buffer<std::byte> memory_;
  std::vector<std::unique_ptr<Work>> all_;
};

}  // namespace

std::int64_t inverse_root_bytes(int size) {
  Layout measured;
  const Work sized(size, measured);
  return measured.bytes();
}

bool find_inverse_roots(DeviceQueue& queue, std::span<InverseRoot> tasks) {
  if (tasks.empty()) return true;
  queue.enter(Stage::kFactorisation);
  try {
    Batch batch(queue, tasks);
    return batch.find_projectors() && batch.find_roots();
  } catch (const OutOfMemory&) {
    return false;
  }
}

}  // namespace assay::dft
