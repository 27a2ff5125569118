#include "cli/train/output.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "cli/columns.hpp"
#include "cli/model_options.hpp"
#include "device/specification.hpp"

namespace assay::cli {
namespace {

using models::TrainingTally;
using report::Json;

struct StepFigures {
  explicit StepFigures(const TrainingView& view)
      : steps(static_cast<double>(std::max<std::int64_t>(view.outcome.step.count(), 1))),
        tokens_per_step(view.job.tokens_per_rank() * std::ssize(view.ranks)) {
    const std::vector<TrainingTally>& tallies = view.outcome.ranks;
    const auto ranks = static_cast<double>(tallies.size());
    if (view.outcome.step.count() > 0)
      tokens_per_second = static_cast<double>(tokens_per_step) / view.outcome.step.spread().mean;
    tflops_per_gpu = 1e-12 * flops_per_token(view.job) * tokens_per_second / ranks;
    for (const TrainingTally& tally : tallies) exposed_ms += milliseconds(tally.exposed_seconds) / ranks;
    slowest =
        static_cast<int>(std::ranges::max_element(tallies, {}, &TrainingTally::compute_seconds) - tallies.begin());
    const std::string& name = view.ranks.front().device.name;
    const bool alike =
        std::ranges::all_of(view.ranks, [&](const cluster::RankInfo& rank) { return rank.device.name == name; });
    if (const device::Specification* sheet = device::find_specification(name); sheet != nullptr && alike) {
      peak_tflops = view.job.type == models::DataType::kFloat ? sheet->fp32 : sheet->fp16;
    }
  }

  /// The mean per step of a sum over all steps.
  [[nodiscard]] double milliseconds(double seconds) const { return 1e3 * seconds / steps; }

  double steps;
  std::int64_t tokens_per_step;
  double tokens_per_second = 0;
  double tflops_per_gpu = 0;
  double peak_tflops = 0;  ///< 0 if unknown.
  double exposed_ms = 0;
  int slowest = 0;
};

std::string rank_table(const TrainingView& view, const StepFigures& figures) {
  std::vector<Row> rows = {{"Rank", "Host", "Compute ms", "Exposed ms"}};
  std::ranges::copy(spread_headings(), std::back_inserter(rows[0]));
  for (std::size_t rank = 0; rank < view.outcome.ranks.size(); ++rank) {
    const TrainingTally& tally = view.outcome.ranks[rank];
    rows.push_back({std::to_string(rank), view.ranks[rank].host,
                    fmt::format("{:.3f}", figures.milliseconds(tally.compute_seconds)),
                    fmt::format("{:.3f}", figures.milliseconds(tally.exposed_seconds))});
    std::ranges::copy(spread_cells(tally.step), std::back_inserter(rows.back()));
  }
  if (view.ranks.size() > 1) {
    rows.push_back({"step", "", "", fmt::format("{:.3f}", figures.exposed_ms)});
    std::ranges::copy(spread_cells(view.outcome.step), std::back_inserter(rows.back()));
  }
  return align_columns(rows);
}

/// Ramble splits its columns at blanks.
std::string ramble_table(const TrainingView& view) {
  std::string name = view.model;
  std::ranges::replace(name, ' ', '_');
  if (view.job.config.layers != view.full_layers) name += fmt::format("-{}-layers", view.job.config.layers);
  const int nodes = 1 + std::ranges::max(view.ranks, {}, &cluster::RankInfo::node).node;
  return align_columns({{"nemo_config", "n_nodes", "step", "train_step_timing"},
                        {name, std::to_string(nodes), std::to_string(view.outcome.step.count()),
                         fmt::format("{:.6f}", view.outcome.step.spread().mean)}});
}

}  // namespace

Json TrainingView::json() const {
  const StepFigures figures(*this);
  const bool has_peak = figures.peak_tflops > 0;
  Json row = {{"model", model},
              {"layers", job.config.layers},
              {"full_layers", full_layers},
              {"parameters", parameter_count(job.config)},
              {"precision", models::precision_name(job.type)},
              {"batch", job.batch},
              {"length", job.length},
              {"accumulate", job.accumulate},
              {"recompute", job.recompute},
              {"expert_ranks", job.layout(static_cast<int>(ranks.size())).expert_ranks},
              {"tokens_per_step", figures.tokens_per_step},
              {"steps", outcome.step.count()},
              {"seconds", outcome.step.total()},
              {"step_ms", milliseconds_json(outcome.step)},
              {"tokens_per_second", figures.tokens_per_second},
              {"flops_per_token", flops_per_token(job)},
              {"tflops_per_gpu", figures.tflops_per_gpu},
              {"peak_tflops", has_peak ? Json(figures.peak_tflops) : Json()},
              {"peak_share", has_peak ? Json(figures.tflops_per_gpu / figures.peak_tflops) : Json()},
              {"exposed_communication_ms", figures.exposed_ms},
              {"slowest_rank", figures.slowest},
              {"first_loss", outcome.losses.front()},
              {"last_loss", outcome.losses.back()},
              {"losses", outcome.losses},
              {"passed", outcome.problems.empty()},
              {"problems", outcome.problems}};
  for (std::size_t rank = 0; rank < outcome.ranks.size(); ++rank) {
    const TrainingTally& tally = outcome.ranks[rank];
    row["ranks"].push_back({{"rank", rank},
                            {"step_ms", milliseconds_json(tally.step)},
                            {"compute_ms", figures.milliseconds(tally.compute_seconds)},
                            {"exposed_communication_ms", figures.milliseconds(tally.exposed_seconds)},
                            {"digest", fmt::format("{:016x}", tally.digests.shared)}});
  }
  return row;
}

std::string TrainingView::text() const {
  const StepFigures figures(*this);
  const std::string shortened = job.config.layers == full_layers
                                    ? ""
                                    : fmt::format(", shortened to {} of {} layers", job.config.layers, full_layers);
  std::string text = fmt::format("{}{} on {}: {} parameters, {}{}\n", model, shortened, ranks.front().device.name,
                                 parameter_count(job.config), models::precision_name(job.type),
                                 job.recompute ? ", activations recomputed" : "");
  text += fmt::format("{} tokens a step = ranks {} x accumulate {} x batch {} x length {}\n", figures.tokens_per_step,
                      ranks.size(), job.accumulate, job.batch, job.length);
  if (outcome.step.count() == 0)
    return text + "No step was timed.\n" + (outcome.problems.empty() ? "" : verdict_lines(outcome.problems, ""));
  text += rank_table(*this, figures);
  text += fmt::format(
      "Tokens per second: {:.0f}\nTFLOPS per rank: {:.4g} = tokens per second x {:.4g} flops a token / ranks; {}\n",
      figures.tokens_per_second, figures.tflops_per_gpu, flops_per_token(job),
      figures.peak_tflops > 0 ? fmt::format("{:.1f}% of the peak of {}",
                                            100 * figures.tflops_per_gpu / figures.peak_tflops, figures.peak_tflops)
                              : "the peak is unknown");
  text += "  flops a token = 6 x weights in its products + 6 x layers x length x width of the queries\n";
  if (ranks.size() > 1) text += fmt::format("Slowest: {}\n", describe(ranks[figures.slowest]));
  return text + ramble_table(*this) +
         verdict_lines(outcome.problems,
                       fmt::format("the loss is finite and fell from {:.4f} to {:.4f} on a repeated batch{}",
                                   outcome.losses.front(), outcome.losses.back(),
                                   ranks.size() > 1 ? "; all replicas hold the same weights" : ""));
}

std::string TrainingView::progress() const {
  return fmt::format("train: {} steps in {}, {:.0f} tokens/s", outcome.step.count(),
                     report::format_duration(outcome.step.total()), StepFigures(*this).tokens_per_second);
}

}  // namespace assay::cli
