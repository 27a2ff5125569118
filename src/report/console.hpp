// Text for the user: results on standard output, progress and warnings on standard error.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace assay::report {

/// Every rank may call these; only rank 0 prints. Each call is flushed.
class Console {
 public:
  Console(bool is_root, bool quiet) : is_root_(is_root), quiet_(quiet) {}

  /// A result, exactly as given: the caller ends its lines.
  void print(std::string_view text) const;

  /// One line of progress, unless --quiet.
  void progress(std::string_view line) const;

  /// One line, after "assay: warning: ".
  void warn(std::string_view line) const;

 private:
  bool is_root_;
  bool quiet_;
};

/// "79.2 GiB".
std::string format_bytes(std::int64_t bytes);

/// "12 s", "3 min 20 s", "4 h 05 min".
std::string format_duration(double seconds);

}  // namespace assay::report
