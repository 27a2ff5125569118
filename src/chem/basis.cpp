#include "chem/basis.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <numeric>

#include "chem/elements.hpp"
#include "chem/embedded.hpp"
#include "chem/text.hpp"
#include "kernels/api/error.hpp"

namespace assay::chem {
namespace {

constexpr std::uintmax_t kLargestFileBytes = 16U << 20U;

struct Name {
  std::string_view spelling;
  std::string_view canonical;
};

constexpr std::array<Name, 12> kNames = {{
    {"def2-svp", "def2-svp"},
    {"def2-tzvp", "def2-tzvp"},
    {"sto-3g", "sto-3g"},
    {"def2-universal-jkfit", "def2-universal-jkfit"},
    {"def2-universal-jfit", "def2-universal-jfit"},
    {"def2-svp-jkfit", "def2-universal-jkfit"},
    {"def2-tzvp-jkfit", "def2-universal-jkfit"},
    {"def2/jk", "def2-universal-jkfit"},
    {"def2-svp-jfit", "def2-universal-jfit"},
    {"def2-tzvp-jfit", "def2-universal-jfit"},
    {"def2/j", "def2-universal-jfit"},
    {"weigend", "def2-universal-jfit"},
}};

std::string folded(std::string_view name) {
  std::string key = lower_case(name);
  std::erase_if(key, [](char c) { return c == '-' || c == '_' || c == ' '; });
  return key;
}

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const std::size_t substituted = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({substituted, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

[[noreturn]] void refuse_unknown(const std::string& name) {
  const std::string key = folded(name);
  const Name nearest = std::ranges::min(kNames, {}, [&](const Name& n) {
    const std::string candidate = folded(n.spelling);
    return std::pair(edit_distance(key, candidate), candidate.size() != key.size());  // Ties favour swapped letters.
  });
  std::string known;
  for (const Name& n : kNames) {
    if (n.spelling == n.canonical) known += fmt::format("{}{}", known.empty() ? "" : ", ", n.canonical);
  }
  throw InputError(fmt::format("basis '{}' is neither built in nor a file; did you mean {}? Built in: {}", name,
                               nearest.canonical, known));
}

std::string read_basis_file(const std::string& path) {
  const std::uintmax_t size = std::filesystem::file_size(path);
  if (size > kLargestFileBytes) {
    throw InputError(fmt::format("{}: a basis file may hold at most {} MiB", path, kLargestFileBytes >> 20U));
  }
  std::string text(size, '\0');
  if (!std::ifstream(path, std::ios::binary).read(text.data(), static_cast<std::streamsize>(size))) {
    throw InputError(fmt::format("{}: cannot read the basis file", path));
  }
  return text;
}

}  // namespace

BasisSet BasisSet::load(const std::string& name_or_nwchem_file) {
  const std::string key = folded(name_or_nwchem_file);
  for (const auto& [spelling, canonical] : kNames) {
    if (folded(spelling) == key)
      return parse(embedded_text(fmt::format("basis/{}.nw", canonical)), std::string(canonical));
  }
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(name_or_nwchem_file, ignored)) refuse_unknown(name_or_nwchem_file);
  return parse(read_basis_file(name_or_nwchem_file), name_or_nwchem_file);
}

const std::vector<Shell>& BasisSet::shells(int z) const { return shells_[is_element(z) ? z : 0]; }

// Weigend's set was made to fit any def2 basis, and is ample for a minimal one.
std::string default_aux_basis(const BasisSet& /*basis*/) { return "def2-universal-jkfit"; }

}  // namespace assay::chem
