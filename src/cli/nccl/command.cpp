// assay nccl: sweeps of collectives, and the search for a slow pair.
#include "cli/nccl/command.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <set>
#include <utility>

#include "cli/nccl/options.hpp"
#include "cli/nccl/output.hpp"

namespace assay::cli {
namespace {

struct Totals {
  std::int64_t wrong = 0;
  std::set<int> wrong_ranks;
  double busbw = 0;
  double measurements = 0;

  void add(const sweep::Measurement& half) {
    wrong += half.wrong.value_or(0);
    wrong_ranks.insert(half.wrong_ranks.begin(), half.wrong_ranks.end());
    busbw += half.busbw();
    ++measurements;
  }
};

std::string name_ranks(const std::set<int>& numbers, const std::vector<cluster::RankInfo>& ranks) {
  if (numbers.size() == 1) return cluster::describe(ranks[*numbers.begin()]);
  return "ranks " + cluster::format_ranges({numbers.begin(), numbers.end()}) + "; --pairs may find the source";
}

class NcclCommand final : public Command {
 public:
  explicit NcclCommand(OpenCollectives open) : open_(std::move(open)) {}

  void declare(Options& options) override { options_.declare(options); }

  void prepare(Context& context) override { options_.resolve(context); }

  report::Status run(Context& context) override {
    const auto all = open_(context.world);
    const bool passed = options_.pairs ? test_pairs(context, *all) : run_sweeps(context, *all);
    return passed ? report::Status::kPassed : report::Status::kFailed;
  }

  std::vector<std::string> default_step(Context& context, const std::filesystem::path& /*folder*/) override {
    const auto& ranks = context.world.ranks();
    const bool own_gpus = std::ranges::all_of(ranks, [&](const cluster::RankInfo& rank) {
      return rank.device.backend == device::Backend::kCuda && ranks_sharing_device(ranks, rank) == 1;
    });
    // As arguments, the sizes would contradict a section's `stepbytes` or `pairs`.
    options_.default_sizes = {.first = 1 << 10, .last = own_gpus ? 1 << 30 : 1 << 20, .factor = own_gpus ? 4 : 32};
    if (own_gpus) return {};
    return {"-n", "5"};
  }

 private:
  bool run_sweeps(Context& context, cluster::Collectives& all) const {
    sweep::Sweep sweep(context.world, all, options_.sweep);
    const std::vector<int> process_ids = context.world.all_gather_value(getpid());
    bool passed = true;
    for (const sweep::Collective collective : options_.collectives) {
      context.console.print(table_head(collective, options_, context.world.ranks(), process_ids));
      passed = conclude(context, collective, run_cycles(context, sweep, collective)) && passed;
    }
    return passed;
  }

  Totals run_cycles(Context& context, sweep::Sweep& sweep, sweep::Collective collective) const {
    Totals totals;
    const bool endless = options_.cycles == 0;
    for (std::int64_t cycle = 0; endless ? totals.wrong == 0 : cycle < options_.cycles; ++cycle) {
      sweep.run(collective, [&](const sweep::Row& row) {
        totals.add(row.out_of_place);
        totals.add(row.in_place);
        if (!endless || cycle == 0 || totals.wrong > 0) record_row(context.result, row);
        context.console.print(table_row(row));
      });
    }
    return totals;
  }

  bool conclude(Context& context, sweep::Collective collective, const Totals& totals) const {
    const double mean_busbw = totals.busbw / totals.measurements;
    const bool fast_enough = mean_busbw >= 0.9 * options_.least_busbw;  // nccl-tests' margin.
    const char* verdict = fast_enough ? "OK" : "FAILED";
    context.console.print(table_foot(collective, totals.wrong, mean_busbw, options_.least_busbw > 0 ? verdict : ""));
    if (totals.wrong > 0) {
      context.warn(fmt::format("{} delivered wrong data to {}", name_of(collective),
                               name_ranks(totals.wrong_ranks, context.world.ranks())));
    }
    if (!fast_enough) {
      context.warn(fmt::format("{} averages {:.3g} GB/s of busbw, under 90% of NCCL_TESTS_MIN_BW={}",
                               name_of(collective), mean_busbw, options_.least_busbw));
    }
    return totals.wrong == 0 && fast_enough;
  }

  bool test_pairs(Context& context, cluster::Collectives& all) const {
    const auto& ranks = context.world.ranks();
    std::size_t recorded = 0;
    const auto on_round = [&](const std::vector<sweep::Link>& links, int round, int rounds) {
      context.console.progress(fmt::format("pairs: round {} of {}", round, rounds));
      // Recording copies the whole matrix, so it waits until that has grown by an eighth.
      if (links.size() < recorded + recorded / 8) return;
      recorded = links.size();
      record_pairs(context.result, links, {}, options_, ranks);
    };
    const sweep::PairResult pairs = sweep::run_pairs(context.world, all, options_.pair, on_round);
    record_pairs(context.result, pairs.links, pairs.findings, options_, ranks);
    context.console.print(pair_report(pairs, options_, ranks));
    return pairs.findings.empty();
  }

  OpenCollectives open_;
  NcclOptions options_;
};

}  // namespace

std::unique_ptr<Command> make_nccl_command_on(OpenCollectives open) {
  return std::make_unique<NcclCommand>(std::move(open));
}

std::unique_ptr<Command> make_nccl_command() { return make_nccl_command_on(&cluster::World::open_collectives); }

}  // namespace assay::cli
