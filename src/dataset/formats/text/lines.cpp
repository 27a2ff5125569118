#include "dataset/formats/text/lines.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <cmath>

#include "base/text.hpp"
#include "chem/elements.hpp"
#include "dataset/limits.hpp"

namespace assay::dataset::text {

Fields fields_of(std::string_view line) {
  Fields fields;
  split_words(line, fields);
  return fields;
}

std::string_view columns_of(std::string_view line, std::size_t first, std::size_t last) {
  return first > line.size() ? "" : trimmed(line.substr(first - 1, last - first + 1));
}

bool has_points_in(std::string_view line, std::initializer_list<std::size_t> columns) {
  return std::ranges::all_of(columns, [&](std::size_t column) { return columns_of(line, column, column) == "."; });
}

NamedElement element_in_name(std::string_view name) {
  const auto is_letter = [](unsigned char c) { return std::isalpha(c) != 0; };
  const auto* const first = std::ranges::find_if(name, is_letter);
  const std::string_view letters(first, std::find_if_not(first, name.end(), is_letter));
  const std::string lower = lower_case(letters);
  const auto whole = chem::atomic_number(letters);
  const bool spelt_as_symbol = letters.size() == 2 && letters[0] != lower[0] && letters[1] == lower[1];
  if (whole && (spelt_as_symbol || letters.size() == 1 || lower == "cl" || lower == "si")) return {{}, whole};
  return {lower.find_first_of("hcnosp") == 0 ? chem::atomic_number(lower.substr(0, 1)) : std::nullopt, whole};
}

void warn_if_without_hydrogen(const MoleculeRecord& record) {
  const auto is_c_n_or_o = [](int z) { return z >= 6 && z <= 8; };
  if (!record.has_hydrogen() && std::ranges::any_of(record.entry.numbers, is_c_n_or_o))
    record.warn("no hydrogen", "the molecule has no hydrogen atoms, and none are added");
}

std::string_view Lines::require(std::string_view what) {
  const auto line = next();
  if (!line) fail(fmt::format("the file ends before {}", what));
  return *line;
}

MoleculeRecord Lines::begin_record(std::int64_t lines_back) const {
  return {*reading_, fmt::format("{}:{}", reading_->path(), line_number() - lines_back)};
}

void Lines::require_fields(const Fields& fields, std::size_t least, std::string_view what) const {
  if (fields.size() < least)
    fail(fmt::format("expected {}, found {}", what, excerpt(fmt::format("{}", fmt::join(fields, " ")))));
}

double Lines::real(std::string_view word) const {
  const auto value = parse_real(word);
  if (!value || !std::isfinite(*value)) {
    fail(fmt::format(
        "{} is not a number{}", excerpt(word),
        word.find(',') == std::string_view::npos ? "" : "; write decimal points, and blanks between columns"));
  }
  return *value;
}

int Lines::integer(std::string_view word, std::string_view what) const {
  constexpr std::int64_t kLargest = 1'000'000'000;
  const auto value = parse_integer(word);
  if (!value || std::abs(*value) > kLargest) fail(fmt::format("expected {}, found {}", what, excerpt(word)));
  return static_cast<int>(*value);
}

int Lines::atom_count(std::string_view word) const {
  const int count = integer(word, "the number of atoms");
  if (count < 1 || count > kMostAtoms)
    fail(fmt::format("the number of atoms must be from 1 to the limit of {}, not {}", kMostAtoms, count));
  return count;
}

int Lines::element(std::string_view word) const {
  const auto number = chem::parse_atom(word);
  if (!number) fail(fmt::format("{} is not an element", excerpt(word)));
  return *number;
}

chem::Vector3 Lines::position(const Fields& fields, std::size_t first) const {
  require_fields(fields, first + 3, "an atom with three coordinates");
  return {real(fields[first]), real(fields[first + 1]), real(fields[first + 2])};
}

}  // namespace assay::dataset::text
