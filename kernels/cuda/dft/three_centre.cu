// Three-centre integrals. A warp's lanes take 32 auxiliary functions of one l through a few pairs of primitives, so
// that they read the same expansions and add to neighbouring places.
#include "kernels/cuda/dft/coulomb.cuh"
#include "kernels/cuda/dft/exchange.hpp"
#include "kernels/math/exchange.hpp"

namespace assay::kernels::dft::on_cuda {
namespace {

constexpr int kWarps = 4;

/// Pairs of a high order are few and slow, and are spread more thinly.
constexpr int pairs_per_warp(int order) { return order <= 1 ? 8 : (order == 2 ? 4 : 1); }

template <typename Order, typename L>
__global__ void __launch_bounds__(kWarps* kWarp)
    three_centre_kernel(const __grid_constant__ ThreeCentre task, const IntegralTables* __restrict__ tables,
                        Order order, L l, int first, int last) {
  const int function = first + static_cast<int>(blockIdx.y) * kWarp + lane_index();
  const int first_pair = (static_cast<int>(blockIdx.x) * kWarps + warp_index()) * pairs_per_warp(order.value());
  if (function >= last) return;
  const int last_pair = min(task.pattern.pair_counts[order.value()], first_pair + pairs_per_warp(order.value()));
  const int class_first = task.pairs.gaussians.classes[order.value()].first;
  const AuxRun run = task.functions.runs[function];
#pragma unroll 1
  for (int n = first_pair; n < last_pair; ++n) {
    add_three_centre_share(*tables, task, order, l, class_first + n, run, task.out + (function - task.first));
  }
}

}  // namespace

void add_three_centre_on(Launcher& launcher, const IntegralTables* tables, const ThreeCentre& task) {
  launcher.fork();
  int launches = 0;
  for (int l = kMaxAuxiliaryL; l >= 0; --l) {
    const int first = std::max(task.first, task.functions.ranges.at(l));
    const int last = std::min(task.last, task.functions.ranges.at(l + 1));
    for (int order = kMaxHermiteOrder; order >= 0 && first < last; --order) {
      const int pairs = task.pattern.pair_counts.at(order);
      if (pairs == 0) continue;
      const dim3 grid = {blocks_for(pairs, kWarps * pairs_per_warp(order)), blocks_for(last - first, kWarp)};
      with_class(order, l, [&](auto class_order, auto class_l) {
        three_centre_kernel<<<grid, kWarps * kWarp, 0, launcher.side(launches++)>>>(task, tables, class_order, class_l,
                                                                                    first, last);
      });
    }
  }
  check_launch("three_centre_kernel");
  launcher.join();
}

}  // namespace assay::kernels::dft::on_cuda
