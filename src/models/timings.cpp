#include "models/timings.hpp"

#include <algorithm>
#include <cmath>

namespace assay::models {
namespace {

constexpr double kBinsPerE = 1000;

}  // namespace

void Timings::add(double seconds) {
  Timings one;
  one.bins_[static_cast<int>(std::lround(kBinsPerE * std::log(std::max(seconds, 1e-9))))] = one.count_ = 1;
  one.total_ = one.min_ = one.max_ = seconds;
  add(one);
}

void Timings::add(const Timings& other) {
  if (other.count_ == 0) return;
  for (const auto& [bin, count] : other.bins_) bins_[bin] += count;
  min_ = count_ == 0 ? other.min_ : std::min(min_, other.min_);
  max_ = std::max(max_, other.max_);
  count_ += other.count_;
  total_ += other.total_;
}

double Timings::percentile(double fraction) const {
  double missing = fraction * static_cast<double>(count_) - 1e-9;
  for (const auto& [bin, count] : bins_) {
    missing -= static_cast<double>(count);
    if (missing <= 0) return std::clamp(std::exp(bin / kBinsPerE), min_, max_);
  }
  return max_;
}

Spread Timings::spread() const {
  if (count_ == 0) return {};
  return {.mean = total_ / static_cast<double>(count_),
          .median = percentile(0.5),
          .p90 = percentile(0.9),
          .p95 = percentile(0.95),
          .p99 = percentile(0.99),
          .min = min_,
          .max = max_};
}

void Timings::pack(std::vector<double>& numbers) const {
  numbers.insert(numbers.end(), {total_, min_, max_, static_cast<double>(bins_.size())});
  for (const auto& [bin, count] : bins_)
    numbers.insert(numbers.end(), {static_cast<double>(bin), static_cast<double>(count)});
}

Timings Timings::unpack(std::span<const double>& numbers) {
  const auto next = [&] {
    const double number = numbers.front();
    numbers = numbers.subspan(1);
    return number;
  };
  Timings timings;
  timings.total_ = next();
  timings.min_ = next();
  timings.max_ = next();
  for (auto bins = static_cast<std::int64_t>(next()); bins > 0; --bins) {
    const auto bin = static_cast<int>(next());
    timings.count_ += timings.bins_[bin] = static_cast<std::int64_t>(next());
  }
  return timings;
}

}  // namespace assay::models
