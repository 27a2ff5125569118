#include "dataset/formats/smiles_formula.hpp"

#include <algorithm>
#include <optional>

#include "chem/elements.hpp"

namespace assay::dataset {
namespace {

/// The element of what stands between brackets, as in "13CH3-" or "nH+:4".
std::optional<int> bracket_element(std::string_view atom) {
  atom.remove_prefix(std::min(atom.find_first_not_of("0123456789"), atom.size()));
  const std::size_t letters = atom.size() > 1 && atom[1] >= 'a' && atom[1] <= 'z' ? 2 : 1;
  if (atom.find_first_not_of("@H+-:0123456789", letters) != std::string_view::npos) return std::nullopt;
  return chem::atomic_number(atom.substr(0, letters));
}

}  // namespace

bool is_smiles_of(std::string_view text, const std::vector<int>& numbers) {
  constexpr std::string_view kBondsAndRings = "-=#$:/\\.()%0123456789";
  std::vector<int> found;
  for (std::size_t at = 0; (at = text.find_first_not_of(kBondsAndRings, at)) != std::string_view::npos;) {
    const std::string_view rest = text.substr(at);
    std::size_t length = rest.starts_with("Cl") || rest.starts_with("Br") ? 2 : 1;
    std::optional<int> z;
    if (rest[0] == '[') {
      length = rest.find(']') + 1;
      if (length > 0) z = bracket_element(rest.substr(1, length - 2));
    } else if (rest.find_first_of("BCNOPSFIbcnops") == 0) {
      z = chem::atomic_number(rest.substr(0, length));
    }
    if (!z) return false;
    found.push_back(*z);
    at += length;
  }
  if (found.empty()) return false;
  std::vector<int> given = numbers;
  for (std::vector<int>* atoms : {&found, &given}) {
    std::erase_if(*atoms, [](int number) { return number == 1 || chem::is_ghost(number); });
    std::ranges::sort(*atoms);
  }
  return found == given;
}

}  // namespace assay::dataset
