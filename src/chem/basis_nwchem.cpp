// NWChem's basis format: a line "C SP" opens a block, and each row below holds an exponent and its coefficients.
// Between "ECP" and "END", "I nelec 28" gives a core, and "I ul" or "I S" opens rows of power, exponent, coefficient.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <span>

#include "base/fingerprint.hpp"
#include "base/text.hpp"
#include "chem/basis.hpp"
#include "chem/elements.hpp"
#include "kernels/api/error.hpp"

namespace assay::chem {
namespace {

constexpr std::string_view kShellLetters = "spdfghi";
constexpr std::size_t kMostPrimitives = 200;
constexpr std::size_t kMostContractions = 200;
constexpr double kLeastPotentialExponent = 1e-3;  ///< The radial quadrature reaches as far as the potential does.

using Row = std::vector<double>;

/// x^(l + 3/2).
double radial_power(double x, int l) {
  double power = x * std::sqrt(x);
  for (int n = 0; n < l; ++n) power *= x;
  return power;
}

/// Files give the weights of normalised primitives, which overlap by (2 sqrt(ab) / (a + b))^(l + 3/2).
/// Returns false if the contraction vanishes.
bool normalise(Shell& shell) {
  const std::vector<double>& a = shell.exponents;
  std::vector<double>& c = shell.coefficients;
  double norm_squared = 0;
  for (std::size_t i = 0; i < a.size(); ++i) {
    norm_squared += c[i] * c[i];
    for (std::size_t j = 0; j < i; ++j)
      norm_squared += 2 * c[i] * c[j] * radial_power(2 * std::sqrt(a[i] * a[j]) / (a[i] + a[j]), shell.l);
  }
  if (!std::isnormal(norm_squared) || norm_squared < 0) return false;
  const double scale = 2 / (std::tgamma(shell.l + 1.5) * norm_squared);
  for (std::size_t i = 0; i < a.size(); ++i) c[i] *= std::sqrt(scale * radial_power(2 * a[i], shell.l));
  return std::ranges::all_of(c, [](double coefficient) { return std::isnormal(coefficient); });
}

bool begins_as_number(std::string_view word) { return word.find_first_of("0123456789+-.,") == 0 || parse_real(word); }

enum class Section : std::uint8_t { kShells, kPotentials, kSpinOrbit };

class Parser {
 public:
  explicit Parser(std::string_view name) : name_(name), shells_(kLastElement + 1) {}

  std::vector<std::vector<Shell>> parse(std::string_view text) {
    std::vector<std::string_view> words;
    while (!text.empty()) {
      const std::string_view line = take_line(text);
      ++line_;
      split_words(line.substr(0, line.find_first_of("#!")), words);
      if (words.empty()) continue;
      if (!begins_as_number(words[0])) {
        close_block();
        read_heading(words, line);
      } else if (section_ == Section::kShells) {
        add_row(words);
      } else if (section_ == Section::kPotentials) {
        add_term(words);
      }
    }
    close_block();
    check_potentials();
    if (opened_at_ != 0)
      fail(line_, fmt::format("the file is cut off, or lacks the END of the block that line {} opens", opened_at_));
    if (std::ranges::all_of(shells_, &std::vector<Shell>::empty))
      throw InputError(fmt::format("{}: the file holds no shells", name_));
    return std::move(shells_);
  }

  [[nodiscard]] const std::map<int, CorePotential>& potentials() const { return potentials_; }
  [[nodiscard]] std::uint64_t fingerprint() const { return fingerprint_.value(); }

 private:
  [[noreturn]] void fail(int line, const std::string& cause) const {
    throw InputError(fmt::format("{}, line {}: {}", name_, line, cause));
  }

  void read_heading(std::span<const std::string_view> words, std::string_view line) {
    const std::string keyword = lower_case(words[0]);
    if (keyword == "basis" || keyword == "ecp" || keyword == "so") opened_at_ = line_;
    if (keyword == "end") {
      opened_at_ = 0;
      section_ = Section::kShells;
    } else if (keyword == "ecp") {
      section_ = Section::kPotentials;
    } else if (keyword == "so") {
      section_ = Section::kSpinOrbit;  // It has no part in a scalar calculation.
    } else if (keyword == "basis") {
      section_ = Section::kShells;
      open_set(words.size() > 1 && words[1].starts_with('"') ? words[1] : "\"ao");
    } else if (section_ == Section::kShells) {
      open_shell(words, line);
    } else if (section_ == Section::kPotentials) {
      read_potential_heading(words, line);
    }
  }

  void open_shell(std::span<const std::string_view> words, std::string_view line) {
    if (words.size() > 1 && lower_case(words[1]) == "nelec")
      fail(line_, "a core potential needs a line 'ECP' above it");
    const auto z = atomic_number(words[0]);
    letters_ = words.size() == 2 ? lower_case(words[1]) : "";
    if (letters_ == "l") letters_ = "sp";
    if (!z || (letters_ != "sp" && (letters_.size() != 1 || kShellLetters.find(letters_) == std::string_view::npos))) {
      fail(line_, fmt::format("expected an element and a shell type from S to I, as in 'C SP' (NWChem format), not {}",
                              excerpt(trimmed(line))));
    }
    z_ = *z;
    block_line_ = line_;
    fingerprint_.add_integer(z_);
    fingerprint_.add_text(letters_);
  }

  /// An NWChem input may also hold a "cd basis", whose shells must not join those of the "ao basis".
  void open_set(std::string_view first_word_of_name) {
    if (!set_.empty() && set_ != first_word_of_name) fail(line_, "a second basis set begins; give each its own file");
    set_ = first_word_of_name;
  }

  void add_row(std::span<const std::string_view> words) {
    if (z_ == 0) fail(line_, "numbers come before a shell heading such as 'C S'");
    if (rows_.size() == kMostPrimitives || words.size() > kMostContractions + 1) {
      fail(line_, fmt::format("a shell may have at most {} primitives and {} contractions", kMostPrimitives,
                              kMostContractions));
    }
    std::size_t columns = rows_.empty() ? std::max<std::size_t>(words.size(), 2) : rows_[0].size();
    if (letters_ == "sp") columns = 3;
    if (words.size() != columns) fail(line_, fmt::format("expected {} numbers, found {}", columns, words.size()));
    rows_.push_back(read_numbers(words));
    if (rows_.back()[0] <= 0) fail(line_, "an exponent must be positive");
  }

  Row read_numbers(std::span<const std::string_view> words) {
    Row row;
    row.reserve(words.size());
    for (const std::string_view word : words) {
      const auto value = parse_real(word);
      if (!value || !std::isfinite(*value)) {
        fail(line_,
             fmt::format("{} is not a number{}", excerpt(word),
                         word.find(',') == std::string_view::npos ? "" : "; write decimal points, and no commas"));
      }
      row.push_back(*value);
      fingerprint_.add_real(*value);
    }
    return row;
  }

  void read_potential_heading(std::span<const std::string_view> words, std::string_view line) {
    const auto z = atomic_number(words[0]);
    const std::string part = words.size() > 1 ? lower_case(words[1]) : "";
    const std::size_t l = part.size() == 1 ? kShellLetters.find(part) : std::string_view::npos;
    if (!z || words.size() != (part == "nelec" ? 3 : 2) ||
        (part != "nelec" && part != "ul" && l > CorePotential::kMaxL)) {
      fail(line_, fmt::format("expected a heading such as 'I nelec 28', 'I ul' or 'I S' (up to H), not {}",
                              excerpt(trimmed(line))));
    }
    if (!potential_lines_.try_emplace({*z, part}, line_).second)
      fail(line_, fmt::format("'{} {}' is given twice", symbol(*z), part));
    fingerprint_.add_integer(-*z);
    fingerprint_.add_text(part);
    CorePotential& potential = potentials_[*z];
    if (part == "nelec") {
      const auto electrons = parse_integer(words[2]);
      if (!electrons || *electrons < 0 || *electrons >= *z)
        fail(line_,
             fmt::format("the core of {} holds 0 to {} electrons, not {}", symbol(*z), *z - 1, excerpt(words[2])));
      potential.electrons = static_cast<int>(*electrons);
      fingerprint_.add_integer(*electrons);
      return;
    }
    if (part != "ul") potential.projected.resize(std::max(potential.projected.size(), l + 1));
    terms_ = part == "ul" ? &potential.local : &potential.projected[l];
    block_line_ = line_;
  }

  /// A fourth number is a spin-orbit coefficient.
  void add_term(std::span<const std::string_view> words) {
    if (terms_ == nullptr) fail(line_, "numbers come before a heading such as 'I ul' or 'I S'");
    if (words.size() != 3 && words.size() != 4)
      fail(line_, fmt::format("expected a power, an exponent and a coefficient, found {} numbers", words.size()));
    if (terms_->size() == kMostPrimitives)
      fail(line_, fmt::format("a part of a core potential may have at most {} terms", kMostPrimitives));
    const Row row = read_numbers(words);
    if (row[0] != std::round(row[0]) || row[0] < 0 || row[0] > 4) fail(line_, "the power must be 0, 1, 2, 3 or 4");
    if (row[2] != 0 && row[1] < kLeastPotentialExponent)
      fail(line_, fmt::format("an exponent of a core potential must be at least {}", kLeastPotentialExponent));
    terms_->push_back({static_cast<int>(row[0]) - 2, row[1], row[2]});
  }

  void close_terms() {
    if (terms_->empty()) fail(block_line_, "this part of the core potential has no terms");
    std::erase_if(*terms_, [](const PotentialTerm& term) { return term.coefficient == 0; });
    terms_ = nullptr;
  }

  void check_potentials() const {
    for (const auto& [heading, line] : potential_lines_) {
      const int z = heading.first;
      if (!potential_lines_.contains({z, "nelec"}))
        fail(line, fmt::format("the core potential of {0} lacks its line '{0} nelec N'", symbol(z)));
      if (const CorePotential& u = potentials_.at(z); u.electrons > 0 && u.local.empty() && u.projected.empty())
        fail(line, fmt::format("the core potential of {} has no terms", symbol(z)));
    }
  }

  void close_block() {
    if (terms_ != nullptr) close_terms();
    if (z_ == 0) return;
    if (rows_.empty()) fail(block_line_, "the shell has no primitives");
    std::ranges::sort(rows_, std::greater{});
    for (std::size_t column = 1; column < rows_[0].size(); ++column) {
      Shell shell;
      shell.l = static_cast<int>(kShellLetters.find(letters_[std::min(column, letters_.size()) - 1]));
      for (const Row& row : rows_) {
        if (row[column] == 0) continue;
        shell.exponents.push_back(row[0]);
        shell.coefficients.push_back(row[column]);
      }
      if (!normalise(shell)) fail(block_line_, fmt::format("contraction {} of the shell cannot be normalised", column));
      const auto place = std::ranges::upper_bound(shells_[z_], shell.l, {}, &Shell::l);
      shells_[z_].insert(place, std::move(shell));
    }
    rows_.clear();
    z_ = 0;
  }

  std::string_view name_;
  std::vector<std::vector<Shell>> shells_;
  std::map<int, CorePotential> potentials_;
  std::map<std::pair<int, std::string>, int> potential_lines_;  ///< By element and the heading's second word.
  Section section_ = Section::kShells;
  Fingerprint fingerprint_;
  std::string set_;
  int line_ = 0;
  int opened_at_ = 0;  ///< The line of a BASIS, ECP or SO that awaits its END.

  // The open block; none while z_ is 0.
  int z_ = 0;
  int block_line_ = 0;
  std::string letters_;
  std::vector<Row> rows_;
  std::vector<PotentialTerm>* terms_ = nullptr;  ///< The open part of a core potential.
};

}  // namespace

BasisSet BasisSet::parse(std::string_view nwchem_text, std::string name) {
  BasisSet basis;
  basis.name_ = std::move(name);
  Parser parser(basis.name_);
  basis.shells_ = parser.parse(nwchem_text);
  basis.potentials_ = parser.potentials();
  basis.fingerprint_ = parser.fingerprint();
  return basis;
}

}  // namespace assay::chem
