#include "chem/basis.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <mutex>

#include "base/spelling.hpp"
#include "base/text.hpp"
#include "base/text_file.hpp"
#include "chem/elements.hpp"
#include "chem/embedded.hpp"
#include "kernels/api/error.hpp"

namespace assay::chem {
namespace {

constexpr std::uintmax_t kLargestFileBytes = 16U << 20U;

constexpr std::string_view kUniversalFit = "def2-universal-jkfit";

struct BuiltIn {
  std::string_view name;
  std::string_view family;  ///< Its file in inputs/basis.
  std::string_view fit = kUniversalFit;
  std::string_view supplement{};  ///< A file of further elements.
};

constexpr auto kBuiltIn = std::to_array<BuiltIn>({
    {"def2-svp", "def2"},
    {"def2-svpd", "def2"},
    {"def2-tzvp", "def2"},
    {"def2-tzvpd", "def2", kUniversalFit, "def2-tzvpd-lanthanides"},
    {"def2-tzvpp", "def2"},
    {"def2-tzvppd", "def2"},
    {"def2-qzvp", "def2"},
    {"def2-qzvpd", "def2"},
    {"def2-qzvpp", "def2"},
    {"def2-qzvppd", "def2"},
    {"def2-sv(p)", "def2-small"},
    {"def2-mtzvp", "def2-small"},
    {"def2-mtzvpp", "def2-small"},
    {"ma-def2-sv(p)", "ma-def2"},
    {"ma-def2-svp", "ma-def2"},
    {"ma-def2-tzvp", "ma-def2"},
    {"ma-def2-tzvpp", "ma-def2"},
    {"ma-def2-qzvp", "ma-def2"},
    {"ma-def2-qzvpp", "ma-def2"},
    {"cc-pvdz", "dunning", "cc-pvdz-jkfit"},
    {"cc-pvtz", "dunning", "cc-pvtz-jkfit"},
    {"aug-cc-pvdz", "dunning", "aug-cc-pvdz-jkfit"},
    {"aug-cc-pvtz", "dunning", "aug-cc-pvtz-jkfit"},
    {"cc-pvqz", "dunning-qz", "cc-pvqz-jkfit"},
    {"aug-cc-pvqz", "dunning-qz", "aug-cc-pvqz-jkfit"},
    {"6-31g", "pople", "cc-pvdz-jkfit"},
    {"6-31g*", "pople", "cc-pvdz-jkfit"},
    {"6-31g**", "pople", "cc-pvdz-jkfit"},
    {"6-31g(2df,p)", "pople", "cc-pvdz-jkfit"},
    {"6-31g(2df,p)-qm9", "pople-qm9", "cc-pvdz-jkfit"},
    {"6-31+g", "pople-diffuse", "aug-cc-pvdz-jkfit"},
    {"6-31+g*", "pople-diffuse", "aug-cc-pvdz-jkfit"},
    {"6-31+g**", "pople-diffuse", "aug-cc-pvdz-jkfit"},
    {"6-31++g", "pople-diffuse", "aug-cc-pvdz-jkfit"},
    {"6-31++g*", "pople-diffuse", "aug-cc-pvdz-jkfit"},
    {"6-31++g**", "pople-diffuse", "aug-cc-pvdz-jkfit"},
    {"6-311g", "pople-triple", "cc-pvtz-jkfit"},
    {"6-311g*", "pople-triple", "cc-pvtz-jkfit"},
    {"6-311g**", "pople-triple", "cc-pvtz-jkfit"},
    {"6-311+g", "pople-triple", "aug-cc-pvtz-jkfit"},
    {"6-311+g*", "pople-triple", "aug-cc-pvtz-jkfit"},
    {"6-311+g**", "pople-triple", "aug-cc-pvtz-jkfit"},
    {"6-311++g", "pople-triple", "aug-cc-pvtz-jkfit"},
    {"6-311++g*", "pople-triple", "aug-cc-pvtz-jkfit"},
    {"6-311++g**", "pople-triple", "aug-cc-pvtz-jkfit"},
    {"6-311g(2df,2pd)", "pople-triple", "cc-pvtz-jkfit"},
    {"6-311+g(2d,p)", "pople-triple", "aug-cc-pvtz-jkfit"},
    {"6-311++g(2d,2p)", "pople-triple", "aug-cc-pvtz-jkfit"},
    {"6-311++g(3df,3pd)", "pople-triple", "aug-cc-pvtz-jkfit"},
    {"pcseg-0", "pcseg"},
    {"aug-pcseg-0", "pcseg"},
    {"pcseg-1", "pcseg"},
    {"aug-pcseg-1", "pcseg"},
    {"pcseg-2", "pcseg"},
    {"aug-pcseg-2", "pcseg"},
    {"pcseg-3", "pcseg"},
    {"aug-pcseg-3", "pcseg"},
    {"dzvp", "dzvp", "dzvp-autoaux"},
    {"lanl2dz", "lanl2dz"},
    {"vdzp", "vdzp"},
    {"sto-3g", "sto"},
    {"def2-universal-jkfit", "def2-fit"},
    {"def2-universal-jfit", "def2-fit"},
    {"cc-pvdz-jkfit", "dunning-fit"},
    {"cc-pvtz-jkfit", "dunning-fit"},
    {"aug-cc-pvdz-jkfit", "dunning-fit"},
    {"aug-cc-pvtz-jkfit", "dunning-fit"},
    {"cc-pvqz-jkfit", "dunning-qz-fit"},
    {"aug-cc-pvqz-jkfit", "dunning-qz-fit"},
    {"dzvp-autoaux", "dzvp-fit"},
});

constexpr auto kAliases = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"def2/jk", "def2-universal-jkfit"},
    {"weigend-jkfit", "def2-universal-jkfit"},
    {"def2/j", "def2-universal-jfit"},
    {"weigend", "def2-universal-jfit"},
    {"6-31gs", "6-31g*"},
    {"6-31gss", "6-31g**"},
    {"dgauss-dzvp", "dzvp"},
    {"grimme-vdzp", "vdzp"},
});

/// Pople's two notations for polarisation functions.
constexpr auto kStars = std::to_array<std::pair<std::string_view, std::string_view>>({{"(d)", "*"}, {"(d,p)", "**"}});

const BuiltIn* find_built_in(std::string_view name) {
  std::string key = folded(name);
  for (const auto& [letters, stars] : kStars) {
    if (key.ends_with(letters)) key.replace(key.size() - letters.size(), letters.size(), stars);
  }
  for (const auto& [alias, meant] : kAliases) {
    if (folded(alias) == key) key = folded(meant);
  }
  for (const BuiltIn& set : kBuiltIn) {  // The def2 family shares its auxiliary sets.
    for (const std::string kind : {"jkfit", "jfit"}) {
      if (set.family == "def2" && key == folded(set.name) + kind) key = "def2universal" + kind;
    }
  }
  const auto* found = std::ranges::find(kBuiltIn, key, [](const BuiltIn& set) { return folded(set.name); });
  return found == kBuiltIn.end() ? nullptr : found;
}

/// A family's file lists its sets in a line "#sets ...". The heading "C S #ac" marks a shell of the first (a) and
/// the third (c) set; a shell without a mark belongs to all. The text ends before the heading `end`, if any.
std::string text_of(const BuiltIn& set, std::string_view end = {}) {
  std::string kept;
  char letter = 'a';
  bool keep = true;
  for (std::string_view text = embedded_text(fmt::format("basis/{}.nw", set.family)); !text.empty();) {
    const std::string_view line = take_line(text);
    if (!end.empty() && line.starts_with(end)) break;
    if (line.starts_with("#sets")) {
      std::vector<std::string_view> words;
      split_words(line, words);
      letter = static_cast<char>('a' + (std::ranges::find(words, set.name) - words.begin() - 1));
    } else if (!line.starts_with(' ')) {
      const std::size_t mark = line.find('#');
      keep = mark == std::string_view::npos || line.find(letter, mark) != std::string_view::npos;
    }
    if (keep) kept.append(line).push_back('\n');
  }
  return kept;
}

/// Sets that differ by a letter are different physics, so only swapped letters count as a typing mistake.
[[noreturn]] void refuse_unknown(const std::string& name) {
  std::string hint = ".";
  std::string known;
  const auto has_swapped_letters = [key = folded(name)](const std::string& meant) {
    const auto letters_or_equal = [](unsigned char a, unsigned char b) {
      return a == b || (std::isalpha(a) != 0 && std::isalpha(b) != 0);
    };
    return std::ranges::is_permutation(key, meant) && std::ranges::equal(key, meant, letters_or_equal);
  };
  for (const BuiltIn& set : kBuiltIn) {
    if (has_swapped_letters(folded(set.name))) hint = fmt::format("; did you mean {}?", set.name);
    known += fmt::format("{}{}", known.empty() ? "" : ", ", set.name);
  }
  throw InputError(fmt::format("basis '{}' is neither built in nor a file{} Built in: {}", name, hint, known));
}

std::string read_basis_file(const std::string& path) {
  return read_text_file(path, kLargestFileBytes,
                        fmt::format("{}: a basis file may hold at most {} MiB", path, kLargestFileBytes >> 20U));
}

/// Whether some shell overlaps well with the normalised primitive of this l and exponent.
bool has_shell_like(const std::vector<Shell>& shells, int l, double exponent) {
  constexpr double kLeastOverlap = 0.8;
  const double norm = std::sqrt(std::tgamma(l + 1.5) / 2 * std::pow(2 * exponent, l + 1.5));
  return std::ranges::any_of(shells, [&](const Shell& shell) {
    double sum = 0;
    for (std::size_t k = 0; k < shell.exponents.size(); ++k)
      sum += shell.coefficients[k] / std::pow(exponent + shell.exponents[k], l + 1.5);
    return shell.l == l && std::abs(sum) * norm > kLeastOverlap;
  });
}

/// The single Gaussians that best approximate the 1s orbital (nuclear charge z) and the 2p orbital (z - 4).
bool has_core_functions(const std::vector<Shell>& shells, int z) {
  return has_shell_like(shells, 0, 0.283 * z * z) && has_shell_like(shells, 1, 0.0453 * (z - 4) * (z - 4));
}

}  // namespace

BasisSet BasisSet::load(const std::string& name_or_nwchem_file) {
  if (const BuiltIn* set = find_built_in(name_or_nwchem_file)) {
    static std::mutex mutex;
    static std::map<const BuiltIn*, BasisSet> parsed;
    const std::scoped_lock lock(mutex);
    if (const auto known = parsed.find(set); known != parsed.end()) return known->second;
    BasisSet basis = parse(text_of(*set), std::string(set->name));
    // Further elements leave the fingerprint alone, so that runs which were begun without them can be continued.
    const auto take_missing = [&](const std::string& text) {
      const BasisSet more = parse(text, basis.name_);
      std::vector<std::string> taken;
      for (int z = 1; z <= kLastElement; ++z) {
        if (basis.covers(z) || !more.covers(z)) continue;
        basis.shells_[z] = more.shells(z);
        taken.emplace_back(symbol(z));
      }
      return taken;
    };
    if (!set->supplement.empty()) take_missing(std::string(embedded_text(fmt::format("basis/{}.nw", set->supplement))));
    if (set->family.ends_with("-fit") && set->family != "def2-fit") {
      // Up to krypton, the universal set fits all electrons.
      const auto taken = take_missing(text_of(*find_built_in(kUniversalFit), "Rb "));
      basis.borrowed_ = fmt::format("{} for {}", kUniversalFit, fmt::join(taken, ", "));
    }
    return parsed.emplace(set, std::move(basis)).first->second;
  }
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(name_or_nwchem_file, ignored)) refuse_unknown(name_or_nwchem_file);
  return parse(read_basis_file(name_or_nwchem_file), name_or_nwchem_file);
}

const std::vector<Shell>& BasisSet::shells(int z) const { return shells_[is_atom(z) ? element_of(z) : 0]; }

const CorePotential* BasisSet::core_potential(int z) const {
  const auto found = potentials_.find(z);
  return found == potentials_.end() ? nullptr : &found->second;
}

int BasisSet::core_electrons(int z) const {
  const CorePotential* potential = core_potential(z);
  return potential == nullptr ? 0 : potential->electrons;
}

std::optional<std::string> built_in_basis(std::string_view name) {
  const BuiltIn* set = find_built_in(name);
  return set == nullptr ? std::nullopt : std::optional(std::string(set->name));
}

std::string default_aux_basis(const BasisSet& basis) {
  const BuiltIn* set = find_built_in(basis.name());
  return std::string(set == nullptr ? kUniversalFit : set->fit);
}

std::optional<std::string> why_not_covered(const BasisSet& basis, const BasisSet& aux_basis, int number) {
  constexpr int kSodium = 11;
  const int z = element_of(number);
  if (z > kRadon) return fmt::format("{} is beyond radon, the last supported element", symbol(z));
  if (!basis.covers(z)) return fmt::format("the basis set {} does not cover {}", basis.name(), symbol(z));
  const bool all_electron = !is_ghost(number) && basis.core_electrons(z) == 0;
  if (all_electron && z >= kSodium && !has_core_functions(basis.shells(z), z)) {
    return fmt::format("the basis set {} has neither core functions nor a core potential for {}; add its ECP block",
                       basis.name(), symbol(z));
  }
  if (all_electron && z > kKrypton && aux_basis.name().starts_with("def2-universal-")) {
    return fmt::format(
        "the auxiliary basis set {} cannot fit the core electrons of {}; give `aux_basis` a file that can",
        aux_basis.name(), symbol(z));
  }
  if (!aux_basis.covers(z)) {
    return fmt::format("the auxiliary basis set {} does not cover {}; give `aux_basis` {}", aux_basis.name(), symbol(z),
                       all_electron && z > kKrypton ? "a file that does" : kUniversalFit);
  }
  return std::nullopt;
}

}  // namespace assay::chem
