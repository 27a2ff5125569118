#include "kernels/cuda/dft/launcher.hpp"

#include <cstring>

#include "kernels/api/activity.hpp"
#include "kernels/api/dft.hpp"
#include "kernels/api/error.hpp"
#include "kernels/math/boys.hpp"

namespace assay::kernels::dft::on_cuda {

Launcher::Launcher(Stream& stream)
    : stream_(stream),
      host_ring_(allocate_pinned<std::byte>(kRingBytes)),
      device_ring_(allocate<std::byte>(kRingBytes)) {
  for (cudaStream_t& side : sides_) check(cudaStreamCreateWithFlags(&side, cudaStreamNonBlocking), "cudaStreamCreate");
  for (cudaEvent_t& event : half_done_)
    check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "cudaEventCreate");
  check(cudaEventCreateWithFlags(&marker_, cudaEventDisableTiming), "cudaEventCreate");
}

Launcher::~Launcher() {
  cudaEventDestroy(marker_);
  for (cudaEvent_t event : half_done_) cudaEventDestroy(event);
  for (cudaStream_t side : sides_) cudaStreamDestroy(side);
}

const void* Launcher::upload_bytes(const void* data, std::size_t bytes) {
  constexpr std::size_t kHalf = kRingBytes / 2;
  constexpr std::size_t kAlignment = 256;
  if (bytes >= kHalf - kAlignment) throw RunError("a list of DFT tasks is too long for its buffer");
  const std::size_t padded = (bytes + kAlignment - 1) / kAlignment * kAlignment;
  if (const std::size_t half = used_ / kHalf; used_ + padded >= (half + 1) * kHalf) {
    check(cudaEventRecord(half_done_.at(half), stream()), "cudaEventRecord");
    const Waiting waiting("cudaEventSynchronize", Waiting::For::kDevice);
    check(cudaEventSynchronize(half_done_.at(1 - half)), "cudaEventSynchronize");
    used_ = (1 - half) * kHalf;
  }
  std::byte* on_device = device_ring_.get() + used_;
  std::memcpy(host_ring_.get() + used_, data, bytes);
  stream_.copy(on_device, host_ring_.get() + used_, static_cast<std::int64_t>(bytes));
  used_ += padded;
  return on_device;
}

void Launcher::fork() {
  check(cudaEventRecord(marker_, stream()), "cudaEventRecord");
  for (cudaStream_t side : sides_) check(cudaStreamWaitEvent(side, marker_), "cudaStreamWaitEvent");
}

void Launcher::join() {
  for (cudaStream_t side : sides_) {
    check(cudaEventRecord(marker_, side), "cudaEventRecord");
    check(cudaStreamWaitEvent(stream(), marker_), "cudaStreamWaitEvent");
  }
}

Kernels make_kernels(Stream& stream) {
  const auto launcher = std::make_shared<Launcher>(stream);
  const auto on_host = std::make_unique<IntegralTables>();
  const std::shared_ptr<IntegralTables> tables = allocate<IntegralTables>(1);
  stream.copy(tables.get(), on_host.get(), sizeof(IntegralTables));
  stream.synchronize();
  return {make_matrix_kernels(launcher), make_integral_kernels(launcher, tables), make_grid_kernels(launcher),
          make_exchange_kernels(launcher, tables),
          has_split_halves() ? make_rounded_exchange_kernels(launcher) : nullptr};
}

}  // namespace assay::kernels::dft::on_cuda
