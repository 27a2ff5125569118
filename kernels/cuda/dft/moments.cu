// From Hermite Gaussians to auxiliary primitives. A warp keeps one bundle's moments in registers while its lanes run
// through a slice of Hermite Gaussians.
#include "kernels/cuda/dft/coulomb.cuh"
#include "kernels/math/exact_sum.hpp"

namespace assay::kernels::dft::on_cuda {
namespace {

constexpr int kWarps = 4;

/// The kernel for the rare high classes is slow in each step and has few bundles, so its slices are short.
template <typename L>
constexpr int kSliceGaussians = std::is_same_v<L, Fixed<L::kMost>> ? 1024 : 2 * kWarp;

template <typename Real, typename Order, typename L>
__global__ void __launch_bounds__(kWarps* kWarp)
    bundle_moments(const Interaction* __restrict__ tasks, const IntegralTables* __restrict__ tables, Order order, L l) {
  constexpr int kBundle = std::is_same_v<L, Fixed<L::kMost>> ? bundle_size(L::kMost) : bundle_size(0);
  const Interaction& task = tasks[blockIdx.y];
  const HermiteClass members = task.gaussians.classes[order.value()];
  const int count = members.count_at(task.level);
  const int bundles = task.bundle_count(l.value());
  const int item = static_cast<int>(blockIdx.x) * kWarps + warp_index();
  if (bundles == 0 || item / bundles * kSliceGaussians<L> >= count) return;
  const int first = item / bundles * kSliceGaussians<L>;
  const AuxRun bundle = task.aux.bundles[task.aux.bundle_ranges[l.value()] + item % bundles];
  const AuxPrimitive* primitives = task.aux.primitives;
  const HermiteGaussian* gaussians = task.gaussians.gaussians + members.first;
  const Real* density = reinterpret_cast<const Real*>(task.gaussians.density) + members.offset;

  Real moments[kBundle][monomials_of_degree(L::kMost)] = {};
  for (int n = first + lane_index(); n < min(count, first + kSliceGaussians<L>); n += kWarp) {
    add_moments(*tables, order, l, read_gaussian(gaussians + n), density + n, members.count, bundle, primitives,
                moments);
  }

  double* out = task.aux.moments + bundle.first_monomial;
#pragma unroll
  for (int member = 0; member < kBundle; ++member) {
    if (member >= bundle.count) break;
    const double strength = primitives[bundle.first_primitive + member].strength;
    const int monomials = monomials_of_degree(l.value());
#pragma unroll
    for (int monomial = 0; monomial < monomials; monomial += 3) {
      const Real* three = moments[member] + monomial;
      const double sum = warp_sum_by_octet(
          {three[0], monomial + 1 < monomials ? three[1] : 0, monomial + 2 < monomials ? three[2] : 0});
      if (octet_axis() >= 0 && monomial + octet_axis() < monomials) {
        add_exact<Resolution::kMoment>(out[member * monomials + monomial + octet_axis()], strength * sum);
      }
    }
  }
}

}  // namespace

template <typename Real>
void add_moments_on(Launcher& launcher, const IntegralTables* tables, std::span<const Interaction> tasks) {
  int launches = 0;
  for_each_class<Real>(launcher, tasks, [&](const Batch<Interaction>& batch, auto order, auto l) {
    const std::int64_t warps = batch.largest([&](const Interaction& task) {
      return std::int64_t{task.bundle_count(l.value())} *
             blocks_for(task.gaussian_count(order.value()), kSliceGaussians<decltype(l)>);
    });
    if (warps == 0) return;
    bundle_moments<Real><<<batch.grid(blocks_for(warps, kWarps)), kWarps * kWarp, 0, launcher.side(launches++)>>>(
        batch.on_device, tables, order, l);
  });
}

template void add_moments_on<float>(Launcher&, const IntegralTables*, std::span<const Interaction>);
template void add_moments_on<double>(Launcher&, const IntegralTables*, std::span<const Interaction>);

}  // namespace assay::kernels::dft::on_cuda
