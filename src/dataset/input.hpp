// Molecules from files and folders in any of the supported formats, which are told apart by content.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/file.hpp"
#include "dataset/entry.hpp"
#include "dataset/formats/reading.hpp"

namespace assay::dataset {

/// Stands for inputs/samples/small_molecules.xyz, which is compiled in.
inline constexpr const char* kBuiltInSamples = "builtin:samples";

/// The files that `paths` name: a folder's in name order, without `output`. An unfinished run counts as the result
/// file that it will become, and "-" as standard input. Throws InputError for a path that cannot be read or that is the
/// output itself.
std::vector<std::string> list_inputs(const std::vector<std::string>& paths, const Path& output, const Warn& warn);

/// Streams the molecules of listed files to `sink`. Throws InputError at the first fault.
void read_inputs(const std::vector<std::string>& files, const ReadOptions& options, const EntrySink& sink);

/// Throws InputError if one of the listed files is a pipe. `reason` names the option that cannot do with one.
void require_rereadable(const std::vector<std::string>& files, std::string_view reason);

/// The settings of a result file or an unfinished run; nothing for any other input.
std::optional<Settings> settings_of(const std::string& file);

/// The folders of parts that are removed when the result file or unfinished run is discarded.
std::vector<Path> parts_owned_by(const Path& output);

}  // namespace assay::dataset
