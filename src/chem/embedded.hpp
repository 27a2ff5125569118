// The files of inputs/ that are compiled into the program (cmake/EmbedInputs.cmake).
#pragma once

#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

namespace assay::chem {

struct EmbeddedFile {
  std::string_view path;  ///< Below inputs/.
  std::string_view text;
};

std::span<const EmbeddedFile> embedded_files();

inline std::string_view embedded_text(std::string_view path) {
  for (const EmbeddedFile& file : embedded_files()) {
    if (file.path == path) return file.text;
  }
  throw std::logic_error("inputs/" + std::string(path) + " is not built in");
}

}  // namespace assay::chem
