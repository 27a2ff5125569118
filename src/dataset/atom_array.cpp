#include "dataset/atom_array.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <cmath>

#include "base/text.hpp"

namespace assay::dataset {

std::string AtomArray::kind() const { return fmt::format("{}:{}:{}:{}", name, static_cast<char>(type), width, units); }

bool AtomArray::is_missing() const {
  return std::ranges::all_of(numbers, [](double x) { return std::isnan(x); }) &&
         std::ranges::all_of(texts, &std::string::empty);
}

AtomArray::Type atom_array_type(const std::string& letter) {
  const std::string lower = lower_case(letter);
  if (lower == "r") return AtomArray::Type::kReal;
  if (lower == "i") return AtomArray::Type::kInteger;
  return lower == "l" ? AtomArray::Type::kLogical : AtomArray::Type::kText;
}

void make_plain_name(std::string& name) {
  const auto is_odd = [](unsigned char c) {
    return std::isalnum(c) == 0 && std::string_view("_.+-()").find(static_cast<char>(c)) == std::string_view::npos;
  };
  std::ranges::replace_if(name, is_odd, '_');
  if (name.empty() || name[0] == '.') name.insert(0, "_");
}

}  // namespace assay::dataset
