#include <vector>

#include "kernels/cuda/dft/coulomb.cuh"
#include "kernels/math/cavity_solver.hpp"
#include "kernels/math/external_potential.hpp"

namespace assay::kernels::dft::on_cuda {
namespace {

constexpr int kParts = 16;

/// Reading a Source takes longer than a pair's arithmetic, so a lane has two points where its registers allow.
template <typename Pairs>
constexpr int kLanePoints = sizeof(typename Pairs::Source) <= 64 ? 2 : 1;

/// A warp has one part of the pairs of the block's points.
template <typename Task, typename Pairs>
__global__ void __launch_bounds__(kParts* kWarp, sizeof(typename Pairs::Source) <= 32 ? 2 : 1)
    sum_pairs(const Task* __restrict__ tasks, const Pairs pairs) {
  using Source = typename Pairs::Source;
  constexpr int kPoints = kLanePoints<Pairs>;
  constexpr int kSourcesAtOnce = sizeof(Source) <= 32 ? 16 : 8;
  const Task& task = tasks[blockIdx.y];
  const int count = task.cavity.point_count;
  const int first_point = static_cast<int>(blockIdx.x) * kPoints * kWarp;
  if (first_point >= count || !pairs.is_needed(task)) return;
  __shared__ Source staged[kParts][kSourcesAtOnce];
  __shared__ typename Pairs::Sums of_parts[kParts][kPoints * kWarp];
  const int part = warp_index();
  const Source* sources = SourceItems<Pairs>::of(task.cavity);
  const auto source_at = [&](int first) {
    return lane_index() < kSourcesAtOnce && first + lane_index() < count ? sources[first + lane_index()] : Source{};
  };
  Source own[kPoints];
#pragma unroll
  for (int p = 0; p < kPoints; ++p) own[p] = sources[min(first_point + p * kWarp + lane_index(), count - 1)];
  typename Pairs::Sums sums[kPoints] = {};
  Source next = source_at(part * kSourcesAtOnce);
  for (int first = part * kSourcesAtOnce; first < count; first += kParts * kSourcesAtOnce) {
    __syncwarp();
    if (lane_index() < kSourcesAtOnce) staged[part][lane_index()] = next;
    __syncwarp();
    next = source_at(first + kParts * kSourcesAtOnce);
    unsigned near[kPoints] = {};
#pragma unroll
    for (int n = 0; n < kSourcesAtOnce * kPoints; ++n) {
      const int p = n % kPoints;
      if (!pairs.template add<false>(own[p], staged[part][n / kPoints], sums[p])) near[p] |= 1U << (n / kPoints);
    }
#pragma unroll
    for (int p = 0; p < kPoints; ++p) {
      for (; near[p] != 0; near[p] &= near[p] - 1)
        pairs.template add<true>(own[p], staged[part][__ffs(static_cast<int>(near[p])) - 1], sums[p]);
    }
  }
#pragma unroll
  for (int p = 0; p < kPoints; ++p) of_parts[part][p * kWarp + lane_index()] = sums[p];
  __syncthreads();
  const auto thread = static_cast<int>(threadIdx.x);
  if (thread >= kPoints * kWarp || first_point + thread >= count) return;
  typename Pairs::Sums total{};
  for (const auto& of_part : of_parts) {
    for (std::size_t n = 0; n < total.size(); ++n) total[n] += of_part[thread][n];
  }
  pairs.finish(task, first_point + thread, total);
}

struct WholeBlock {
  static constexpr int kSize = 1024;
  int lane = static_cast<int>(threadIdx.x);

  [[nodiscard]] __device__ static double sum(double value) {
    __shared__ double of_warps[kSize / kWarp];
    value = warp_sum(value);
    __syncthreads();
    if (lane_index() == 0) of_warps[threadIdx.x / kWarp] = value;
    __syncthreads();
    return warp_sum(of_warps[lane_index()]);
  }
};

/// A block has one side of a task, and marks the progress that it has made among `seen`.
__global__ void __launch_bounds__(WholeBlock::kSize)
    iterate(const CavitySolve* tasks, CavityMatrix matrix, CavityStep step, bool* seen) {
  const CavitySolve task = tasks[blockIdx.y];
  const auto side = static_cast<int>(blockIdx.x);
  if (side >= task.sides) return;
  const CavityProgress progress = iterate_cavity(task, matrix, side, step, WholeBlock{});
  if (seen != nullptr && threadIdx.x == 0) seen[static_cast<int>(progress)] = true;
}

constexpr std::size_t kKindsOfProgress = static_cast<std::size_t>(CavityProgress::kEnded) + 1;
constexpr auto kPointsOf = [](const auto& task) { return task.cavity.point_count; };

class CudaEnvironment final : public EnvironmentKernels {
 public:
  explicit CudaEnvironment(Stream& stream) : launcher_(stream), tables_(allocate<IntegralTables>(1)) {
    const auto on_host = std::make_unique<IntegralTables>();
    stream.copy(tables_.get(), on_host.get(), sizeof(IntegralTables));
    stream.synchronize();
  }

  void add_field(std::span<const FieldMatrix> tasks) override { for_each_item(launcher_, tasks, FieldMatrixItems{}); }
  void add_field_gradient(std::span<const FieldGradient> tasks) override { run<FieldGradientItems>(tasks); }
  void nuclear_potential(std::span<const NuclearPotential> tasks) override { run<NuclearPotentialItems>(tasks); }
  void sum(std::span<const VectorSum> tasks) override { for_each_item(launcher_, tasks, VectorSumItems{}); }

  void solve(CavityMatrix matrix, std::span<const CavitySolve> tasks) override {
    constexpr int kIterationsBetweenLooks = 4;
    launcher_.in_batches(tasks, kPointsOf, [&](const Batch<CavitySolve>& batch) {
      const std::span seen(seen_.get(), kKindsOfProgress);
      CavityProgress progress{};
      for (CavityStep step{}; progress != CavityProgress::kEnded;) {
        std::ranges::fill(seen, false);
        for (int left = kIterationsBetweenLooks; left-- > 0; ++step.iteration) {
          with_cavity_product(tables_.get(), matrix, step, [&](const auto& pairs) { run_pairs(batch, pairs); });
          iterate<<<batch.grid(2), WholeBlock::kSize, 0, launcher_.stream()>>>(batch.on_device, matrix, step,
                                                                               left == 0 ? seen.data() : nullptr);
        }
        check_launch("the iteration on a cavity");
        launcher_.synchronize();
        progress = static_cast<CavityProgress>(std::ranges::find(seen, true) - seen.begin());
        if (progress == CavityProgress::kNeedsARound) step = {step.round + 1, 0};
      }
    });
  }

  void add_cavity_gradient(std::span<const CavityGradient> tasks) override {
    launcher_.in_batches(tasks, kPointsOf, [&](const Batch<CavityGradient>& batch) {
      run_pairs(batch, CavityGradientSums{tables_.get()});
    });
  }

  void add_charge_gradient(std::span<const ChargeGradient> tasks) override {
    std::vector<Interaction> interactions;
    interactions.reserve(tasks.size());
    for (const ChargeGradient& task : tasks) interactions.push_back(with_charges(task));
    run<ChargeSourceItems>(tasks);
    add_potentials_and_gradient_on(launcher_, tables_.get(), interactions);
    run<ChargeGradientItems>(tasks);
  }

 private:
  template <typename Items, typename Task>
  void run(std::span<const Task> tasks) {
    for_each_item(launcher_, tasks, Items{tables_.get()});
  }

  template <typename Task, typename Pairs>
  void run_pairs(const Batch<Task>& batch, const Pairs& pairs) {
    for_each_item(launcher_, batch, SourceItems<Pairs>{pairs});
    sum_pairs<<<batch.grid(blocks_for(batch.largest(kPointsOf), kLanePoints<Pairs> * kWarp)), kParts * kWarp, 0,
                launcher_.stream()>>>(batch.on_device, pairs);
    check_launch("the sums over a cavity");
  }

  Launcher launcher_;
  DeviceArray<IntegralTables> tables_;
  PinnedArray<bool> seen_ = allocate_pinned<bool>(kKindsOfProgress);
};

}  // namespace

std::unique_ptr<EnvironmentKernels> make_environment_kernels(Stream& stream) {
  return std::make_unique<CudaEnvironment>(stream);
}

}  // namespace assay::kernels::dft::on_cuda
