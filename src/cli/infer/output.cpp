#include "cli/infer/output.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "cli/columns.hpp"
#include "cli/model_options.hpp"

namespace assay::cli {
namespace {

using models::InferenceTally;
using report::Json;

/// Of one rank, or summed over several.
struct Figures {
  models::Timings latency;
  models::Timings first_token;
  double seconds = 0;
  double samples_per_second = 0;
  double decode_tokens_per_second = 0;

  Figures(std::span<const InferenceTally> tallies, const models::Query& query) {
    for (const InferenceTally& tally : tallies) {
      latency.add(tally.latency);
      first_token.add(tally.first_token);
      seconds = std::max(seconds, tally.seconds);
      const auto samples = static_cast<double>(tally.latency.count() * query.batch);
      if (samples == 0) continue;
      samples_per_second += samples / tally.seconds;
      if (query.new_tokens > 1) {
        decode_tokens_per_second +=
            samples * (query.new_tokens - 1) / (tally.latency.total() - tally.first_token.total());
      }
    }
  }

  void add_to(Json& json, const models::Model& model) const {
    json["queries"] = latency.count();
    json["seconds"] = seconds;
    json["samples_per_second"] = samples_per_second;
    json["latency_ms"] = milliseconds_json(latency);
    if (!model.generates()) return;
    json["tokens_per_second"] = samples_per_second * model.query.new_tokens;
    json["decode_tokens_per_second"] = model.query.new_tokens > 1 ? Json(decode_tokens_per_second) : Json();
    json["first_token_ms"] = milliseconds_json(first_token);
  }

  [[nodiscard]] Row row(const std::string& rank, const std::string& host, const models::Model& model) const {
    Row cells = {rank, host, std::to_string(latency.count()), fmt::format("{:.2f}", samples_per_second)};
    std::ranges::copy(spread_cells(latency), std::back_inserter(cells));
    if (!model.generates()) return cells;
    cells.insert(cells.end(), {fmt::format("{:.3f}", 1e3 * first_token.spread().mean),
                               fmt::format("{:.1f}", samples_per_second * model.query.new_tokens),
                               model.query.new_tokens > 1 ? fmt::format("{:.1f}", decode_tokens_per_second) : "-"});
    return cells;
  }
};

std::vector<std::string> problems_of(const InferenceView& view) {
  std::vector<std::string> problems;
  problems.reserve(view.outcome.problems.size());
  for (const auto& [rank, what] : view.outcome.problems) problems.push_back(describe(view.ranks[rank]) + ": " + what);
  return problems;
}

std::string describe_query(const models::Model& model) {
  const models::Query& query = model.query;
  if (model.generates()) return fmt::format("prompts of {} tokens, {} new tokens", query.length, query.new_tokens);
  if (std::holds_alternative<models::BertConfig>(model.config)) return fmt::format("{} tokens", query.length);
  return fmt::format("{0} x {0} pixels", query.length);
}

}  // namespace

const char* scenario_name(models::Scenario scenario) {
  return scenario == models::Scenario::kOffline ? "offline" : "single-stream";
}

Json InferenceView::json() const {
  const models::Model& model = options.model;
  Json row = {{"model", names.model},
              {"shape", names.shape},
              {"weights", names.weights},
              {"precision", models::precision_name(model.type)},
              {"scenario", scenario_name(options.scenario)},
              {"batch", model.query.batch},
              {"length", model.query.length}};
  if (model.generates()) row["new_tokens"] = model.query.new_tokens;
  Figures(outcome.ranks, model.query).add_to(row, model);
  row["passed"] = outcome.problems.empty();
  row["problems"] = problems_of(*this);
  for (int rank = 0; rank < std::ssize(outcome.ranks); ++rank) {
    const InferenceTally& tally = outcome.ranks[rank];
    Json& own = row["ranks"].emplace_back(Json{{"rank", rank}});
    Figures({&tally, 1}, model.query).add_to(own, model);
    own["digest"] = fmt::format("{:016x}", tally.first.digest);
    own["wrong_queries"] = tally.wrong_queries;
    own["passed"] = std::ranges::none_of(outcome.problems, [&](const auto& problem) { return problem.first == rank; });
  }
  return row;
}

std::string InferenceView::text() const {
  const models::Model& model = options.model;
  std::vector<Row> rows = {{"Rank", "Host", "Queries", "Samples/s"}};
  std::ranges::copy(spread_headings(), std::back_inserter(rows[0]));
  if (model.generates()) rows[0].insert(rows[0].end(), {"First token ms", "Tokens/s", "Decoding tokens/s"});
  for (std::size_t rank = 0; rank < outcome.ranks.size(); ++rank) {
    rows.push_back(Figures({&outcome.ranks[rank], 1}, model.query).row(std::to_string(rank), ranks[rank].host, model));
  }
  if (ranks.size() > 1) rows.push_back(Figures(outcome.ranks, model.query).row("all", "", model));
  return fmt::format("{} on {}: {} weights, {}, {}, batch {}, {}\n", names.shape, ranks.front().device.name,
                     names.weights == "random" ? "seeded random" : "stored", models::precision_name(model.type),
                     scenario_name(options.scenario), model.query.batch, describe_query(model)) +
         align_columns(rows) +
         verdict_lines(problems_of(*this),
                       ranks.size() > 1 ? "finite outputs, the same bits in every query and on all devices of a model"
                                        : "finite outputs, the same bits in every query");
}

std::string InferenceView::progress() const {
  const Figures all(outcome.ranks, options.model.query);
  return fmt::format("infer: {}, {:.1f} samples/s, p99 {:.3f} ms{}", report::format_duration(all.seconds),
                     all.samples_per_second, 1e3 * all.latency.spread().p99,
                     outcome.problems.empty() ? "" : "; FAILED: " + problems_of(*this).front());
}

}  // namespace assay::cli
