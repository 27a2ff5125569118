#include "report/fleet/digest.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <ctime>
#include <limits>
#include <nlohmann/json.hpp>
#include <set>
#include <span>

#include "report/fleet/host_list.hpp"

namespace assay::report {
namespace {

const Json& member(const Json& object, const char* key) {
  static const Json absent;
  const auto found = object.find(key);
  return found == object.end() ? absent : *found;
}

std::span<const Json> items_at(const Json& object, const char* key) {
  const Json& list = member(object, key);
  return list.is_array() ? std::span(list.get_ref<const Json::array_t&>()) : std::span<const Json>();
}

double number_of(const Json& value) {
  return value.is_number() ? value.get<double>() : std::numeric_limits<double>::quiet_NaN();
}

double number_at(const Json& object, const char* key) { return number_of(member(object, key)); }

std::string text_of(const Json& value) {
  if (value.is_string()) return value.get<std::string>();
  return value.is_number() || value.is_boolean() ? value.dump() : "";
}

std::string text_at(const Json& object, const char* key) { return text_of(member(object, key)); }

Grade grade_of(const std::string& word) {
  if (word == "fail" || word == "failed") return Grade::kFail;
  return word == "warn" || word == "interrupted" ? Grade::kWarn : Grade::kPass;
}

/// "precision bf16, batch 8".
std::string describe_keys(const Json& row, std::initializer_list<const char*> keys) {
  std::string text;
  for (const char* key : keys) {
    if (const std::string value = text_at(row, key); !value.empty())
      text += fmt::format("{}{} {}", text.empty() ? "" : ", ", key, value);
  }
  return text;
}

/// Collects a digest from the workloads of a result. A step of a plan may have run on only the first nodes.
class Digester {
 public:
  explicit Digester(Digest& digest) : digest_(digest) {}

  void read(const Json& workloads, std::span<const Json> ranks, double nodes) {
    place(ranks, nodes);
    if (ranks_.empty()) return;
    for (const char* key : {"check", "burn"}) read_health(member(workloads, key), key);
    for (const Json& row : items_at(workloads, "hpl")) read_lu(row);
    for (const Json& row : items_at(workloads, "nccl")) read_collective(row);
    read_pairs(member(workloads, "nccl_pairs"));
    for (const Json& row : items_at(workloads, "infer")) read_inference(row);
    for (const Json& row : items_at(workloads, "train")) read_training(row);
    for (const Json& row : items_at(workloads, "baseline")) {
      const std::string test = text_at(row, "workload") + " baseline";
      note("", test, Grade::kPass);
      note(text_at(row, "host"), test, grade_of(text_at(row, "verdict")), text_at(row, "message"));
    }
  }

  /// The outcome `launch` is for a result that did not pass although no test says why.
  void finish(const Json& result) {
    const Grade grade = grade_of(text_at(result, "status"));
    const bool is_explained =
        std::ranges::any_of(outcomes_, [&](const auto& each) { return each.second.grade >= grade; });
    const std::string command = text_at(result, "command");
    const std::string error = text_at(result, "error");
    note(command == "check" || command == "burn" ? sole_host() : "", "launch", is_explained ? Grade::kPass : grade,
         fmt::format("assay {} {}{}{}", command, text_at(result, "status"), error.empty() ? "" : ": ",
                     error.substr(0, error.find('\n'))));
    for (auto& [key, outcome] : outcomes_) {
      outcome.is_partial = outcome.is_partial || is_passive_;
      digest_.outcomes.push_back(std::move(outcome));
    }
    for (auto& [key, repeats] : rates_)
      digest_.rates.push_back(
          {key.first, key.second, median_of(std::move(repeats.values)), repeats.passed, repeats.tolerance_factor});
  }

 private:
  struct Rank {
    std::string host, model;
    int gpu = 0, node = 0;  ///< As components.
  };

  struct Repeats {
    std::vector<double> values;
    bool passed = true;
    double tolerance_factor = 1;
  };

  int index_of(const Component& component) {
    const auto [found, is_new] = components_.emplace(component.place(), digest_.components.size());
    if (is_new) digest_.components.push_back(component);
    return found->second;
  }

  void place(std::span<const Json> ranks, double nodes) {
    ranks_.clear();
    hosts_.clear();
    for (const Json& row : ranks) {
      if (number_at(row, "node") >= nodes) continue;
      const std::string host = text_at(row, "host");
      const Component gpu{host, false, text_at(row, row.contains("gpu") ? "gpu" : "local_rank"),
                          text_at(row, "pci_bus_id"), text_at(row, "uuid")};
      ranks_.push_back({host, text_at(row, "device"), index_of(gpu), index_of({host})});
      hosts_.insert(host);
    }
    if (ranks_.empty()) return;
    whole_ = hosts_.size() == 1 ? ranks_[0].node : index_of({host_list({hosts_.begin(), hosts_.end()}), true});
    machine_ = fmt::format("{} x {}", ranks_.size(), ranks_[0].model);
    if (hosts_.size() > 1) machine_ += fmt::format(" on {} nodes", hosts_.size());
  }

  [[nodiscard]] std::string sole_host() const { return hosts_.size() == 1 ? *hosts_.begin() : ""; }

  /// Null if there is none.
  [[nodiscard]] const Rank* find_rank(const Json& number) const {
    const double rank = number_of(number);
    return rank >= 0 && rank < static_cast<double>(ranks_.size()) ? &ranks_[static_cast<std::size_t>(rank)] : nullptr;
  }

  void add_rate(const Metric& metric, int component, double value, bool passed = true, double tolerance_factor = 1) {
    if (!(value > 0 && std::isfinite(value))) return;
    std::vector<Metric>& metrics = digest_.metrics;
    const auto known =
        std::find_if(metrics.rbegin(), metrics.rend(), [&](const Metric& each) { return each.is_like(metric); });
    const auto index = known == metrics.rend() ? std::ssize(metrics) : metrics.rend() - known - 1;
    if (index == std::ssize(metrics)) metrics.push_back(metric);
    Repeats& repeats = rates_[{static_cast<int>(index), component}];
    repeats.values.push_back(value);
    repeats.passed = repeats.passed && passed;
    repeats.tolerance_factor = tolerance_factor;
  }

  void note(const std::string& host, const std::string& test, Grade grade, const std::string& message = {},
            bool is_partial = false) {
    Outcome& kept = outcomes_.try_emplace({host, test}, Outcome{host, test}).first->second;
    if (grade > kept.grade) kept = {host, test, grade, message, is_partial};
  }

  void note_ran(const std::string& test) {
    for (const std::string& host : hosts_) note(host, test, Grade::kPass);
    note(sole_host(), test, Grade::kPass);
  }

  /// Of work that all nodes did together, so that any of them may be the cause.
  void note_joint_failure(const std::string& test, const std::string& message) {
    note(sole_host(), test, Grade::kFail, message);
    for (const std::string& host : hosts_)
      note(host, test, Grade::kWarn, fmt::format("on {} nodes together, {}", hosts_.size(), message), true);
  }

  /// Either end of a link may be the bad one, or the switch between them, so their nodes get only a warning.
  void note_finding(const Json& finding, const std::string& test, Grade grade) {
    const std::string part = text_at(finding, "part");
    const std::string where = text_at(finding, "where");
    const std::string message = (where.empty() ? "" : where + ": ") + text_at(finding, "message");
    std::set<std::string> hosts;
    for (const Json& number : items_at(finding, "ranks")) {
      if (const Rank* rank = find_rank(number)) hosts.insert(rank->host);
    }
    const bool is_own = hosts.size() == 1 && (part.empty() || part == "gpu" || part == "node");
    for (const std::string& host : hosts) note(host, test, is_own ? grade : std::min(grade, Grade::kWarn), message);
    if (!is_own) note(sole_host(), test, grade, message);
  }

  void read_health(const Json& section, const std::string& key) {
    if (!section.is_object()) return;
    const std::string mode = key == "burn" ? "burn-in" : text_at(section, "mode") + " check";
    is_passive_ = mode == "passive check";
    for (const Json& test : items_at(section, "tests")) read_health_test(test, key, mode);
    note_ran("launch");
    for (const Json& finding : items_at(section, "findings")) {
      std::string test = text_at(finding, "test");
      if (test == "work") test = "launch";
      if (test == "device") test = "run";
      note_finding(finding, test, grade_of(text_at(finding, "verdict")));
    }
    for (const Json& row : items_at(section, "telemetry")) {
      if (const Rank* rank = find_rank(member(row, "rank"))) read_numbers(row, Reading::Kind::kSensor, rank->gpu);
    }
    for (const Json& row : items_at(section, "gpus")) {
      if (const Rank* rank = find_rank(member(row, "rank")))
        read_numbers(member(row, "counters"), Reading::Kind::kGpuCounter, rank->gpu);
    }
    for (const Json& row : items_at(section, "nodes")) read_node(row);
  }

  void read_health_test(const Json& test, const std::string& key, const std::string& mode) {
    const std::string name = text_at(test, "name");
    const std::string scope = text_at(test, "scope");
    std::set<const Rank*> skipped;
    for (const Json& skip : items_at(test, "skipped")) {
      for (const Json& number : items_at(skip, "ranks")) skipped.insert(find_rank(number));
    }
    if (text_at(test, "verdict") == "skipped") return;
    for (const Rank& rank : ranks_) {
      if (!skipped.contains(&rank)) note(rank.host, name, Grade::kPass);
    }
    note(sole_host(), name, Grade::kPass);
    if (!items_at(test, "figures").empty()) note_ran("run");  // Only work clears a hang or a device error.
    for (const Json& figure : items_at(test, "figures")) {
      const Rank* rank = find_rank(member(figure, "rank"));
      const double value = number_at(figure, "value");
      const Grade grade = grade_of(text_at(figure, "verdict"));
      const bool is_slow = value < number_at(figure, "floor") || value < 0.95 * number_at(figure, "peer_median");
      if (rank == nullptr || (grade == Grade::kFail && !is_slow)) continue;  // Its output was wrong.
      const std::string detail = text_at(figure, "detail");
      const std::string sizes = detail.empty() ? "" : detail.substr(0, detail.find(',')) + ", ";
      const int component = scope == "cluster" ? whole_ : scope == "node" ? rank->node : rank->gpu;
      add_rate({key, name, fmt::format("{}, {}{}", mode, sizes, rank->model), text_at(test, "unit")}, component, value,
               grade == Grade::kPass, std::fmax(number_at(test, "tolerance_factor"), 0));
    }
  }

  void read_numbers(const Json& object, Reading::Kind kind, int component, const std::string& port = {}) {
    if (!object.is_object()) return;
    for (const auto& [name, value] : object.items()) {
      if (value.is_number()) digest_.readings.push_back({kind, component, name, number_of(value), port});
    }
  }

  void read_node(const Json& row) {
    const auto first = std::ranges::find(ranks_, text_at(row, "host"), &Rank::host);
    if (first == ranks_.end()) return;
    for (const auto& [port, counters] : member(row, "port_counters").items())
      read_numbers(counters, Reading::Kind::kPortCounter, first->node, port);
    NodeSettings settings{first->host, first->model, {}};
    for (const auto& [name, value] : member(row, "settings").items()) settings.values[name] = text_of(value);
    if (const double gpus = std::max(number_at(row, "gpus_listed"), number_at(row, "gpus_on_bus")); gpus > 0) {
      settings.values["number of GPUs"] = fmt::format("{:g}", gpus);
      settings.values["rate of all active ports"] = fmt::format("{:g} Gb/s", number_at(row, "active_port_gbits"));
    }
    if (const std::string has = text_at(row, "gpudirect"); !has.empty())
      settings.values["GPUDirect RDMA"] = has == "true" ? "on" : "off";
    if (!settings.values.empty()) digest_.settings.push_back(std::move(settings));
  }

  /// Returns whether it passed.
  bool note_row(const Json& row, const std::string& test, const std::string& failure) {
    const bool passed = text_at(row, "passed") != "false";
    const std::span<const Json> problems = items_at(row, "problems");
    note_ran(test);
    if (!passed) note_joint_failure(test, problems.empty() ? failure : text_of(problems[0]));
    return passed;
  }

  void read_lu(const Json& row) {
    if (!note_row(row, "hpl", "the residual is " + text_at(row, "residual"))) return;
    std::string setting = describe_keys(row, {"precision", "moduli", "nb", "p", "q"}) + ", " + machine_;
    if (text_at(row, "precision") == "emulated") setting += ", no TOP500 result";
    add_rate({"hpl", "hpl", setting, "TFLOPS", std::fmax(number_at(row, "n"), 0)}, whole_,
             1e-3 * number_at(row, "gflops"));
  }

  /// One rank has no bus bandwidth.
  void read_collective(const Json& row) {
    const std::string name = text_at(row, "collective");
    if (!outcomes_.contains({sole_host(), "nccl"})) note_ran("nccl");
    if (number_at(row, "wrong") > 0) return note_joint_failure("nccl", name + " delivered wrong data");
    if (text_at(row, "in_place") == "true") return;
    add_rate({"nccl", name, describe_keys(row, {"bytes", "type", "op", "group_size"}) + ", " + machine_, "GB/s"},
             whole_, number_at(row, number_at(row, "group_size") > 1 ? "busbw" : "algbw"));
  }

  /// The rate of a node is the median of its pairs.
  void read_pairs(const Json& pairs) {
    if (!pairs.is_object()) return;
    note_ran("pairs");
    for (const Json& finding : items_at(pairs, "findings")) note_finding(finding, "pairs", Grade::kFail);
    const Json& matrix = member(pairs, "matrix");
    const auto [firsts, seconds, rates] =
        std::array{items_at(matrix, "a"), items_at(matrix, "b"), items_at(matrix, "bandwidth")};
    const std::span<const Json> wrong = items_at(matrix, "wrong");
    const std::string setting = describe_keys(pairs, {"bytes"}) + ", " + ranks_[0].model;
    const Metric inside{"nccl", "pairs inside nodes", setting, "GB/s"};
    const Metric between{"nccl", "pairs between nodes", setting, "GB/s"};
    for (std::size_t i = 0; i < std::min({firsts.size(), seconds.size(), rates.size()}); ++i) {
      const Rank* a = find_rank(firsts[i]);
      const Rank* b = find_rank(seconds[i]);
      if (a == nullptr || b == nullptr || (i < wrong.size() && number_of(wrong[i]) > 0)) continue;
      for (const Rank* end : {a, b}) add_rate(a->node == b->node ? inside : between, end->node, number_of(rates[i]));
    }
  }

  void read_inference(const Json& row) {
    const auto has_failed = [](const Json& own) { return text_at(own, "passed") == "false"; };
    note_ran("infer");
    if (std::ranges::none_of(items_at(row, "ranks"), has_failed)) note_row(row, "infer", "its outputs are wrong");
    const std::string setting = describe_keys(row, {"shape", "precision", "scenario", "batch", "length", "min_length",
                                                    "new_tokens", "tensor_parallel", "latency_bound_ms", "rate"});
    const bool generates = row.contains("tokens_per_second");
    for (const Json& own : items_at(row, "ranks")) {
      const Rank* rank = find_rank(member(own, "rank"));
      if (rank == nullptr) continue;
      if (has_failed(own)) {
        const bool is_late = text_at(own, "bound_met") == "false" && number_at(own, "wrong_queries") == 0;
        note(rank->host, "infer", Grade::kFail,
             digest_.components[rank->gpu].name() +
                 (is_late ? ": it misses the latency bound" : ": its outputs are wrong"));
      } else if (row.contains("rate")) {  // The throughput is then that of the arrivals, however fast the GPU is.
        for (const Json& trial : items_at(own, "trials")) {
          add_rate({"infer", "infer " + text_at(row, "model"), setting + ", " + rank->model, "queries/s"}, rank->gpu,
                   number_at(trial, "capacity"));
        }
      } else {
        add_rate({"infer", "infer " + text_at(row, "model"), setting + ", " + rank->model,
                  generates ? "tokens/s" : "samples/s"},
                 rank->gpu, number_at(own, generates ? "tokens_per_second" : "samples_per_second"));
      }
    }
  }

  void read_training(const Json& row) {
    if (!note_row(row, "train", "its results are wrong")) return;
    const std::string setting = describe_keys(
        row, {"layers", "precision", "batch", "length", "accumulate", "recompute", "expert_ranks", "layout", "clip"});
    add_rate({"train", "train " + text_at(row, "model"), setting + ", " + machine_, "tokens/s"}, whole_,
             number_at(row, "tokens_per_second"));
  }

  Digest& digest_;
  std::map<std::pair<std::string, std::string>, int> components_;
  std::map<std::pair<int, int>, Repeats> rates_;
  std::map<std::pair<std::string, std::string>, Outcome> outcomes_;
  std::vector<Rank> ranks_;
  std::set<std::string> hosts_;
  int whole_ = 0;
  bool is_passive_ = false;
  std::string machine_;
};

}  // namespace

bool Metric::is_like(const Metric& other) const {
  return test == other.test && setting == other.setting && std::abs(order - other.order) <= 0.03 * order;
}

std::string Metric::full_setting() const { return order > 0 ? fmt::format("n {:.0f}, {}", order, setting) : setting; }

Digest digest_result(const std::string& name, const Json& result) {
  Digest digest;
  digest.name = name;
  digest.started = text_at(result, "started");
  std::tm parts{};
  if (strptime(digest.started.c_str(), "%FT%T", &parts) != nullptr) digest.time = static_cast<double>(timegm(&parts));
  Digester digester(digest);
  for (const Json& step : items_at(result, "steps")) {
    if (step.contains("result")) digester.read(step["result"], items_at(result, "ranks"), number_at(step, "nodes"));
  }
  digester.read(result, items_at(result, "ranks"), std::numeric_limits<double>::infinity());
  digester.finish(result);
  return digest;
}

double median_of(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

}  // namespace assay::report
