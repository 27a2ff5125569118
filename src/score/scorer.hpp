// One rank's part in scoring. While the engine makes a step, other threads read the next molecules and measure the
// last.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "cluster/work_queue.hpp"
#include "dft/engine.hpp"
#include "score/cache.hpp"
#include "score/sample.hpp"
#include "score/workload.hpp"

namespace assay::score {

class Scorer {
 public:
  /// The method of the engine, which is what the cache is keyed by.
  static dft::Method engine_method(dft::Method method);

  Scorer(cluster::World& world, const ScoreOptions& options, const std::vector<Pair>& pairs, SampleReader& reader,
         const ScfCache& cache, Progress& progress);

  /// Until the queue is empty or a stop is requested.
  void run(cluster::WorkQueue& queue);

  /// By their places among the pairs.
  [[nodiscard]] const std::map<std::int64_t, MoleculeScore>& scores() const { return scores_; }
  [[nodiscard]] dft::RankReport report() const;

 private:
  /// A molecule between its files and its score.
  struct Case {
    std::int64_t index = 0;
    MoleculeScore score{};
    Sample sample{};
    std::uint64_t fingerprint = 0;
    std::optional<FreshScf> cached{};
    std::vector<dft::Job> jobs{};  ///< Until they are submitted.
    std::size_t awaited = 0;
    dft::Finished evaluated{};
    chem::MoleculeResult from_prediction{};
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
  dft::Stopwatch watch_;
  dft::Engine engine_;
  std::map<std::int64_t, Case> resident_;
  std::map<std::int64_t, MoleculeScore> scores_;
  std::int64_t computed_ = 0;
  double startup_seconds_ = 0;
  double evaluate_seconds_ = 0;
  double file_seconds_ = 0;  ///< What the engine's steps did not hide.
};

}  // namespace assay::score
