// The loads that move data: within the device, to and from the host, and patterns over most of the memory.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>

#include "health/loads.hpp"

namespace assay::health {
namespace {

using kernels::WordPattern;

constexpr std::int64_t kMiB = 1 << 20;
constexpr int kCopiesPerStep = 4;

double copy_seconds(Rig& rig, void* to, const void* from, std::int64_t bytes) {
  return rig.time([&] {
    for (int i = 0; i < kCopiesPerStep; ++i) rig.stream().copy(to, from, bytes);
  });
}

/// Each step has new data, so a copy that does nothing is found.
class BandwidthLoad final : public Load {
 public:
  BandwidthLoad(Rig& rig, std::int64_t bytes)
      : rig_(rig), from_(rig.device(), bytes / 8), to_(rig.device(), bytes / 8) {}

  Step step() override {
    ++pattern_.seed;
    rig_.kernels().write_pattern(words_of(from_), pattern_);
    Step step{.seconds = copy_seconds(rig_, to_.data(), from_.data(), to_.bytes()),
              .work = 2e-9 * kCopiesPerStep * static_cast<double>(to_.bytes())};
    rig_.compare(words_of(to_), pattern_, step);
    return step;
  }

  [[nodiscard]] std::string shape() const override { return fmt::format("{} MiB", to_.bytes() / kMiB); }

 private:
  Rig& rig_;
  WordBuffer from_;
  WordBuffer to_;
  WordPattern pattern_;
};

/// New data goes to the host and back, and one of the two ways is timed.
class HostTransferLoad final : public Load {
 public:
  HostTransferLoad(Rig& rig, bool times_upload)
      : rig_(rig), times_upload_(times_upload), on_device_(rig.device(), kWords), on_host_(rig.device(), kWords) {}

  Step step() override {
    ++pattern_.seed;
    rig_.kernels().write_pattern(words_of(on_device_), pattern_);
    const double down = copy_seconds(rig_, on_host_.data(), on_device_.data(), on_host_.bytes());
    rig_.stream().zero(on_device_.data(), on_device_.bytes());
    const double up = copy_seconds(rig_, on_device_.data(), on_host_.data(), on_host_.bytes());
    Step step{.seconds = times_upload_ ? up : down,
              .work = 1e-9 * kCopiesPerStep * static_cast<double>(on_host_.bytes())};
    rig_.compare(words_of(on_device_), pattern_, step);
    return step;
  }

  [[nodiscard]] std::string shape() const override { return fmt::format("{} MiB", on_host_.bytes() / kMiB); }

 private:
  static constexpr std::int64_t kWords = 128 * kMiB / 8;

  Rig& rig_;
  bool times_upload_;
  WordBuffer on_device_;
  device::PinnedBuffer<std::uint64_t> on_host_;
  WordPattern pattern_;
};

/// A step writes one pattern everywhere before it reads any of it, which finds addresses that alias, and then does the
/// same with its complement, so that every cell has held both values.
class PatternLoad final : public Load {
 public:
  explicit PatternLoad(Rig& rig) : rig_(rig) {
    const std::int64_t room = rig.device().memory_share();
    const std::int64_t wanted = rig.on_gpu() ? room - std::max(room / 25, 512 * kMiB) : 16 * kMiB;
    for (std::int64_t piece = 4096 * kMiB; piece >= 16 * kMiB;) {
      if (bytes_ + piece > wanted || !take(piece)) piece /= 2;
    }
    if (bytes_ == 0) throw OutOfMemory("no memory is free");
  }

  Step step() override {
    using enum WordPattern::Kind;
    constexpr std::array kPatternKinds = {kRandom, kAddress, kCheckerboard, kSolid, kWalkingBit};
    WordPattern pattern{.kind = kPatternKinds[steps_ % kPatternKinds.size()], .seed = steps_};
    ++steps_;
    Step step{.work = 4e-9 * static_cast<double>(bytes_)};
    step.seconds = rig_.time([&] {
      for (const bool inverted : {false, true}) {
        pattern.inverted = inverted;
        for_each_piece(pattern, [&](kernels::Words words) { rig_.kernels().write_pattern(words, pattern); });
        for_each_piece(pattern, [&](kernels::Words words) { rig_.compare(words, pattern, step); });
      }
    });
    return step;
  }

  [[nodiscard]] std::string shape() const override {
    if (!rig_.on_gpu()) return fmt::format("{} MiB", bytes_ / kMiB);
    return fmt::format("{}% of the memory", 100 * bytes_ / rig_.device().total_memory());
  }

 private:
  bool take(std::int64_t bytes) {
    try {
      pieces_.emplace_back(rig_.device(), bytes / 8);
    } catch (const OutOfMemory&) {
      return false;
    }
    bytes_ += bytes;
    return true;
  }

  template <typename Visit>
  void for_each_piece(WordPattern& pattern, Visit visit) {
    pattern.first = 0;
    for (WordBuffer& piece : pieces_) {
      visit(words_of(piece));
      pattern.first += piece.size();
    }
  }

  Rig& rig_;
  std::vector<WordBuffer> pieces_;
  std::int64_t bytes_ = 0;
  std::uint64_t steps_ = 0;
};

std::unique_ptr<Load> make_transfer_load(Rig& rig, bool times_upload) {
  if (!rig.on_gpu()) throw Unavailable("the CPU backend has no link to a host");
  return std::make_unique<HostTransferLoad>(rig, times_upload);
}

}  // namespace

std::unique_ptr<Load> make_bandwidth_load(Rig& rig) {
  const auto part = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(rig.nominal_bytes() / 16)));
  return std::make_unique<BandwidthLoad>(rig, rig.on_gpu() ? std::min(part, 4096 * kMiB) : 8 * kMiB);
}

std::unique_ptr<Load> make_upload_load(Rig& rig) { return make_transfer_load(rig, true); }

std::unique_ptr<Load> make_download_load(Rig& rig) { return make_transfer_load(rig, false); }

std::unique_ptr<Load> make_pattern_load(Rig& rig) { return std::make_unique<PatternLoad>(rig); }

}  // namespace assay::health
