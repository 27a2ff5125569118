// Files that a reader sees either whole or not at all.
#pragma once

#include <string>
#include <string_view>

namespace assay::report {

/// A pipe, a device or a link such as /dev/stdout: it cannot be replaced, so it should be written only once.
bool is_written_through(const std::string& path);

/// Replaces the file in one step. Throws RunError.
void replace_file(const std::string& path, std::string_view text);

/// Throws InputError unless a file can be written at `path`. Leaves an existing one as it is.
void require_writable(const std::string& path);

}  // namespace assay::report
