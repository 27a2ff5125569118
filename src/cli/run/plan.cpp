#include "cli/run/plan.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <set>

#include "base/text.hpp"
#include "kernels/api/error.hpp"

namespace assay::cli {
namespace {

constexpr std::size_t kMostSteps = 1000;
constexpr std::size_t kLongestName = 64;
constexpr int kMostNodes = 1'000'000;
constexpr std::string_view kGpuPrefix = "gpu.";

std::string earlier_step(const Setting& after, const std::vector<PlanStep>& steps) {
  std::vector<std::string> names(steps.size());
  std::ranges::transform(steps, names.begin(), &PlanStep::name);
  std::string name = lower_case(after.value);
  if (std::ranges::find(names, name) != names.end()) return name;
  throw InputError(
      fmt::format("{}: no earlier step is called {}{}", after.place, excerpt(name), suggestion(name, names)));
}

void choose_name(PlanStep& step, const std::string& label, const std::vector<PlanStep>& earlier) {
  const auto taken = [&] { return std::ranges::count(earlier, step.folder_name(), &PlanStep::folder_name) > 0; };
  step.name = label.empty() ? step.command : step.command + ' ' + label;
  for (auto number = 1 + std::ranges::count(earlier, step.command, &PlanStep::command); label.empty() && taken();
       ++number) {
    step.name = fmt::format("{} {}", step.command, number);
  }
  if (step.name.size() > kLongestName) {
    throw InputError(fmt::format("{}: a step's name has at most {} characters", step.place, kLongestName));
  }
  if (taken()) throw InputError(fmt::format("{}: an earlier step is called {} too", step.place, excerpt(step.name)));
}

PlanStep read_step(const Section& section, const std::vector<PlanStep>& earlier) {
  PlanStep step{.command = section.command, .name = {}, .place = section.place};
  choose_name(step, section.label, earlier);
  for (const Setting& setting : section.settings) {
    if (setting.name == "nodes") {
      step.nodes = setting;
    } else if (setting.name == "after") {
      step.after.push_back(earlier_step(setting, earlier));
    } else if (setting.name.starts_with(kGpuPrefix)) {
      step.gpu_settings.push_back({setting.name.substr(kGpuPrefix.size()), setting.value, setting.place});
    } else {
      step.settings.push_back(setting);
    }
  }
  return step;
}

std::set<int> read_counts(std::string text, int available) {
  std::ranges::replace(text, ',', ' ');
  const std::size_t dots = std::min(text.find("..."), text.find("…"));
  if (dots != std::string::npos && !trimmed(text.substr(dots + 3)).empty()) {  // Both spellings have three bytes.
    throw InputError("nothing can follow the dots, which end at all nodes");
  }
  std::vector<std::string_view> words;
  split_words(std::string_view(text).substr(0, dots), words);
  if (words.empty()) throw InputError("give counts such as `1, 2, 8`, `all` or `1, 2, 4, ...`");
  std::set<int> counts;
  for (const std::string_view word : words) {
    const std::string count = lower_case(word);
    counts.insert(count == "all" ? available : static_cast<int>(integer_in_range(count, 1, kMostNodes)));
  }
  if (dots == std::string::npos) return counts;
  while (*counts.rbegin() < available) counts.insert(2 * *counts.rbegin());
  counts.insert(available);
  counts.erase(counts.upper_bound(available), counts.end());
  return counts;
}

}  // namespace

std::string PlanStep::folder_name() const {
  std::string folder = name;
  std::ranges::replace_if(folder, [](unsigned char c) { return c < 128 && std::isalnum(c) == 0 && c != '_'; }, '-');
  return folder;
}

Plan parse_plan(std::string_view text, const std::string& file_name, const std::vector<std::string>& commands) {
  Plan plan;
  for (const Section& section : parse_sections(text, file_name, commands)) {
    if (section.command.empty() || section.command == "run") {
      plan.launch.insert(plan.launch.end(), section.settings.begin(), section.settings.end());
    } else if (plan.steps.size() < kMostSteps) {
      plan.steps.push_back(read_step(section, plan.steps));
    } else {
      throw InputError(fmt::format("{}: a plan has at most {} steps", section.place, kMostSteps));
    }
  }
  for (const Setting& setting : plan.launch) {
    if (setting.name == "config" || setting.name == "plan" || setting.name == "help" || setting.name == "version") {
      throw InputError(fmt::format("{}: {} can only be given on the command line", setting.place, setting.name));
    }
  }
  if (plan.steps.empty()) throw InputError(file_name + " has no step: add a section such as [hpl]");
  return plan;
}

std::vector<int> node_counts(const Setting& nodes, int available) {
  try {
    const std::set<int> counts = read_counts(nodes.value, available);
    return {counts.begin(), counts.end()};
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: nodes: {}", nodes.place, error.what()));
  }
}

}  // namespace assay::cli
