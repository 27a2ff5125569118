#include "chem/functional_formula.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <cstdint>
#include <span>

#include "base/spelling.hpp"
#include "chem/libxc.hpp"
#include "kernels/api/error.hpp"

namespace assay::chem {
namespace {

/// Where a name stands: before a comma, after it, or in a formula without one.
enum class Place : std::uint8_t { kExchange, kCorrelation, kWhole };

struct Alias {
  std::string_view name;
  std::string_view formula;
};

/// PySCF's names that libxc lacks or reads otherwise.
constexpr auto kFormulaAliases = std::to_array<Alias>({
    {"lda", "lda_x"},
    {"slater", "lda_x"},
    {"b88", "gga_x_b88"},
    {"vwn5", "lda_c_vwn"},
    {"vwn3", "lda_c_vwn_rpa"},
    {"vwnrpa", "lda_c_vwn_rpa"},
    {"pbe0", "hyb_gga_xc_pbeh"},
    {"pbe1pbe", "hyb_gga_xc_pbeh"},
    {"b3lypg", "hyb_gga_xc_b3lyp"},
    {"b3p86g", "hyb_gga_xc_b3p86"},
    {"x3lypg", "hyb_gga_xc_x3lyp"},
    {"mpw3pwg", "hyb_gga_xc_mpw3pw"},
    {"mpw3lypg", "hyb_gga_xc_mpw3lyp"},
    {"revb3lypg", "hyb_gga_xc_revb3lyp"},
    {"bhhlyp", "hyb_gga_xc_bhandhlyp"},
    {"b1b95", "hyb_mgga_xc_b88b95"},
    {"b3lyp5", ".2*hf+.08*lda+.72*b88,.81*lyp+.19*vwn"},
    {"b3p86v5", ".2*hf+.08*lda+.72*b88,.81*p86+.19*vwn"},
    {"x3lyp5", ".218*hf+.073*lda+.542385*b88+.166615*pw91,.871*lyp+.129*vwn"},
    {"mpw3pw5", ".2*hf+.08*lda+.72*mpw91,.81*pw91+.19*vwn"},
    {"mpw3pw", "mpw3pw5"},
    {"mpw3lyp5", ".218*hf+.073*lda+.709*mpw91,.871*lyp+.129*vwn"},
    {"mpw3lyp", "mpw3lyp5"},
    {"revb3lyp5", ".2*hf+.13*lda+.67*b88,.84*lyp+.16*vwn"},
    {"revb3lyp", "revb3lyp5"},
    {"b5050lyp", ".5*hf+.08*lda+.42*b88,.81*lyp+.19*vwn"},
    {"revpbe0", ".25*hf+.75*pbe_r,pbe"},
    {"tpss0", ".25*hf+.75*tpss,tpss"},
    {"r2scanh", ".1*hf+.9*r2scan,r2scan"},
    {"r2scan0", ".25*hf+.75*r2scan,r2scan"},
    {"r2scan50", ".5*hf+.5*r2scan,r2scan"},
});

/// Names of whole functionals. Those whose two parts share one name in libxc, as PBE's do, need no entry.
constexpr auto kPairs = std::to_array<Alias>({
    {"svwn", "lda,vwn"},
    {"spw92", "lda,pw_mod"},
    {"hflyp", "hf,lyp"},
    {"hfpw92", "hf,pw_mod"},
    {"blyp", "b88,lyp"},
    {"bp86", "b88,p86"},
    {"bpbe", "b88,pbe"},
    {"bop", "b88,op_b88"},
    {"olyp", "optx,lyp"},
    {"opbe", "optx,pbe"},
    {"pbepbe", "pbe,pbe"},
    {"revpbe", "pbe_r,pbe"},
    {"rpbe", "rpbe,pbe"},
    {"pbeop", "pbe,op_pbe"},
    {"sogga", "sogga,pbe"},
    {"mpw91", "mpw91,pw91"},
    {"kt1", "kt1,vwn"},
    {"bloc", "bloc,tpssloc"},
    {"mbeef", "mbeef,pbe_sol"},
    {"ms0", "ms0,regtpss"},
    {"ms1", "ms1,regtpss"},
    {"ms2", "ms2,regtpss"},
    {"ms2h", "ms2h,regtpss"},
    {"mvs", "mvs,regtpss"},
    {"mvsh", "mvsh,regtpss"},
    {"scan0", "scan0,scan"},
    {"scan-vv10", "scan,scan_vv10"},
    {"scan-rvv10", "scan,scan_rvv10"},
    {"revscan-vv10", "revscan,revscan_vv10"},
});

/// The spellings written to results. They are also preferred as suggestions.
constexpr auto kUsualNames = std::to_array<std::string_view>({"pbe", "pbe0", "b3lyp", "b3lyp5", "blyp", "hf", "lda,vwn",
                                                              "r2scan", "scan", "tpss", "wb97x", "wb97x-v", "wb97m-v",
                                                              "b97m-v", "cam-b3lyp", "hse06", "m06-2x", "m06-l"});

struct OtherTheory {
  std::string_view marks;  ///< Parts of its methods' names.
  std::string_view kind;
};

constexpr auto kOtherTheories = std::to_array<OtherTheory>({
    {"2plyp gpplyp dsd dod xyg pwpb95 0dh qidh pbe02 wb97x2 wb97m2 wb97m(2)", "a double hybrid, which needs MP2"},
    {"mp2 mp3 mp4 ccsd cc2 cc3 cisd fci casscf caspt2 nevpt2", "a correlated wavefunction method"},
    {"am1 pm3 pm6 pm7 mndo gfn xtb dftb", "a semi-empirical method"},
});

constexpr double kLargestWeight = 100;

std::string_view kind_at(Place place) {
  if (place == Place::kWhole) return "xc";
  return place == Place::kExchange ? "x" : "c";
}

/// The functional with this full name, or with this short name among those of `kind`.
const LibxcName* find_in_libxc(std::string_view name, std::string_view kind) {
  const std::string key = folded(name);
  const LibxcName* found = nullptr;
  for (const LibxcName& entry : libxc_names()) {
    if (folded(entry.full) == key) return &entry;
    if (entry.kind != kind || folded(entry.own) != key) continue;
    if (found != nullptr && found->id != entry.id) {
      throw InputError(fmt::format("{} could be {} or {}: write which", excerpt(name), found->full, entry.full));
    }
    found = &entry;
  }
  return found;
}

std::vector<std::string> names_at(Place place) {
  std::vector<std::string> names;
  if (place == Place::kWhole) {
    names.assign(kUsualNames.begin(), kUsualNames.end());
    for (const Alias& pair : kPairs) names.emplace_back(pair.name);
  }
  for (const LibxcName& entry : libxc_names()) {
    const bool paired =
        place == Place::kWhole && entry.kind == "c" && std::ranges::any_of(libxc_names(), [&](const LibxcName& other) {
          return other.kind == "x" && other.own == entry.own;
        });
    if (!entry.own.empty() && (entry.kind == kind_at(place) || paired)) names.push_back(entry.own);
    names.push_back(entry.full);
  }
  for (const Alias& alias : kFormulaAliases) names.emplace_back(alias.name);
  return names;
}

/// One letter wrong, missing or too many, or the right ones in another order. A different number or first letter, a
/// further suffix, or a dispersion correction such as that of B97D3 is no slip, but another functional.
bool is_slip_for(const std::string& key, const std::string& meant) {
  const auto digits = [](std::string text) {
    std::erase_if(text, [](unsigned char letter) { return std::isdigit(letter) == 0; });
    return text;
  };
  const std::size_t last_letter = key.find_last_not_of("0123456789");
  if (last_letter == std::string::npos || key[last_letter] == 'd') return false;
  if (key.starts_with(meant) || !meant.starts_with(key.front())) return false;
  return digits(key) == digits(meant) && (edit_distance(key, meant) <= 1 || std::ranges::is_permutation(key, meant));
}

[[noreturn]] void refuse_unknown(std::string_view name, Place place) {
  const std::string key = folded(name);
  for (const auto& [marks, kind] : kOtherTheories) {
    std::vector<std::string_view> words;
    split_words(marks, words);
    if (std::ranges::any_of(words, [&](std::string_view mark) { return key.find(mark) != std::string::npos; }))
      throw InputError(fmt::format("{} is {}; only Kohn-Sham DFT and Hartree-Fock are available", excerpt(name), kind));
  }
  if (place == Place::kWhole) {
    for (const char* kind : {"x", "c"}) {
      if (const LibxcName* part = find_in_libxc(name, kind)) {
        throw InputError(
            fmt::format("{} is only one part of a functional: write EXCHANGE,CORRELATION, or {} for that part alone",
                        excerpt(name), part->full));
      }
    }
  }
  std::vector<std::string> near = names_at(place);
  std::erase_if(near, [&](const std::string& candidate) { return !is_slip_for(key, folded(candidate)); });
  // wb97m is the start of wb97m-v, rather than a slip for wb97x.
  const auto begun =
      std::ranges::find_if(near, [&](const std::string& other) { return folded(other).starts_with(key); });
  if (begun != near.end()) near.erase(near.begin(), begun);
  throw InputError(fmt::format("there is no functional {} in libxc {}{}", excerpt(name), libxc_version(),
                               near.empty() ? "" : fmt::format("; did you mean '{}'?", near.front())));
}

void add_formula(Formula& sum, double weight, std::string_view text);

void add_component(Formula& sum, double weight, int id) {
  const auto place = std::ranges::lower_bound(sum.components, id, {}, &LibxcComponent::id);
  if (place != sum.components.end() && place->id == id) {
    place->weight += weight;
  } else {
    sum.components.insert(place, {id, weight});
  }
}

bool add_alias(Formula& sum, double weight, std::string_view name, std::span<const Alias> aliases) {
  const auto alias = std::ranges::find(aliases, folded(name), [](const Alias& entry) { return folded(entry.name); });
  if (alias != aliases.end()) add_formula(sum, weight, alias->formula);
  return alias != aliases.end();
}

void add_name(Formula& sum, double weight, std::string_view name, Place place) {
  if (folded(name).empty()) throw InputError("a name is missing");
  if (name == "hf") {
    sum.hartree_fock += weight;
    return;
  }
  if (name.size() < 8 && name.find_first_not_of("0123456789") == std::string_view::npos) {
    add_component(sum, weight, std::stoi(std::string(name)));
    return;
  }
  if (place == Place::kWhole && add_alias(sum, weight, name, kPairs)) return;
  // libxc's vwn_3 is not PySCF's vwn3.
  if (name != "vwn_3" && add_alias(sum, weight, name, kFormulaAliases)) return;
  if (const LibxcName* entry = find_in_libxc(name, kind_at(place))) {
    add_component(sum, weight, entry->id);
    return;
  }
  const LibxcName* exchange = place == Place::kWhole ? find_in_libxc(name, "x") : nullptr;
  const LibxcName* correlation = exchange != nullptr ? find_in_libxc(name, "c") : nullptr;
  if (correlation == nullptr) refuse_unknown(name, place);
  add_component(sum, weight, exchange->id);
  add_component(sum, weight, correlation->id);
}

/// NAME, NUMBER*NAME or NAME*NUMBER.
void add_term(Formula& sum, double weight, std::string_view term, Place place) {
  if (const std::size_t star = term.find('*'); star != std::string_view::npos) {
    std::string_view factor = term.substr(0, star);
    std::string_view name = term.substr(star + 1);
    if (!parse_real(factor)) std::swap(factor, name);
    const std::optional<double> value = parse_real(factor);
    if (!value || !(std::fabs(*value) <= kLargestWeight)) {
      throw InputError(
          fmt::format("{} is not a name times a number from -{} to {}", excerpt(term), kLargestWeight, kLargestWeight));
    }
    weight *= *value;
    term = name;
  }
  add_name(sum, weight, term, place);
}

/// A hyphen may be part of a name or of an exponent. It subtracts only where a weight follows, as in a-0.5*b.
bool subtracts(std::string_view text, std::size_t at) {
  if (text[at] != '-' || (at > 1 && text[at - 1] == 'e' && std::isdigit(static_cast<unsigned char>(text[at - 2])) != 0))
    return false;
  const std::size_t star = text.find('*', at);
  if (star == std::string_view::npos || !parse_real(text.substr(at, star - at))) return false;
  return !parse_real(text.substr(star + 1, text.find_first_of("+-", star) - star - 1));  // Not b97-1*0.5.
}

void add_sum(Formula& sum, double weight, std::string_view text, Place place) {
  if (text.empty()) return;
  std::size_t begin = 0;
  for (std::size_t at = 1; at <= text.size(); ++at) {
    if (at < text.size() && text[at] != '+' && (at == begin || !subtracts(text, at))) continue;
    add_term(sum, weight, text.substr(begin, at - begin), place);
    begin = at < text.size() && text[at] == '+' ? at + 1 : at;
  }
}

void add_formula(Formula& sum, double weight, std::string_view text) {
  const std::size_t comma = text.find(',');
  if (comma == std::string_view::npos) {
    add_sum(sum, weight, text, Place::kWhole);
    return;
  }
  if (text.rfind(',') != comma) throw InputError("one comma separates exchange from correlation, and there are more");
  add_sum(sum, weight, text.substr(0, comma), Place::kExchange);
  add_sum(sum, weight, text.substr(comma + 1), Place::kCorrelation);
}

}  // namespace

Formula parse_formula(std::string_view text) {
  Formula formula;
  add_formula(formula, 1, text);
  std::erase_if(formula.components, [](const LibxcComponent& component) { return component.weight == 0; });
  if (formula == Formula{}) throw InputError("it holds neither exchange nor correlation");
  return formula;
}

std::string usual_name(const Formula& formula, std::string_view text) {
  for (const std::string_view name : kUsualNames) {
    if (name == text || parse_formula(name) == formula) return std::string(name);
  }
  return std::string(text);
}

}  // namespace assay::chem
