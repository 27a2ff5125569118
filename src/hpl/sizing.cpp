#include "hpl/sizing.hpp"

#include <algorithm>

#include "hpl/factorisation.hpp"

namespace assay::hpl {

GridShape choose_grid(int ranks, int ranks_per_node) {
  int best = 1;
  for (int p = 2; p * p <= ranks; ++p) {
    if (ranks % p == 0 && (ranks_per_node % p == 0 || p % ranks_per_node == 0)) best = p;
  }
  return {best, ranks / best, RankOrder::kColumnMajor};
}

std::int64_t default_block(device::Backend backend, Precision precision, int ranks) {
  if (backend == device::Backend::kCpu) return 192;
  // Deep blocks make the GEMM faster, but spread the work less evenly over a grid.
  const std::int64_t on_a_grid = precision == Precision::kFp64 ? 1024 : 2048;
  return ranks == 1 ? 2 * on_a_grid : on_a_grid;
}

std::int64_t usable_bytes(cluster::World& world) {
  constexpr std::int64_t kMiB = 1 << 20;
  const bool on_gpu = world.device().backend() == device::Backend::kCuda;
  const std::int64_t libraries = on_gpu ? 768 * kMiB : 64 * kMiB;
  const std::int64_t nccl = on_gpu && world.size() > 1 ? 1536 * kMiB : 0;
  const std::int64_t own = world.device().memory_share();
  return static_cast<std::int64_t>(world.min(static_cast<double>(own - std::min(libraries + nccl, own / 2))));
}

std::int64_t required_bytes(const Problem& problem) {
  const Shape shape(problem, 0, 0);
  // The refinement and the residual test each hold x, A x and the row sums of |A|.
  const auto vectors = static_cast<std::int64_t>(2 * sizeof(double)) * (shape.columns + (2 * shape.rows));
  return variant_of(problem.precision).bytes(problem, shape) + vectors;
}

std::int64_t largest_n(Problem problem, std::int64_t bytes) {
  std::int64_t fits = 0;
  for (std::int64_t too_large = kMaxN + 1; too_large - fits > 1;) {
    problem.n = (fits + too_large) / 2;
    (required_bytes(problem) <= bytes ? fits : too_large) = problem.n;
  }
  return fits;
}

std::int64_t automatic_n(const Problem& problem, std::int64_t bytes) {
  const std::int64_t n = largest_n(problem, bytes);
  return n < problem.nb ? n : n / problem.nb * problem.nb;
}

}  // namespace assay::hpl
