// The sweep's timed loop against a bare loop of ncclAllReduce, on one rank. They should agree within 3%.
#include <nccl.h>

#include <cstdio>
#include <vector>

#include "cluster/world.hpp"
#include "kernels/api/error.hpp"
#include "kernels/cuda/check.hpp"
#include "sweep/runner.hpp"
#include "sweep/statistics.hpp"

namespace {

using namespace assay;

constexpr int kIterations = 200;
constexpr int kRepeats = 31;

class BareLoop {
 public:
  BareLoop(device::Device& gpu, std::int64_t count)
      : send_(gpu, count),
        receive_(gpu, count),
        stream_(gpu.make_stream()),
        start_(gpu.make_event()),
        end_(gpu.make_event()) {
    if (ncclCommInitAll(&comm_, 1, &gpu.properties().ordinal) != ncclSuccess) throw RunError("NCCL did not start");
    stream_->zero(send_.data(), send_.bytes());
  }
  ~BareLoop() { ncclCommDestroy(comm_); }
  BareLoop(const BareLoop&) = delete;
  BareLoop& operator=(const BareLoop&) = delete;

  double seconds(std::int64_t count) {
    cudaStream_t queue = kernels::cuda::native(*stream_);
    stream_->record(*start_);
    for (int i = 0; i < kIterations; ++i) {
      ncclAllReduce(send_.data(), receive_.data(), count, ncclFloat, ncclSum, comm_, queue);
    }
    stream_->record(*end_);
    return end_->seconds_since(*start_) / kIterations;
  }

 private:
  device::Buffer<float> send_;
  device::Buffer<float> receive_;
  std::unique_ptr<kernels::Stream> stream_;
  std::unique_ptr<kernels::Event> start_;
  std::unique_ptr<kernels::Event> end_;
  ncclComm_t comm_ = nullptr;
};

}  // namespace

int main() {
  if (const auto cuda = device::probe_cuda(); cuda.devices == 0) {
    std::printf("Skipped: %s\n", cuda.why_none.c_str());
    return 0;
  }
  cluster::World world;
  world.place(cluster::parse_device_choice("cuda"));
  const auto group = world.open_collectives();
  const std::vector<std::int64_t> sizes = {1 << 10, 1 << 20, 1 << 24, 1 << 27};
  BareLoop bare(world.device(), sizes.back() / 4);
  std::printf("%s, medians of %d loops of %d\n%10s %10s %10s %8s\n", world.device().name().c_str(), kRepeats,
              kIterations, "bytes", "bare us", "sweep us", "excess");
  for (const std::int64_t bytes : sizes) {
    sweep::Runner runner(world.device(), bytes, {.iterations = kIterations});
    sweep::Operation operation;
    operation.resize(bytes);
    std::vector<double> bare_seconds;
    std::vector<double> sweep_seconds;
    for (int repeat = 0; repeat < kRepeats; ++repeat) {
      bare_seconds.push_back(bare.seconds(operation.count));
      sweep_seconds.push_back(runner.time_loop(*group, operation));
    }
    const double bare_us = 1e6 * sweep::percentile(bare_seconds, 0.5);
    const double sweep_us = 1e6 * sweep::percentile(sweep_seconds, 0.5);
    std::printf("%10ld %10.3f %10.3f %+7.1f%%\n", bytes, bare_us, sweep_us, 100 * (sweep_us / bare_us - 1));
  }
}
