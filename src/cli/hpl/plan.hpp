// From the options of `assay hpl` and an HPL.dat to the list of tests.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "cli/command.hpp"
#include "hpl/dat_file.hpp"
#include "hpl/problem.hpp"

namespace assay::cli {

/// Zero stands for "not given".
struct HplOptions {
  static constexpr std::int64_t kAutomatic = -1;

  std::int64_t n = 0;
  std::int64_t nb = 0;
  int p = 0;
  int q = 0;
  double memory_fraction = 0;
  hpl::Precision precision = hpl::Precision::kFp64;
  std::string dat_path;
  bool inject_error = false;
};

struct HplPlan {
  hpl::DatFile settings;  ///< The file's, or the defaults, with the options laid over them.
  std::vector<hpl::Problem> tests;

  [[nodiscard]] bool judged() const { return settings.threshold > 0; }
};

/// Collective. Throws InputError if any test cannot run.
HplPlan plan_hpl(const HplOptions& options, Context& context);

}  // namespace assay::cli
