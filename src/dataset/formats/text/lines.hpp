// The lines of a text format, and the numbers and elements in them.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/text_file.hpp"
#include "dataset/formats/molecule_record.hpp"

namespace assay::dataset::text {

using Fields = std::vector<std::string_view>;

Fields fields_of(std::string_view line);

/// The trimmed text in columns `first` to `last`, counted from 1 as the formats' manuals do.
std::string_view columns_of(std::string_view line, std::size_t first, std::size_t last);

/// Whether the line has a decimal point in each of these columns.
bool has_points_in(std::string_view line, std::initializer_list<std::size_t> columns);

/// What a force field's name for an atom, such as "CB", "hc" or "ZN1", says of its element.
struct NamedElement {
  std::optional<int> organic;  ///< By its first letter.
  std::optional<int> other;    ///< By all its letters. If both are set, as for "CA", the name is ambiguous.
};
NamedElement element_in_name(std::string_view name);

/// Structures from crystallography and docking often lack them.
void warn_if_without_hydrogen(const MoleculeRecord& record);

/// Each failure names the last line.
class Lines : public LineReader {
 public:
  Lines(std::istream& stream, Reading& reading) : LineReader(stream, reading.path()), reading_(&reading) {}

  /// The next line, which must exist. `what` is what it should hold.
  std::string_view require(std::string_view what);

  /// A record that begins `lines_back` lines before the last one.
  [[nodiscard]] MoleculeRecord begin_record(std::int64_t lines_back = 0) const;
  [[nodiscard]] bool full() const { return reading_->full(); }

  void require_fields(const Fields& fields, std::size_t least, std::string_view what) const;
  [[nodiscard]] double real(std::string_view word) const;
  [[nodiscard]] int integer(std::string_view word, std::string_view what) const;
  [[nodiscard]] int atom_count(std::string_view word) const;
  [[nodiscard]] int element(std::string_view word) const;
  [[nodiscard]] chem::Vector3 position(const Fields& fields, std::size_t first) const;

 private:
  Reading* reading_;
};

}  // namespace assay::dataset::text
