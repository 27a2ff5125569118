#include "chem/elements.hpp"

#include <algorithm>
#include <array>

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

}  // namespace

std::string_view symbol(int z) { return kSymbols[is_element(z) ? z : 0]; }

std::optional<int> atomic_number(std::string_view symbol) {
  for (int z = 1; z <= kLastElement; ++z) {
    if (std::ranges::equal(kSymbols[z], symbol, same_letter)) return z;
  }
  return std::nullopt;
}

int period(int z) {
  constexpr std::array kNobleGases = {2, 10, 18, 36, 54, 86};
  return 1 + static_cast<int>(std::ranges::count_if(kNobleGases, [z](int noble) { return z > noble; }));
}

}  // namespace assay::chem
