// The second line of an XYZ frame, which tells the dialects apart.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/text_file.hpp"
#include "dataset/formats/reading.hpp"
#include "dataset/plausibility.hpp"

namespace assay::dataset {

/// Where the quantities stand on an atom's line.
struct XyzColumns {
  std::size_t element = 0;
  std::size_t position = 1;
  std::optional<std::size_t> force;
  std::optional<std::size_t> ghost;                       ///< A flag, or the element of a ghost whose species is X.
  std::size_t count = 4;                                  ///< Exact in extended XYZ, else the least.
  std::vector<std::pair<std::size_t, AtomArray>> others;  ///< Without values.
};

struct XyzComment {
  enum class Dialect : std::uint8_t { kPlain, kExtended, kQm9 };

  Dialect dialect = Dialect::kPlain;
  XyzColumns columns;
  FileMetadata metadata;
  std::optional<Cell> cell;
  std::optional<double> bare_number;  ///< The whole line is one number: old MD17's energy, if forces follow.
};

/// Gives the entry its name, energy label and extra keys. `lines` reports what is wrong.
XyzComment parse_xyz_comment(std::string_view line, const LineReader& lines, Entry& entry);

}  // namespace assay::dataset
