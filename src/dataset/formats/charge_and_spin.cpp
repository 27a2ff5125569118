#include "dataset/formats/charge_and_spin.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <numeric>

#include "base/text.hpp"
#include "base/text_file.hpp"
#include "chem/validation.hpp"
#include "dataset/formats/hdf5/published_reader.hpp"
#include "dataset/formats/smiles_formula.hpp"
#include "dataset/formats/state_keys.hpp"

namespace assay::dataset {
namespace {

using WarnOnTopic = std::function<void(const std::string&, const std::string&)>;

constexpr std::string_view kChargeFile = ".CHRG";
constexpr int kLargestStated = 1000;
constexpr std::size_t kWordsTriedAsSmiles = 16;

/// Partial charges and moments are rounded, so their sum may miss a whole number by this much.
constexpr double kRoundedSum = 0.1;

struct StatedValue {
  int value;
  std::string source;
  bool tentative = false;  ///< A multiplicity that counts only if the electrons allow it.
};

std::optional<int> whole_number(std::optional<double> value, double tolerance) {
  if (!value || !(std::abs(*value) <= kLargestStated) || std::abs(*value - std::round(*value)) > tolerance)
    return std::nullopt;
  return static_cast<int>(std::lround(*value));
}

/// "2+" and "1-" are charges too.
std::optional<double> number_in(std::string_view value) {
  const std::vector<std::string_view> words = words_of_comment(value);
  if (words.size() != 1) return std::nullopt;
  const std::string_view word = words[0];
  if (!word.ends_with('+') && !word.ends_with('-')) return parse_real(word);
  return parse_real(word.back() + std::string(word.substr(0, word.size() - 1)));
}

/// What the sources say about one molecule, in the order in which they count.
class StateSources {
 public:
  StateSources(const Entry& entry, const WarnOnTopic& warn) : entry_(entry), warn_(warn) {}

  void add_given(std::optional<int> charge, std::optional<int> multiplicity, std::string_view prefix) {
    if (charge) charges_.push_back({*charge, fmt::format("{}charge", prefix)});
    if (multiplicity) multiplicities_.push_back({*multiplicity, fmt::format("{}multiplicity", prefix)});
  }

  void add_keys(const std::vector<KeyValue>& keys) {
    const bool tmqm =
        std::ranges::any_of(keys, [](const KeyValue& pair) { return lower_case(pair.key) == "csd_code"; });
    for (const auto& [name, value] : keys) {
      const StateKey key = state_key(name);
      if (key == StateKey::kSmiles) {
        smiles_.push_back({name, value.substr(0, value.find(' '))});
      } else if (tmqm && name == "S") {
        add_number(StateKey::kMoment, "2 S", value, 2 * number_in(value).value_or(kMissing));
      } else if (key != StateKey::kOther && !name.starts_with("input_")) {
        add_key(key, name, value);
      }
    }
  }

  void add_comment(const FileMetadata& metadata) {
    if (metadata.comment_stands_alone) add_two_integers(metadata.comment);
    for (const auto& [name, value] : state_keys_in(metadata.comment)) {
      if (value.empty()) {
        hints_.push_back({name, "in the comment"});
      } else {
        add_key(state_key(name), name, value);
      }
    }
    std::vector<std::string_view> words;
    split_words(metadata.comment, words);
    words.resize(std::min(words.size(), kWordsTriedAsSmiles));
    for (std::string_view word : words) {
      if (lower_case(word).starts_with("smiles:")) word.remove_prefix(word.find(':') + 1);
      if (charge_of_smiles(word).value_or(0) != 0 && is_smiles_of(word, entry_.numbers))
        smiles_.push_back({"the comment's SMILES", std::string(word)});
    }
  }

  /// ASE writes zeros where nothing was set.
  void add_atom_arrays() {
    for (const AtomArray& array : entry_.atom_arrays) {
      const std::string name = lower_case(array.name);
      const bool charges = (name == "initial_charges" || name == "formal_charges") && array.width == 1;
      const bool moments = name == "initial_magmoms" && (array.width == 1 || array.width == 3);
      if (!charges && !moments) add_other_array(array);
      if ((!charges && !moments) || std::ranges::all_of(array.numbers, [](double x) { return x == 0; })) continue;
      chem::Vector3 sum = {};
      for (std::size_t i = 0; i < array.numbers.size(); ++i) sum.at(i % array.width) += array.numbers[i];
      const double total = charges ? sum[0] : std::hypot(sum[0], sum[1], sum[2]);
      add_number(charges ? StateKey::kCharge : StateKey::kMoment, "the sum of " + array.name,
                 fmt::format("{:.4g}", total), total, kRoundedSum);
    }
  }

  /// Returns whether one is neutral. That yields to all else, since a set of ions may name each one's neutral parent.
  bool add_smiles() {
    bool neutral = false;
    for (const auto& [name, text] : smiles_) {
      const auto charge = charge_of_smiles(text);
      const bool own = charge && is_smiles_of(text, entry_.numbers);
      neutral = neutral || (own && charge == 0);
      if (charge == 0) continue;
      if (own) {
        charges_.push_back({charge.value_or(0), name});
      } else {
        pass_over(name, text, "is no SMILES of these atoms");
      }
    }
    return neutral;
  }

  void add_state_file(const std::vector<KeyValue>& files, StateKey key) {
    for (const auto& [path, word] : files) {
      if (path.ends_with(kChargeFile) == (key == StateKey::kCharge)) add_key(key, path, word);
    }
  }

  [[nodiscard]] bool has_charge() const { return !charges_.empty(); }
  [[nodiscard]] bool has_multiplicity() const { return !multiplicities_.empty(); }

  [[nodiscard]] std::optional<int> charge() const { return first_of(charges_, StateKey::kLikeCharge); }

  void drop_impossible_multiplicities(int charge) {
    std::erase_if(multiplicities_, [&](const StatedValue& stated) {
      if (!stated.tentative || is_possible(charge, stated.value)) return false;
      warn(stated.source,
           fmt::format("{} gives the multiplicity {}, which is impossible with the charge {} and is not used",
                       stated.source, stated.value, charge));
      return true;
    });
  }

  [[nodiscard]] std::optional<int> multiplicity() const { return first_of(multiplicities_, StateKey::kLikeSpin); }

 private:
  void warn(const std::string& topic, const std::string& message) const {
    warn_(topic, fmt::format("{}: {}; later molecules like it are not listed", entry_.source, message));
  }

  void pass_over(const std::string& name, std::string_view value, std::string_view reason) const {
    warn(name, fmt::format("{} is {}, which {} and is not used; write charge=Q multiplicity=M",
                           excerpt(std::filesystem::path(name).filename().string()), excerpt(value), reason));
  }

  [[nodiscard]] bool is_possible(int charge, std::int64_t multiplicity) const {
    const std::int64_t paired = chem::electron_count({entry_.numbers, {}, charge}) - (multiplicity - 1);
    return multiplicity >= 1 && paired >= 0 && paired % 2 == 0;
  }

  /// Computed charges or spins that do not sum to zero show that the default is wrong.
  void add_other_array(const AtomArray& array) {
    const StateKey key = state_key(array.name);
    if (array.width == 1 && key != StateKey::kOther &&
        std::abs(std::reduce(array.numbers.begin(), array.numbers.end())) > 0.5)
      hints_.push_back({array.name, "among the per-atom arrays"});
  }

  void add_key(StateKey key, const std::string& name, const std::string& value) {
    const auto number = number_in(value);
    if (key != StateKey::kLikeCharge && key != StateKey::kLikeSpin) {
      add_number(key, name, value, number, key == StateKey::kMoment ? kRoundedSum : 1e-6);
      return;
    }
    // A list holds values of atoms, and a letter such as S or q has other uses than a whole or half number.
    const bool is_list = !number && words_of_comment(value).size() > 1;
    if (!is_list && (name.size() > 2 || whole_number(2 * number.value_or(kMissing), 0)))
      pass_over(name, value, "may be a charge or spin, but is not understood");
  }

  void add_number(StateKey key, const std::string& name, std::string_view text, std::optional<double> number,
                  double tolerance = 0) {
    const auto value = whole_number(number, tolerance);
    if (value && key == StateKey::kCharge) {
      charges_.push_back({*value, name});
    } else if (value && key == StateKey::kMoment) {
      multiplicities_.push_back({std::abs(*value) + 1, name, true});
    } else if (value && *value >= (key == StateKey::kUnpaired ? 0 : 1)) {
      // To xtb, no unpaired electrons among an odd number means one.
      multiplicities_.push_back({*value + (key == StateKey::kUnpaired ? 1 : 0), name, *value == 0});
    } else {
      pass_over(name, text, key == StateKey::kCharge ? "is no total charge" : "is no possible spin");
    }
  }

  /// As in the input of Gaussian and Psi4. Counters such as a frame and a step are seldom a possible state.
  void add_two_integers(const std::string& comment) {
    constexpr int kLargestCharge = 8;
    constexpr int kLargestMultiplicity = 16;
    const std::vector<std::string_view> words = words_of_comment(comment);
    if (words.size() < 2) return;
    const auto charge = whole_number(parse_real(words[0]), 0);
    const auto multiplicity = whole_number(parse_real(words[1]), 0);
    if (!charge || !multiplicity || (*charge == 0 && *multiplicity == 0)) return;
    if (words.size() == 2 && std::abs(*charge) <= kLargestCharge && *multiplicity <= kLargestMultiplicity &&
        is_possible(*charge, *multiplicity)) {
      add_given(charge, multiplicity, "the comment's ");
    } else {
      pass_over("the comment", comment, "may give a charge and a multiplicity, but is not understood");
    }
  }

  [[nodiscard]] std::optional<int> first_of(const std::vector<StatedValue>& stated, StateKey kind) const {
    const std::string what = kind == StateKey::kLikeCharge ? "charge" : "multiplicity";
    for (const StatedValue& other : stated) {
      if (other.value == stated[0].value) continue;
      warn(what + " by " + other.source, fmt::format("{} gives the {} {}, but {} gives {}, which is used", other.source,
                                                     what, other.value, stated[0].source, stated[0].value));
    }
    if (!stated.empty()) return stated[0].value;
    for (const auto& [hint, place] : hints_) {
      const bool of_charge = state_key(hint) == StateKey::kCharge || state_key(hint) == StateKey::kLikeCharge;
      if (of_charge != (kind == StateKey::kLikeCharge)) continue;
      warn("hint at " + what,
           fmt::format("{} {} may give a {}, but is not understood; write {}=N", excerpt(hint), place, what, what));
    }
    return std::nullopt;
  }

  const Entry& entry_;
  const WarnOnTopic& warn_;
  std::vector<StatedValue> charges_;
  std::vector<StatedValue> multiplicities_;
  std::vector<KeyValue> smiles_;
  std::vector<KeyValue> hints_;  ///< Names that give no value, each with its place.
};

}  // namespace

std::vector<KeyValue> read_state_files(const std::string& path) {
  namespace fs = std::filesystem;
  constexpr std::size_t kLargestBytes = 4096;
  std::vector<KeyValue> files;
  std::error_code ignored;
  if (!fs::is_regular_file(path, ignored)) return files;
  for (const std::string_view name : {kChargeFile, std::string_view(".UHF")}) {
    const std::string file = fs::path(path).replace_filename(name);
    if (!fs::is_regular_file(file, ignored)) continue;
    const std::string text = read_text_file(file, kLargestBytes, file + " is too large to hold one number");
    std::vector<std::string_view> words;
    split_words(text, words);
    files.push_back({file, std::string(words.empty() ? "" : words[0])});
  }
  return files;
}

OptionsUsed decide_charge_and_spin(Entry& entry, const FileMetadata& metadata, const ReadOptions& options,
                                   const std::vector<KeyValue>& state_files, const WarnOnTopic& warn) {
  StateSources sources(entry, warn);
  sources.add_given(metadata.charge, metadata.multiplicity, "the file's ");
  sources.add_keys(parse_key_values(entry.extra).pairs);
  sources.add_comment(metadata);
  sources.add_atom_arrays();
  const bool neutral_smiles = sources.add_smiles();

  OptionsUsed used = {.charge = !sources.has_charge()};
  if (used.charge) sources.add_given(options.charge, {}, "--");
  sources.add_state_file(state_files, StateKey::kCharge);
  const auto charge = sources.charge();
  entry.charge = charge.value_or(0);

  sources.drop_impossible_multiplicities(entry.charge);
  used.multiplicity = !sources.has_multiplicity();
  if (used.multiplicity) sources.add_given({}, options.multiplicity, "--");
  sources.add_state_file(state_files, StateKey::kUnpaired);
  sources.drop_impossible_multiplicities(entry.charge);
  const auto multiplicity = sources.multiplicity();
  entry.multiplicity = multiplicity ? *multiplicity : chem::default_multiplicity({entry.numbers, {}, entry.charge});

  const int first_charge = metadata.charge.value_or(options.charge.value_or(0));
  const int lowest = chem::lowest_multiplicity({entry.numbers, {}, first_charge});
  entry.origin = {.charge_assumed = !charge && !neutral_smiles,
                  .multiplicity_assumed = !multiplicity,
                  .first_charge = first_charge,
                  .first_multiplicity = metadata.multiplicity.value_or(options.multiplicity.value_or(lowest))};
  return used;
}

}  // namespace assay::dataset
