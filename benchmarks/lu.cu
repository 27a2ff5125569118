// Our LU, cuSOLVER's at the same N, and the DGEMM rate that the card holds. Usage: bench_lu [N]
#include <cusolverDn.h>

#include <algorithm>
#include <cstdio>
#include <exception>
#include <string>
#include <vector>

#include "device/buffer.hpp"
#include "hpl/arena.hpp"
#include "hpl/sizing.hpp"
#include "hpl/solver.hpp"
#include "kernels/api/error.hpp"
#include "kernels/cuda/check.hpp"

namespace assay {
namespace {

using kernels::MatrixView;
using kernels::cuda::check;

constexpr double kTera = 1e12;

double device_seconds(device::Device& device, kernels::Stream& stream, const auto& work) {
  const auto begin = device.make_event();
  const auto end = device.make_event();
  stream.record(*begin);
  work();
  stream.record(*end);
  return end->seconds_since(*begin);
}

MatrixView<double> fill_randomly(hpl::KernelStream& kernel_stream, double* data, std::int64_t rows,
                                 std::int64_t columns) {
  const MatrixView<double> matrix{data, rows, columns, columns};
  kernel_stream.generator().generate({rows, 0}, {}, matrix);
  return matrix;
}

/// The factorisation alone: cuSOLVER is not charged for a solve.
double cusolver_seconds(device::Device& device, hpl::KernelStream& kernel_stream, std::int64_t n) {
  cusolverDnHandle_t raw = nullptr;
  check(cusolverDnCreate(&raw), "cusolverDnCreate");
  const std::unique_ptr<cusolverDnContext, decltype(&cusolverDnDestroy)> handle(raw, cusolverDnDestroy);
  check(cusolverDnSetStream(raw, kernels::cuda::native(kernel_stream.stream())), "cusolverDnSetStream");
  device::Buffer<double> matrix(device, n * n);
  device::Buffer<std::int64_t> pivots(device, n);
  device::Buffer<int> info(device, 1);
  std::size_t device_bytes = 0;
  std::size_t host_bytes = 0;
  check(cusolverDnXgetrf_bufferSize(raw, nullptr, n, n, CUDA_R_64F, matrix.data(), n, CUDA_R_64F, &device_bytes,
                                    &host_bytes),
        "cusolverDnXgetrf_bufferSize");
  device::Buffer<std::byte> workspace(device, static_cast<std::int64_t>(device_bytes));
  std::vector<std::byte> host_workspace(host_bytes);
  fill_randomly(kernel_stream, matrix.data(), n, n);
  const double seconds = device_seconds(device, kernel_stream.stream(), [&] {
    check(cusolverDnXgetrf(raw, nullptr, n, n, CUDA_R_64F, matrix.data(), n, pivots.data(), CUDA_R_64F,
                           workspace.data(), device_bytes, host_workspace.data(), host_bytes, info.data()),
          "cusolverDnXgetrf");
  });
  if (device::to_host(kernel_stream.stream(), info).front() != 0) throw RunError("cusolverDnXgetrf met a zero pivot");
  return seconds;
}

double sustained_dgemm_flops(device::Device& device, hpl::KernelStream& kernel_stream, std::int64_t n,
                             std::int64_t depth) {
  constexpr double kHoldSeconds = 4;
  device::Buffer<double> memory(device, n * (n + (2 * depth)));
  const MatrixView<double> all = fill_randomly(kernel_stream, memory.data(), n + (2 * depth), n);
  const MatrixView<double> factor = all.row_range(0, depth);
  const MatrixView<double> other = all.row_range(depth, 2 * depth);
  const auto update = [&] { kernel_stream.algebra().update(factor, other, all.rows_from(2 * depth)); };
  update();
  double seconds = 0;
  double flops = 0;
  while (seconds < kHoldSeconds) {
    seconds += device_seconds(device, kernel_stream.stream(), update);
    flops += 2.0 * static_cast<double>(n * n * depth);
  }
  return flops / seconds;
}

int compare(std::int64_t n) {
  if (const device::CudaSupport cuda = device::probe_cuda(); cuda.devices == 0) {
    std::printf("Skipped: %s\n", cuda.why_none.c_str());
    return 0;
  }
  cluster::World world;
  world.place({.kind = cluster::DeviceChoice::Kind::kCuda, .ordinals = {}});
  device::Device& device = world.device();
  hpl::Problem problem{.n = n, .nb = hpl::default_block(device.backend(), hpl::Precision::kFp64, 1)};
  if (n == 0) problem.n = hpl::automatic_n(problem, hpl::usable_bytes(world) / 10 * 9);

  const hpl::Outcome ours = hpl::Solver(world).solve(problem);
  hpl::KernelStream kernel_stream(device, device::Priority::kNormal);
  const double dgemm =
      sustained_dgemm_flops(device, kernel_stream, std::min<std::int64_t>(problem.n / 2, 32768), problem.nb);
  cusolver_seconds(device, kernel_stream, std::min<std::int64_t>(problem.n, 8192));
  const double theirs = cusolver_seconds(device, kernel_stream, problem.n);

  std::printf("LU in FP64 on %s, N = %ld, NB = %ld\n", device.name().c_str(), problem.n, problem.nb);
  std::printf("  assay hpl         %6.2f TFLOPS  residual %.4f, %s\n", problem.flops() / ours.seconds / kTera,
              ours.accuracy.residual, ours.passed ? "PASSED" : "FAILED");
  std::printf("  cusolverDnXgetrf  %6.2f TFLOPS\n", problem.flops() / theirs / kTera);
  std::printf("  sustained DGEMM   %6.2f TFLOPS  k = NB\n", dgemm / kTera);
  std::printf("  assay / cuSOLVER  %6.2f\n", theirs / ours.seconds);
  return ours.passed ? 0 : 1;
}

}  // namespace
}  // namespace assay

int main(int argc, char** argv) {
  try {
    return assay::compare(argc > 1 ? std::stoll(argv[1]) : 0);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "bench_lu: %s\n", error.what());
    return 3;
  }
}
