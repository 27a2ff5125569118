#include "dft/device_queue.hpp"

#include <algorithm>
#include <cstring>

#include "base/round_up.hpp"
#include "device/dft_kernels.hpp"
#include "dft/terms/functional_kernels.hpp"

namespace assay::dft {
namespace {

constexpr std::int64_t kValueBytes = sizeof(double);
constexpr std::int64_t kStagingBytes = std::int64_t{16} << 20;

/// Keys of the JSON result and names of the profiler's ranges, in the order of Stage.
constexpr std::array kStageNames = {"admission",
                                    "one_electron",
                                    "metric",
                                    "factorisation",
                                    "grid_setup",
                                    "purification",
                                    "scf_algebra",
                                    "hessian_algebra",
                                    "coulomb_projection",
                                    "coulomb_fit",
                                    "coulomb_matrix",
                                    "xc_coarse_density",
                                    "xc_coarse_matrix",
                                    "xc_full_density",
                                    "xc_full_matrix",
                                    "vv10",
                                    "three_centre",
                                    "exchange_orbitals",
                                    "exchange_fit",
                                    "exchange_transform",
                                    "exchange_matrix",
                                    "exchange_occupied",
                                    "exchange_rounded",
                                    "eigensolver",
                                    "properties",
                                    "integral_gradient",
                                    "xc_gradient",
                                    "exchange_gradient",
                                    "three_centre_gradient",
                                    "solvent_setup",
                                    "solvent",
                                    "solvent_gradient",
                                    "host"};

}  // namespace

DeviceQueue::DeviceQueue(device::Device& device, const chem::Functional& functional)
    : device_(device),
      stream_(device.make_stream()),
      kernels_(device::make_dft_kernels(device, *stream_)),
      functional_(make_functional_kernels(device, *stream_, functional)) {}

DeviceQueue::DeviceQueue(device::Device& device)
    : device_(device), stream_(device.make_stream()), kernels_(device::make_dft_kernels(device, *stream_)) {}

void DeviceQueue::side_by_side(std::size_t count, const std::function<void(DeviceQueue&, std::size_t)>& work) {
  constexpr std::size_t kStreams = 3;
  const std::size_t streams = device_.backend() == device::Backend::kCuda ? std::min(count, kStreams) : 1;
  const auto hand_over = [&](DeviceQueue& from, DeviceQueue& to) {
    if (!handover_) handover_ = device_.make_event();
    from.stream_->record(*handover_);
    to.stream_->wait(*handover_);
  };
  for (std::size_t n = 0; n + 1 < streams; ++n) {
    if (n == sides_.size()) sides_.emplace_back(new DeviceQueue(device_));
    hand_over(*this, *sides_[n]);
  }
  for (std::size_t index = 0; index < count; ++index)
    work(index % streams == 0 ? *this : *sides_[index % streams - 1], index);
  for (std::size_t n = 0; n + 1 < streams; ++n) hand_over(*sides_[n], *this);
}

kernels::dft::Eigensolver& DeviceQueue::eigensolver() {
  if (!eigensolver_) eigensolver_ = device::make_eigensolver(device_, *stream_);
  return *eigensolver_;
}

kernels::dft::EnvironmentKernels& DeviceQueue::environment() {
  if (!environment_) environment_ = device::make_environment_kernels(device_, *stream_);
  return *environment_;
}

kernels::dft::PopulationKernels& DeviceQueue::populations() {
  if (!populations_) populations_ = device::make_population_kernels(device_, *stream_);
  return *populations_;
}

// Waiting for the device would leave it idle while the host plans the next molecules, so a step may fill several
// buffers.
std::byte* DeviceQueue::staging_room(std::int64_t bytes) {
  constexpr std::int64_t kMostBuffers = 4;
  if (staged_bytes_ % kStagingBytes + bytes > kStagingBytes) staged_bytes_ = round_up(staged_bytes_, kStagingBytes);
  if (staged_bytes_ == kMostBuffers * kStagingBytes) drain();
  const auto buffer = static_cast<std::size_t>(staged_bytes_ / kStagingBytes);
  if (buffer == staging_.size()) staging_.emplace_back(device_, kStagingBytes);
  std::byte* room = staging_[buffer].data() + staged_bytes_ % kStagingBytes;
  staged_bytes_ += bytes;
  return room;
}

void DeviceQueue::upload(std::byte* to, std::span<const std::byte> from) {
  for (std::int64_t done = 0; done < std::ssize(from); done += kStagingBytes) {
    const std::int64_t bytes = std::min(kStagingBytes, std::ssize(from) - done);
    std::byte* staged = staging_room(bytes);
    std::memcpy(staged, from.data() + done, bytes);
    stream_->copy(to + done, staged, bytes);
  }
}

void DeviceQueue::upload(const kernels::dft::Matrix& to, std::span<const double> from) {
  const std::int64_t line = to.size * kValueBytes;
  const auto most_rows = static_cast<int>(kStagingBytes / line);
  for (int first = 0; first < to.size; first += most_rows) {
    const int rows = std::min(most_rows, to.size - first);
    std::byte* staged = staging_room(rows * line);
    std::memcpy(staged, &std::as_bytes(from)[first * line], rows * line);
    stream_->copy_2d(&to(first, 0), to.stride() * kValueBytes, staged, line, line, rows);
  }
}

void DeviceQueue::download(std::span<std::byte> to, const void* from) {
  for (std::int64_t done = 0; done < std::ssize(to); done += kStagingBytes) {
    const std::int64_t bytes = std::min(kStagingBytes, std::ssize(to) - done);
    std::byte* staged = staging_room(bytes);
    stream_->copy(staged, static_cast<const std::byte*>(from) + done, bytes);
    downloads_.push_back({to.subspan(done, bytes), staged});
  }
}

void DeviceQueue::download(std::span<double> to, const kernels::dft::Matrix& from) {
  const std::int64_t line = from.size * kValueBytes;
  const auto most_rows = static_cast<int>(kStagingBytes / line);
  const auto all_rows = static_cast<int>(to.size() / from.size);
  for (int first = 0; first < all_rows; first += most_rows) {
    const int rows = std::min(most_rows, all_rows - first);
    std::byte* staged = staging_room(rows * line);
    stream_->copy_2d(staged, line, &from(first, 0), from.stride() * kValueBytes, line, rows);
    downloads_.push_back({std::as_writable_bytes(to).subspan(first * line, rows * line), staged});
  }
}

void DeviceQueue::drain() {
  stream_->synchronize();
  for (const Download& download : downloads_)
    std::memcpy(download.to.data(), download.staged, download.to.size_bytes());
  downloads_.clear();
  staged_bytes_ = 0;
}

void DeviceQueue::enter(Stage stage) {
  if (!functional_) return;  // The main queue's stages stand for those beside it.
  if (!marked_stages_.empty() && marked_stages_.back() == stage) return;
  if (marks_.size() == marked_stages_.size()) marks_.push_back(device_.make_event());
  stream_->record(*marks_[marked_stages_.size()]);
  marked_stages_.push_back(stage);
  stage_range_.reset();
  if (stage != Stage::kHost) stage_range_.emplace(kStageNames.at(static_cast<std::size_t>(stage)));
}

void DeviceQueue::finish() {
  enter(Stage::kHost);
  drain();
  const std::size_t last = marked_stages_.size() - 1;
  for (std::size_t n = 0; n < last; ++n) {
    seconds_.at(static_cast<int>(marked_stages_[n])) += marks_[n + 1]->seconds_since(*marks_[n]);
  }
  std::swap(marks_.front(), marks_[last]);
  marked_stages_ = {Stage::kHost};
}

std::vector<std::pair<std::string, double>> DeviceQueue::stage_seconds() const {
  static_assert(kStageNames.size() == std::tuple_size_v<decltype(seconds_)>);
  std::vector<std::pair<std::string, double>> stages;
  stages.reserve(seconds_.size());
  for (std::size_t n = 0; n < seconds_.size(); ++n) stages.emplace_back(kStageNames.at(n), seconds_.at(n));
  return stages;
}

}  // namespace assay::dft
