// NWChem's basis format: a line "C SP" opens a block, and each row below holds an exponent and its coefficients.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <span>

#include "chem/basis.hpp"
#include "chem/elements.hpp"
#include "chem/fingerprint.hpp"
#include "chem/text.hpp"
#include "kernels/api/error.hpp"

namespace assay::chem {
namespace {

constexpr std::string_view kShellLetters = "spdfghi";
constexpr std::size_t kMostPrimitives = 200;
constexpr std::size_t kMostContractions = 200;

using Row = std::vector<double>;

/// The integral of r^(2l+2) exp(-p r^2) over r > 0.
double radial_overlap(int l, double p) { return std::tgamma(l + 1.5) / (2 * std::pow(p, l + 1.5)); }

/// Files give the weights of normalised primitives. Returns false if the contraction vanishes.
bool normalise(Shell& shell) {
  const std::vector<double>& a = shell.exponents;
  std::vector<double>& c = shell.coefficients;
  for (std::size_t i = 0; i < a.size(); ++i) c[i] /= std::sqrt(radial_overlap(shell.l, 2 * a[i]));
  double norm_squared = 0;
  for (std::size_t i = 0; i < a.size(); ++i) {
    for (std::size_t j = 0; j < a.size(); ++j) norm_squared += c[i] * c[j] * radial_overlap(shell.l, a[i] + a[j]);
  }
  if (!std::isnormal(norm_squared) || norm_squared < 0) return false;
  for (double& coefficient : c) coefficient /= std::sqrt(norm_squared);
  return true;
}

class Parser {
 public:
  explicit Parser(std::string_view name) : name_(name), shells_(kLastElement + 1) {}

  std::vector<std::vector<Shell>> parse(std::string_view text) {
    std::vector<std::string_view> words;
    for (text = without_byte_order_mark(text); !text.empty();) {
      const std::string_view line = take_line(text);
      ++line_;
      split_words(line.substr(0, line.find_first_of("#!")), words);
      if (words.empty()) continue;
      if (parse_real(words[0])) {
        add_row(words);
      } else {
        close_block();
        read_heading(words, line);
      }
    }
    close_block();
    if (std::ranges::all_of(shells_, &std::vector<Shell>::empty))
      throw InputError(fmt::format("{}: the file holds no shells", name_));
    return std::move(shells_);
  }

  [[nodiscard]] std::uint64_t fingerprint() const { return fingerprint_.value(); }

 private:
  [[noreturn]] void fail(int line, const std::string& cause) const {
    throw InputError(fmt::format("{}, line {}: {}", name_, line, cause));
  }

  void read_heading(std::span<const std::string_view> words, std::string_view line) {
    const std::string keyword = lower_case(words[0]);
    if (keyword == "end") return;
    if (keyword == "ecp") fail(line_, "core potentials are not supported");
    if (keyword == "basis") {
      open_set(words.size() > 1 && words[1].starts_with('"') ? words[1] : "\"ao");
      return;
    }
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
    Row& row = rows_.emplace_back();
    for (const std::string_view word : words) {
      const auto value = parse_real(word);
      if (!value || !std::isfinite(*value)) fail(line_, fmt::format("{} is not a number", excerpt(word)));
      row.push_back(*value);
      fingerprint_.add_real(*value);
    }
    if (row[0] <= 0) fail(line_, "an exponent must be positive");
  }

  void close_block() {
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
      shells_[z_].insert(std::ranges::upper_bound(shells_[z_], shell.l, {}, &Shell::l), shell);
    }
    rows_.clear();
    z_ = 0;
  }

  std::string_view name_;
  std::vector<std::vector<Shell>> shells_;
  Fingerprint fingerprint_;
  std::string set_;
  int line_ = 0;

  // The open block; none while z_ is 0.
  int z_ = 0;
  int block_line_ = 0;
  std::string letters_;
  std::vector<Row> rows_;
};

}  // namespace

BasisSet BasisSet::parse(std::string_view nwchem_text, std::string name) {
  BasisSet basis;
  basis.name_ = std::move(name);
  Parser parser(basis.name_);
  basis.shells_ = parser.parse(nwchem_text);
  basis.fingerprint_ = parser.fingerprint();
  return basis;
}

}  // namespace assay::chem
