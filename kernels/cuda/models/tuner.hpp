// What the libraries' kernels share: their workspace, and choosing among them.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "kernels/api/models.hpp"

namespace assay::kernels::models::on_gpu {

class Workspace {
 public:
  /// At least `bytes`. Earlier, smaller blocks stay valid, since a graph may refer to them.
  [[nodiscard]] void* reserve(std::size_t bytes);

 private:
  std::vector<std::shared_ptr<void>> blocks_;
  std::size_t bytes_ = 0;
};

struct Candidates {
  int count = 0;
  std::function<bool(int)> prepare;  ///< False if the candidate turns out not to work.
  std::function<void(int)> run;
  int most_timed = 0;  ///< Above 1, `run` must be fit for a graph.
};

/// The prepared candidate that serves `shape`, or -1 if none works.
int choose(Tuning& tuning, const std::string& shape, const Candidates& candidates, Stream& stream);

/// "what 1 2 3".
std::string shape_name(const char* what, std::initializer_list<std::int64_t> numbers);

}  // namespace assay::kernels::models::on_gpu
