#include "dataset/formats/state_keys.hpp"

#include <algorithm>
#include <array>
#include <string>

#include "base/text.hpp"

namespace assay::dataset {
namespace {

struct StateNames {
  StateKey key;
  std::string_view names;  ///< Each between blanks.
};

constexpr auto kStateNames = std::to_array<StateNames>({
    {StateKey::kCharge,
     " charge chrg chg charg icharg totalcharge totalchargee chargee totcharge totalchrg netcharge molcharge"
     " molecularcharge moleculecharge systemcharge formalcharge totalformalcharge qtot qtotal totalq "},
    {StateKey::kMultiplicity,
     " multiplicity mult multip imult spinmultiplicity spinmult molecularmultiplicity totalmultiplicity"
     " totalspinmultiplicity spin totalspin 2s+1 "},
    {StateKey::kUnpaired,
     " uhf unpaired nunpaired numunpaired unpairedelectrons nunpairedelectrons numunpairedelectrons"
     " numberofunpairedelectrons numradicalelectrons nopen 2s "},
    {StateKey::kMoment, " magmom totalmagmom magneticmoment totalmagneticmoment totalmagnetization "},
    {StateKey::kLikeCharge, " q anion cation dianion dication "},
    {StateKey::kLikeSpin, " s sz ms multi triplet quartet quintet sextet septet "},
    {StateKey::kOther, " spinsquared spinchannels spincontamination "},
});

bool holds_any(const std::string& name, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(parts, [&](std::string_view part) { return name.find(part) != std::string::npos; });
}

}  // namespace

StateKey state_key(std::string_view name) {
  std::string plain = lower_case(name);
  std::erase_if(plain, [](char c) { return c == ' ' || c == '.' || c == '-' || c == '_' || c == '#'; });
  const std::string word = ' ' + plain + ' ';
  for (const auto& [key, names] : kStateNames) {
    if (names.find(word) != std::string_view::npos) return key;
  }
  if (holds_any(plain, {"smiles"}) || plain == "smi") return StateKey::kSmiles;
  if (holds_any(plain, {"charg", "chrg"})) return StateKey::kLikeCharge;
  return holds_any(plain, {"spin", "multiplic", "unpaired", "magmom", "uhf"}) || plain.ends_with("mult")
             ? StateKey::kLikeSpin
             : StateKey::kOther;
}

std::vector<std::string_view> words_of_comment(std::string_view text) {
  constexpr std::string_view kBetween = " \t,;:|=\"'(){}[]";
  std::vector<std::string_view> words;
  for (std::size_t at = text.find_first_not_of(kBetween); at != std::string_view::npos;) {
    const std::size_t end = text.find_first_of(kBetween, at);
    words.push_back(text.substr(at, end - at));
    at = text.find_first_not_of(kBetween, end);
  }
  return words;
}

std::vector<KeyValue> state_keys_in(std::string_view text) {
  const std::vector<std::string_view> words = words_of_comment(text);
  const auto is_number = [&](std::size_t i) { return i < words.size() && parse_real(words[i]).has_value(); };
  std::vector<KeyValue> keys;
  bool after_number = false;
  for (std::size_t i = 0; i < words.size(); ++i) {
    std::string name(words[i]);
    if (!is_number(i) && !is_number(i + 1) && is_number(i + 2)) {  // "unpaired electrons: 2"
      const std::string both = name + ' ' + std::string(words[i + 1]);
      if (state_key(both) <= StateKey::kMoment && state_key(both) != StateKey::kOther) {
        name = both;
        ++i;
      }
    }
    const StateKey key = state_key(name);
    const bool counts = key != StateKey::kOther && key != StateKey::kSmiles && (name.size() > 2 || is_number(i + 1));
    // In "-1 charge 2 unpaired" the numbers may stand before their names.
    const std::size_t end = words[i].data() + words[i].size() - text.data();
    const bool has_value = counts && is_number(i + 1) && (!after_number || text[end] != ' ');
    after_number = is_number(i);
    if (counts) keys.push_back({name, has_value ? std::string(words[++i]) : ""});
  }
  return keys;
}

}  // namespace assay::dataset
