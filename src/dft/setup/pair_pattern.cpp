#include "dft/setup/pair_pattern.hpp"

#include <algorithm>

namespace assay::dft {
namespace {

using namespace kernels::dft;

/// The first row of each pair of shells a >= b.
class ShellPairRows {
 public:
  static constexpr int kAbsent = -1;

  explicit ShellPairRows(std::size_t shells) : rows_(shells * (shells + 1) / 2, kAbsent) {}

  int& operator()(std::size_t a, std::size_t b) { return rows_[a * (a + 1) / 2 + b]; }

 private:
  std::vector<int> rows_;
};

int size_of(const Shell& shell) { return 2 * shell.l + 1; }

}  // namespace

PatternPlan::PatternPlan(std::span<const Shell> shells, std::span<const PrimitivePair> pairs,
                         std::span<const HermiteClass> classes, const PairCounts& counts)
    : first_rows(pairs.size()), pair_counts(counts) {
  ShellPairRows row_of(shells.size());
  const auto for_each_pair = [&](const auto& visit) {
    for (std::size_t order = 0; order < counts.size(); ++order) {
      for (int n = classes[order].first; n < classes[order].first + counts.at(order); ++n)
        visit(n, row_of(pairs[n].shell_a, pairs[n].shell_b));
    }
  };
  for_each_pair([](int /*pair*/, int& row) { row = 0; });

  std::vector<int> lower(shells.size());
  for (std::size_t a = 0; a < shells.size(); ++a) {
    for (std::size_t b = 0; b <= a; ++b) {
      if (row_of(a, b) == ShellPairRows::kAbsent) continue;
      row_of(a, b) = static_cast<int>(rows) + lower[a];
      lower[a] += size_of(shells[b]);
    }
    rows += std::int64_t{lower[a]} * size_of(shells[a]);
  }
  for_each_pair([&](int pair, int row) { first_rows[pair] = row; });

  for (std::size_t a = 0; a < shells.size(); ++a) {
    const auto first = std::ssize(partners);
    for (std::size_t b = 0; b < shells.size(); ++b) {
      const int row = row_of(std::max(a, b), std::min(a, b));
      for (int m = 0; row != ShellPairRows::kAbsent && m < size_of(shells[b]); ++m)
        partners.push_back({shells[b].first_function + m, row + m * (b <= a ? 1 : lower[b])});
    }
    for (int m = 0; m < size_of(shells[a]); ++m) {
      lists.push_back({.first = first,
                       .count = static_cast<int>(std::ssize(partners) - first),
                       .own = lower[a] - size_of(shells[a]),
                       .lower = lower[a],
                       .component = m});
    }
  }
}

PairPattern PatternPlan::place(Layout& layout) const {
  return {.lists = layout.table(lists),
          .partners = layout.table(partners),
          .first_rows = layout.table(first_rows),
          .pair_counts = pair_counts,
          .functions = static_cast<int>(lists.size()),
          .most_partners = std::ranges::max(lists, {}, &PartnerList::count).count,
          .rows = rows};
}

}  // namespace assay::dft
