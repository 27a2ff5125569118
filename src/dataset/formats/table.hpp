// The input formats, and how each is told from the others.
#pragma once

#include <iosfwd>
#include <string>
#include <string_view>
#include <vector>

#include "base/file.hpp"
#include "dataset/formats/reading.hpp"

namespace assay::dataset {

/// The start of a file.
struct FileHead {
  FileHead(std::string_view start, std::string file_name);

  std::string_view bytes;
  std::string name;
  std::string ending;              ///< In lower case, without that of a compression.
  std::vector<std::string> lines;  ///< As UTF-8, trimmed and in lower case.
};

/// A format has one of the two readers: text is read once from front to back, the others need a file to seek in.
struct InputFormat {
  std::string_view name;
  std::string_view endings;  ///< Those that no other kind of file has, each followed by a blank.
  bool (*recognises)(const FileHead&);
  void (*read_text)(std::istream&, Reading&);
  void (*read_file)(const Path&, Reading&);
};

const InputFormat& format_named(std::string_view name);

/// Null if the content is in none of the formats.
const InputFormat* format_by_content(const FileHead& head);
const InputFormat* format_by_ending(const FileHead& head);

/// The reader for a file that must be read: that of its content, or else one that can say what is wrong with the text.
/// Throws InputError for an unknown binary file.
const InputFormat& format_to_read(const FileHead& head);

}  // namespace assay::dataset
