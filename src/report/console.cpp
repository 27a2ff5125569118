#include "report/console.hpp"

#include <fmt/core.h>

#include <array>
#include <cerrno>
#include <cmath>
#include <cstdio>
#include <system_error>

#include "kernels/api/error.hpp"

namespace assay::report {
namespace {

bool write(std::FILE* stream, std::string_view text) {
  return std::fwrite(text.data(), 1, text.size(), stream) == text.size() && std::fflush(stream) == 0;
}

}  // namespace

void Console::print(std::string_view text) const {
  // A reader that has left, as `head` does, is no reason to give up the work and its files.
  if (is_root_ && !write(stdout, text) && errno != EPIPE) {
    throw RunError("cannot write to standard output: " + std::generic_category().message(errno));
  }
}

void Console::progress(std::string_view line) const {
  if (is_root_ && !quiet_) write(stderr, fmt::format("{}\n", line));
}

void Console::warn(std::string_view line) const {
  if (is_root_) write(stderr, fmt::format("assay: warning: {}\n", line));
}

std::string format_bytes(std::int64_t bytes) {
  constexpr std::array kUnits = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  if (bytes < 1024) return fmt::format("{} B", bytes);
  double value = static_cast<double>(bytes) / 1024;
  std::size_t unit = 0;
  for (; value >= 1024; ++unit) value /= 1024;
  return fmt::format("{:.1f} {}", value, kUnits.at(unit));
}

std::string format_duration(double seconds) {
  if (!std::isfinite(seconds)) return "unknown";
  if (seconds < 10) return fmt::format("{:.1f} s", seconds);
  const auto whole = std::llround(seconds);
  if (whole < 60) return fmt::format("{} s", whole);
  if (whole < 3600) return fmt::format("{} min {:02} s", whole / 60, whole % 60);
  return fmt::format("{} h {:02} min", whole / 3600, whole / 60 % 60);
}

}  // namespace assay::report
