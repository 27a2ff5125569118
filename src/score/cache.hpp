// Results kept between runs. Entries are keyed by their input's content, so a changed file or setting never finds a
// stale one, and concurrent runs may share the cache. A failure to write is a warning, not an error.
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

/// Keeps the first failure to write. Several threads may use it at once.
class FirstWriteError {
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
  ScfCache(const Path& cache, const dataset::Settings& method, FirstWriteError& write_error);

  /// Nothing for an entry that is absent or damaged.
  [[nodiscard]] std::optional<FreshScf> find(const chem::Molecule& molecule) const;
  void store(const chem::Molecule& molecule, const FreshScf& scf) const;

 private:
  [[nodiscard]] std::string key_of(const chem::Molecule& molecule) const;
  [[nodiscard]] Path path_of(const std::string& key) const;

  std::string method_;
  Path folder_;
  FirstWriteError* write_error_;
};

/// The scores of a run that has not finished, by a fingerprint of each molecule's input. Every rank of every launch
/// appends to a file of its own.
class Progress {
 public:
  /// `run` identifies the command. Reads what earlier launches have left.
  Progress(const Path& cache, const dataset::Settings& run, FirstWriteError& write_error);

  /// Null unless an earlier launch has scored this input. Several threads may call it at once.
  [[nodiscard]] const std::vector<double>* find(std::uint64_t input) const;

  void add(std::uint64_t input, const std::vector<double>& values);

  /// After this, what was added survives a kill.
  void flush();

  /// When the run is complete.
  void discard();

 private:
  Path folder_;
  FirstWriteError* write_error_;
  std::map<std::uint64_t, std::vector<double>> found_;
  std::unique_ptr<dataset::RecordWriter> writer_;
};

}  // namespace assay::score
