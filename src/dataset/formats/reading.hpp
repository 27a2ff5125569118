// What the reader of any format works with, and the readers themselves.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/file.hpp"
#include "dataset/entry.hpp"
#include "dataset/formats/arrays/array_names.hpp"
#include "dataset/formats/key_values.hpp"

namespace assay::dataset {

struct ReadOptions {
  std::optional<double> angstrom_per_unit;  ///< Overrides the unit of the positions.
  std::optional<int> charge;                ///< For molecules whose file gives none.
  std::optional<int> multiplicity;          ///< Likewise.
  std::optional<std::int64_t> limit;
  ArrayMap arrays;
  bool keep_results = false;   ///< Otherwise the energies and forces of a result file become reference labels.
  bool keep_matrices = false;  ///< Then a result file must have its parts.
  Path replaced_file{};        ///< An output that no input may name as its geometry.
  Warn warn = [](const std::string&) {};
};

/// What a file says about a molecule that options may complete or override.
struct FileMetadata {
  double angstrom_per_unit = 1;
  std::optional<int> charge;
  std::optional<int> multiplicity;
  std::string comment{};              ///< Free text, which may also state them.
  bool comment_stands_alone = false;  ///< There are no keys beside it.
};

/// Takes molecules from readers, completes them, and hands them to a sink.
class Reading {
 public:
  Reading(ReadOptions options, EntrySink sink) : options_(std::move(options)), sink_(std::move(sink)) {}

  void begin_file(std::string path);
  void end_file();

  /// Warns of options that applied to no molecule.
  void finish() const;

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] const ReadOptions& options() const { return options_; }
  [[nodiscard]] std::int64_t count_in_file() const { return count_in_file_; }

  /// True once the limit is reached: readers stop there.
  [[nodiscard]] bool full() const { return options_.limit && count_ >= *options_.limit; }

  /// The entry's positions are still in the file's unit. An entry without a name is called FILE-N.
  void emit(Entry& entry, const FileMetadata& metadata);

  /// Only the first warning on a topic is given, as a million frames may share the cause.
  void warn_once(const std::string& topic, const std::string& message);

 private:
  void tidy_atom_arrays(Entry& entry);
  void decide_state(Entry& entry, const FileMetadata& metadata);

  ReadOptions options_;
  EntrySink sink_;
  std::int64_t count_ = 0;
  bool charge_used_ = false;
  bool multiplicity_used_ = false;
  std::set<std::string> topics_;
  std::set<std::string> atom_array_kinds_;

  std::string path_;
  std::string stem_;
  std::int64_t count_in_file_ = 0;
  std::vector<double> bond_ratios_;
  std::vector<KeyValue> state_files_;
};

// Each throws InputError, naming the place, for a file that is broken or ambiguous.
void read_xyz(std::istream& stream, Reading& reading);
void read_npz(std::istream& stream, Reading& reading);
void read_hdf5(const Path& file, Reading& reading);

/// The root attributes of one of our result files; nothing for any other HDF5 file.
std::optional<Settings> read_result_settings(const std::string& path);

}  // namespace assay::dataset
