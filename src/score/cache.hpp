// What outlives a run. It is filed under its content, so no change of a file or a setting finds a stale entry, and runs
// may share it while they write. A cache that cannot be written costs time and stops nothing.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "dataset/entry.hpp"
#include "dataset/store/records.hpp"
#include "score/metrics.hpp"

namespace assay::score {

/// assay/score in $XDG_CACHE_HOME, or else in ~/.cache, or else in the working directory's .cache.
Path default_cache_folder();

/// The first failure to write, among threads.
class Trouble {
 public:
  void note(const std::string& message);
  [[nodiscard]] std::string message() const;

 private:
  mutable std::mutex mutex_;
  std::string message_;
};

/// Fresh SCFs, a file for each. Several threads may use it at once.
class ScfCache {
 public:
  ScfCache(const Path& cache, const dataset::Settings& method, Trouble& trouble);

  /// Nothing for an entry that is absent or damaged.
  [[nodiscard]] std::optional<FreshScf> find(const chem::Molecule& molecule) const;
  void store(const chem::Molecule& molecule, const FreshScf& scf) const;

 private:
  [[nodiscard]] std::string key_of(const chem::Molecule& molecule) const;
  [[nodiscard]] Path path_of(const std::string& key) const;

  std::string method_;
  Path folder_;
  Trouble* trouble_;
};

/// The scores of a run that has not finished, by a fingerprint of each molecule's input. Every rank of every launch
/// appends to a file of its own.
class Progress {
 public:
  /// `run` tells one command from another. Reads what earlier launches have left.
  Progress(const Path& cache, const dataset::Settings& run, Trouble& trouble);

  /// Null unless an earlier launch has scored this input. Several threads may call it at once.
  [[nodiscard]] const std::vector<double>* find(std::uint64_t input) const;

  void add(std::uint64_t input, const std::vector<double>& values);

  /// What was added then outlives the process.
  void flush();

  /// When the run is complete.
  void discard();

 private:
  Path folder_;
  Trouble* trouble_;
  std::map<std::uint64_t, std::vector<double>> found_;
  std::unique_ptr<dataset::RecordWriter> writer_;
};

}  // namespace assay::score
