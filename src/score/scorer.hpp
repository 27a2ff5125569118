// One rank's part in scoring. While the engine makes a step, other threads read the next molecules and measure the
// last.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "base/stopwatch.hpp"
#include "cluster/work_queue.hpp"
#include "dft/engine.hpp"
#include "drivers/dispatcher.hpp"
#include "drivers/scoring.hpp"
#include "score/cache.hpp"
#include "score/sample.hpp"
#include "score/workload.hpp"

namespace assay::score {

class Scorer {
 public:
  Scorer(cluster::World& world, const ScoreOptions& options, const std::vector<Pair>& pairs, SampleReader& reader,
         const ScfCache& cache, Progress& progress);

  /// Until the queue is empty or a stop is requested.
  void run(cluster::WorkQueue& queue);

  /// By their places among the pairs.
  [[nodiscard]] const std::map<std::int64_t, MoleculeScore>& scores() const { return scores_; }
  [[nodiscard]] labelling::RankReport report() const;

 private:
  /// A molecule between its files and its score.
  struct Case {
    std::int64_t index = 0;
    MoleculeScore score{};
    Sample sample{};
    std::uint64_t fingerprint = 0;
    std::optional<FreshScf> cached{};
    std::unique_ptr<drivers::Scoring> driver{};  ///< Null if there is nothing to compute.
  };

  void load(Case& item) const;
  void conclude(Case& item) const;
  void work_on_host(std::vector<Case>& arriving, std::vector<Case>& leaving) const;
  void submit(std::vector<Case> arriving, cluster::WorkQueue& queue);
  void record(Case& item, cluster::WorkQueue& queue);
  std::vector<Case> collect(std::vector<dft::Finished> finished);

  cluster::World& world_;
  const ScoreOptions& options_;
  const std::vector<Pair>& pairs_;
  SampleReader& reader_;
  const ScfCache& cache_;
  Progress& progress_;
  Stopwatch watch_;
  dft::Engine engine_;
  drivers::Dispatcher dispatcher_;
  std::map<std::int64_t, Case> resident_;
  std::map<std::int64_t, MoleculeScore> scores_;
  std::int64_t computed_ = 0;
  double startup_seconds_ = 0;
  double evaluate_seconds_ = 0;
  double file_seconds_ = 0;  ///< What the engine's steps did not hide.
};

}  // namespace assay::score
