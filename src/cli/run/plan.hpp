// A plan: an INI file whose sections are the steps of `assay run`, in order.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cli/settings.hpp"

namespace assay::cli {

struct PlanStep {
  std::string command;
  std::string name;     ///< "hpl mixed" for [hpl mixed], "hpl 2" for a second [hpl].
  std::string place{};  ///< Of its heading; empty in the built-in plan.
  Settings settings{};
  Settings gpu_settings{};           ///< Those after `gpu.`, which count only where each rank has a GPU to itself.
  Setting nodes{};                   ///< Its name is empty if it was not given.
  std::vector<std::string> after{};  ///< The earlier steps whose files it reads.

  /// The name as that of a folder.
  [[nodiscard]] std::string folder_name() const;
};

struct Plan {
  Settings launch;  ///< The options of `assay run` itself.
  std::vector<PlanStep> steps;
};

/// Throws InputError, as does the next. The steps' options are not looked at.
Plan parse_plan(std::string_view text, const std::string& file_name, const std::vector<std::string>& commands);

/// The ascending counts in "1, 2, 8", "all" or "1, 2, 4, ...". Dots go on doubling and end at `available`; without
/// them a count may exceed it.
std::vector<int> node_counts(const Setting& nodes, int available);

}  // namespace assay::cli
