#include "chem/elements.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace assay::chem {
namespace {

constexpr std::array<std::string_view, kLastElement + 1> kSymbols = {
    "X",  "H",  "He", "Li", "Be", "B",  "C",  "N",  "O",  "F",  "Ne", "Na", "Mg", "Al", "Si", "P",  "S",
    "Cl", "Ar", "K",  "Ca", "Sc", "Ti", "V",  "Cr", "Mn", "Fe", "Co", "Ni", "Cu", "Zn", "Ga", "Ge", "As",
    "Se", "Br", "Kr", "Rb", "Sr", "Y",  "Zr", "Nb", "Mo", "Tc", "Ru", "Rh", "Pd", "Ag", "Cd", "In", "Sn",
    "Sb", "Te", "I",  "Xe", "Cs", "Ba", "La", "Ce", "Pr", "Nd", "Pm", "Sm", "Eu", "Gd", "Tb", "Dy", "Ho",
    "Er", "Tm", "Yb", "Lu", "Hf", "Ta", "W",  "Re", "Os", "Ir", "Pt", "Au", "Hg", "Tl", "Pb", "Bi", "Po",
    "At", "Rn", "Fr", "Ra", "Ac", "Th", "Pa", "U",  "Np", "Pu", "Am", "Cm", "Bk", "Cf", "Es", "Fm", "Md",
    "No", "Lr", "Rf", "Db", "Sg", "Bh", "Hs", "Mt", "Ds", "Rg", "Cn", "Nh", "Fl", "Mc", "Lv", "Ts", "Og"};

bool same_letter(char a, char b) {
  const auto lower = [](char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; };
  return lower(a) == lower(b);
}

bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

std::string_view leading_letters(std::string_view word) {
  return {word.begin(), std::ranges::find_if_not(word, is_letter)};
}

std::optional<int> parse_element(std::string_view word) {
  const std::string_view letters = leading_letters(word);
  if (letters == "d" || letters == "t") return 1;
  if (!letters.empty()) return atomic_number(letters);
  const std::int64_t z = parse_integer(word).value_or(0);
  return z >= 1 && z <= kLastElement ? std::optional(static_cast<int>(z)) : std::nullopt;
}

/// What follows the mark of Psi4 and Q-Chem ("@", "gh("), PySCF ("ghost-", "x-") or NWChem ("bq").
std::optional<std::string_view> after_ghost_mark(std::string_view word) {
  for (const std::string_view mark : {"@", "ghost", "gh", "bq", "x-", "x_", "x:"}) {
    if (!word.starts_with(mark)) continue;
    word.remove_prefix(mark.size());
    if (word.find_first_of("-_:(") == 0) word.remove_prefix(1);
    return word;
  }
  return std::nullopt;
}

/// Whether the label after a symbol holds the mark of ORCA (":"), Gaussian ("-bq") or CP2K ("_ghost").
bool has_ghost_label(std::string_view word) {
  if (word.ends_with(':')) return true;
  for (word.remove_prefix(leading_letters(word).size()); !word.empty();) {
    const std::string_view letters = leading_letters(word);
    if (letters == "bq" || letters == "gh" || letters == "ghost") return true;
    word.remove_prefix(std::max<std::size_t>(letters.size(), 1));
  }
  return false;
}

}  // namespace

std::string_view symbol(int z) { return kSymbols[is_element(z) ? z : 0]; }

std::optional<int> atomic_number(std::string_view symbol) {
  for (int z = 1; z <= kLastElement; ++z) {
    if (std::ranges::equal(kSymbols[z], symbol, same_letter)) return z;
  }
  return std::nullopt;
}

std::optional<int> parse_atom(std::string_view word) {
  const std::string lower = lower_case(word);
  std::string_view name = lower;
  if (const auto marked = after_ghost_mark(name)) {
    // In "Bq1" the number is a label, not an element.
    if (leading_letters(*marked).empty() && !name.starts_with('@')) return std::nullopt;
    name = *marked;
  } else if (has_ghost_label(name)) {
    name = name.substr(0, name.find_first_of(":-_("));
  } else {
    return parse_element(name);
  }
  const auto z = parse_element(name);
  return z ? std::optional(ghost_of(*z)) : std::nullopt;
}

std::string atom_label(int number) {
  return (is_ghost(number) ? "ghost-" : "") + std::string(symbol(element_of(number)));
}

int period(int z) {
  constexpr std::array kNobleGases = {2, 10, 18, 36, 54, 86};
  return 1 + static_cast<int>(std::ranges::count_if(kNobleGases, [z](int noble) { return z > noble; }));
}

}  // namespace assay::chem
